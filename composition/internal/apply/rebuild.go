package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Rebuild reconstructs the inventory of a lost Plan, which had one of these names. It lists
// every kind for the members of those Plans' ApplySets, and takes the ones that the facade
// provably owns. With restored, the facade comes from a backup, so its children may have lost
// their field managers too.
func Rebuild(ctx context.Context, client kube.Interface, facade v1alpha1.FacadeReference, names []string, restored bool) (*plan.Inventory, error) {
	var owners []Owner
	for _, name := range names {
		owners = append(owners, ownerOf(facade, name))
	}
	inventory := plan.New(names[0], facade)
	var children []*kube.Object
	visit := func(object *kube.Object) bool {
		for _, owner := range owners {
			if owner.Owns(object, plan.Entry{}) || restored && owner.isRestoredChild(object) {
				inventory.Name = owner.plan.Name
				children = append(children, object)
			}
		}
		return true
	}
	selector := plan.MemberSelector(owners[0].plan.Namespace, names...)
	// Segue may have the permission to list a kind only in the facade's namespace.
	for _, namespace := range slices.Compact([]string{"", facade.Namespace}) {
		if _, err := visitAll(ctx, client, namespace, selector, visit); err != nil {
			return nil, fmt.Errorf("looking for the children of a lost Plan: %w", err)
		}
	}

	inventory.AddFound(children)
	// Only KCC Compositions applied children that do not name their facade.
	inventory.TakenOver = slices.ContainsFunc(children, func(child *kube.Object) bool {
		return child.Annotation(v1alpha1.AnnotationTakenOver) != "" ||
			child.Annotation(v1alpha1.AnnotationOwner) == "" && child.Annotation(v1alpha1.AnnotationDigest) == ""
	})
	return inventory, nil
}

// FromBackup says whether a facade that has Segue's finalizer did not get it from Segue. One
// that is being deleted does not count, since it is safer to leave its children.
func FromBackup(facade *kube.Object) bool {
	return !facade.Deleting() && !slices.ContainsFunc(facade.Managers, func(manager kube.Manager) bool { return manager.Name == kube.UserAgent })
}
