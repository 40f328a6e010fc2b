package fault

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
)

const (
	// seedLabel gives a Composition to one seed's controller.
	seedLabel     = "example.com/seed"
	holdFinalizer = "example.com/hold"
	memberLabel   = "applyset.kubernetes.io/part-of"
	sourceSuffix  = "-source"
)

// resource is a kind whose history the test keeps.
type resource struct {
	schema.GroupVersionResource

	kind string
}

var (
	testGroup    = schema.GroupVersion{Group: "fault.example.com", Version: "v1"}
	configMaps   = resource{schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, "ConfigMap"}
	secrets      = resource{schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, "Secret"}
	gates        = resource{testGroup.WithResource("gates"), "Gate"}
	apps         = resource{testGroup.WithResource("apps"), "App"}
	sites        = resource{testGroup.WithResource("sites"), "Site"}
	plans        = resource{v1alpha1.GroupVersion.WithResource("plans"), "Plan"}
	compositions = resource{v1alpha1.GroupVersion.WithResource("compositions"), "Composition"}
	revisions    = resource{v1alpha1.GroupVersion.WithResource("compositionrevisions"), "CompositionRevision"}

	facadeKinds = []resource{apps, sites}
	resources   = []resource{configMaps, secrets, gates, apps, sites, plans, compositions, revisions}
	// mixedFacades are those of a script without rollouts. Their names differ across kinds.
	mixedFacades = []key{{apps, "a"}, {apps, "b"}, {sites, "c"}}
)

func (r resource) holdsChildren() bool { return r == configMaps || r == gates }

func (r resource) holdsFacades() bool { return slices.Contains(facadeKinds, r) }

// content names the field that holds an object's payload.
func (r resource) content() string {
	if r == configMaps || r == secrets {
		return "data"
	}
	return "spec"
}

// key names an object within a seed's part of the cluster.
type key struct {
	resource resource
	name     string
}

func (k key) String() string { return k.resource.kind + "/" + k.name }

// keyOf returns the key of an object that a Plan names, or the zero key for an unknown kind.
func keyOf(reference v1alpha1.ObjectReference) key {
	for _, r := range resources {
		if r.Group == reference.Group && r.kind == reference.Kind {
			return key{r, reference.Name}
		}
	}
	return key{}
}

// resourceOf returns the kind with a plural, or the zero one.
func resourceOf(plural string) resource {
	for _, r := range resources {
		if r.Resource == plural {
			return r
		}
	}
	return resource{}
}

// object is one version of an object. Those of the history are never changed.
type object struct {
	*unstructured.Unstructured

	key key
}

func newObject(k key) *object {
	o := &object{&unstructured.Unstructured{}, k}
	o.SetGroupVersionKind(k.resource.GroupVersion().WithKind(k.resource.kind))
	o.SetName(k.name)
	return o
}

// revision places a version among all others. The sandbox has one etcd, so
// resource versions have one order across kinds.
func (o *object) revision() int64 {
	revision, _ := strconv.ParseInt(o.GetResourceVersion(), 10, 64) // the server's are numbers
	return revision
}

func (o *object) uid() string { return string(o.GetUID()) }

func (o *object) deleting() bool { return o.GetDeletionTimestamp() != nil }

// decode reads a field, which the test or a CRD's validation has given its type.
func decode[T any](o *object, path ...string) (value T) {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	if err := json.Unmarshal(encode(field), &value); err != nil {
		panic(fmt.Sprintf("reading %s of %s: %v", strings.Join(path, "."), o.key, err))
	}
	return value
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // the test has only plain data
	return encoded
}

func (o *object) set(field string, value any) {
	var plain any
	_ = json.Unmarshal(encode(value), &plain) // it has just been encoded
	o.Object[field] = plain
}

func (o *object) payload() payload { return decode[payload](o, o.key.resource.content()) }

// owner is the UID of the facade that an object was rendered for, if it is a child.
func (o *object) owner() string {
	if o == nil || !o.key.resource.holdsChildren() {
		return ""
	}
	owner, _, _ := unstructured.NestedString(o.Object, o.key.resource.content(), "owner")
	return owner
}

