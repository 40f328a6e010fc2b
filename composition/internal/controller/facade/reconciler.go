// Package facade reconciles a facade with its Plan. It runs the stages of a facade that
// exists, and tears down those of one that is being deleted.
//
// Its invariants:
//   - The Plan is stored before the facade gets its finalizer, and both before any child.
//     So a facade with the finalizer and no Plan has lost its Plan.
//   - An instance of kro loses kro's finalizer only once it has Segue's and a stored Plan, or has no children left.
//   - A deletion first waits for what holds it (holds.go), and then runs the onDelete stages. No child
//     goes before the stored Plan says that those are finished.
//   - At the end of a deletion the Plan goes first, and then the facade's finalizer.
//   - A cache miss never justifies a delete or the removal of a finalizer. Those ask the server.
//   - A Plan of another shard is never written. Package sharding decides who reconciles a facade.
//   - Every reconcile leaves through the exit (exit.go). Only that and Report write a status, an
//     event or a log line, and the facade's Secret values are hidden in them and in the error.
//   - A reconcile that fails leaves its cause on the facade, or in an event if that is refused.
//   - A status is written only if it has changed, a race only if it persists, and mere progress
//     at most once a second.
package facade

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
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
	compositions *store.Compositions
	exit         exit
}

// New returns a Reconciler.
func New(d Dependencies) *Reconciler {
	facades := facadeClient{client: d.Clients.Kube}
	plans := planStore{shard: d.Shard, cache: d.Plans, clients: d.Clients, facades: facades, plurals: d.Plurals}
	children := childSets{client: d.Clients.Kube, plans: plans, compositions: d.LiveCompositions, repairs: &apply.Repairs{}}
	inventories := inventoryOpener{client: d.Clients.Kube, facades: facades, plans: plans, children: children, compositions: d.Compositions}
	nested := nestedFacades{registry: d.Registry, plans: d.Plans, compositions: d.Compositions}
	relatives := relatives{nested: nested, children: children, shard: d.Shard, compositions: d.LiveCompositions, runs: &sync.Map{}}
	protector := protector{client: d.Clients.Kube}
	status := statusWriter{client: d.Clients.Kube, plans: plans, pacer: &pacer{}}
	return &Reconciler{
		registry: d.Registry, plurals: d.Plurals, expectations: d.Expectations, plans: plans, compositions: d.Compositions,
		exit: exit{shard: d.Shard, client: d.Clients.Kube, status: status, secrets: &secretMemory{}, events: d.Events},
		stages: stageRunner{
			inventories: inventories, plans: plans, children: children,
			approvals: approvals{cache: d.Approvals},
			nested:    nested, relatives: relatives, protector: protector,
			enqueueComposition: d.EnqueueComposition,
			renders:            render.NewCache(), predictions: &pipeline.Predictions{},
		},
		deletion: deleter{
			facades: facades, plans: plans, inventories: inventories, children: children,
			policies:     deletionPolicies{cache: d.Compositions, live: d.LiveCompositions},
			expectations: d.Expectations, compositions: d.Compositions,
			relatives: relatives, protector: protector, enqueueComposition: d.EnqueueComposition,
		},
	}
}

// Serve returns the reconciler for the queue. It gives each request to the shard, and reports
// what comes of it.
func (r *Reconciler) Serve(shard Shard) queue.Reconciler {
	served := r.exit
	served.next = shard
	return served
}

// Load reads a facade and its Plan into a new Scope, and says whether anything is left to
// reconcile.
func (r *Reconciler) Load(ctx context.Context, s *Scope) (bool, error) {
	request := s.Request
	ref := request.Ref
	s.Served = r.registry.Get(ref.GroupKind())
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
		return false, err
	}
	s.resource = s.Kind.Resource
	if s.resource == "" {
		s.resource = r.plurals.get(ref.GroupKind())
	}
	if err := r.plans.load(ctx, s); err != nil {
		return false, err
	}

	if s.Facade == nil && s.Plan == nil {
		r.expectations.forget(ref)
		r.forget(s)
		request.Reader.Leave()
		return false, nil
	}
	return !r.expectations.get(ref).isLeftOver(s), nil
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
		return requeue.Requeue{}, r.reconcileUnserved(ctx, s)
	}
}

// reconcileUnserved tells a facade that nothing will act on its spec. A facade whose spec has
// been acted on is left as it is, unless it still shows a failure that its Plan does not have.
func (r *Reconciler) reconcileUnserved(ctx context.Context, s *Scope) error {
	if s.Plan != nil && plan.Describes(s.Plan, s.Facade) && !showsOwnFailure(s) {
		return nil
	}
	if s.Plan == nil && !s.hasFinalizer() && kro.IsMarked(s.Facade) {
		return nil // it is still kro's, and so is its status
	}
	problem := &diag.Diagnostic{Reason: v1alpha1.ReasonCompositionUnavailable, Message: "no Composition serves this kind: ask the platform team"}
	if s.Served != nil {
		problem.Message = fmt.Sprintf("the Composition %s is not valid: its status says why", s.Served.Composition)
	} else if isClaimed(r.compositions, s.crdName()) {
		return nil // the Composition's first reconcile is still to come, and enqueues the facade
	}
	if s.Plan == nil && s.hasFinalizer() {
		// The Plan may be in another shard.
		if err := r.plans.loadLive(ctx, s); err != nil {
			return err
		}
	}
	s.outcome = &outcome{result: pipeline.Stopped(problem), facadeOnly: true}
	return nil
}

// isClaimed says whether a cached Composition asks to serve a CRD. Unlike the registry, it is true
// before that Composition's first reconcile.
func isClaimed(compositions *store.Compositions, crd string) bool {
	return len(crdschema.Claimants(compositions.List(), crd)) > 0
}

// showsOwnFailure says whether a facade tells of a failed reconcile that could not read its Plan.
func showsOwnFailure(s *Scope) bool {
	ofPlan := meta.FindStatusCondition(s.Plan.Status.Conditions, v1alpha1.ConditionReady)
	reason := conditions.CurrentReady(s.Facade)["reason"]
	failed := reason == v1alpha1.ReasonApplyFailed || reason == v1alpha1.ReasonForbidden
	return failed && (ofPlan == nil || ofPlan.Reason != reason)
}

// Report shows a state on another shard's facade, and does not write the Plan. It is for the
// holder of that shard's lease, since the exit writes no status for such a facade.
func (r *Reconciler) Report(ctx context.Context, s *Scope, state conditions.State) error {
	state.Message = s.secrets.Hide(state.Message)
	return r.exit.status.writeFacadeStatus(ctx, s, facadeUpdate{state: state, mustWait: func() bool { return false }})
}

// HandedOver drops what is kept in memory for a facade which has left the shard.
func (r *Reconciler) HandedOver(s *Scope) {
	r.expectations.edit(s.Request.Ref, func(e *expectation) { e.foreground = nil })
	r.forget(s)
}

// forget drops what is kept in memory of a facade, other than its expectations.
func (r *Reconciler) forget(s *Scope) {
	s.left = true
	r.stages.relatives.runs.Delete(s.Request.Ref)
	r.exit.secrets.forget(s.Request.Ref)
	r.exit.status.pacer.forget(s.Request.Ref)
}
