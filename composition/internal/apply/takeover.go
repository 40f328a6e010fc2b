package apply

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// TakeOver fills an empty inventory with the children of a Plan that KCC
// Compositions wrote, and takes them out of the garbage collector's reach. Until
// the inventory is stored it can be done again. For any other Plan, or nil, it does
// nothing. held says that the facade has Segue's finalizer.
func (s Set) TakeOver(ctx context.Context, stored *v1alpha1.Plan, held bool) error {
	if stored == nil || stored.Inventory != nil {
		return nil
	}
	// For a facade from a backup, the label is enough to recognise a child.
	owner, from, restored := s.owner(), plan.Inherit(stored), held && plan.FacadeUID(stored) != s.Inventory.Facade.UID
	var children []*kube.Object
	for _, groupKind := range from.Kinds {
		kind, err := s.Cache.Kind(ctx, groupKind.WithVersion(""))
		if kube.IsUnknownKind(err) {
			continue
		} else if err != nil {
			return err
		}
		namespaces := from.Namespaces
		if !kind.Namespaced {
			namespaces = []string{""}
		}
		for _, namespace := range namespaces {
			err := s.Client.Visit(ctx, kind, namespace, plan.MemberLabel+"="+owner.setID, func(object *kube.Object) bool {
				if owner.owns(object, plan.Entry{Restored: restored}) {
					children = append(children, object)
				}
				return true
			})
			// Templates name namespaces that were never used, where Segue may have no rights.
			if err != nil && (!apierrors.IsForbidden(err) || namespace == owner.plan.Namespace || namespace == "") {
				return fmt.Errorf("taking over the Plan of KCC Compositions: listing %s: %w", kind.Resource, err)
			}
		}
	}
	s.Inventory.TakenOver = true
	s.Inventory.DeclareStages(from.Stages)
	enter(s.Inventory, children)
	for _, child := range children {
		if err := s.disown(ctx, owner, s.Inventory.Entry(child.Ref()), child); err != nil {
			return fmt.Errorf("taking over %s: %w", child.Ref(), err)
		}
	}
	return nil
}

// RemoveOwnerReferences removes the children's owner references to the Plan, so that they outlive it.
func (s Set) RemoveOwnerReferences(ctx context.Context) error {
	owner := s.owner()
	for _, entry := range s.Inventory.Entries(func(entry plan.Entry) bool { return entry.Namespace == owner.plan.Namespace }) {
		if err := s.disown(ctx, owner, entry, nil); err != nil {
			return fmt.Errorf("removing the Plan from the owners of %s: %w", entry.Ref, err)
		}
	}
	return nil
}

// disown reads the object if live is nil.
func (s Set) disown(ctx context.Context, owner owner, entry plan.Entry, live *kube.Object) error {
	kind, removed, err := s.kindOf(ctx, entry)
	if err != nil || removed {
		return err
	}
	_, _, err = s.amend(ctx, kind, entry, live, func(live *kube.Object) map[string]any {
		if others, had := owner.otherOwners(live); had {
			return map[string]any{"ownerReferences": others}
		}
		return nil
	})
	return err
}
