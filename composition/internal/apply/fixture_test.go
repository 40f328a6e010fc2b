package apply_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

const (
	stage = "only"

	// The annotations of a manifest.
	keep    = "compositions.google.com/on-delete: keep"
	once    = "compositions.google.com/apply: once"
	shared  = "compositions.google.com/apply: shared"
	replace = "compositions.google.com/apply: replace"
	ignoreB = "compositions.google.com/ignore-fields: data.b"
)

// settings is the ConfigMap that most tests are about.
var settings = kube.Ref{Kind: "ConfigMap", Namespace: "team", Name: "settings"}

func configMap(data string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, annotations: {%s}}, data: {%s}}", strings.Join(annotations, ", "), data)
}

// fixture is one facade in a cluster, with a log of the requests.
type fixture struct {
	t       *testing.T
	cluster *memory.Cluster
	target  *memory.Target
	set     *apply.Set
	log     []memory.Request
	// intercept, if set, sees each request after the log, and may refuse it.
	intercept func(memory.Request) error
}

func newFixture(t *testing.T) *fixture {
	f := facadeIn(t, memory.NewCluster(), "shop")
	f.cluster.Before = func(request memory.Request) error {
		f.log = append(f.log, request)
		if f.intercept == nil {
			return nil
		}
		return f.intercept(request)
	}
	return f
}

func facadeIn(t *testing.T, cluster *memory.Cluster, name string) *fixture {
	facade := v1alpha1.FacadeReference{
		ObjectReference: v1alpha1.ObjectReference{Group: "example.com", Version: "v1", Kind: "WebApp", Namespace: "team", Name: name},
		Resource:        "webapps", UID: "facade",
	}
	target := memory.NewTarget(cluster, plan.New("webapps-"+name, facade))
	return &fixture{t: t, cluster: cluster, target: target, set: &target.Set}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) render(text string) *manifest.Object {
	f.t.Helper()
	documents, err := manifest.Parse([]byte(text))
	f.must(err)
	object, err := manifest.NewObject(documents[0].Objects[0])
	f.must(err)
	kind, err := f.cluster.Kind(f.t.Context(), object.Kind.GroupVersionKind)
	f.must(err)
	f.must(object.ResolveMapping(kind, v1alpha1.NamespaceModeExplicit, "team"))
	object.Fingerprint = kube.Digest(object.Content)
	return object
}

// apply records and applies one manifest. The log then has only the requests of that.
func (f *fixture) apply(text string) apply.Result {
	f.t.Helper()
	objects := []*manifest.Object{f.render(text)}
	f.set.Inventory.Record(stage, objects)
	f.log = nil
	return f.set.Apply(f.t.Context(), stage, objects)[0]
}

// given applies manifests that must succeed.
func (f *fixture) given(texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		f.must(f.apply(text).Err)
	}
	f.log = nil
}

// create creates an object as another field manager.
func (f *fixture) create(manager, text string) {
	f.t.Helper()
	_, err := f.cluster.Create(manager, f.render(text).Content)
	f.must(err)
}

// edit merges a patch into an object, as the field manager "editor".
func (f *fixture) edit(ref kube.Ref, patch string) {
	f.t.Helper()
	documents, err := manifest.Parse([]byte(patch))
	f.must(err)
	_, err = f.cluster.Edit("editor", ref, func(object *unstructured.Unstructured) {
		object.Object = kube.Merge(object.Object, documents[0].Objects[0])
	})
	f.must(err)
}

// swapForCopy replaces an object by another that has the same content, labels and annotations.
func (f *fixture) swapForCopy(ref kube.Ref) {
	f.t.Helper()
	_, err := f.cluster.Create("copier", f.cluster.Object(ref).Object)
	f.must(err)
}

// onFirst runs an action just before the first request with a verb.
func (f *fixture) onFirst(verb memory.Verb, action func()) {
	f.intercept = func(request memory.Request) error {
		if request.Verb == verb {
			f.intercept = nil
			action()
		}
		return nil
	}
}

// forbid refuses the requests that begin with one of some texts, such as "list Secret".
func (f *fixture) forbid(prefixes ...string) {
	f.intercept = func(request memory.Request) error {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(request.String(), prefix) }) {
			return request.Forbidden()
		}
		return nil
	}
}

// makeImmutable refuses to change data.a of an existing object.
func (f *fixture) makeImmutable() {
	valueOf := func(object *kube.Object) string {
		value, _, _ := unstructured.NestedString(object.Object, "data", "a")
		return value
	}
	f.cluster.Validate = func(current, next *kube.Object) error {
		if valueOf(next) == "refused" && current == nil {
			return apierrors.NewBadRequest("the value is refused")
		}
		if current == nil || valueOf(current) == valueOf(next) {
			return nil
		}
		return apierrors.NewInvalid(settings.GroupKind(), settings.Name, field.ErrorList{field.Forbidden(field.NewPath("data"), "field is immutable")})
	}
}

func (f *fixture) entries() []plan.Entry {
	return f.set.Inventory.Entries(func(plan.Entry) bool { return true })
}

// remove removes all the children or, if some are named, those.
func (f *fixture) remove(mode apply.DeleteMode, refs ...kube.Ref) []apply.Removal {
	f.log = nil
	entries := f.set.Inventory.Entries(func(entry plan.Entry) bool { return len(refs) == 0 || slices.Contains(refs, entry.Ref) })
	return f.set.Remove(f.t.Context(), entries, mode)
}

// verbs returns the verbs of the log. That of a dry run is followed by a question mark.
func (f *fixture) verbs() string {
	var verbs []string
	for _, request := range f.log {
		verb := string(request.Verb)
		if request.DryRun {
			verb += "?"
		}
		verbs = append(verbs, verb)
	}
	return strings.Join(verbs, " ")
}

// writes returns the requests of the log that can change something. It fails the test for a
// write to a child that has no precondition.
func (f *fixture) writes() string {
	f.t.Helper()
	var writes []string
	for _, request := range f.log {
		if !request.Writes() {
			continue
		}
		writes = append(writes, request.String())
		if request.UID == "" && request.ResourceVersion == "" && request.Ref.Kind != plan.Kind.Kind {
			f.t.Errorf("%s has no precondition", request)
		}
	}
	return strings.Join(writes, ", ")
}

// state says whether an object is absent, terminating, labelled as a child, or unlabelled.
func (f *fixture) state(ref kube.Ref) string {
	object := f.cluster.Object(ref)
	switch {
	case object == nil:
		return "absent"
	case object.Deleting():
		return "terminating"
	case object.Label(plan.MemberLabel) != "":
		return "labelled"
	default:
		return "unlabelled"
	}
}

// dataOf returns a ConfigMap's data as text, such as "a:x b:y".
func dataOf(object *kube.Object) string {
	if object == nil {
		return "absent"
	}
	return strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(object.Object["data"]), "map["), "]")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// stale is what a test wants in place of a message when it expects a kube.ErrStale.
const stale = "(stale)"

// expectError checks that an error has a text, or for "" that there is none.
func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if errors.Is(err, kube.ErrStale) != (want == stale) || (err == nil) != (want == "") || err != nil && want != stale && !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}
