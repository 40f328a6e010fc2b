package apply

import (
	"context"
	"fmt"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// RemoveOwnerReferences removes the children's owner references to the Plan, so that they outlive it.
func (s Set) RemoveOwnerReferences(ctx context.Context) error {
	namespace := s.Owner().plan.Namespace
	for _, entry := range s.Inventory.Entries(func(entry plan.Entry) bool { return entry.Namespace == namespace }) {
		if err := s.RemoveOwnerReference(ctx, entry, nil); err != nil {
			return fmt.Errorf("removing the Plan from the owners of %s: %w", entry.Ref, err)
		}
	}
	return nil
}

// RemoveOwnerReference removes one child's owner reference to the Plan. It reads the child if
// live is nil.
func (s Set) RemoveOwnerReference(ctx context.Context, entry plan.Entry, live *kube.Object) error {
	kind, removed, err := s.kindOf(ctx, entry)
	if err != nil || removed {
		return err
	}
	owner := s.Owner()
	_, _, err = s.patchChild(ctx, kind, entry, live, func(live *kube.Object) map[string]any {
		others, namesPlan := owner.otherOwners(live)
		if !namesPlan {
			return nil
		}
		return map[string]any{"ownerReferences": others}
	})
	return err
}
