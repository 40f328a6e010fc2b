package tracker

import "github.com/segue-project/segue/composition/internal/kube"

// maxUrgentSubscribers is how many subscribers one change enqueues at normal priority. If
// it has more, all get low priority.
const maxUrgentSubscribers = 32

// subscription is the objects and informers that one subscriber depends on. Each maps to
// the number of the last reconcile that used it.
type subscription struct {
	Subscriber

	// reconcile counts the reconciles, and so is the number of the latest.
	reconcile int
	tracked   map[*tracking]int
	informers map[*informer]int
	// changes is nil between reconciles. During one, it holds each change to a tracked
	// object, with true if the subscriber made it. An event can arrive before the reply to
	// its write, so only Close can tell whether to enqueue.
	changes map[change]bool
}

// tracking is an object with its subscribers. Most objects have one, and there is a tracking for
// every child of every facade, so only further subscribers take a map.
type tracking struct {
	ref    kube.Ref
	first  *subscription
	others map[*subscription]struct{}
}

func (t *tracking) add(sub *subscription) {
	switch {
	case t.first == nil:
		t.first = sub
	case t.others == nil:
		t.others = map[*subscription]struct{}{sub: {}}
	default:
		t.others[sub] = struct{}{}
	}
}

// remove says whether no subscriber is left.
func (t *tracking) remove(sub *subscription) (isEmpty bool) {
	if t.first == sub {
		t.first = nil
	}
	delete(t.others, sub)
	return t.first == nil && len(t.others) == 0
}

type change struct {
	ref     kube.Ref
	version string
}

// enqueueAll enqueues the subscribers of a tracking, which may be nil, for one change. The caller
// holds Tracker.mu.
func (t *tracking) enqueueAll(ref kube.Ref, event Event) {
	if t == nil {
		return
	}
	lowPriority := event.Listed || len(t.others) >= maxUrgentSubscribers
	if t.first != nil {
		t.first.enqueueFor(change{ref, event.Version}, lowPriority)
	}
	for sub := range t.others {
		sub.enqueueFor(change{ref, event.Version}, lowPriority)
	}
}

// enqueueFor asks the subscriber to reconcile a change, unless it made the change itself. The
// caller holds Tracker.mu.
func (sub *subscription) enqueueFor(c change, lowPriority bool) {
	switch {
	case sub.changes[c]:
		// The event is for the subscriber's own write.
	case lowPriority:
		sub.EnqueueLowPriority()
	case sub.changes == nil:
		sub.Enqueue()
	default:
		// The reply to a write may yet claim this change, so Close decides.
		sub.changes[c] = false
	}
}

// untrackUnused releases the objects and informers that a subscriber last used before the
// reconcile numbered since. The caller holds t.mu.
func (t *Tracker) untrackUnused(sub *subscription, since int) {
	for object, reconcile := range sub.tracked {
		if reconcile >= since {
			continue
		}
		delete(sub.tracked, object)
		if object.remove(sub) {
			delete(t.tracked, object.ref)
			t.forgetFetched(object.ref)
		}
	}
	for informer, reconcile := range sub.informers {
		if reconcile >= since {
			continue
		}
		delete(sub.informers, informer)
		delete(informer.subscribers, sub)
		if len(informer.subscribers) == 0 {
			t.releaseInformer(informer)
		}
	}
}
