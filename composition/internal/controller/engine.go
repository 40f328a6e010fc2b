package controller

import (
	"cmp"
	"context"
	"fmt"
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
	"github.com/segue-project/segue/composition/internal/watch"
)

// facadeWorkers is high because a pass mostly waits for the API server.
const facadeWorkers = 32

// compositionWorkers leaves room beside passes that wait for a registry.
const compositionWorkers = 16

var (
	compositionKind = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Composition"), Resource: "compositions"}
	facadeKind      = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Facade"), Resource: "facades", Namespaced: true}
	revisionKind    = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("CompositionRevision"), Resource: "compositionrevisions"}
	approvalKind    = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Approval"), Resource: "approvals", Namespaced: true}
	contextKind     = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Context"), Resource: "contexts", Namespaced: true}
)

// engine is what the reconcilers share.
type engine struct {
	kube *kube.Client
	// typed has no cache: the caches are those below, and the Hub's.
	typed  client.Client
	hub    *watch.Hub
	events *recorder

	compositions *store[*v1alpha1.Composition]
	facadeKinds  *store[*v1alpha1.Facade]
	plans        *store[*v1alpha1.Plan]
	revisions    *store[*v1alpha1.CompositionRevision]
	approvals    *store[*v1alpha1.Approval]
	// up is when the engine began to work.
	up time.Time

	compositionQueue, facadeKindQueue, facadeQueue, expanderQueue *queue

	registry registry
	// plurals maps the kind of each Plan's facade to its plural, to find the Plan
	// after the facade and even its CRD have gone.
	plurals sync.Map
	// finished maps a facade whose teardown has ended to its UID, for as long as a
	// cache still shows it.
	finished sync.Map
	// emptied is the same for a facade that has only its finalizer left to lose.
	emptied sync.Map
	repairs apply.Repairs
	// refusals maps a facade kind to a refusal.
	refusals sync.Map
}

func newEngine(mgr manager.Manager) (*engine, error) {
	config, httpClient := mgr.GetConfig(), mgr.GetHTTPClient()
	e := &engine{}
	var err error
	if e.kube, err = kube.NewClient(config, httpClient); err != nil {
		return nil, err
	}
	if e.typed, err = client.New(config, client.Options{HTTPClient: httpClient, Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()}); err != nil {
		return nil, err
	}
	if e.hub, err = watch.NewHub(config, httpClient, plan.MemberLabel, e.responsible); err != nil {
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

	e.compositions = newStore(e, compositionKind, func(c *v1alpha1.Composition) []watch.Reader {
		return []watch.Reader{e.compositionQueue.reader(compositionKind.Ref("", c.Name))}
	})
	e.facadeKinds = newStore(e, facadeKind, func(f *v1alpha1.Facade) []watch.Reader {
		return []watch.Reader{e.facadeKindQueue.reader(facadeKind.Ref(f.Namespace, f.Name))}
	})
	e.plans = newStore(e, plan.Kind, func(p *v1alpha1.Plan) []watch.Reader {
		facade, resource, ok := plan.FacadeOf(p)
		if !ok {
			return nil
		}
		e.plurals.Store(facade.GroupKind(), resource)
		return []watch.Reader{e.facadeQueue.reader(facade)}
	})
	e.revisions = newStore(e, revisionKind, func(r *v1alpha1.CompositionRevision) []watch.Reader {
		return []watch.Reader{e.compositionQueue.reader(compositionKind.Ref("", r.Spec.Composition))}
	})
	e.approvals = newStore(e, approvalKind, func(a *v1alpha1.Approval) []watch.Reader {
		if stored := e.plans.Get(a.Namespace, a.Spec.Plan); stored != nil {
			if facade, _, ok := plan.FacadeOf(stored); ok {
				return []watch.Reader{e.facadeQueue.reader(facade)}
			}
		}
		return nil // the Plan's next pass finds it
	})
	return e, nil
}

// responsible returns the pass that a changed object needs, if it is a facade or an
// ExpanderVersion.
func (e *engine) responsible(ref kube.Ref) []watch.Reader {
	if ref.GroupKind() == expanderVersionKind.GroupKind() {
		return []watch.Reader{e.expanderQueue.reader(ref)}
	}
	if e.registry.byKind(ref.GroupKind()) == nil {
		return nil
	}
	e.recount(ref.GroupKind())
	return []watch.Reader{e.facadeQueue.reader(ref)}
}

// recount has a Composition count its facades soon: once for a burst of changes.
func (e *engine) recount(kind schema.GroupKind) {
	if served := e.registry.byKind(kind); served != nil {
		e.compositionQueue.items.AddAfter(compositionKind.Ref("", served.composition), 500*time.Millisecond)
	}
}

// Start runs the engine while this process is the leader.
func (e *engine) Start(ctx context.Context) error {
	defer e.events.start()()
	if err := e.requireCRDs(ctx); err != nil {
		return err
	}
	caches := []interface {
		Run(context.Context)
		WaitUntilFilled(context.Context) error
	}{e.compositions, e.facadeKinds, e.plans, e.revisions, e.approvals}
	waits := []func(context.Context) error{e.hub.Start}
	for _, cache := range caches {
		go cache.Run(ctx)
		waits = append(waits, cache.WaitUntilFilled)
	}
	for _, ready := range waits {
		if ready(ctx) != nil {
			return nil //nolint:nilerr // they fail only when the controller is stopping
		}
	}
	e.up = time.Now()
	log.FromContext(ctx).Info("Segue is running")

	group, ctx := errgroup.WithContext(ctx)
	for _, queue := range []*queue{e.compositionQueue, e.facadeKindQueue, e.facadeQueue, e.expanderQueue} {
		group.Go(func() error { return queue.run(ctx) })
	}
	return group.Wait()
}

// requireCRDs allows a little time for CRDs that were applied a moment ago.
func (e *engine) requireCRDs(ctx context.Context) error {
	var cause error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 15*time.Second, true, func(poll context.Context) (bool, error) {
		for _, kind := range []kube.Kind{compositionKind, facadeKind, contextKind, plan.Kind, revisionKind, approvalKind} {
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
