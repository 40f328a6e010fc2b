// Package facade reconciles a facade with its Plan. It runs the stages of a facade that
// exists, and tears down those of one that is being deleted.
//
// Its invariants:
//   - The Plan is stored before the facade gets its finalizer, and both before any child.
//     So a facade with the finalizer and no Plan has lost its Plan.
//   - At the end of a deletion the Plan goes first, and then the facade's finalizer.
//   - A cache miss never justifies a delete or the removal of a finalizer. Those ask the server.
//   - A Plan of another shard is never written. Package sharding decides who reconciles a facade.
//   - A status is written only if it has changed, and a race only if it persists.
package facade

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/shard"
)

// Dependencies are what a Reconciler works with.
type Dependencies struct {
	// Shard is the one that this process serves.
	Shard   shard.Name
	Clients store.Clients
	Events  EventRecorder

	Registry         *registry.Registry
	Plans            *store.Plans
	Approvals        *store.Approvals
	Compositions     *store.Compositions
	LiveCompositions *store.LiveCompositions

	Expectations *Expectations
	Plurals      *Plurals
	// EnqueueComposition has a Composition reconciled at once.
	EnqueueComposition func(name string)
	// Recount has the Composition of a kind count its facades soon.
	Recount func(schema.GroupKind)
}

// EventRecorder records events.
type EventRecorder interface {
	Record(object client.Object, event pipeline.Event)
}

// Reconciler reconciles the facades of all kinds.
type Reconciler struct {
	registry     *registry.Registry
	plurals      *Plurals
	expectations *Expectations
	plans        planStore
	stages       stageRunner
	deletion     deleter
	status       statusWriter
}

// New returns a Reconciler.
func New(d Dependencies) *Reconciler {
	facades := facadeClient{client: d.Clients.Kube}
	plans := planStore{shard: d.Shard, cache: d.Plans, clients: d.Clients, facades: facades, plurals: d.Plurals}
	children := childSets{client: d.Clients.Kube, plans: plans, compositions: d.LiveCompositions, repairs: &apply.Repairs{}}
	inventories := inventoryOpener{client: d.Clients.Kube, facades: facades, plans: plans, children: children, events: d.Events}
	status := statusWriter{client: d.Clients.Kube, plans: plans, compositions: d.Compositions, events: d.Events, recount: d.Recount}
	return &Reconciler{
		registry: d.Registry, plurals: d.Plurals, expectations: d.Expectations, plans: plans, status: status,
		stages: stageRunner{
			inventories: inventories, plans: plans, children: children, status: status,
			approvals:          approvals{cache: d.Approvals},
			nested:             nestedFacades{registry: d.Registry, plans: d.Plans, compositions: d.Compositions},
			enqueueComposition: d.EnqueueComposition,
		},
		deletion: deleter{
			facades: facades, plans: plans, inventories: inventories, children: children, status: status,
			policies:     deletionPolicies{cache: d.Compositions, live: d.LiveCompositions},
			expectations: d.Expectations, compositions: d.Compositions, events: d.Events,
		},
	}
}

// Load reads a facade and its Plan. It returns nil if there is nothing left to reconcile.
func (r *Reconciler) Load(ctx context.Context, request queue.Request) (*Scope, error) {
	ref := request.Ref
	s := &Scope{Request: request, Served: r.registry.Get(ref.GroupKind())}
	gvk := ref.GroupKind().WithVersion("")
	if s.Served != nil {
		gvk = s.Served.Kind.GroupVersionKind
	}
	var err error
	s.Kind, err = request.Reader.Kind(ctx, gvk)
	if err == nil {
		s.Facade, err = request.Reader.GetCached(ctx, s.Kind, ref.Namespace, ref.Name)
	}
	if err != nil && !kube.IsUnknownKind(err) {
		return nil, err
	}
	s.resource = s.Kind.Resource
	if s.resource == "" {
		s.resource = r.plurals.get(ref.GroupKind())
	}
	if err := r.plans.load(ctx, s); err != nil {
		return nil, err
	}

	if s.Facade == nil && s.Plan == nil {
		r.expectations.forget(ref)
		request.Reader.Leave()
		return nil, nil
	}
	if r.expectations.get(ref).isLeftOver(s) {
		return nil, nil
	}
	return s, nil
}

// Reconcile acts on what Load has read. It returns ErrOtherShard if the Plan turns out to
// be another shard's.
func (r *Reconciler) Reconcile(ctx context.Context, s *Scope) (requeue.Requeue, error) {
	switch {
	case s.RunsStages():
		return r.stages.reconcile(ctx, s)
	case s.Facade == nil:
		return r.deletion.reconcileOrphanedPlan(ctx, s)
	case s.Facade.Deleting():
		return r.deletion.reconcile(ctx, s)
	default:
		return requeue.Requeue{}, r.status.reportNoComposition(ctx, s)
	}
}

// Report shows a state on a facade and in an event. It does not write the Plan.
func (r *Reconciler) Report(ctx context.Context, s *Scope, state conditions.State) error {
	return r.status.reportOnFacade(ctx, s, state)
}

// HandedOver drops the progress that is kept in memory for a facade which has left the shard.
func (r *Reconciler) HandedOver(ref kube.Ref) {
	r.expectations.edit(ref, func(e *expectation) { e.foreground = nil })
}
