package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compat"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
)

// planOf is plan.Find in a cache.
func planOf(facade kube.Ref, resource string, get func(namespace, name string) *v1alpha1.Plan) *v1alpha1.Plan {
	stored, _ := plan.Find(resource, facade, func(namespace, name string) (*v1alpha1.Plan, error) { return get(namespace, name), nil })
	return stored
}

// openPlan prepares the draft for a facade that is not being deleted. It says not
// to proceed if the facade is about to be.
func (p *facadePass) openPlan(ctx context.Context) (proceed bool, err error) {
	if p.stored == nil && p.held() {
		if err := p.readPlanLive(ctx); err != nil {
			return false, err
		}
	}
	if p.stored != nil && (p.stored.DeletionTimestamp != nil || !plan.OwnedByFacade(p.stored)) {
		// Both are what deleting the facade does to its Plan, and must not be undone then.
		if err := p.confirmFacade(ctx); err != nil {
			return false, err
		}
	}
	if err := p.openDraft(ctx, new(plan.DeletionConfigOf(p.served.composition, p.served.operation, p.ref.Namespace))); err != nil {
		return false, err
	}
	if p.stored != nil && p.stored.DeletionTimestamp != nil {
		return p.replacePlan(ctx)
	}
	return true, nil
}

// readPlanLive replaces the cached Plan by the stored one, which may be none.
func (p *facadePass) readPlanLive(ctx context.Context) (err error) {
	cached := p.stored
	p.stored, err = plan.Find(p.resource, p.ref, func(namespace, name string) (*v1alpha1.Plan, error) {
		if cached != nil && cached.Name != name {
			return nil, nil
		}
		return p.plans.readLive(ctx, p.turn, namespace, name)
	})
	if p.stored == nil {
		return err
	}
	return p.leaveTo(p.stored)
}

// openDraft needs a missing Plan to be confirmed by readPlanLive if the facade is
// held. Without terms, those of the Plan stay.
func (p *facadePass) openDraft(ctx context.Context, terms *plan.DeletionConfig) (err error) {
	names := plan.Names(p.kind.Resource, p.ref)
	switch {
	case p.stored != nil:
		p.draft = plan.Resume(p.stored, p.reference(), p.held())
	case p.held():
		if err := p.confirmFacade(ctx); err != nil {
			return err
		}
		if p.draft, err = apply.Rebuild(ctx, p.kube, p.reference(), names, apply.FromBackup(p.facade)); err != nil {
			return err
		}
		if p.served != nil {
			// The times of creation tell the order only to the second.
			if r := p.served.catalog.Choose(revision.StandingOf(p.facade, nil)).Revision; r != nil {
				p.draft.DeclareStages(revision.Stages(r))
			}
		}
		p.events.record(p.facade.Unstructured, pipeline.Event{Warning: true, Reason: "PlanRebuilt", Message: "The Plan was lost, and is rebuilt from the labels of the children"})
	default:
		p.draft = plan.New(names[0], p.reference())
	}
	p.draft.Shard = p.shard
	if terms != nil {
		p.draft.SetDeletionConfig(*terms)
	}
	if err = compat.TakeOver(ctx, p.children(), p.stored, p.held()); err != nil {
		p.draft = nil // half an inventory must not be stored
	}
	return err
}

// replacePlan lets go of a Plan that someone has deleted, and stores it anew. The
// children stay.
func (p *facadePass) replacePlan(ctx context.Context) (proceed bool, err error) {
	if !slices.Equal(p.stored.Finalizers, []string{v1alpha1.Finalizer}) {
		return true, nil // it serves until the other finalizers have gone
	}
	// A namespace on its way out takes no new Plan, and deletes the facade next.
	namespace, err := p.kube.Get(ctx, kube.Namespaces, "", p.stored.Namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return false, fmt.Errorf("reading the namespace: %w", err)
	}
	if namespace != nil && namespace.Deleting() {
		return p.ref.Namespace == "", nil
	}
	if err := p.children().RemoveOwnerReferences(ctx); err != nil {
		return false, err
	}
	if err := p.kube.RemoveFinalizer(ctx, plan.Kind, p.stored, v1alpha1.Finalizer); err != nil {
		return false, err
	}
	status := p.stored.Status
	p.stored = nil
	if err := p.storePlan(ctx, true); err != nil {
		return false, err
	}
	// The outputs and the digests of the children live on.
	p.stored = p.stored.DeepCopy()
	p.stored.Status = status
	return true, nil
}

// storePlan creates or updates the Plan, if the draft differs from it.
func (p *facadePass) storePlan(ctx context.Context, attach bool) error {
	next := p.draft.ToPlan(p.stored, attach)
	if next == nil {
		return nil
	}
	var err error
	if p.stored != nil {
		status := p.stored.Status
		// One empty entry has the server stop tracking who manages which field. Only Segue
		// writes Plans, and the tracking is much of what a write costs.
		next.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		if err = p.plans.update(ctx, p.turn, next); err == nil && next.Status.PlanUID != status.PlanUID {
			next = next.DeepCopy()
			next.Status = status
		}
	} else if err = p.plans.create(ctx, p.turn, next); apierrors.IsAlreadyExists(err) {
		return p.storeUnderNextName(ctx, attach)
	}
	if err != nil {
		return err
	}
	p.plurals.Store(p.ref.GroupKind(), p.draft.Facade.Resource)
	p.stored = next
	p.draft.MarkStored(next.UID)
	return nil
}

func (p *facadePass) storeUnderNextName(ctx context.Context, attach bool) error {
	other, err := p.plans.readLive(ctx, p.turn, plan.Namespace(p.ref), p.draft.Name)
	if err != nil {
		return err
	}
	if other == nil {
		return kube.ErrStale
	} else if plan.BelongsTo(other, p.ref) {
		return cmp.Or(p.leaveTo(other), kube.ErrStale)
	}
	names := plan.Names(p.draft.Facade.Resource, p.ref)
	if p.draft.Name == names[len(names)-1] {
		return fmt.Errorf("the Plan %s exists and is not this facade's: rename the facade", p.draft.Name)
	}
	p.draft.Name = names[len(names)-1]
	return p.storePlan(ctx, attach)
}
