package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// facadeWorkers is high because a pass mostly waits for the API server.
const facadeWorkers = 32

// compositionWorkers leaves room beside passes that wait for a registry.
const compositionWorkers = 16

var facadeKind = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Facade"), Resource: "facades", Namespaced: true}

// engine is what the reconcilers share.
type engine struct {
	shard  shard.Name
	leases *shard.Leases

	kube *kube.Client
	// typed has no cache: the caches are those below, and the Hub's.
	typed  client.Client
	hub    *tracker.Tracker
	events *recorder

	compositions *store[*v1alpha1.Composition]
	facadeKinds  *store[*v1alpha1.Facade]
	plans        *store[*v1alpha1.Plan]
	revisions    *store[*v1alpha1.CompositionRevision]
	approvals    *store[*v1alpha1.Approval]

	compositionQueue, facadeKindQueue, facadeQueue, expanderQueue *queue

	registry registry
	// plurals maps the kind of each Plan's facade to its plural, to find the Plan
	// after the facade and even its CRD have gone.
	plurals sync.Map
	notes   notes
	// refusals maps a facade kind to a refusal.
	refusals sync.Map
	// readings maps a Composition's name to its *reading.
	readings sync.Map
	repairs  apply.Repairs
}

func newEngine(mgr manager.Manager, name shard.Name) (*engine, error) {
	config, httpClient := mgr.GetConfig(), mgr.GetHTTPClient()
	e := &engine{shard: name, notes: notes{byFacade: map[kube.Ref]note{}}}
	var err error
	if e.leases, err = shard.NewLeases(config); err != nil {
		return nil, err
	}
	if e.kube, err = kube.NewClient(config, httpClient); err != nil {
		return nil, err
	}
	if e.typed, err = client.New(config, client.Options{HTTPClient: httpClient, Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()}); err != nil {
		return nil, err
	}
	scope := tracker.Scope{Children: plan.MemberLabel + "," + name.Selector(), Whole: e.selector}
	if e.hub, err = tracker.New(config, httpClient, scope, e.responsible); err != nil {
		return nil, err
	}
	if e.events, err = newRecorder(config, httpClient, mgr.GetScheme()); err != nil {
		return nil, err
	}
	e.compositionQueue = newQueue("composition", compositionWorkers, e.hub, e.reconcileComposition)
	e.facadeKindQueue = newQueue("facadekind", 1, e.hub, e.reconcileFacadeKind)
	e.facadeQueue = newQueue("facade", facadeWorkers, e.hub, e.notingRefusals(e.reconcileFacade))
	e.expanderQueue = newQueue("expanderversion", 1, e.hub, e.reconcileExpanderVersion)
	e.expanderQueue.items.Add(expanderVersionCRD)

	e.openStores()
	return e, nil
}

func (e *engine) openStores() {
	e.compositions = newStore(e, kube.Compositions, holding[*v1alpha1.Composition]{responsible: func(c *v1alpha1.Composition) []tracker.Subscriber {
		return []tracker.Subscriber{e.compositionQueue.reader(kube.Compositions.Ref("", c.Name))}
	}})
	e.facadeKinds = newStore(e, facadeKind, holding[*v1alpha1.Facade]{responsible: func(f *v1alpha1.Facade) []tracker.Subscriber {
		return []tracker.Subscriber{e.facadeKindQueue.reader(facadeKind.Ref(f.Namespace, f.Name))}
	}})
	e.plans = newStore(e, plan.Kind, holding[*v1alpha1.Plan]{selector: e.selector(plan.Kind), trim: e.trimForeign, responsible: e.facadeOf})
	e.revisions = newStore(e, kube.Revisions, holding[*v1alpha1.CompositionRevision]{responsible: func(r *v1alpha1.CompositionRevision) []tracker.Subscriber {
		return []tracker.Subscriber{e.compositionQueue.reader(kube.Compositions.Ref("", r.Spec.Composition))}
	}})
	e.approvals = newStore(e, kube.Approvals, holding[*v1alpha1.Approval]{responsible: func(a *v1alpha1.Approval) []tracker.Subscriber {
		if stored := e.plans.Get(a.Namespace, a.Spec.Plan); stored != nil {
			return e.facadeOf(stored)
		}
		return nil // the Plan's next pass finds it
	}})
}

