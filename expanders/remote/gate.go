package remote

import (
	"context"
	"errors"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/segue-project/segue/internal/limits"
)

const (
	// minQueueWait is how long a fast server may go without answering before its queued calls
	// are rejected. It is also the longest that a hung server can block every worker.
	minQueueWait = 250 * time.Millisecond
	// probeGap is the least time between probes of a hung server, so that a caller with many
	// calls to make does not wait for a timeout on each.
	probeGap = 500 * time.Millisecond
)

// errNoAnswer says that the server did not answer a call before its deadline.
var errNoAnswer = errors.New("no answer in time")

// gate limits the concurrent calls to one server, so that it cannot block the few workers that
// all facades share.
//
// The limit rises while calls are answered quickly. Calls over the limit queue for as long as
// answers keep coming, and get limits.ErrBusy when they stop. Once calls time out, the gate
// acts as a circuit breaker: it lets one call at a time through as a probe, and the others get
// errNoAnswer. Any answer ends that state.
//
// A server may hang only on one tenant's input. So a tenant that has no call in flight, and none
// that has timed out, may make one beyond the limit and past the circuit breaker.
type gate struct {
	least, most int
	timeout     time.Duration

	mu              sync.Mutex
	limit, inFlight int
	queue           []*ticket
	// lastAnswer is zero until the server has answered. busySince is when inFlight last rose
	// from zero.
	lastAnswer, busySince time.Time
	// latency is the slowest of the recent response times. It decays with each answer.
	latency time.Duration
	// lastTimeout is the last call that timed out, or nil if the server has answered since.
	// The server counts as hung only once a second caller times out, so that one facade whose
	// input hangs it does not block the others.
	lastTimeout *ticket
	hung        bool
	nextProbe   time.Time
	// inFlightOf counts the calls in flight by tenant. unanswered holds the tenants whose calls
	// have timed out since the last answer.
	inFlightOf map[string]int
	unanswered map[string]bool
}

// ticket is one call's place in a gate.
type ticket struct {
	gate *gate
	// caller names the facade, as RESOURCE/NAMESPACE/NAME. Calls without one count as coming from
	// different callers.
	caller string
	// admitted is closed when the call may go.
	admitted       chan struct{}
	arrived, began time.Time
}

// tenant names the caller's kind and namespace.
func (t *ticket) tenant() string { return path.Dir(t.caller) }

// ending is how a call ended.
type ending int

const (
	answered  ending = iota // the call ended in time, even if with a connection error
	timedOut                // the call reached its deadline
	abandoned               // the caller cancelled it, which says nothing about the server
)

func newGate(least, most int, timeout time.Duration) *gate {
	return &gate{least: least, most: most, limit: least, timeout: timeout, inFlightOf: map[string]int{}, unanswered: map[string]bool{}}
}

// enter blocks until a call may start. Unless it returns an error, the caller must call leave
// on the ticket.
func (g *gate) enter(ctx context.Context, caller string) (*ticket, error) {
	t := &ticket{gate: g, caller: caller, admitted: make(chan struct{}), arrived: time.Now()}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hung && g.unanswered[t.tenant()] && t.arrived.Before(g.nextProbe) {
		return nil, errNoAnswer
	}
	if g.inFlight == 0 {
		g.busySince = t.arrived
		if t.arrived.Sub(g.lastAnswer) > g.timeout {
			g.limit = g.least // the burst that raised it is over
		}
	}
	g.queue = append(g.queue, t)
	g.admit()

	for t.began.IsZero() {
		left := g.remainingWait(t)
		if left <= 0 || ctx.Err() != nil {
			g.queue = slices.DeleteFunc(g.queue, func(other *ticket) bool { return other == t })
			if g.hung {
				return nil, errNoAnswer
			}
			return nil, limits.ErrBusy
		}
		g.mu.Unlock()
		select {
		case <-t.admitted:
		case <-time.After(left):
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
	return t, nil
}

// remainingWait returns how much longer a call may stay in the queue: while the server answers
// at its usual pace, and for at most half of the call's timeout. Calls also wait briefly for a
// probe that has just started, because facades that failed together retry together, and would
// otherwise all miss the server's recovery.
func (g *gate) remainingWait(t *ticket) time.Duration {
	silence := min(time.Since(g.lastAnswer), time.Since(g.busySince))
	if g.hung {
		return minQueueWait - silence
	}
	return min(minQueueWait+2*g.latency-silence, g.timeout/2-time.Since(t.arrived))
}

func (g *gate) admit() {
	for i := slices.IndexFunc(g.queue, g.admits); i >= 0; i = slices.IndexFunc(g.queue, g.admits) {
		t := g.queue[i]
		g.queue = slices.Delete(g.queue, i, i+1)
		g.inFlight++
		g.inFlightOf[t.tenant()]++
		t.began = time.Now()
		close(t.admitted)
	}
}

func (g *gate) admits(t *ticket) bool {
	hasRoom := g.inFlight == 0 || g.inFlight < g.limit && !g.hung
	isNewcomer := g.inFlightOf[t.tenant()] == 0 && !g.unanswered[t.tenant()]
	return hasRoom || isNewcomer && g.inFlight < g.limit+g.least/2
}

// leave frees the call's slot. If the call timed out, it returns the error to report.
func (t *ticket) leave(end ending) error {
	g := t.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.admit()
	g.inFlight--
	g.inFlightOf[t.tenant()]--
	if g.inFlightOf[t.tenant()] == 0 {
		delete(g.inFlightOf, t.tenant())
	}
	switch {
	case end == answered:
		g.recordAnswer(time.Since(t.began))
		return nil
	case end == abandoned:
		return nil
	case g.lastAnswer.After(t.began) && t.began.Sub(t.arrived) > minQueueWait:
		// The server works, and the queue took part of this call's time.
		g.limit = g.least
		return limits.ErrBusy
	case g.lastAnswer.After(t.began):
		return errNoAnswer
	}
	g.hung = g.hung || g.lastTimeout != nil && (t.caller == "" || t.caller != g.lastTimeout.caller)
	g.lastTimeout = t
	g.unanswered[t.tenant()] = true
	g.nextProbe = time.Now().Add(probeGap)
	g.limit = g.least
	return errNoAnswer
}

// recordAnswer updates the latency and the limit after an answer. The limit falls when answers
// are slow, because more concurrent calls would only queue inside the server.
func (g *gate) recordAnswer(took time.Duration) {
	g.lastAnswer = time.Now()
	g.lastTimeout = nil
	g.hung = false
	clear(g.unanswered)
	g.latency = max(took, g.latency-g.latency/8)
	if took > g.timeout/3 {
		g.limit = max(g.limit-1, g.least)
	} else if len(g.queue) > 0 {
		g.limit = min(g.limit+1, g.most)
	}
}
