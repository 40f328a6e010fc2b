package queue

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Controller gives the objects of a queue to a reconciler.
type Controller struct {
	Queue   *Queue
	Workers int
	// Fair divides the workers between the tenants of the objects, which are facades.
	Fair       bool
	Tracker    *tracker.Tracker
	Reconciler Reconciler
}

// Run returns when ctx has ended and no reconcile is under way.
func (c Controller) Run(ctx context.Context) error {
	logger := log.FromContext(ctx).WithName(c.Queue.name)
	items, workers := c.Queue.items, c.Workers
	if c.Fair {
		var err error
		items, err = newFairQueue(c.Queue, c.Workers)
		if err != nil {
			return err
		}
		workers += reservePerWorker * c.Workers
	}
	runner, err := controller.NewTypedUnmanaged(c.Queue.name, controller.TypedOptions[kube.Ref]{
		Reconciler:              c,
		MaxConcurrentReconciles: workers,
		SkipNameValidation:      new(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[kube.Ref]) workqueue.TypedRateLimitingInterface[kube.Ref] {
			return items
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
func (c Controller) Reconcile(ctx context.Context, ref kube.Ref) (reconcile.Result, error) {
	reader := c.Tracker.Open(c.Queue.Subscriber(ref))
	defer reader.Close()
	request := Request{Ref: ref, Reader: reader, Enqueued: c.Queue.takeEnqueueTime(ref), RacePersists: c.Queue.delays.racePersists(ref)}
	began := time.Now()
	next, err := c.Reconciler.Reconcile(ctx, request)
	result, err := c.Queue.result(ctx, ref, next, err)
	if c.Fair && failedSlowly(time.Since(began), next, err) {
		result.Priority = new(handler.LowPriority)
	}
	return result, err
}

// failedSlowly says whether a reconcile has held its worker for long, only to be tried again.
// The next try is likely to do the same, so it yields to new work.
func failedSlowly(took time.Duration, next requeue.Requeue, err error) bool {
	failed := err != nil || next.Backoff && !next.Soon || next.Cause == requeue.RenderTimeLimit
	return failed && took > time.Second
}

// result turns what a reconciler returned into what controller-runtime expects.
func (q *Queue) result(ctx context.Context, ref kube.Ref, next requeue.Requeue, err error) (reconcile.Result, error) {
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // Every request fails while the controller stops.
	}
	isRace := requeue.IsRace(err)
	if isRace {
		next = requeue.Soon(requeue.StaleRead).Merge(requeue.ForError(err))
	} else if err != nil {
		next = requeue.ForError(err).Merge(next.AsBackoff())
	}

	logger := log.FromContext(ctx)
	if next.Soon && next.Cause != requeue.CacheNotSynced && q.delays.racePersists(ref) {
		logger.Error(err, "The reconcile keeps meeting a race; retrying", "cause", next.Cause)
	}
	delay := q.delays.next(ref, next)
	if delay > 0 {
		logger.V(1).Info("Requeued", "cause", next.Cause, "delay", delay)
		metrics.Requeued(q.name, next.Cause)
	}
	if err == nil || isRace {
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	// After an error, controller-runtime ignores the result and asks the rate limiter.
	q.delays.afterError.Store(ref, delay)
	return reconcile.Result{}, err
}
