// Package queue runs a reconciler on a work queue, and decides when each object is
// reconciled again.
//
// Its invariants:
//   - No timer runs for an object unless its last reconcile asked for a requeue or failed.
//   - Only this package turns a Requeue into a delay.
//   - A race is never returned to controller-runtime as an error. A failed request is.
//   - No Composition and no namespace holds all the workers of a Fair controller.
package queue

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Queue holds the objects that wait for one reconciler.
type Queue struct {
	name   string
	items  priorityqueue.PriorityQueue[kube.Ref]
	delays *delays
	// enqueued maps each waiting object to the time at which it was first enqueued.
	enqueued sync.Map
}

// New returns an empty queue. Its name labels its metrics and its log lines.
func New(name string) *Queue {
	delays := newDelays()
	items := priorityqueue.New(name, func(options *priorityqueue.Opts[kube.Ref]) { options.RateLimiter = delays })
	return &Queue{name: name, items: shutOnce{items, sync.OnceFunc(items.ShutDown)}, delays: delays}
}

// shutOnce is a priority queue that may be shut down twice, which the library's may not.
type shutOnce struct {
	priorityqueue.PriorityQueue[kube.Ref]

	shutDown func()
}

func (s shutOnce) ShutDown() { s.shutDown() }

// ShutDown ends the queue's goroutines. A controller does that for its own when it stops.
func (q *Queue) ShutDown() { q.items.ShutDown() }

// Subscriber returns the handle by which an object is enqueued.
func (q *Queue) Subscriber(ref kube.Ref) tracker.Subscriber { return subscriber{q, ref} }

// EnqueueAfter has an object reconciled after a delay, or sooner if it is enqueued again.
func (q *Queue) EnqueueAfter(ref kube.Ref, delay time.Duration) { q.items.AddAfter(ref, delay) }

// takeEnqueueTime returns when an event asked for the reconcile that begins now. After a
// timer, that is the present time.
func (q *Queue) takeEnqueueTime(ref kube.Ref) time.Time {
	if enqueued, ok := q.enqueued.LoadAndDelete(ref); ok {
		return enqueued.(time.Time)
	}
	return time.Now()
}

type subscriber struct {
	queue *Queue
	ref   kube.Ref
}

func (s subscriber) Enqueue()            { s.add(0) }
func (s subscriber) EnqueueLowPriority() { s.add(handler.LowPriority) }

func (s subscriber) add(priority int) {
	s.queue.enqueued.LoadOrStore(s.ref, time.Now())
	s.queue.items.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, s.ref)
}