func (o *object) source() source {
	if o == nil {
		return source{}
	}
	if o.key.resource == secrets {
		data := decode[map[string][]byte](o, "data")
		return source{value: string(data["value"]) + " " + inBase64(string(data["value"])), extra: string(data["extra"]) == "true"}
	}
	data := decode[map[string]string](o, "data")
	return source{value: data["value"], extra: data["extra"] == "true"}
}

// ready returns the Ready condition if it is about this generation, else the zero one.
func (o *object) ready() metav1.Condition {
	ready := meta.FindStatusCondition(decode[[]metav1.Condition](o, "status", "conditions"), v1alpha1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != o.GetGeneration() {
		return metav1.Condition{}
	}
	return *ready
}

func (o *object) isReady() bool { return o.ready().Status == metav1.ConditionTrue }

// serves says whether a child is as wanted, and healthy.
func (o *object) serves(wanted payload) bool {
	return o != nil && !o.deleting() && o.payload() == wanted && (o.key.resource != gates || o.isReady())
}

func (o *object) planStatus() v1alpha1.PlanStatus { return decode[v1alpha1.PlanStatus](o, "status") }

// readyOn says whether a Plan says that all stages of a revision are healthy.
func (o *object) readyOn(revision string) bool {
	if o == nil {
		return false
	}
	status := o.planStatus()
	return status.DesiredRevision == revision && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
}

// inventory returns the UID of a Plan's facade, and the objects that it lists.
func (o *object) inventory() (facade string, listed map[key]bool) {
	inventory := decode[v1alpha1.Inventory](o, "inventory")
	listed = map[key]bool{}
	for _, stage := range inventory.Stages {
		for _, entry := range stage.Objects {
			listed[keyOf(entry.ObjectReference)] = true
		}
	}
	return string(inventory.Facade.UID), listed
}

// inventoryStages is the stages of a Plan's inventory, in order.
type inventoryStages []v1alpha1.InventoryStage

// stages returns the stages of a Plan's inventory. There are none if there is no Plan.
func (o *object) stages() inventoryStages {
	if o == nil {
		return nil
	}
	return decode[inventoryStages](o, "inventory", "stages")
}

// dependsOn says whether the inventory has both stages, and an edge from the late one to the
// early one.
func (s inventoryStages) dependsOn(late, early string) bool {
	index := func(name string) int {
		return slices.IndexFunc(s, func(stage v1alpha1.InventoryStage) bool { return stage.Name == name })
	}
	if index(early) < 0 || index(early) >= index(late) {
		return false
	}
	edges := s[index(late)].DependsOn
	return edges == nil || slices.Contains(*edges, early)
}

// stageOf names the stage that lists an object, or is "".
func (s inventoryStages) stageOf(k key) string {
	for _, stage := range s {
		if slices.ContainsFunc(stage.Objects, func(entry v1alpha1.InventoryEntry) bool { return keyOf(entry.ObjectReference) == k }) {
			return stage.Name
		}
	}
	return ""
}

// state is a seed's part of the cluster at one moment.
type state map[key]*object

// all returns the objects that match, in a fixed order.
func (s state) all(match func(*object) bool) []*object {
	var found []*object
	for _, o := range s {
		if match(o) {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b *object) int { return strings.Compare(a.key.String(), b.key.String()) })
	return found
}

func (s state) of(r resource) []*object {
	return s.all(func(o *object) bool { return o.key.resource == r })
}

func (s state) children(facade string) []*object {
	return s.all(func(o *object) bool { return o.owner() == facade })
}

// composition returns the Composition of a kind of facade, or nil.
func (s state) composition(kind resource) *object {
	for _, o := range s.of(compositions) {
		if o.facadeKind() == kind {
			return o
		}
	}
	return nil
}

// facadeKind returns the kind that a Composition or a revision serves.
func (o *object) facadeKind() resource {
	for _, kind := range facadeKinds {
		if cmp.Or(decode[string](o, "spec", "crd"), decode[string](o, "spec", "inputAPIGroup")) == kind.GroupResource().String() {
			return kind
		}
	}
	return resource{}
}
