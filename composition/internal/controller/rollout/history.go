package rollout

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// History lists and deletes the revisions of Compositions.
type History struct {
	Clients   store.Clients
	Revisions *store.Revisions
	Plans     *store.Plans
}

// List asks the server for a Composition's revisions, and caches them.
func (h History) List(ctx context.Context, reader *tracker.Reader, composition string) ([]*v1alpha1.CompositionRevision, error) {
	var list v1alpha1.CompositionRevisionList
	if err := h.Clients.Typed.List(ctx, &list, client.MatchingFields{"spec.composition": composition}); err != nil {
		return nil, fmt.Errorf("listing the revisions: %w", err)
	}
	listed := make([]*v1alpha1.CompositionRevision, len(list.Items))
	for i := range list.Items {
		listed[i] = list.Items[i].DeepCopy()
		h.Revisions.Record(reader, listed[i])
	}
	return listed, nil
}

// Trim removes the revisions that nothing needs. That takes two reconciles, and each asks
// the server which revisions the facades select. The first deletes a revision, and the
// second removes its finalizer. In between, the revision can still be used.
func (h History) Trim(ctx context.Context, input Input) error {
	catalog := input.Catalog
	limit := input.Composition.Spec.RevisionHistoryLimit
	used := map[string]bool{}
	for _, m := range input.Members {
		markUsed(used, catalog, m)
	}
	if len(catalog.Spare(limit, used)) == 0 {
		return nil
	}
	err := h.Clients.Kube.Visit(ctx, input.Kind, "", "", func(facade *kube.Object) bool {
		markUsed(used, catalog, MemberOf(facade, input.Kind, catalog, h.Plans))
		return true
	})
	if err != nil {
		return fmt.Errorf("looking for facades that select an old revision: %w", err)
	}
	for _, spare := range catalog.Spare(limit, used) {
		if spare.DeletionTimestamp == nil {
			err = h.delete(ctx, spare)
		} else {
			err = h.removeFinalizer(ctx, spare)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// markUsed records the names of the revisions that a facade needs.
func markUsed(used map[string]bool, catalog *revision.Catalog, m Member) {
	used[m.Choice.Name()] = true
	used[m.Standing.Move.Desired] = true
	used[m.Standing.Installed] = true
	desired := catalog.Get(m.Standing.Move.Desired)
	if desired != nil && desired.Rollout.Phase != v1alpha1.RolloutComplete {
		used[m.Standing.Move.From] = true // a rollback would return to it
	}
}

// RemoveAll is for a deleted Composition that has no facades. Revisions have no owner,
// because a deletion in the foreground would then take them from under the facades.
func (h History) RemoveAll(ctx context.Context, reader *tracker.Reader, composition string) error {
	listed, err := h.List(ctx, reader, composition)
	if err != nil {
		return err
	}
	for _, stored := range listed {
		if err := h.removeFinalizer(ctx, stored); err != nil {
			return err
		}
		if err := h.delete(ctx, stored); err != nil {
			return err
		}
	}
	return nil
}

// ReleaseDeleted lets the deleted revisions of a Composition go, once that is gone. Its
// other revisions stay, because a restore may bring them back ahead of it.
func (h History) ReleaseDeleted(ctx context.Context, composition string) error {
	for _, stored := range h.Revisions.List() {
		if stored.Spec.Composition != composition || stored.DeletionTimestamp == nil {
			continue
		}
		if err := h.removeFinalizer(ctx, stored); err != nil {
			return err
		}
	}
	return nil
}

func (h History) delete(ctx context.Context, stored *v1alpha1.CompositionRevision) error {
	if err := h.Clients.Typed.Delete(ctx, stored.DeepCopy(), client.Preconditions{UID: &stored.UID}); err != nil && !kube.IsAbsent(err) {
		return fmt.Errorf("deleting the revision %s: %w", stored.Name, err)
	}
	return nil
}

func (h History) removeFinalizer(ctx context.Context, stored *v1alpha1.CompositionRevision) error {
	return h.Clients.Kube.RemoveFinalizer(ctx, kube.Revisions, stored, v1alpha1.Finalizer)
}
