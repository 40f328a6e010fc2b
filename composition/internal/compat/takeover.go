// Package compat takes over the facades that KCC Compositions has expanded, and the instances of kro.
//
// Its invariants:
//   - It takes only the objects that the facade provably owns, and deletes nothing.
//   - A take-over that is interrupted can be run again: from KCC Compositions until the inventory
//     is stored, and from kro until the instance has lost kro's marks.
package compat

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// TakeOver fills the empty inventory of a Set with the children of a Plan that KCC
// Compositions wrote. It removes their owner references to that Plan, so that the garbage
// collector cannot delete them. For any other Plan, or nil, it does nothing. hasFinalizer
// says that the facade has Segue's finalizer.
func TakeOver(ctx context.Context, set apply.Set, stored *v1alpha1.Plan, hasFinalizer bool) error {
	if stored == nil || stored.Inventory != nil {
		return nil
	}
	old := readKCCPlan(stored)
	// For a facade from a backup, the label is enough to recognise a child.
	restored := hasFinalizer && plan.FacadeUID(stored) != set.Inventory.Facade.UID
	owner := set.Owner()
	var children []*kube.Object
	for _, kind := range old.Kinds {
		members, err := listMembers(ctx, set, kind, old.Namespaces)
		if err != nil {
			return err
		}
		for _, member := range members {
			if owner.Owns(member, plan.Entry{Restored: restored}) {
				children = append(children, member)
			}
		}
	}

	set.Inventory.TakenOver = true
	set.Inventory.DeclareStages(old.Stages)
	set.Inventory.AddFound(children)
	for _, child := range children {
		if err := set.RemoveOwnerReference(ctx, set.Inventory.Entry(child.Ref()), child); err != nil {
			return fmt.Errorf("taking over %s: %w", child.Ref(), err)
		}
	}
	return nil
}

// listMembers returns the metadata of the objects of one kind that have the Plan's label.
// A kind that the cluster does not serve has none.
func listMembers(ctx context.Context, set apply.Set, groupKind schema.GroupKind, namespaces []string) ([]*kube.Object, error) {
	kind, err := set.Cache.Kind(ctx, groupKind.WithVersion(""))
	if kube.IsUnknownKind(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if !kind.Namespaced {
		namespaces = []string{""}
	}
	planNamespace := plan.Namespace(plan.RefOf(set.Inventory.Facade.ObjectReference))
	selector := plan.MemberSelector(planNamespace, set.Inventory.Name)
	var members []*kube.Object
	for _, namespace := range namespaces {
		err := set.Client.Visit(ctx, kind, namespace, selector, func(member *kube.Object) bool {
			members = append(members, member)
			return true
		})
		// Templates name namespaces that were never used, where Segue may have no permissions.
		mayBeUnused := namespace != planNamespace && namespace != ""
		if err != nil && (!apierrors.IsForbidden(err) || !mayBeUnused) {
			return nil, fmt.Errorf("taking over the Plan of KCC Compositions: listing %s: %w", kind.Resource, err)
		}
	}
	return members, nil
}
