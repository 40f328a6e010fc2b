package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Rebuild makes a lost Plan anew, by listing every kind for the children of a
// Plan with one of these names. Stages take the order in which their first
// children were created, until a Composition declares another. With restored, the
// facade comes from a backup, so its children may have lost their field managers too.
func Rebuild(ctx context.Context, client kube.Interface, facade v1alpha1.FacadeReference, names []string, restored bool) (*plan.Inventory, error) {
	var ids []string
	for _, name := range names {
		ids = append(ids, ownerOf(facade, name).setID)
	}
	selector := fmt.Sprintf("%s in (%s)", plan.MemberLabel, strings.Join(ids, ","))

	draft := plan.New(names[0], facade)
	var children []*kube.Object
	visit := func(object *kube.Object) bool {
		for _, name := range names {
			if owner := ownerOf(facade, name); owner.owns(object, plan.Entry{}) || restored && owner.restored(object) {
				draft.Name = name
				children = append(children, object)
			}
		}
		return true
	}
	// Segue may have the right to list a kind only where the facade is.
	for _, namespace := range slices.Compact([]string{"", facade.Namespace}) {
		if _, err := visitAll(ctx, client, namespace, selector, visit); err != nil {
			return nil, fmt.Errorf("looking for the children of a lost Plan: %w", err)
		}
	}

	enter(draft, children)
	// Only KCC Compositions applied children that do not name their facade.
	draft.TakenOver = slices.ContainsFunc(children, func(child *kube.Object) bool {
		return child.Annotation(v1alpha1.AnnotationTakenOver) != "" ||
			child.Annotation(v1alpha1.AnnotationOwner) == "" && child.Annotation(v1alpha1.AnnotationDigest) == ""
	})
	return draft, nil
}

// FromBackup says whether a facade that has the finalizer did not get it from Segue.
// One that is being deleted does not count: its children are better left.
func FromBackup(facade *kube.Object) bool {
	return !facade.Deleting() && !slices.ContainsFunc(facade.Managers, func(m kube.Manager) bool { return m.Name == kube.UserAgent })
}

// enter puts children that were found by their labels into the inventory.
func enter(draft *plan.Inventory, children []*kube.Object) {
	slices.SortStableFunc(children, func(a, b *kube.Object) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
	for _, child := range children {
		draft.Add(plan.Entry{Ref: child.Ref(), Version: child.GroupVersionKind().Version, Stage: child.Label(v1alpha1.LabelStage), UID: child.GetUID()})
	}
}
