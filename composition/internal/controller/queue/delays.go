package queue

import (
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

const (
	firstRaceDelay    = 20 * time.Millisecond
	firstFailureDelay = 250 * time.Millisecond
	longestDelay      = time.Minute
	// racePatience is how many reconciles in a row may meet a race before that is reported.
	// Together they take more than a minute.
	racePatience = 12
	// syncDelay is the wait for a cache to sync. The cache enqueues its readers when it has,
	// and trying sooner would take the CPU from its list.
	syncDelay = 5 * time.Second
)

// delays computes how long each object waits for its next reconcile. It is also the
// queue's rate limiter, which controller-runtime asks after an error.
type delays struct {
	races, failures workqueue.TypedRateLimiter[kube.Ref]
	// due maps each object that is backing off to the time of its next try.
	due sync.Map
	// afterError maps an object whose reconcile has just failed to the delay that When returns.
	afterError sync.Map
}

func newDelays() *delays {
	return &delays{
		races:    workqueue.NewTypedItemExponentialFailureRateLimiter[kube.Ref](firstRaceDelay, longestDelay),
		failures: workqueue.NewTypedItemExponentialFailureRateLimiter[kube.Ref](firstFailureDelay, longestDelay),
	}
}

// next returns the delay for a requeue, or zero if it asks for none.
func (d *delays) next(ref kube.Ref, next requeue.Requeue) time.Duration {
	switch {
	case next.Soon && next.Cause == requeue.CacheNotSynced:
		return syncDelay
	case next.Soon:
		return d.races.When(ref)
	}
	d.races.Forget(ref)
	if !next.Backoff {
		d.failures.Forget(ref)
		d.due.Delete(ref)
		return next.After
	}
	if next.After == 0 {
		return d.backOff(ref)
	}
	return min(d.backOff(ref), next.After)
}

// backOff returns the time until the next try. A reconcile that an event has brought
// forward does not lengthen it.
func (d *delays) backOff(ref kube.Ref) time.Duration {
	if due, ok := d.due.Load(ref); ok {
		left := time.Until(due.(time.Time))
		if left > 0 {
			return left
		}
	}
	delay := d.failures.When(ref)
	d.due.Store(ref, time.Now().Add(delay))
	return delay
}

// racePersists says whether an object has met too many races in a row.
func (d *delays) racePersists(ref kube.Ref) bool { return d.races.NumRequeues(ref) >= racePatience }

// When implements workqueue.TypedRateLimiter.
func (d *delays) When(ref kube.Ref) time.Duration {
	if delay, ok := d.afterError.LoadAndDelete(ref); ok {
		return delay.(time.Duration)
	}
	return d.backOff(ref) // the reconcile has panicked
}

// Forget implements workqueue.TypedRateLimiter. It does nothing, because controller-runtime
// also calls it after a requeue with backoff. It is next that resets the backoff.
func (*delays) Forget(kube.Ref) {}

// NumRequeues implements workqueue.TypedRateLimiter.
func (d *delays) NumRequeues(ref kube.Ref) int { return d.failures.NumRequeues(ref) }
