package apply

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Relabel gives every child the label of the Plan's shard, and changes nothing else.
// Until then that shard's cache lacks them.
func (s Set) Relabel(ctx context.Context) error {
	owner, entries := s.owner(), s.Inventory.Entries(func(plan.Entry) bool { return true })
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i := range entries {
		group.Go(func() error {
			if err := s.relabel(ctx, owner, &entries[i]); err != nil {
				return fmt.Errorf("moving %s to %s: %w", entries[i].Ref, owner.shard, err)
			}
			return nil
		})
	}
	err := group.Wait()
	for _, entry := range entries {
		if entry.Fields != s.Inventory.Entry(entry.Ref).Fields {
			s.Inventory.RecordLive(entry.Ref, entry.UID, entry.Fields)
		}
	}
	return err
}

func (s Set) relabel(ctx context.Context, owner owner, entry *plan.Entry) error {
	kind, removed, err := s.kindOf(ctx, *entry)
	if err != nil || removed {
		return err
	}
	// The watch comes first, so that it holds the reply. The stages report one that fails.
	if live, err := s.Cache.Child(ctx, kind, entry.Namespace, entry.Name); live != nil || errors.Is(err, kube.ErrStale) {
		return err
	}
	live, patched, err := s.amend(ctx, kind, *entry, nil, func(live *kube.Object) map[string]any {
		if owner.shard.Matches(live) {
			return nil
		}
		return map[string]any{"labels": owner.shard.Patch()}
	})
	if patched == nil {
		return err
	}
	s.Cache.RecordChildWrite(kind, patched)
	// The patch takes the label from the fields that were applied, which is no drift.
	if entry.UID == live.GetUID() && entry.Fields == live.AppliedFields(owner.manager) {
		entry.Fields = patched.AppliedFields(owner.manager)
	}
	return nil
}
