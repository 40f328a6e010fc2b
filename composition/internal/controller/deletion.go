package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// delete tears down a facade that is being deleted.
func (p *facadePass) delete(ctx context.Context) error {
	uid := p.facade.GetUID()
	if !p.held() && (p.stored == nil || plan.FacadeUID(p.stored) != uid) {
		return nil // Segue never made anything for it
	}
	if p.stillDraining(ctx) {
		return nil
	}
	// The cache may not show yet that an orphaning delete has taken the Plan's owner.
	err := p.condemnPlan(ctx)
	if err == nil && p.stored == nil && (!p.held() || p.notes.of(p.ref).emptied == uid) {
		return p.finish(ctx, uid)
	}
	orphaned := orphaning(p.facade) || p.notes.of(p.ref).orphaned == uid
	if err == nil && orphaned {
		err = p.orphanPlan(ctx)
	}
	var terms *plan.DeletionConfig
	if err == nil {
		terms, err = p.currentTerms(ctx)
	}
	if err == nil {
		err = p.openDraft(ctx, terms)
	}
	if err != nil {
		return p.report(ctx, pipeline.Stopped(diag.ForRequest(v1alpha1.ReasonDeletionBlocked, err)))
	}
	// Where the Plan is from before a restore, nothing tells how the facade was
	// deleted, and without Plan and Composition nothing tells the policy. Leaving the
	// children is the mistake that can be mended.
	release := orphaned || p.stored != nil && (!plan.OwnedByFacade(p.stored) || plan.FacadeUID(p.stored) != uid) ||
		p.stored == nil && terms == nil
	return p.teardown(ctx, release)
}

