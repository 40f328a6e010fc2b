package controller

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// delete tears down a facade that is being deleted.
func (p *facadePass) delete(ctx context.Context) error {
	if !p.held() && (p.stored == nil || p.stored.Inventory.Facade.UID != p.facade.GetUID()) {
		return nil // Segue never made anything for it
	}
	// The cache may not show yet that an orphaning delete has taken the Plan's owner.
	err := p.readPlanLive(ctx)
	if err == nil && p.stored == nil && !p.held() {
		return nil
	}
	if err == nil {
		err = p.openDraft(ctx)
	}
	if err != nil {
		return p.report(ctx, pipeline.Outcome{Halt: pipeline.Failure(v1alpha1.ReasonDeletionBlocked, err)})
	}
	// Where the Plan is from before a restore, nothing tells how the facade was
	// deleted. Leaving the children is the mistake that can be mended.
	release := slices.Contains(p.facade.GetFinalizers(), metav1.FinalizerOrphanDependents) ||
		p.stored != nil && (!plan.OwnedByFacade(p.stored) || p.stored.Inventory.Facade.UID != p.facade.GetUID())
	return p.teardown(ctx, release)
}

// settleAbandoned deals with a Plan whose facade is gone: someone took its
// finalizer off, or the Plan was restored from a backup ahead of it.
func (p *facadePass) settleAbandoned(ctx context.Context) error {
	if p.kind.Resource != "" {
		if err := p.confirmFacade(ctx); err != nil {
			return err
		}
	} else if removed, err := p.KindRemoved(ctx, p.ref.GroupKind()); err != nil || !removed {
		p.retry = true
		return err
	}
	if err := p.readPlanLive(ctx); err != nil || p.stored == nil {
		return err
	}
	if p.stored.Status.PlanUID == p.stored.UID {
		p.draft = plan.Open(p.stored)
		return p.teardown(ctx, !plan.OwnedByFacade(p.stored))
	}
	// The children keep their labels, by which a restored facade finds them.
	if p.stored.DeletionTimestamp != nil {
		return p.kube.RemoveFinalizer(ctx, plan.Kind, p.stored, v1alpha1.Finalizer)
	}
	return nil
}

func (p *facadePass) teardown(ctx context.Context, release bool) error {
	begun := ""
	if p.stored != nil {
		if ready := meta.FindStatusCondition(p.stored.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason == v1alpha1.ReasonDeletionBlocked {
			begun = p.stored.Status.Stage
		}
	}
	outcome := pipeline.Teardown(ctx, p.children(), p.draft, release, begun)
	if outcome.Halt == nil {
		p.announce(ctx, outcome)
		return p.finish(ctx)
	}
	// A rebuilt Plan gets its owner, or the next pass would take it for orphaned. A
	// namespace that is being deleted takes none; then each pass rebuilds it.
	rebuilt := p.stored == nil
	if err := p.storePlan(ctx, rebuilt && !release); err != nil && !rebuilt {
		p.announce(ctx, outcome)
		return err
	}
	return p.report(ctx, outcome)
}

// finish removes the Plan and then lets the facade go, so that whoever waits for
// the facade finds nothing left.
func (p *facadePass) finish(ctx context.Context) error {
	if p.stored != nil {
		if err := p.kube.RemoveFinalizer(ctx, plan.Kind, p.stored, v1alpha1.Finalizer); err != nil {
			return fmt.Errorf("removing the finalizer from the Plan: %w", err)
		}
		if p.stored.DeletionTimestamp == nil {
			if err := p.typed.Delete(ctx, p.stored.DeepCopy(), client.Preconditions{UID: &p.stored.UID}); err != nil && !kube.IsAbsent(err) {
				return fmt.Errorf("deleting the Plan: %w", err)
			}
		}
	}
	if p.facade != nil {
		if err := p.kube.RemoveFinalizer(ctx, p.kind, p.facade, v1alpha1.Finalizer); err != nil {
			return fmt.Errorf("removing the finalizer from the facade: %w", err)
		}
	}
	p.finished.Store(p.ref, p.draft.Facade.UID)
	return nil
}

// isFinished says whether all that the caches show is left over from a teardown
// that has ended.
func (p *facadePass) isFinished() bool {
	uid, ok := p.finished.Load(p.ref)
	return ok && (p.facade == nil || p.facade.GetUID() == uid) && (p.stored == nil || p.stored.Inventory.Facade.UID == uid)
}
