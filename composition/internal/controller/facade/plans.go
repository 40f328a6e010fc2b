package facade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
	"github.com/segue-project/segue/internal/limits"
)

// ErrOtherShard says that the server shows a facade's Plan in another shard.
var ErrOtherShard = errors.New("another shard has yet to hand the facade over")

// Plurals remembers the plural of each kind that has had a Plan. A Plan's name is made from
// it, and has to be found even after the facade and its CRD have gone.
type Plurals struct {
	byKind sync.Map
}

// Set records the plural of a kind.
func (p *Plurals) Set(kind schema.GroupKind, plural string) { p.byKind.Store(kind, plural) }

func (p *Plurals) get(kind schema.GroupKind) string {
	known, _ := p.byKind.Load(kind)
	plural, _ := known.(string)
	return plural
}

// planStore loads and stores the Plan of a scope.
type planStore struct {
	shard   shard.Name
	cache   *store.Plans
	clients store.Clients
	facades facadeClient
	plurals *Plurals
}

// load reads the Plan from the cache, or from the server if the cached copy is invalidated.
func (p planStore) load(ctx context.Context, s *Scope) error {
	s.Plan = store.FindPlan(s.Request.Ref, s.resource, func(namespace, name string) *v1alpha1.Plan {
		return p.cache.Read(s.Request.Reader, namespace, name)
	})
	if s.Plan != nil && p.cache.IsInvalidated(s.Plan.Namespace, s.Plan.Name) {
		return p.loadLive(ctx, s)
	}
	return nil
}

// loadLive replaces the cached Plan by the stored one, which may be none.
func (p planStore) loadLive(ctx context.Context, s *Scope) error {
	cached := s.Plan
	var err error
	s.Plan, err = plan.Find(s.resource, s.Request.Ref, func(namespace, name string) (*v1alpha1.Plan, error) {
		if cached != nil && cached.Name != name {
			return nil, nil
		}
		return p.cache.ReadLive(ctx, s.Request.Reader, namespace, name)
	})
	if err != nil {
		return err
	}
	return p.checkShard(s)
}

// checkShard returns ErrOtherShard if the Plan is not this process's to act on.
func (p planStore) checkShard(s *Scope) error {
	if s.Plan != nil && shard.Of(s.Plan) != p.shard {
		return ErrOtherShard
	}
	return nil
}

// recordInventory is record for the middle of a run. There a change to a stage's text
// alone is not worth a write.
func (p planStore) recordInventory(ctx context.Context, s *Scope) error {
	if s.Facade.Deleting() {
		return p.store(ctx, s, s.Plan == nil) // only a rebuilt Plan gets its owner back
	}
	if s.Plan != nil && s.hasFinalizer() && !s.inventory.Changed() {
		return p.checkShard(s)
	}
	return p.record(ctx, s)
}

// record stores the Plan, and then gives the facade its finalizer.
func (p planStore) record(ctx context.Context, s *Scope) error {
	if err := p.store(ctx, s, true); err != nil {
		return err
	}
	if s.hasFinalizer() {
		return nil
	}
	return p.facades.addFinalizer(ctx, s)
}

// store creates or updates the Plan, if the inventory differs from it. With setOwner, the
// Plan names the facade as its owner.
func (p planStore) store(ctx context.Context, s *Scope, setOwner bool) error {
	if err := p.checkShard(s); err != nil {
		return err
	}
	next := s.inventory.ToPlan(s.Plan, setOwner)
	if next == nil {
		return nil
	}
	var err error
	if s.Plan != nil {
		next, err = p.update(ctx, s, next)
	} else {
		err = p.cache.Create(ctx, s.Request.Reader, next)
	}
	switch {
	case s.Plan == nil && apierrors.IsAlreadyExists(err):
		return p.storeUnderNextName(ctx, s, setOwner)
	case err != nil && s.inventory.ExceedsLimit():
		return fmt.Errorf("%w, so render fewer objects, or change fewer at a time: %w", limits.ErrInventory, err)
	case err != nil:
		return err
	}
	p.plurals.Set(s.Request.Ref.GroupKind(), s.inventory.Facade.Resource)
	s.Plan = next
	s.inventory.MarkStored(next.UID)
	return nil
}

// update returns the Plan as it is afterwards. If the scope has a status that the server
// has yet to get, as after the Plan was replaced, that status is kept.
func (p planStore) update(ctx context.Context, s *Scope, next *v1alpha1.Plan) (*v1alpha1.Plan, error) {
	if err := p.makeRoom(ctx, s, next); err != nil {
		return nil, err
	}
	status := s.Plan.Status
	// One empty entry has the server stop tracking who manages which field. Only Segue
	// writes Plans, and the tracking is much of what a write costs.
	next.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	if err := p.cache.Update(ctx, s.Request.Reader, next); err != nil {
		return nil, err
	}
	if next.Status.PlanUID != status.PlanUID {
		next = next.DeepCopy()
		next.Status = status
	}
	return next, nil
}

