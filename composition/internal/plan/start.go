package plan

import (
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Rebuilder finds the children of a lost Plan, which had one of some names.
type Rebuilder func(facade v1alpha1.FacadeReference, names []string) (*Inventory, error)

// InventoryFor returns the inventory that a reconcile of a facade starts with. stored is nil
// if the facade has no Plan. A facade gets Segue's finalizer after its Plan is stored, so one
// with the finalizer and no Plan has lost it. Only then is rebuild called.
func InventoryFor(facade *kube.Object, kind kube.Kind, stored *v1alpha1.Plan, rebuild Rebuilder) (*Inventory, error) {
	reference := v1alpha1.FacadeReference{ObjectReference: Reference(facade.Ref(), kind.Version), Resource: kind.Resource, UID: facade.GetUID()}
	hasFinalizer := slices.Contains(facade.GetFinalizers(), v1alpha1.Finalizer)
	if stored != nil {
		return Resume(stored, reference, hasFinalizer), nil
	}
	names := Names(kind.Resource, facade.Ref())
	if hasFinalizer {
		return rebuild(reference, names)
	}
	return New(names[0], reference), nil
}
