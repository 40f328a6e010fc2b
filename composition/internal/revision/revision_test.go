package revision

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/api/v1alpha1"
)

const pinnedSpec = `{
	"composition": "webapp", "crd": "webapps.example.com", "version": "1.4.0",
	"schema": {"kind": "WebApp", "spec": {"image": "string", "replicas": "integer | default=2"}},
	"expanders": [{"name": "web", "type": "jinja2", "template": "a: <b> & é"}, {"name": "db", "type": "helm", "configref": {"name": "db"}}],
	"readiness": [{"group": "", "kind": "Service", "readyIf": "true"}],
	"outputs": {"url": {"a": 9007199254740993, "b": 1.5}},
	"resolved": [{"name": "db", "configuration": {"spec": {}}, "digest": "sha256:aa"}]
}`

// specWith returns pinnedSpec with pairs of texts replaced.
func specWith(t *testing.T, edits ...string) (spec v1alpha1.CompositionRevisionSpec) {
	t.Helper()
	if err := json.Unmarshal([]byte(strings.NewReplacer(edits...).Replace(pinnedSpec)), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

// Another name for the same content would start a rollout at an upgrade of Segue, and
// count as a reused version. A new field of the spec needs omitempty.
func TestANameIsTheSameInEveryRelease(t *testing.T) {
	const pinned = "webapp-4a22ee1d20"
	for _, test := range []struct {
		from, to string
		same     bool
	}{
		{"webapp", "webapp", true},
		{`"a": 9007199254740993, "b": 1.5`, `"b":1.5,"a":9007199254740993`, true},
		{`"type": "jinja2"`, `"type": "jinja2", "strict": false`, true},
		{"9007199254740993", "9007199254740992", false},
		{"sha256:aa", "sha256:bb", false},
		{`"spec": {}`, `"spec": {"a": 1}`, false},
		{"example.com", "example.org", false},
	} {
		if got := Name(specWith(t, test.from, test.to)); (got == pinned) != test.same {
			t.Errorf("with %s the name is %s, and was %s", test.to, got, pinned)
		}
	}
}

func TestALongNameIsValid(t *testing.T) {
	name := Name(v1alpha1.CompositionRevisionSpec{Composition: strings.Repeat("a.", 126) + "a"})
	if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
		t.Errorf("%s: %v", name, faults)
	}
}

// history returns revisions from the oldest, each written as its version and the phase
// of its rollout, and named by its version. The last has admitted the facade "admitted".
func history(revisions ...string) (all []*v1alpha1.CompositionRevision) {
	for i, text := range revisions {
		version, phase, _ := strings.Cut(text, " ")
		r := &v1alpha1.CompositionRevision{Rollout: v1alpha1.RolloutState{Sequence: int64(i + 1), Phase: v1alpha1.RolloutPhase(phase)}}
		if r.Name, r.Spec.Version = version, version; phase == "" {
			r.Rollout.Phase, r.Rollout.Completed = v1alpha1.RolloutComplete, r.Rollout.Sequence
		} else if r.Rollout.Phase == v1alpha1.RolloutProgressing {
			r.Rollout.Admitted = []v1alpha1.Admission{{FacadeName: v1alpha1.FacadeName{Name: "admitted"}}}
		}
		all = append(all, r)
	}
	return all
}

func gated(all []*v1alpha1.CompositionRevision) *Catalog {
	var composition v1alpha1.Composition
	composition.Spec.Rollout = &v1alpha1.Rollout{}
	return NewCatalog(&composition, "", all)
}

func names(revisions []*v1alpha1.CompositionRevision) (names []string) {
	for _, r := range revisions {
		names = append(names, r.Name)
	}
	return names
}

func TestACatalogHasOnlyItsOwn(t *testing.T) {
	all := history("1.0.0", "2.0.0", "3.0.0", "4.0.0")
	all[2].Spec.CRD, all[3].Spec.Composition = "other", "other"
	if got := names(gated(all).All()); !slices.Equal(got, []string{"2.0.0", "1.0.0"}) {
		t.Errorf("got %v", got)
	}
}

func TestLikeIgnoresOnlyDigests(t *testing.T) {
	stored := &v1alpha1.CompositionRevision{Spec: specWith(t)}
	catalog := NewCatalog(&v1alpha1.Composition{ObjectMeta: metav1.ObjectMeta{Name: "webapp"}}, stored.Spec.CRD, []*v1alpha1.CompositionRevision{stored})
	if catalog.Like(specWith(t, "sha256:aa", "")) != stored || catalog.Like(specWith(t, `"spec": {}`, `"spec": {"a": 1}`)) != nil {
		t.Error("a digest counts, or a configuration does not")
	}
	if stored.Spec.Resolved[0].Digest != "sha256:aa" {
		t.Error("the stored revision has changed")
	}
}

func TestCheckVersion(t *testing.T) {
	for _, test := range []struct{ name, version, want string }{
		{"new", "", "<nil>"}, {"new", "1.0.1", "<nil>"}, {"new", "1.0.0-rc.1", "<nil>"}, {"1.0.0", "1.0.0", "<nil>"},
		{"new", "1.0.0", "raise the version"}, {"new", "v1.0.0+b", "raise the version"}, {"new", "one", "not a semantic version"},
	} {
		if err := gated(history("1.0.0", "unversioned")).CheckVersion(test.name, test.version); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s at %q: got %v, want %s", test.name, test.version, err, test.want)
		}
	}
}

func TestSpare(t *testing.T) {
	for name, test := range map[string]struct {
		limit         *int32
		used, deleted string
		want          []string
	}{
		"within the default":      {},
		"beyond the limit":        {limit: new(int32(3)), want: []string{"a"}},
		"never current or stable": {limit: new(int32(0)), deleted: "e", want: []string{"d", "b", "a"}},
		"never one in use":        {limit: new(int32(0)), used: "b", deleted: "b", want: []string{"d", "a"}},
		"one that is deleted":     {deleted: "d", want: []string{"d"}},
	} {
		catalog := gated(history("a", "b", "c", "d Superseded", "e Halted"))
		if r := catalog.Get(test.deleted); r != nil {
			r.DeletionTimestamp = &metav1.Time{}
		}
		if got := names(catalog.Spare(test.limit, map[string]bool{test.used: true})); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
