package controller

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// trimHistory removes the revisions that nothing needs. It takes two passes, each of
// which asks the server what facades select: the first deletes a revision, and the
// second takes its finalizer off. In between it can still be used.
func (p *compositionPass) trimHistory(ctx context.Context) error {
	if p.fleet == nil {
		return nil
	}
	catalog, limit, used := p.served.catalog, p.composition.Spec.RevisionHistoryLimit, map[string]bool{}
	use := func(m member) {
		used[m.choice.Name()], used[m.standing.Move.Desired], used[m.standing.Installed] = true, true, true
		if r := catalog.Get(m.standing.Move.Desired); r != nil && r.Rollout.Phase != v1alpha1.RolloutComplete {
			used[m.standing.Move.From] = true // a rollback would return to it
		}
	}
	for _, m := range p.fleet {
		use(m)
	}
	if len(catalog.Spare(limit, used)) == 0 {
		return nil
	}
	err := p.kube.Visit(ctx, p.served.kind, "", "", func(facade *kube.Object) bool {
		use(p.memberOf(facade))
		return true
	})
	if err != nil {
		return fmt.Errorf("looking for facades that select an old revision: %w", err)
	}
	for _, r := range catalog.Spare(limit, used) {
		if r.DeletionTimestamp == nil {
			err = p.deleteRevision(ctx, r)
		} else {
			err = p.kube.RemoveFinalizer(ctx, kube.Revisions, r, v1alpha1.Finalizer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) deleteRevision(ctx context.Context, r *v1alpha1.CompositionRevision) error {
	if err := e.typed.Delete(ctx, r.DeepCopy(), client.Preconditions{UID: &r.UID}); err != nil && !kube.IsAbsent(err) {
		return fmt.Errorf("deleting the revision %s: %w", r.Name, err)
	}
	return nil
}

// removeAllRevisions is for a deleted Composition that has no facades. Revisions have
// no owner, or a deletion in the foreground would take them from under the facades.
func (p *compositionPass) removeAllRevisions(ctx context.Context) error {
	listed, err := p.listRevisions(ctx)
	if err != nil {
		return err
	}
	for _, r := range listed {
		if err := p.kube.RemoveFinalizer(ctx, kube.Revisions, r, v1alpha1.Finalizer); err != nil {
			return err
		}
		if err := p.deleteRevision(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// letDeletedRevisionsGo is for a Composition that is gone. Its other revisions stay,
// since a restore may bring them ahead of it.
func (e *engine) letDeletedRevisionsGo(ctx context.Context, composition string) error {
	for _, r := range e.revisions.List() {
		if r.Spec.Composition == composition && r.DeletionTimestamp != nil {
			if err := e.kube.RemoveFinalizer(ctx, kube.Revisions, r, v1alpha1.Finalizer); err != nil {
				return err
			}
		}
	}
	return nil
}