// facadeOf returns the pass that a changed Plan needs.
func (e *engine) facadeOf(stored *v1alpha1.Plan) []tracker.Subscriber {
	facade, resource, ok := plan.FacadeOf(stored)
	if !ok {
		return nil
	}
	e.plurals.Store(facade.GroupKind(), resource)
	e.recount(facade.GroupKind())
	return []tracker.Subscriber{e.facadeQueue.reader(facade)}
}

// responsible returns the pass that a changed object needs, if it is a facade or an
// ExpanderVersion.
func (e *engine) responsible(object *kube.Object) []tracker.Subscriber {
	ref := object.Ref()
	if orphaning(object) && slices.Contains(object.GetFinalizers(), v1alpha1.Finalizer) {
		// That finalizer may be gone before the pass has its turn.
		e.notes.edit(ref, func(n *note) { n.orphaned = object.GetUID() })
	}
	if ref.GroupKind() == expanderVersionKind.GroupKind() {
		return []tracker.Subscriber{e.expanderQueue.reader(ref)}
	}
	if e.registry.byKind(ref.GroupKind()) == nil {
		return nil
	}
	e.recount(ref.GroupKind())
	return []tracker.Subscriber{e.facadeQueue.reader(ref)}
}

// recount has a Composition count its facades soon: once for a burst of changes, and
// so seldom that the share of time spent counting does not grow with the fleet.
func (e *engine) recount(kind schema.GroupKind) {
	if served := e.registry.byKind(kind); served != nil && e.runsFleet() {
		delay := max(500*time.Millisecond, time.Duration(served.facades)*300*time.Microsecond)
		e.compositionQueue.items.AddAfter(kube.Compositions.Ref("", served.composition), delay)
	}
}

// run returns when ctx has ended and no pass is under way.
func (e *engine) run(ctx context.Context) error {
	defer e.events.start()()
	if err := e.requireCRDs(ctx); err != nil {
		return err
	}
	caches := []interface {
		Run(context.Context)
		WaitForSync(context.Context) error
	}{e.compositions, e.plans, e.revisions, e.approvals}
	queues := []*queue{e.compositionQueue, e.facadeQueue}
	if e.runsFleet() {
		caches, queues = append(caches, e.facadeKinds), append(queues, e.facadeKindQueue, e.expanderQueue)
	}
	waits := []func(context.Context) error{e.hub.Start}
	for _, cache := range caches {
		go cache.Run(ctx)
		waits = append(waits, cache.WaitForSync)
	}
	for _, ready := range waits {
		if ready(ctx) != nil {
			return nil //nolint:nilerr // they fail only when the controller is stopping
		}
	}
	log.FromContext(ctx).Info("Segue is running", "shard", string(e.shard))

	group, ctx := errgroup.WithContext(ctx)
	for _, queue := range queues {
		group.Go(func() error { return queue.run(ctx) })
	}
	return group.Wait()
}

// requireCRDs allows a little time for CRDs that were applied a moment ago.
func (e *engine) requireCRDs(ctx context.Context) error {
	var cause error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 15*time.Second, true, func(poll context.Context) (bool, error) {
		for _, kind := range []kube.Kind{kube.Compositions, facadeKind, kube.Contexts, plan.Kind, kube.Revisions, kube.Approvals} {
			if err := e.kube.Visit(poll, kind, "", v1alpha1.LabelFacadeCRD, func(*kube.Object) bool { return false }); err != nil {
				if poll.Err() == nil {
					cause = fmt.Errorf("cannot list %s: %w", kind.GroupVersionResource().GroupResource(), err)
				}
				return false, nil
			}
		}
		return true, nil
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w; check the kubeconfig, and apply Segue's CRDs from config/crd/bases", cmp.Or(cause, err))
	}
	return nil
}