// makeRoom shortens the stored status if the next Plan would be too large together with it.
func (p planStore) makeRoom(ctx context.Context, s *Scope, next *v1alpha1.Plan) error {
	if plan.HasRoomForStatus(next, s.Plan.Status) {
		return nil
	}
	status := s.Plan.Status.DeepCopy()
	s.inventory.FitStatus(status)
	if err := p.storeStatus(ctx, s, *status); err != nil {
		return err
	}
	next.ResourceVersion = s.Plan.ResourceVersion
	return nil
}

// storeUnderNextName is for a Plan whose name is taken. Unless the Plan of that name is the
// facade's own, it tries the name that has a hash.
func (p planStore) storeUnderNextName(ctx context.Context, s *Scope, setOwner bool) error {
	ref := s.Request.Ref
	other, err := p.cache.ReadLive(ctx, s.Request.Reader, plan.Namespace(ref), s.inventory.Name)
	switch {
	case err != nil:
		return err
	case other != nil && plan.BelongsTo(other, ref) && shard.Of(other) != p.shard:
		s.Plan = other // so that checkShard stops each later write
		return ErrOtherShard
	case other == nil, plan.BelongsTo(other, ref):
		return kube.ErrStale
	}
	names := plan.Names(s.inventory.Facade.Resource, ref)
	last := names[len(names)-1]
	if s.inventory.Name == last {
		return fmt.Errorf("the Plan %s exists and is not this facade's: rename the facade", last)
	}
	s.inventory.Name = last
	return p.store(ctx, s, setOwner)
}

func (p planStore) storeStatus(ctx context.Context, s *Scope, status v1alpha1.PlanStatus) error {
	// The server takes only the status from this write.
	next := &v1alpha1.Plan{ObjectMeta: *s.Plan.ObjectMeta.DeepCopy(), Status: *status.DeepCopy()}
	if err := p.cache.UpdateStatus(ctx, s.Request.Reader, next); err != nil {
		return err
	}
	s.Plan = next
	return nil
}

// removeOwner takes the facade out of the Plan's owners. That is the lasting sign of an
// orphaning delete. The garbage collector does the same, but only if it knows the Plan.
func (p planStore) removeOwner(ctx context.Context, s *Scope) error {
	if s.Plan == nil || s.Plan.Inventory == nil || !plan.OwnedByFacade(s.Plan) {
		return nil
	}
	next := s.Plan.DeepCopy()
	next.OwnerReferences = nil
	if err := p.cache.Patch(ctx, s.Request.Reader, s.Plan, next); err != nil {
		return err
	}
	s.Plan = next
	return nil
}

// loadLiveForDeletion is loadLive for a facade that is being deleted. It saves a request
// the first time: the Plan has to be deleted anyway, its finalizer keeps it, and the reply
// is the live Plan. That delete fails unless the Plan is as it is cached.
func (p planStore) loadLiveForDeletion(ctx context.Context, s *Scope) error {
	canDelete := s.Plan != nil && s.Plan.DeletionTimestamp == nil && s.Plan.Inventory != nil &&
		plan.FacadeUID(s.Plan) == s.Facade.GetUID() && slices.Contains(s.Plan.Finalizers, v1alpha1.Finalizer)
	if canDelete && p.markDeleted(ctx, s, metav1.DeletePropagationBackground) == nil {
		return nil
	}
	return p.loadLive(ctx, s)
}

// markDeleted deletes a Plan that its finalizer keeps.
func (p planStore) markDeleted(ctx context.Context, s *Scope, propagation metav1.DeletionPropagation) error {
	kept, err := p.cache.Delete(ctx, s.Request.Reader, s.Plan, propagation)
	if err != nil {
		return err
	}
	s.Plan = kept
	return nil
}

func (p planStore) removeFinalizer(ctx context.Context, s *Scope) error {
	return p.clients.Kube.RemoveFinalizer(ctx, plan.Kind, s.Plan, v1alpha1.Finalizer)
}

// remove makes the Plan go for good.
func (p planStore) remove(ctx context.Context, s *Scope) error {
	if err := p.removeFinalizer(ctx, s); err != nil {
		return fmt.Errorf("removing the finalizer from the Plan: %w", err)
	}
	if s.Plan.DeletionTimestamp != nil {
		return nil
	}
	if err := p.clients.Typed.Delete(ctx, s.Plan.DeepCopy(), client.Preconditions{UID: &s.Plan.UID}); err != nil && !kube.IsAbsent(err) {
		return fmt.Errorf("deleting the Plan: %w", err)
	}
	return nil
}
