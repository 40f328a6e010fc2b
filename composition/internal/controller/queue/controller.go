package queue

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Controller gives the objects of a queue to a reconciler.
type Controller struct {
	Queue      *Queue
	Workers    int
	Tracker    *tracker.Tracker
	Reconciler Reconciler
}

// Run returns when ctx has ended and no reconcile is under way.
func (c Controller) Run(ctx context.Context) error {
	logger := log.FromContext(ctx).WithName(c.Queue.name)
	runner, err := controller.NewTypedUnmanaged(c.Queue.name, controller.TypedOptions[kube.Ref]{
		Reconciler:              c,
		MaxConcurrentReconciles: c.Workers,
		SkipNameValidation:      new(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[kube.Ref]) workqueue.TypedRateLimitingInterface[kube.Ref] {
			return c.Queue.items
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
	next, err := c.Reconciler.Reconcile(ctx, request)
	return c.Queue.result(ctx, ref, next, err)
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
