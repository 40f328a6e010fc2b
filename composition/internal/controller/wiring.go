package controller

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/controller/composition"
	"github.com/segue-project/segue/composition/internal/controller/crds"
	"github.com/segue-project/segue/composition/internal/controller/events"
	"github.com/segue-project/segue/composition/internal/controller/expanderversion"
	"github.com/segue-project/segue/composition/internal/controller/facade"
	"github.com/segue-project/segue/composition/internal/controller/facadecrd"
	"github.com/segue-project/segue/composition/internal/controller/library"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/controller/sharding"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/controller/strays"
	"github.com/segue-project/segue/composition/internal/controller/webhook"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
	"github.com/segue-project/segue/composition/internal/tracker"
)

const (
	// facadeWorkers is high because a reconcile mostly waits for the API server.
	facadeWorkers = 32
	// compositionWorkers leaves room beside the reconciles that wait for a chart registry.
	compositionWorkers = 16
)

// wiring holds the parts that the reconcilers of every shard are put together from.
type wiring struct {
	connection

	shard shard.Name
	// webhook is nil if it is off.
	webhook *webhook.Server
	clients store.Clients
	events  *events.Recorder
	router  *router
	tracker *tracker.Tracker

	compositions     *store.Compositions
	liveCompositions *store.LiveCompositions
	plans            *store.Plans
	revisions        *store.Revisions
	approvals        *store.Approvals
}

// newProcess puts the caches and the reconcilers of a shard together.
func (w *wiring) newProcess(mgr manager.Manager) (*process, error) {
	if err := w.connect(mgr); err != nil {
		return nil, err
	}
	if w.shard == shard.Default {
		return w.defaultShard()
	}
	return w.namedShard()
}

// defaultShard runs the Compositions and their rollouts, besides its own facades. For that
// it caches the facades and Plans of all shards.
func (w *wiring) defaultShard() (*process, error) {
	w.router.recount = w.router.enqueueRecount
	if err := w.openCaches(""); err != nil {
		return nil, err
	}
	facadeObjects := store.New(w.clients, w.tracker, store.FacadeKind, store.Options[*v1alpha1.Facade]{Subscribers: w.router.forFacadeObject})
	crdWriter := crds.Writer{Clients: w.clients, Compositions: w.compositions, Facades: facadeObjects, Webhook: w.webhook}

	reconciler := w.facadeReconciler()
	facades := &facade.Denials{
		Next:    reconciler.Serve(&sharding.DefaultShard{Facades: reconciler, Handover: w.handover(), Leases: w.leases, Queue: w.router.facades}),
		Recount: w.router.recount,
	}
	compositions := composition.New(w.compositionDependencies(), composition.Writers{
		Client: w.clients.Kube, CRDs: crdWriter, Events: w.events, Denials: facades,
		Rollouts: rollout.Reconciler{Revisions: w.revisions, Events: w.events},
		History:  rollout.History{Clients: w.clients, Revisions: w.revisions, Plans: w.plans},
	})
	facadeCRDs := facadecrd.Reconciler{Facades: facadeObjects, CRDs: crdWriter, Events: w.events}
	expanderVersions := expanderversion.Reconciler{Client: w.clients.Kube, Events: w.events}
	w.router.expanderVersions.Subscriber(library.ExpanderVersionCRD).Enqueue()

	p := w.process(facades, compositions)
	p.caches = append(p.caches, facadeObjects)
	p.controllers = append(p.controllers,
		queue.Controller{Queue: w.router.facadeCRDs, Workers: 1, Tracker: w.tracker, Reconciler: facadeCRDs},
		queue.Controller{Queue: w.router.expanderVersions, Workers: 1, Tracker: w.tracker, Reconciler: expanderVersions})
	return p, nil
}

// namedShard caches and writes only its own facades, with their Plans and children.
func (w *wiring) namedShard() (*process, error) {
	if err := w.openCaches(w.shard.Selector()); err != nil {
		return nil, err
	}
	reconciler := w.facadeReconciler()
	facades := reconciler.Serve(sharding.NamedShard{Facades: reconciler, Handover: w.handover()})
	return w.process(facades, composition.NewFollower(w.compositionDependencies())), nil
}

