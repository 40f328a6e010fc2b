package apply

import (
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
)

// Owner is what identifies an object as one facade's child.
type Owner struct {
	// setID is the value of the Plan's label, and name that of the owner annotation.
	setID string
	name  string
	// manager is the field manager of the facade's applies.
	manager   string
	plan      kube.Ref
	takenOver bool
	shard     shard.Name
	// planUID is empty unless children are to name the Plan in an owner reference.
	planUID types.UID
	// instance is zero unless the Composition takes over from kro.
	instance kro.Instance
}

func ownerOf(facade v1alpha1.FacadeReference, planName string) Owner {
	kind := schema.GroupKind{Group: facade.Group, Kind: facade.Kind}
	ref := plan.Kind.Ref(plan.Namespace(kube.Ref{Namespace: facade.Namespace}), planName)
	return Owner{
		setID:   plan.SetID(ref.Namespace, ref.Name),
		name:    kind.String() + " " + path.Join(facade.Namespace, facade.Name),
		manager: facade.Resource + "-controller",
		plan:    ref,
	}
}

// IsChildOf says whether a live object is in an inventory, and is that facade's.
func IsChildOf(inventory *plan.Inventory, live *kube.Object) bool {
	entry := inventory.Entry(live.Ref())
	return entry.Stage != "" && ownerOf(inventory.Facade, inventory.Name).Owns(live, entry)
}

// Owner returns the identity of the Set's facade.
func (s Set) Owner() Owner {
	owner := ownerOf(s.Inventory.Facade, s.Inventory.Name)
	owner.takenOver = s.Inventory.TakenOver
	owner.shard = s.Inventory.Shard
	if s.OwnerReferences {
		owner.planUID = s.Inventory.UID
	}
	if s.Operation.TakeOverFrom == v1alpha1.PredecessorKro {
		owner.instance = kro.InstanceOf(plan.RefOf(s.Inventory.Facade.ObjectReference), s.Inventory.Facade.UID)
	}
	return owner
}

// updater is the field manager of a write of the content that is no apply. Its entry of
// managedFields lasts only until claimFields has run.
func (o Owner) updater() string { return o.manager + "-update" }

func (o Owner) hasUpdated(live *kube.Object) bool {
	return slices.ContainsFunc(live.Managers, func(manager kube.Manager) bool { return manager.Name == o.updater() })
}

// Owns says whether a live object is the facade's. Labels and annotations alone are no proof,
// since controllers copy them from one object to another.
func (o Owner) Owns(live *kube.Object, entry plan.Entry) bool {
	label := live.Label(plan.MemberLabel)
	annotation := live.Annotation(v1alpha1.AnnotationOwner)
	labelled := label == o.setID
	named := annotation == o.name
	switch {
	case annotation != "" && !named:
		// Another facade has it, unless someone has only edited the annotation.
		return labelled && entry.UID == live.GetUID()
	case entry.UID == live.GetUID():
		return true
	case live.AppliedFields(o.manager) != "", o.hasUpdated(live):
		return labelled || named && label == ""
	default:
		return entry.Restored && (labelled || entry.Stripped && named && label == "")
	}
}

// isRestoredChild says whether an object has a child's ownership metadata, with a digest that
// was made for its own kind and name. A restore leaves no more, since it drops the field
// managers.
func (o Owner) isRestoredChild(live *kube.Object) bool {
	return live.Label(plan.MemberLabel) == o.setID && live.Annotation(v1alpha1.AnnotationOwner) == o.name &&
		strings.HasPrefix(live.Annotation(v1alpha1.AnnotationDigest), digestPrefix(live.Ref()))
}

// keptBy returns the annotation by which a facade of this name knows a child that it has kept.
func (o Owner) keptBy(child kube.Ref) string { return o.name + " " + kube.Digest(child) }

// keeperOf returns the facade that has kept an object. It is empty if the annotation is missing, or
// was copied from an object of another kind or name.
func keeperOf(live *kube.Object) string {
	facade, isOwn := strings.CutSuffix(live.Annotation(v1alpha1.AnnotationKeptBy), " "+kube.Digest(live.Ref()))
	if !isOwn {
		return ""
	}
	return facade
}

func (o Owner) hasKept(live *kube.Object) bool { return keeperOf(live) == o.name }

// mayAdopt says whether nothing else owns an object.
func (o Owner) mayAdopt(live *kube.Object) bool {
	label := live.Label(plan.MemberLabel)
	annotation := live.Annotation(v1alpha1.AnnotationOwner)
	return (label == "" || label == o.setID) && (annotation == "" || annotation == o.name) &&
		metav1.GetControllerOf(live) == nil && !live.Deleting() && !isShared(live)
}

// OwnershipError says that a rendered object exists and is not the facade's.
type OwnershipError struct {
	// Holder says whose it is.
	Holder string
	// Watched says that a watch will show when the object goes.
	Watched bool
	// Adoptable says that adoption: IfUnowned would take the object.
	Adoptable bool
	// Movable says that it is another facade's child.
	Movable bool
	// Awaited is set if that facade is related to this one, and says why it may yet offer the object.
	Awaited string
}

func (e *OwnershipError) Error() string {
	remedy := "render another name"
	switch {
	case e.Awaited != "":
		return fmt.Sprintf("it %s, which may yet hand it over: %s", e.Holder, e.Awaited)
	case e.Adoptable:
		remedy += ", or set the Composition's adoption to IfUnowned; each of its facades then overwrites such an object, and later deletes it like any child"
	case e.Movable:
		remedy += ", or hand it over with segue move"
	}
	return fmt.Sprintf("it exists already and %s, so it is left untouched: %s", e.Holder, remedy)
}

// conflict describes an object that is not the facade's.
func (o Owner) conflict(live *kube.Object) *OwnershipError {
	inSomeSet := live.Label(plan.MemberLabel) != ""
	facade := live.Annotation(v1alpha1.AnnotationOwner)
	controller := metav1.GetControllerOf(live)
	conflict := &OwnershipError{Holder: "was not made by this facade", Watched: inSomeSet && o.shard.Matches(live), Adoptable: o.mayAdopt(live)}
	switch {
	case facade != "" && facade != o.name && inSomeSet:
		conflict.Holder = "belongs to the facade " + facade
		conflict.Movable = true
	case controller != nil:
		conflict.Holder = fmt.Sprintf("belongs to %s %s", controller.Kind, controller.Name)
	case isShared(live):
		conflict.Holder = "is shared"
	case keeperOf(live) != "":
		conflict.Holder = "was kept by the facade " + keeperOf(live)
	case len(live.Managers) > 0:
		conflict.Holder = fmt.Sprintf("is managed by %q", live.Managers[0].Name)
	}
	return conflict
}
