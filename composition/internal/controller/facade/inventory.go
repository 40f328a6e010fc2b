package facade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compat"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
)

// inventoryOpener gives a scope its inventory: the Plan's, a new one, or a rebuilt one.
type inventoryOpener struct {
	client       kube.Interface
	facades      facadeClient
	plans        planStore
	children     childSets
	compositions *store.Compositions
}

// openForStages opens the inventory of a facade that is not being deleted. It says not to
// proceed if the facade is about to be.
func (o inventoryOpener) openForStages(ctx context.Context, s *Scope) (proceed bool, err error) {
	// A cached Plan of an earlier facade of this name may be gone, and must then not be stored again.
	ofEarlierFacade := s.Plan != nil && plan.FacadeUID(s.Plan) != s.Facade.GetUID()
	if s.Plan == nil && s.hasFinalizer() || ofEarlierFacade {
		if err := o.plans.loadLive(ctx, s); err != nil {
			return false, err
		}
	}
	if s.Plan != nil && (s.Plan.DeletionTimestamp != nil || !plan.OwnedByFacade(s.Plan)) {
		// Deleting the facade does this to its Plan, and then it must not be undone.
		if err := o.facades.confirm(ctx, s); err != nil {
			return false, err
		}
	}
	config := plan.DeletionConfigOf(s.Served.Composition, s.Served.Operation, s.Request.Ref.Namespace)
	if err := o.open(ctx, s, &config); err != nil {
		return false, err
	}
	if s.Plan != nil && s.Plan.DeletionTimestamp != nil {
		return o.replaceDeletedPlan(ctx, s)
	}
	return true, nil
}

// open opens the inventory. If the facade has its finalizer and no Plan, the server must
// have confirmed that. If config is nil, the Plan's own deletion config stays.
func (o inventoryOpener) open(ctx context.Context, s *Scope, config *plan.DeletionConfig) error {
	inventory, err := plan.InventoryFor(s.Facade, s.Kind, s.Plan, func(reference v1alpha1.FacadeReference, names []string) (*plan.Inventory, error) {
		return o.rebuild(ctx, s, reference, names)
	})
	if err != nil {
		return err
	}
	inventory.Shard = o.plans.shard
	if config != nil {
		inventory.SetDeletionConfig(*config)
	}
	s.inventory = inventory
	if s.Plan != nil {
		o.resumeSearch(ctx, s)
	}
	if err := compat.TakeOver(ctx, o.children.of(s), s.Plan, s.hasFinalizer()); err != nil {
		// The texts in a Plan of KCC Compositions are not redacted, so they show nothing to be harmless.
		learnFromNamedChildren(ctx, o.client, s, err, nil)
		s.inventory = nil // half an inventory must not be stored
		return err
	}
	return nil
}

// rebuild finds the children of a lost Plan by their labels.
func (o inventoryOpener) rebuild(ctx context.Context, s *Scope, reference v1alpha1.FacadeReference, names []string) (*plan.Inventory, error) {
	if err := o.facades.confirm(ctx, s); err != nil {
		return nil, err
	}
	inventory, err := apply.Rebuild(ctx, o.client, reference, names, apply.FromBackup(s.Facade))
	if err != nil {
		return nil, err
	}
	if s.Served != nil {
		// The children's times of creation tell the order of the stages only to the second.
		choice := s.Served.Catalog.Choose(revision.StandingOf(s.Facade, nil))
		if choice.Revision != nil {
			inventory.DeclareStages(revision.Stages(choice.Revision))
		}
	}
	if err := o.declareOnDelete(s, inventory); err != nil {
		return nil, err
	}
	message := "The Plan was lost, and is rebuilt from the labels of the children"
	unsearched := inventory.UnsearchedGroups()
	if unsearched != "" {
		message += fmt.Sprintf(". The search of %s has failed, and is repeated until it succeeds", unsearched)
	}
	s.announce(pipeline.Event{Warning: true, Reason: "PlanRebuilt", Message: message})
	return inventory, nil
}

// declareOnDelete tells a rebuilt inventory that onDelete stages are due. Nothing shows whether they
// have run already, and a second backup is better than none.
func (o inventoryOpener) declareOnDelete(s *Scope, inventory *plan.Inventory) error {
	if s.Served == nil && s.Facade.Deleting() && isClaimed(o.compositions, s.crdName()) {
		return kube.Stale(errors.New("the Composition has yet to be reconciled"))
	}
	if s.Served == nil || !s.Facade.Deleting() {
		return nil
	}
	standing := revision.StandingOf(s.Facade, nil)
	desired := cmp.Or(s.Served.Catalog.Get(standing.Move.Desired), s.Served.Catalog.Choose(standing).Revision)
	if desired == nil {
		return nil
	}
	var names []string
	for _, stage := range desired.Spec.OnDelete {
		names = append(names, stage.Name)
	}
	inventory.DeclareOnDelete(names)
	inventory.Revision = v1alpha1.PlanRevision{Desired: desired.Name, From: standing.Installed}
	return nil
}

// resumeSearch looks for children in the groups that could not be searched when the Plan was
// rebuilt. A failure stops nothing, since the inventory goes on naming the group.
func (o inventoryOpener) resumeSearch(ctx context.Context, s *Scope) {
	if err := apply.ResumeSearch(ctx, o.client, s.inventory); err != nil {
		message := fmt.Sprintf("Cannot yet search %s for the children of the lost Plan: %v", s.inventory.UnsearchedGroups(), err)
		s.announce(pipeline.Event{Warning: true, Reason: "SearchUnfinished", Message: message})
	}
}

// replaceDeletedPlan lets go of a Plan that someone has deleted, and stores it again. The
// children stay.
func (o inventoryOpener) replaceDeletedPlan(ctx context.Context, s *Scope) (proceed bool, err error) {
	if !slices.Equal(s.Plan.Finalizers, []string{v1alpha1.Finalizer}) {
		return true, nil // the Plan stays in use until the other finalizers have gone
	}
	// A namespace that is being deleted takes no new Plan, and deletes its facades next.
	namespace, err := o.client.Get(ctx, kube.Namespaces, "", s.Plan.Namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return false, fmt.Errorf("reading the namespace: %w", err)
	}
	if namespace != nil && namespace.Deleting() {
		return s.Request.Ref.Namespace == "", nil
	}
	if err := o.children.of(s).RemoveOwnerReferences(ctx); err != nil {
		return false, err
	}
	if err := o.plans.removeFinalizer(ctx, s); err != nil {
		return false, err
	}
	status := s.Plan.Status
	s.Plan = nil
	if err := o.plans.store(ctx, s, true); err != nil {
		return false, err
	}
	// The new Plan keeps the outputs and the digests of the children.
	s.Plan = s.Plan.DeepCopy()
	s.Plan.Status = status
	return true, nil
}