// orphaning says whether an object shows, as it does for a moment, that it is being
// deleted with --cascade=orphan.
func orphaning(object *kube.Object) bool {
	return object.Deleting() && slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// orphanPlan leaves the lasting sign of an orphaning delete. The garbage collector does
// too, but only on a Plan that it has come to know.
func (p *facadePass) orphanPlan(ctx context.Context) error {
	if p.stored == nil || p.stored.Inventory == nil || !plan.OwnedByFacade(p.stored) {
		return nil
	}
	next := p.stored.DeepCopy()
	next.OwnerReferences = nil
	if err := p.plans.patch(ctx, p.turn, p.stored, next); err != nil {
		return err
	}
	p.stored = next
	return nil
}

// condemnPlan is readPlanLive, the first time by the delete that the Plan needs anyway.
// That holds only if the Plan is as it is cached, with the finalizer that keeps it.
func (p *facadePass) condemnPlan(ctx context.Context) error {
	if p.stored != nil && p.stored.DeletionTimestamp == nil && p.stored.Inventory != nil && plan.FacadeUID(p.stored) == p.facade.GetUID() &&
		slices.Contains(p.stored.Finalizers, v1alpha1.Finalizer) {
		if held, err := p.plans.delete(ctx, p.turn, p.stored, metav1.DeletePropagationBackground); err == nil {
			p.stored = held
			return nil
		}
	}
	return p.readPlanLive(ctx)
}

// currentTerms asks the server, since a policy is often changed just before the
// deletion that it is meant for. It returns nil if no Composition serves the kind.
func (p *facadePass) currentTerms(ctx context.Context) (*plan.DeletionConfig, error) {
	name := p.kind.Resource + "." + p.kind.Group
	claimants := p.claimants(name)
	if len(claimants) == 0 {
		return nil, nil
	}
	live, err := p.liveComposition(ctx, claimants[0].Name)
	if err != nil {
		return nil, fmt.Errorf("reading the Composition's deletion policy: %w", err)
	} else if live == nil {
		return nil, nil
	}
	terms := plan.DeletionConfigOf(live.Name, live.Spec.Operation, p.ref.Namespace)
	if terms.Account.Name != "" && terms.Account.Namespace == "" {
		return nil, fmt.Errorf("the serviceAccount of the Composition %s needs a namespace", live.Name)
	}
	return &terms, nil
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
	if p.stored.Inventory != nil && p.stored.Status.PlanUID == p.stored.UID {
		terms, err := p.currentTerms(ctx)
		if err != nil {
			return err
		}
		if p.draft = plan.Open(p.stored); terms != nil {
			p.draft.SetDeletionConfig(*terms)
		}
		return p.teardown(ctx, !plan.OwnedByFacade(p.stored) || p.notes.of(p.ref).orphaned == plan.FacadeUID(p.stored))
	}
	// The children keep their labels, by which a restored facade finds them.
	if p.stored.DeletionTimestamp != nil {
		return p.kube.RemoveFinalizer(ctx, plan.Kind, p.stored, v1alpha1.Finalizer)
	}
	return nil
}

// blockedAt returns the stage that the Plan shows its teardown to wait for, or "".
func (p *facadePass) blockedAt() string {
	if p.stored != nil {
		if ready := meta.FindStatusCondition(p.stored.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason == v1alpha1.ReasonDeletionBlocked {
			return p.stored.Status.Stage
		}
	}
	return ""
}

func (p *facadePass) teardown(ctx context.Context, release bool) error {
	begun := cmp.Or(p.blockedAt(), p.resumeDrain())
	release = release || p.draft.DeletionConfig().DeletionPolicy == v1alpha1.DeletionPolicyOrphan
	outcome := pipeline.Teardown(ctx, p.children(), pipeline.TeardownInput{Inventory: p.draft, Orphan: release, Begun: []string{begun}})
	if release && len(outcome.Abandoned) > 0 && p.stored != nil {
		// Those that name the Plan as their owner still do, and would go with it.
		held, err := p.plans.delete(ctx, p.turn, p.stored, metav1.DeletePropagationOrphan)
		if err != nil {
			return err
		}
		p.stored = held
	}
	p.announceAbandoned(ctx, outcome.Abandoned)
	if outcome.Blocker() == nil {
		p.announce(ctx, outcome.Result)
		return p.finish(ctx, p.draft.Facade.UID)
	}
	if p.drainQuietly(outcome) {
		p.announce(ctx, outcome.Result)
		return nil
	}
	// A rebuilt Plan gets its owner, or the next pass would take it for orphaned. A
	// namespace that is being deleted takes none; then each pass rebuilds it.
	rebuilt := p.stored == nil
	if err := p.storePlan(ctx, rebuilt && !release); err != nil && !rebuilt {
		p.announce(ctx, outcome.Result)
		return err
	}
	return p.report(ctx, outcome.Result)
}

// announceAbandoned tells the Composition, since the facade's namespace may take no
// more events.
func (p *facadePass) announceAbandoned(ctx context.Context, abandoned []string) {
	composition := p.compositions.Get("", p.draft.DeletionConfig().Composition)
	for _, what := range abandoned {
		message := fmt.Sprintf("The deletion of %s had to leave %s", p.ref, what)
		log.FromContext(ctx).Info(message)
		if composition != nil {
			p.events.record(composition, pipeline.Event{Warning: true, Reason: "LeftBehind", Message: message})
		}
	}
}

// finish removes the Plan and then lets the facade go, so that whoever waits for
// the facade finds nothing left.
func (p *facadePass) finish(ctx context.Context, uid types.UID) error {
	p.notes.edit(p.ref, func(n *note) { n.emptied = uid })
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
	p.notes.edit(p.ref, func(n *note) { n.finished = uid })
	return nil
}

// isFinished says whether all that the caches show is left over from a teardown
// that has ended.
func (p *facadePass) isFinished() bool {
	uid := p.notes.of(p.ref).finished
	return uid != "" && (p.facade == nil || p.facade.GetUID() == uid) && (p.stored == nil || plan.FacadeUID(p.stored) == uid)
}
