package queue

import (
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/segue-project/segue/composition/internal/fairshare"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
)

// reservePerWorker sizes the reserve of a fair queue. It is idle unless some tenant holds more
// than its share.
const reservePerWorker = 3

// priorities translates the pool's priorities into controller-runtime's.
var priorities = map[fairshare.Priority]int{fairshare.Normal: 0, fairshare.Low: handler.LowPriority}

// fairQueue hands a facade to a worker only when its tenant may have one. Any other it takes
// out of the queue below, and adds again when its turn has come.
type fairQueue struct {
	priorityqueue.PriorityQueue[kube.Ref]

	workers *fairshare.Pool
	// depth counts the facades that have been taken out, as the queue below counts the others.
	depth map[fairshare.Priority]prometheus.Gauge

	mu sync.Mutex
	// turns holds each facade that has been taken out, or that a worker has.
	turns map[kube.Ref]*turn
}

type turn struct {
	ticket   *fairshare.Ticket
	priority fairshare.Priority
	// inDepth says that the facade is counted in fairQueue.depth.
	inDepth bool
}

func newFairQueue(queue *Queue, workers int) (*fairQueue, error) {
	depth, err := metrics.QueueDepth()
	if err != nil {
		return nil, err
	}
	q := &fairQueue{
		PriorityQueue: queue.items, workers: fairshare.New(workers, reservePerWorker*workers),
		depth: map[fairshare.Priority]prometheus.Gauge{}, turns: map[kube.Ref]*turn{},
	}
	for priority, number := range priorities {
		q.depth[priority] = depth.WithLabelValues(queue.name, queue.name, strconv.Itoa(number))
	}
	return q, nil
}

// GetWithPriority implements priorityqueue.PriorityQueue.
func (q *fairQueue) GetWithPriority() (_ kube.Ref, priority int, shutdown bool) {
	for {
		ref, number, shutdown := q.PriorityQueue.GetWithPriority()
		if shutdown {
			return ref, number, true
		}
		asked := fairshare.Normal
		if number < 0 {
			asked = fairshare.Low
		}
		highest, isDue := q.takeTurn(ref, asked)
		if isDue {
			return ref, priorities[highest], false
		}
		q.PriorityQueue.Done(ref)
	}
}

// Get implements priorityqueue.PriorityQueue.
func (q *fairQueue) Get() (_ kube.Ref, shutdown bool) {
	ref, _, shutdown := q.GetWithPriority()
	return ref, shutdown
}

// Done implements priorityqueue.PriorityQueue.
func (q *fairQueue) Done(ref kube.Ref) {
	q.mu.Lock()
	q.turns[ref].ticket.Release()
	delete(q.turns, ref)
	q.mu.Unlock()
	q.PriorityQueue.Done(ref)
}

// takeTurn says whether a facade that has left the queue below may be reconciled now. It returns
// the highest priority with which the facade has been enqueued.
func (q *fairQueue) takeTurn(ref kube.Ref, priority fairshare.Priority) (highest fairshare.Priority, isDue bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t := q.turns[ref]
	if t == nil {
		ticket, waits := q.workers.Request(fairshare.TenantOf(ref), priority, func(granted fairshare.Priority) {
			q.AddWithOpts(priorityqueue.AddOpts{Priority: new(priorities[granted])}, ref)
		})
		q.turns[ref] = &turn{ticket: ticket, priority: priority}
		q.count(q.turns[ref], waits)
		return priority, !waits
	}

	// Either its turn has come, or an event has enqueued it again.
	waits := t.ticket.Waits()
	q.count(t, false)
	if priority == fairshare.Normal {
		t.priority = priority
		t.ticket.Raise()
	}
	q.count(t, waits)
	return t.priority, !waits
}

// count adds a facade to the depth, or takes it off.
func (q *fairQueue) count(t *turn, inDepth bool) {
	switch {
	case inDepth && !t.inDepth:
		q.depth[t.priority].Inc()
	case !inDepth && t.inDepth:
		q.depth[t.priority].Dec()
	}
	t.inDepth = inDepth
}

// ShutDown implements priorityqueue.PriorityQueue. The metric outlasts the queue.
func (q *fairQueue) ShutDown() {
	q.PriorityQueue.ShutDown()
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.turns {
		q.count(t, false)
	}
}
