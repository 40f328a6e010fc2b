// Package apply is the only code that writes to children.
//
// Its invariants:
//   - It changes or deletes only what the facade owns, and every such request
//     names the UID that was checked.
//   - It creates with a request that fails if the object exists.
//   - It makes no request for a child that is as it was applied.
//   - It takes an object for gone only when the server says so.
//   - It prunes or replaces only when the server confirms the render's inputs.
//   - With a ServiceAccount, it writes as that account.
package apply

import (
	"context"
	"fmt"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
)

// Cache is what is known of the cluster without asking. It may be behind.
type Cache interface {
	Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error)
	KindRemoved(ctx context.Context, kind schema.GroupKind) (bool, error)
	Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error)
	RecordChildWrite(kind kube.Kind, object *kube.Object)
	InvalidateChild(kind kube.Kind, ref kube.Ref)
	FetchAs(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error)
}

// InventoryStore stores a Set's inventory.
type InventoryStore interface {
	// StoreInventory stores the Plan, if its inventory has changed.
	StoreInventory(ctx context.Context) error
}

// InputConfirmer is asked before a prune or a replacement. Caches lag independently, and so
// can show a mix of inputs that never existed at one time.
type InputConfirmer interface {
	// ConfirmInputs fails unless the API server still has what the reconcile rendered from.
	ConfirmInputs(ctx context.Context) error
}

// Set is the children of one facade.
type Set struct {
	// Client has Segue's own rights.
	Client    kube.Interface
	Cache     Cache
	Inventory *plan.Inventory
	Store     InventoryStore
	Inputs    InputConfirmer
	// Operation gives the policies for applying. Those for deleting are the Plan's.
	Operation v1alpha1.Operation
	// OwnerReferences has children name the Plan as their owner.
	OwnerReferences bool
	Repairs         *Repairs

	// rehearsed says that nothing is stored.
	rehearsed bool
}

// Actor returns the client that acts for the facade.
func (s Set) Actor() kube.Interface {
	if account := s.Inventory.DeletionConfig().Account; account.Name != "" {
		return s.Client.As(account.Namespace, account.Name)
	}
	return s.Client
}

// owner is what marks an object as one facade's.
type owner struct {
	setID     string
	name      string
	manager   string
	plan      kube.Ref
	takenOver bool
	shard     shard.Name
	// planUID is empty unless children are to name the Plan as their owner.
	planUID types.UID
}

func ownerOf(facade v1alpha1.FacadeReference, planName string) owner {
	kind := schema.GroupKind{Group: facade.Group, Kind: facade.Kind}
	ref := plan.Kind.Ref(plan.Namespace(kube.Ref{Namespace: facade.Namespace}), planName)
	return owner{
		setID:   plan.SetID(ref.Namespace, ref.Name),
		name:    kind.String() + " " + path.Join(facade.Namespace, facade.Name),
		manager: facade.Resource + "-controller",
		plan:    ref,
	}
}

func (s Set) owner() owner {
	o := ownerOf(s.Inventory.Facade, s.Inventory.Name)
	o.takenOver, o.shard = s.Inventory.TakenOver, s.Inventory.Shard
	if s.OwnerReferences {
		o.planUID = s.Inventory.UID
	}
	return o
}

// owns says whether a live object is the facade's. Marks alone are no proof:
// controllers copy labels and annotations from one object to another.
func (o owner) owns(live *kube.Object, entry plan.Entry) bool {
	set, name := live.Label(plan.MemberLabel), live.Annotation(v1alpha1.AnnotationOwner)
	labelled, named := set == o.setID, name == o.name
	switch {
	case name != "" && !named:
		// Another facade has it, unless someone has only edited the annotation.
		return labelled && entry.UID == live.GetUID()
	case entry.UID == live.GetUID():
		return true
	case live.AppliedFields(o.manager) != "":
		return labelled || named && set == ""
	default:
		return labelled && entry.Restored
	}
}

// restored says whether an object is a copy of a child under the child's own kind and
// name. That is all that a restore leaves, since it drops the field managers.
func (o owner) restored(live *kube.Object) bool {
	return live.Label(plan.MemberLabel) == o.setID && live.Annotation(v1alpha1.AnnotationOwner) == o.name &&
		strings.HasPrefix(live.Annotation(v1alpha1.AnnotationDigest), identity(live.Ref()))
}

// OwnershipError says that a rendered object exists and is not the facade's.
type OwnershipError struct {
	// Holder says whose it is.
	Holder string
	// Watched says that a watch will show when the object goes.
	Watched bool
	// Adoptable says that adoption: IfUnowned would take the object.
	Adoptable bool
}

func (e *OwnershipError) Error() string {
	remedy := "remove it, or render another name"
	if e.Adoptable {
		remedy = "remove it, render another name, or set the Composition's adoption to IfUnowned"
	}
	return fmt.Sprintf("it exists already and %s, so it is left untouched: %s", e.Holder, remedy)
}

func (o owner) conflict(live *kube.Object) *OwnershipError {
	member := live.Label(plan.MemberLabel) != ""
	conflict := &OwnershipError{Holder: "was not made by this facade", Watched: member && o.shard.Matches(live), Adoptable: o.unowned(live)}
	name := live.Annotation(v1alpha1.AnnotationOwner)
	switch controller := metav1.GetControllerOf(live); {
	case name != "" && name != o.name && member:
		conflict.Holder = "belongs to the facade " + name
	case controller != nil:
		conflict.Holder = fmt.Sprintf("belongs to %s %s", controller.Kind, controller.Name)
	case shared(live):
		conflict.Holder = "is shared"
	case len(live.Managers) > 0:
		conflict.Holder = fmt.Sprintf("is managed by %q", live.Managers[0].Name)
	}
	return conflict
}
