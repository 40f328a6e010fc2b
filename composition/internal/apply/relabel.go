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
// Until a child has the label, that shard's cache lacks it.
func (s Set) Relabel(ctx context.Context) error {
	owner := s.Owner()
	entries := s.Inventory.All()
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

// relabel relabels one child, and updates the digest of its fields in entry.
func (s Set) relabel(ctx context.Context, owner Owner, entry *plan.Entry) error {
	kind, removed, err := s.kindOf(ctx, *entry)
	if err != nil || removed {
		return err
	}
	// This starts the kind's watch, so that there is a cache to take the patched child. If the
	// kind cannot be watched, the child's stage reports that.
	cached, err := s.Cache.Child(ctx, kind, entry.Namespace, entry.Name)
	if cached != nil || errors.Is(err, kube.ErrStale) {
		return err
	}
	live, patched, err := s.patchChild(ctx, kind, *entry, nil, func(live *kube.Object) map[string]any {
		if owner.shard.Matches(live) {
			return nil
		}
		return map[string]any{"labels": owner.shard.Patch()}
	})
	if patched == nil {
		return err
	}
	s.Cache.RecordChildWrite(kind, patched)
	// The patch takes the label away from Segue's applied fields, which must not look like drift.
	if entry.UID == live.GetUID() && entry.Fields == live.AppliedFields(owner.manager) {
		entry.Fields = patched.AppliedFields(owner.manager)
	}
	return nil
}
