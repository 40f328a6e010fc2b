package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
)

// facadePass is one pass over a facade and its Plan, either of which may be missing.
type facadePass struct {
	*engine
	*turn

	// served is nil if no Composition serves the kind.
	served *served
	// kind is the zero Kind if the cluster does not serve it.
	kind kube.Kind
	// resource is the plural, which a Plan tells even then.
	resource string
	facade   *kube.Object
	stored   *v1alpha1.Plan
	draft    *plan.Inventory

	// standing is where the facade was, and choice where the pass takes it.
	standing revision.Standing
	choice   revision.Choice
	// ran says that the pass has run the chosen revision, and installed that all its
	// stages were healthy.
	ran, installed bool
	// elsewhere says that the Plan has turned out to be another shard's.
	elsewhere bool
}

func (e *engine) reconcileFacade(ctx context.Context, t *turn) error {
	p := &facadePass{engine: e, turn: t, served: e.registry.byKind(t.ref.GroupKind())}
	err := p.load(ctx)
	if err == nil {
		err = p.dispatch(ctx)
	}
	if p.elsewhere {
		// The Plan's arrival is an event, but not its deletion in the other shard.
		t.retry = true
		return nil
	}
	return err
}

func (p *facadePass) dispatch(ctx context.Context) error {
	if p.facade == nil && p.stored == nil {
		p.notes.edit(p.ref, func(n *note) { *n = note{} })
		p.Leave()
		return nil
	}
	if p.isFinished() {
		return nil
	}
	switch inCharge, err := p.takeCharge(ctx); {
	case !inCharge:
		return err
	case p.facade == nil:
		return p.settleAbandoned(ctx)
	case p.facade.Deleting():
		return p.delete(ctx)
	case p.served == nil || p.served.catalog.Current() == nil:
		return p.reportUnavailable(ctx)
	default:
		return p.converge(ctx)
	}
}

func (p *facadePass) load(ctx context.Context) (err error) {
	gvk := p.ref.GroupKind().WithVersion("")
	if p.served != nil {
		gvk = p.served.kind.GroupVersionKind
	}
	if p.kind, err = p.Kind(ctx, gvk); err == nil {
		p.facade, err = p.GetCached(ctx, p.kind, p.ref.Namespace, p.ref.Name)
	}
	if err != nil && !kube.IsUnknownKind(err) {
		return err
	}
	p.resource = p.kind.Resource
	if known, ok := p.plurals.Load(p.ref.GroupKind()); ok && p.resource == "" {
		p.resource, _ = known.(string)
	}
	p.stored = planOf(p.ref, p.resource, func(namespace, name string) *v1alpha1.Plan { return p.plans.read(p.turn, namespace, name) })
	if p.stored != nil && p.plans.IsInvalidated(p.stored.Namespace, p.stored.Name) {
		if err = p.readPlanLive(ctx); p.elsewhere && p.runsFleet() {
			p.elsewhere = false
			return kube.ErrStale // its cache has that Plan now, and it is to watch over it
		}
		return err
	}
	return nil
}

func (p *facadePass) children() apply.Set {
	set := apply.Set{Client: p.kube, Cache: p.Reader, Inventory: p.draft, Store: liveCluster{facadePass: p}, Inputs: p, Repairs: &p.repairs}
	if p.served != nil {
		set.Operation = p.served.operation
	}
	return set
}

// ConfirmInputs makes sure that the pass has rendered from the facade, the
// Composition and all else as the server has them now.
func (p *facadePass) ConfirmInputs(ctx context.Context) error {
	if p.served.seen == 0 {
		return kube.Stale(errors.New("the Composition has been edited, and the default shard has yet to make its revision"))
	}
	composition, err := p.liveComposition(ctx, p.served.composition)
	if err != nil {
		return fmt.Errorf("reading the Composition again: %w", err)
	}
	if composition == nil || composition.UID != p.served.uid || composition.Generation != p.served.seen {
		return kube.Stale(errors.New("the Composition has changed since it was read"))
	}
	if err := p.served.basis.Confirm(ctx); err != nil {
		return err
	}
	return p.ReadSet().Confirm(ctx)
}

// recordInventory is record for the middle of a pass, where a new text can wait.
func (p *facadePass) recordInventory(ctx context.Context) error {
	if p.stored != nil && p.held() && !p.draft.Changed() {
		return nil
	}
	return p.record(ctx)
}

// record stores the Plan, and then holds the facade by the finalizer. In that
// order, a facade with the finalizer and no Plan has truly lost it.
func (p *facadePass) record(ctx context.Context) error {
	if err := p.storePlan(ctx, true); err != nil {
		return err
	}
	if p.held() {
		return nil
	}
	finalizers := append(p.facade.GetFinalizers(), v1alpha1.Finalizer)
	updated, err := p.kube.PatchMetadata(ctx, p.kind, p.facade, map[string]any{"finalizers": finalizers})
	if err != nil {
		err = fmt.Errorf("adding the finalizer to the facade: %w", err)
	}
	return p.sawFacade(updated, err)
}

func (p *facadePass) held() bool {
	return slices.Contains(p.facade.GetFinalizers(), v1alpha1.Finalizer)
}

// sawFacade takes the reply to a write that required the facade to be unchanged.
func (p *facadePass) sawFacade(updated *kube.Object, err error) error {
	if apierrors.IsConflict(err) || kube.IsAbsent(err) {
		return kube.Stale(err)
	} else if err != nil {
		return err
	}
	if updated, err = p.RecordWrite(p.kind, updated); err == nil {
		p.facade = updated
	}
	return err
}

// confirmFacade makes sure that the cached facade is the stored one. The facade's
// cache and the Plan's run apart, and the garbage collector changes both.
func (p *facadePass) confirmFacade(ctx context.Context) error {
	live, err := p.kube.Get(ctx, p.kind, p.ref.Namespace, p.ref.Name)
	if err != nil {
		return fmt.Errorf("reading the facade: %w", err)
	}
	if (live == nil) != (p.facade == nil) || live != nil && live.GetResourceVersion() != p.facade.GetResourceVersion() {
		return kube.ErrStale
	}
	return nil
}

func (p *facadePass) reference() v1alpha1.FacadeReference {
	return v1alpha1.FacadeReference{ObjectReference: plan.Reference(p.ref, p.kind.Version), Resource: p.kind.Resource, UID: p.facade.GetUID()}
}
