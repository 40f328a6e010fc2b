package pipeline

import (
	"context"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

var siteKind = kube.Kind{GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Site"}, Resource: "sites", Namespaced: true}

// quietFamily is a family whose other members hold nothing back.
type quietFamily struct{}

func (quietFamily) Exists(context.Context) bool                  { return true }
func (quietFamily) MarkRead(context.Context, *kube.Object) error { return nil }
func (quietFamily) HoldPrunes(context.Context, []plan.Entry, map[kube.Ref]bool) (map[kube.Ref]string, error) {
	return nil, nil
}

// newFamilyFixture returns a facade that has relatives, in a cluster where Sites are facades.
func newFamilyFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.cluster.AddKinds(siteKind)
	f.target.Facades = map[schema.GroupKind]func(*kube.Object) health.Verdict{
		siteKind.GroupKind(): func(*kube.Object) health.Verdict { return health.Verdict{State: health.Ready} },
	}
	f.input.Family = quietFamily{}
	return f
}

func site(name, value string) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: Site, metadata: {name: %s}, spec: {value: %q} }", name, value)
}

// failWrites has the next writes to the objects of a name fail.
func (f *fixture) failWrites(name string, times int) {
	f.cluster.Before = func(request memory.Request) error {
		if request.Writes() && request.Ref.Name == name && times > 0 {
			times--
			return errors.New("the write has failed")
		}
		return nil
	}
}

// Each case changes a facade whose stages render the Site nested and the ConfigMap plain.
func TestAPlanSaysUnrenderedUntilRelativesCanSeeAllThatItRenders(t *testing.T) {
	type stages = []v1alpha1.Stage
	const always = 100
	nested, edited, plain := site("nested", "1"), site("nested", "2"), configMap("plain", "1")
	for name, test := range map[string]struct {
		after stages
		// failing names the object whose writes fail so many times.
		failing string
		times   int
		// unwatched is a kind that cannot be watched.
		unwatched  string
		unrendered bool
	}{
		"the edit of a nested facade is applied": {
			after: stages{stage("first", plain), stage("second", edited)},
		},
		"the edit of a nested facade fails in the last stage": {
			after:   stages{stage("first", plain), stage("second", edited)},
			failing: "nested", times: always, unrendered: true,
		},
		"the creation of a nested facade fails": {
			after:   stages{stage("first", plain), stage("second", nested, site("new", "1"))},
			failing: "new", times: always, unrendered: true,
		},
		"the edit fails, and a stage that does not depend on it is applied later": {
			after:   stages{after(stage("second", edited)), after(stage("first", plain, configMap("new", "1")))},
			failing: "nested", times: always, unrendered: true,
		},
		"the Plan is not stored before the edit, and such a stage is applied later": {
			after:   stages{after(stage("second", edited)), after(stage("first", plain, configMap("new", "1")))},
			failing: "apps-shop", times: 1, unrendered: true,
		},
		"an object has a kind that is not served yet, and may be a facade": {
			after:      stages{stage("first", plain), stage("second", nested, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w} }")},
			unrendered: true,
		},
		"a shared object has such a kind": {
			after: stages{stage("first", plain), stage("second", nested,
				"{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, annotations: {compositions.google.com/apply: shared} } }")},
			unrendered: true,
		},
		"an object is left out of the inventory, since its kind cannot be watched": {
			after:     stages{stage("first", plain), stage("second", nested, "{apiVersion: v1, kind: Secret, metadata: {name: data} }")},
			unwatched: "Secret", unrendered: true,
		},
		"the apply of an object fails that is no facade, and that the inventory shows": {
			after:   stages{stage("first", plain), stage("second", edited, configMap("new", "1"))},
			failing: "new", times: always,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFamilyFixture(t)
			f.ready(stage("first", plain), stage("second", nested))
			f.Expect(f.storedPlan().Inventory.Unrendered).To(BeFalse())

			f.failWrites(test.failing, test.times)
			f.cluster.CachedChild = func(ref kube.Ref, cached *kube.Object) (*kube.Object, error) {
				if ref.Kind == test.unwatched {
					return nil, errors.New("the kind cannot be watched")
				}
				return cached, nil
			}
			f.run(test.after...)
			f.Expect(f.storedPlan().Inventory.Unrendered).To(Equal(test.unrendered))

			f.cluster.Before, f.cluster.CachedChild = nil, nil
			f.ready(stage("first", plain), stage("second", edited))
			f.Expect(f.storedPlan().Inventory.Unrendered).To(BeFalse())
		})
	}
}

func TestASourceStaysProtectedWhileAChildStillHasItsValues(t *testing.T) {
	f := newFamilyFixture(t)
	reading := func(source string) []v1alpha1.Stage {
		f.create(fmt.Sprintf("{apiVersion: example.com/v1, kind: Site, metadata: {namespace: %s, name: %s}, spec: {value: %[2]s}}", namespace, source))
		return []v1alpha1.Stage{
			{Name: "read", Type: "getter", Template: fmt.Sprintf(
				"valuesFrom: [{name: db, resourceRef: {group: example.com, version: v1, kind: Site, name: %s, protect: true}, fieldRef: [{path: .spec.value, as: host}]}]", source)},
			stage("use", configMap("app", "{{ values.db.host }}")),
		}
	}
	protected := func() []v1alpha1.ObjectReference { return f.storedPlan().Inventory.Protects }
	f.ready(reading("old")...)

	f.failWrites("app", 1)
	moved := reading("new")
	f.run(moved...)
	f.Expect(f.valueOf("app")).To(Equal("old"))
	f.Expect(protected()).To(ConsistOf(HaveField("Name", "old"), HaveField("Name", "new")))

	// An object that is not the facade's has none of its values, and may be the old source's own.
	f.create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: " + namespace + ", name: theirs}}")
	result := f.run(append(moved, stage("last", configMap("theirs", "1")))...)
	f.Expect(result.Blocker()).To(HaveField("Reason", v1alpha1.ReasonOwnershipConflict))
	f.Expect(protected()).To(ConsistOf(HaveField("Name", "new")))
}
