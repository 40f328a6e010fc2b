package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// stalePatience is how many passes in a row may end on stale data before that is
// reported. With the backoff below they take more than a minute.
const stalePatience = 12

// fillPause is how long a pass that awaits a cache sleeps, unless that wakes it.
const fillPause = 5 * time.Second

// turn is one pass over one object.
type turn struct {
	*tracker.Reader

	ref kube.Ref
	// queued is when the pass was asked for.
	queued time.Time
	// retry is set by a pass that awaits something which no watch will show.
	retry bool
	// after, if set, asks for another pass in that time, with no backoff.
	after time.Duration
	// impatient says that stale data has lasted too long to pass over in silence.
	impatient bool
}

// queue gives the objects of one reconciler their turns. No timer runs unless a
// pass asks for a retry or fails.
type queue struct {
	name    string
	workers int
	hub     *tracker.Tracker
	pass    func(context.Context, *turn) error
	items   priorityqueue.PriorityQueue[kube.Ref]

	failures, races workqueue.TypedRateLimiter[kube.Ref]
	// due maps each object that is backing off to the time of its next try.
	due sync.Map
	// woken maps each object that awaits its turn to when it began to.
	woken sync.Map
}

func newQueue(name string, workers int, hub *tracker.Tracker, pass func(context.Context, *turn) error) *queue {
	return &queue{
		name: name, workers: workers, hub: hub, pass: pass,
		items:    priorityqueue.New[kube.Ref](name),
		failures: workqueue.NewTypedItemExponentialFailureRateLimiter[kube.Ref](250*time.Millisecond, time.Minute),
		races:    workqueue.NewTypedItemExponentialFailureRateLimiter[kube.Ref](20*time.Millisecond, time.Minute),
	}
}

func (q *queue) run(ctx context.Context) error {
	logger := log.FromContext(ctx).WithName(q.name)
	runner, err := controller.NewTypedUnmanaged(q.name, controller.TypedOptions[kube.Ref]{
		Reconciler:              q,
		MaxConcurrentReconciles: q.workers,
		SkipNameValidation:      new(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[kube.Ref]) workqueue.TypedRateLimitingInterface[kube.Ref] {
			return q.items
		},
		LogConstructor: func(ref *kube.Ref) logr.Logger {
			if ref == nil {
				return logger.V(1)
			}
			return logger.WithValues("object", ref.String())
		},
	})
	if err != nil {
		return err
	}
	return runner.Start(ctx)
}

// Reconcile implements reconcile.TypedReconciler.
func (q *queue) Reconcile(ctx context.Context, ref kube.Ref) (reconcile.Result, error) {
	t := &turn{Reader: q.hub.Open(q.reader(ref)), ref: ref, queued: time.Now(), impatient: q.races.NumRequeues(ref) >= stalePatience}
	defer t.Close()
	if woken, ok := q.woken.LoadAndDelete(ref); ok {
		t.queued, _ = woken.(time.Time)
	}
	err := q.pass(ctx, t)
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil
	case errors.Is(err, kube.ErrStale) && t.Awaiting():
		// Trying again sooner would take the CPU from the list that is awaited.
		return reconcile.Result{RequeueAfter: fillPause}, nil
	case errors.Is(err, kube.ErrStale) || apierrors.IsConflict(err):
		if t.impatient {
			log.FromContext(ctx).Error(err, "The pass keeps meeting stale data; retrying")
		}
		return reconcile.Result{RequeueAfter: q.races.When(ref)}, nil
	case err != nil:
		log.FromContext(ctx).Error(err, "The pass failed; retrying")
	}
	q.races.Forget(ref)
	if err == nil && !t.retry {
		q.failures.Forget(ref)
		q.due.Delete(ref)
		return reconcile.Result{RequeueAfter: t.after}, nil
	}
	if pause := q.backOff(ref); t.after == 0 || pause < t.after {
		return reconcile.Result{RequeueAfter: pause}, nil
	}
	return reconcile.Result{RequeueAfter: t.after}, nil
}

// backOff returns the time until the next try. A pass that an event has brought
// forward does not lengthen it.
func (q *queue) backOff(ref kube.Ref) time.Duration {
	if due, ok := q.due.Load(ref); ok {
		if left := time.Until(due.(time.Time)); left > 0 {
			return left
		}
	}
	pause := q.failures.When(ref)
	q.due.Store(ref, time.Now().Add(pause))
	return pause
}

func (q *queue) reader(ref kube.Ref) tracker.Subscriber { return reader{q, ref} }

type reader struct {
	queue *queue
	ref   kube.Ref
}

func (r reader) Enqueue()            { r.add(0) }
func (r reader) EnqueueLowPriority() { r.add(handler.LowPriority) }

func (r reader) add(priority int) {
	r.queue.woken.LoadOrStore(r.ref, time.Now())
	r.queue.items.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, r.ref)
}