func (w *wiring) connect(mgr manager.Manager) error {
	config, httpClient := w.config, w.httpClient
	var err error
	w.clients.Kube, err = kube.NewClient(config, httpClient)
	if err != nil {
		return err
	}
	w.clients.Typed, err = client.New(config, client.Options{HTTPClient: httpClient, Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	w.events, err = events.NewRecorder(config, httpClient, mgr.GetScheme())
	return err
}

// openCaches makes the caches that every shard has. The selector picks its facades and Plans.
func (w *wiring) openCaches(selector string) error {
	scope := tracker.Scope{
		Children: plan.MemberLabel + "," + w.shard.Selector(),
		Cached: func(kind kube.Kind) string {
			if kind == kube.Contexts || kind == registration.Kind {
				return "" // all shards share these
			}
			return selector
		},
	}
	var err error
	w.tracker, err = tracker.New(w.config, w.httpClient, w.continuity, scope, w.router.forObject)
	if err != nil {
		return err
	}
	w.compositions = store.New(w.clients, w.tracker, kube.Compositions, store.Options[*v1alpha1.Composition]{Subscribers: w.router.forComposition})
	w.liveCompositions = &store.LiveCompositions{Client: w.clients.Kube}
	w.revisions = store.New(w.clients, w.tracker, kube.Revisions, store.Options[*v1alpha1.CompositionRevision]{Subscribers: w.router.forRevision})
	w.plans = store.New(w.clients, w.tracker, plan.Kind, store.Options[*v1alpha1.Plan]{
		Selector:    selector,
		Trim:        func(stored *v1alpha1.Plan) { sharding.TrimForeignPlan(w.shard, stored) },
		Compact:     plan.Compact,
		Subscribers: w.router.forPlan,
		Recorded:    w.router.recountFor,
	})
	w.approvals = store.New(w.clients, w.tracker, kube.Approvals, store.Options[*v1alpha1.Approval]{
		// If the Plan is not cached yet, its first reconcile finds the Approval.
		Subscribers: func(changed *v1alpha1.Approval) []tracker.Subscriber {
			return w.router.forPlan(w.plans.Get(changed.Namespace, changed.Spec.Plan))
		},
	})
	return nil
}

func (w *wiring) facadeReconciler() *facade.Reconciler {
	return facade.New(facade.Dependencies{
		Shard: w.shard, Clients: w.clients, Events: w.events,
		Registry: w.router.registry, Plans: w.plans, Approvals: w.approvals, Compositions: w.compositions, LiveCompositions: w.liveCompositions,
		Expectations: w.router.expectations, Plurals: w.router.plurals,
		EnqueueComposition: func(name string) { w.router.composition(name).Enqueue() },
	})
}

func (w *wiring) handover() sharding.Handover {
	return sharding.Handover{Shard: w.shard, Client: w.clients.Kube, Plans: w.plans}
}

func (w *wiring) compositionDependencies() composition.Dependencies {
	return composition.Dependencies{
		Compositions: w.compositions, LiveCompositions: w.liveCompositions, Revisions: w.revisions, Plans: w.plans,
		Registry: w.router.registry, FacadeQueue: w.router.facades,
	}
}

// process returns the process with what every shard runs.
func (w *wiring) process(facades, compositions queue.Reconciler) *process {
	return &process{
		shard: w.shard, client: w.clients.Kube, continuity: w.continuity, events: w.events, tracker: w.tracker,
		strays: &strays.Finder{Tracker: w.tracker, Plans: w.plans, Client: w.clients.Kube, Events: w.events},
		caches: []cache{w.compositions, w.plans, w.revisions, w.approvals},
		controllers: []queue.Controller{
			{Queue: w.router.facades, Workers: facadeWorkers, Fair: true, Tracker: w.tracker, Reconciler: facades},
			{Queue: w.router.compositions, Workers: compositionWorkers, Tracker: w.tracker, Reconciler: compositions},
		},
	}
}
