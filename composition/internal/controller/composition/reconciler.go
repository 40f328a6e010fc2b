// Package composition reconciles Compositions. It compiles each, writes its CRD and its
// revisions, and publishes in the registry what its facades are served with.
//
// Its invariants:
//   - One Composition serves a kind, and it has its finalizer before any facade is served.
//   - Only a Composition that is valid throughout changes its CRD or makes a revision. While
//     it is not valid, its facades stay on their revisions.
//   - A deleted Composition stays until the server confirms that it has no facades.
//   - Only the default shard writes. The others follow what it has stored.
package composition

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/controller/crds"
	"github.com/segue-project/segue/composition/internal/controller/events"
	"github.com/segue-project/segue/composition/internal/controller/library"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// Dependencies are what a Reconciler works with in any shard.
type Dependencies struct {
	Compositions     *store.Compositions
	LiveCompositions *store.LiveCompositions
	Revisions        *store.Revisions
	Plans            *store.Plans
	Registry         *registry.Registry
	FacadeQueue      *queue.Queue
}

// Writers are what a Reconciler needs besides in the default shard.
type Writers struct {
	Client   kube.Interface
	CRDs     crds.Writer
	Rollouts rollout.Reconciler
	History  rollout.History
	Events   *events.Recorder
	Denials  Denials
}

// Denials tells of the missing permissions that keep facades from reporting for themselves.
type Denials interface {
	// Denial returns a facade of a kind that has been denied, and the message. That is empty
	// if there is none.
	Denial(kind schema.GroupKind) (facade kube.Ref, message string)
}

// step is one part of a reconcile. An error ends the reconcile, and so does a Requeue that is Soon.
type step func(context.Context, *scope) (requeue.Requeue, error)

// Reconciler reconciles Compositions.
type Reconciler struct {
	compositions     *store.Compositions
	liveCompositions *store.LiveCompositions
	registry         *registry.Registry
	steps            []step
	// cleanUp runs for a Composition that is gone.
	cleanUp func(ctx context.Context, name string) error
	// reportFailure runs when a step's error has ended the reconcile before its status is written.
	reportFailure func(*scope, error)
	// memos maps a Composition's name to its *memo.
	memos sync.Map
}

// New returns the Reconciler of the default shard.
func New(d Dependencies, w Writers) *Reconciler {
	publisher := publisher{registry: d.Registry, revisions: d.Revisions, plans: d.Plans, facadeQueue: d.FacadeQueue}
	claims := claims{compositions: d.Compositions, client: w.Client, crds: w.CRDs, history: w.History, publisher: publisher}
	kinds := kinds{crds: w.CRDs, revisions: d.Revisions, publisher: publisher}
	revisions := revisions{cache: d.Revisions, client: w.Client, history: w.History, rollouts: w.Rollouts}
	status := statusWriter{compositions: d.Compositions, revisions: d.Revisions, denials: w.Denials, events: w.Events}
	return &Reconciler{
		compositions: d.Compositions, liveCompositions: d.LiveCompositions, registry: d.Registry,
		steps: []step{
			kinds.connect,
			kinds.stayWithFacades,
			claims.claim,
			revisions.compileSpec,
			kinds.define,
			kinds.establish,
			revisions.storeCurrent,
			publisher.publishOwn,
			publisher.listFacades,
			revisions.advanceRollout,
			publisher.enqueueFacades,
			revisions.trimHistory,
			kinds.migrate,
			claims.releaseIfDeleted,
			status.report,
		},
		cleanUp:       w.History.ReleaseDeleted,
		reportFailure: status.reportFailure,
	}
}

// NewFollower returns the Reconciler of any other shard. It writes nothing, and serves the
// shard's facades with what the default shard has stored.
func NewFollower(d Dependencies) *Reconciler {
	publisher := publisher{registry: d.Registry, revisions: d.Revisions, plans: d.Plans, facadeQueue: d.FacadeQueue}
	return &Reconciler{
		compositions: d.Compositions, liveCompositions: d.LiveCompositions, registry: d.Registry,
		steps: []step{
			kinds{publisher: publisher}.follow,
			publisher.publishFollowed,
			publisher.listFacades,
			publisher.enqueueFacades,
		},
		cleanUp:       func(context.Context, string) error { return nil },
		reportFailure: func(*scope, error) {},
	}
}

// Reconcile implements queue.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request queue.Request) (requeue.Requeue, error) {
	composition := r.compositions.Read(request.Reader, "", request.Ref.Name)
	if composition == nil || crdschema.Released(composition) {
		r.forget(request)
		return requeue.Requeue{}, r.cleanUp(ctx, request.Ref.Name)
	}
	known, _ := r.memos.LoadOrStore(composition.Name, &memo{})
	s := &scope{
		request: request, library: library.New(request.Reader), memo: known.(*memo),
		composition: composition, crdName: crdschema.CRDName(composition.Spec), compiled: map[string]*registry.Compiled{},
	}

	var next requeue.Requeue
	for _, step := range r.steps {
		after, err := step(ctx, s)
		next = next.Merge(after)
		if err != nil && !requeue.IsRace(err) && ctx.Err() == nil {
			r.reportFailure(s, err)
		}
		if err != nil || after.Soon || crdschema.Released(s.composition) {
			return next, err
		}
	}
	request.Reader.Trim()

	next = next.Merge(s.library.Requeue())
	var failure error
	for _, problem := range s.problems {
		next = next.Merge(problem.Requeue.AsBackoff())
		failure = cmp.Or(failure, queue.ErrorFor(problem))
	}
	return next, failure
}

// forget drops all that is kept for a Composition that is gone.
func (r *Reconciler) forget(request queue.Request) {
	name := request.Ref.Name
	r.registry.Set(name, nil)
	r.memos.Delete(name)
	r.liveCompositions.Forget(name)
	metrics.Composition(name).Forget()
	request.Reader.Resume()
	request.Reader.Leave()
}
