package remote

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/segue-project/segue/internal/limits"
)

const (
	// leastPatience is how long a quick server may be silent before its queue is
	// sent away. It is also how long a hang can hold every worker.
	leastPatience = 250 * time.Millisecond
	// probeGap lies between probes, so that one caller with many calls to make
	// does not wait for each.
	probeGap = 500 * time.Millisecond
)

// errSilent says that the server has let a call's time run out.
var errSilent = errors.New("no answer in time")

// gate keeps one server from holding the few workers that all facades share.
//
// It admits a limited number of calls, more while they are answered quickly. The
// others queue for as long as answers keep coming, and get limits.ErrBusy when
// they stop. Once calls time out, one at a time is let through as a probe, and
// the others get errSilent. Any answer ends that.
type gate struct {
	least, most int
	timeout     time.Duration

	mu            sync.Mutex
	limit, flying int
	queue         []*ticket
	// lastAnswer is zero until there is one. busySince is when flying left zero.
	lastAnswer, busySince time.Time
	// latency follows the slowest of the recent answers.
	latency time.Duration
	// suspect is the caller whose call timed out, if no answer has come since. One
	// facade with an input that hangs the server must not shut out the others.
	suspect   *ticket
	hung      bool
	nextProbe time.Time
}

// ticket is one call's place in a gate.
type ticket struct {
	gate *gate
	// caller names the facade. An empty one is like no other.
	caller string
	// admitted is closed when the call may go.
	admitted       chan struct{}
	arrived, began time.Time
}

// ending is how a call ended.
type ending int

const (
	answered  ending = iota // in time, if only with a refused connection
	timedOut                // at its deadline
	abandoned               // by its caller, which says nothing of the server
)

func newGate(least, most int, timeout time.Duration) *gate {
	return &gate{least: least, most: most, limit: least, timeout: timeout}
}

// enter returns when a call may go. The caller must then leave.
func (g *gate) enter(ctx context.Context, caller string) (*ticket, error) {
	t := &ticket{gate: g, caller: caller, admitted: make(chan struct{}), arrived: time.Now()}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hung && t.arrived.Before(g.nextProbe) {
		return nil, errSilent
	}
	if g.flying == 0 {
		g.busySince = t.arrived
		if t.arrived.Sub(g.lastAnswer) > g.timeout {
			g.limit = g.least // the burst that raised it is over
		}
	}
	g.queue = append(g.queue, t)
	g.admit()

	for t.began.IsZero() {
		left := g.patience(t)
		if left <= 0 || ctx.Err() != nil {
			g.queue = slices.DeleteFunc(g.queue, func(other *ticket) bool { return other == t })
			if g.hung {
				return nil, errSilent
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

// patience is how much longer a call may queue: while the server keeps its usual
// pace, and for half the call's time at most. A fresh probe is worth a moment's
// wait too: facades that failed together retry together, and would all miss the
// server's recovery.
func (g *gate) patience(t *ticket) time.Duration {
	silence := min(time.Since(g.lastAnswer), time.Since(g.busySince))
	if g.hung {
		return leastPatience - silence
	}
	return min(leastPatience+2*g.latency-silence, g.timeout/2-time.Since(t.arrived))
}

func (g *gate) admit() {
	for len(g.queue) > 0 && (g.flying == 0 || g.flying < g.limit && !g.hung) {
		t := g.queue[0]
		g.queue = g.queue[1:]
		g.flying++
		t.began = time.Now()
		close(t.admitted)
	}
}

// leave frees the call's slot. For one that timed out, it returns what to report.
func (t *ticket) leave(end ending) error {
	g := t.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.admit()
	g.flying--
	switch {
	case end == answered:
		g.learn(time.Since(t.began))
		return nil
	case end == abandoned:
		return nil
	case g.lastAnswer.After(t.began) && t.began.Sub(t.arrived) > leastPatience:
		// The server works, and the queue took part of this call's time.
		g.limit = g.least
		return limits.ErrBusy
	case g.lastAnswer.After(t.began):
		return errSilent
	}
	g.hung = g.hung || g.suspect != nil && (t.caller == "" || t.caller != g.suspect.caller)
	g.suspect, g.nextProbe, g.limit = t, time.Now().Add(probeGap), g.least
	return errSilent
}

// learn takes note of an answer. The limit falls again when answers grow slow,
// since more calls at once would only queue inside the server.
func (g *gate) learn(took time.Duration) {
	g.lastAnswer, g.suspect, g.hung = time.Now(), nil, false
	g.latency = max(took, g.latency-g.latency/8)
	if took > g.timeout/3 {
		g.limit = max(g.limit-1, g.least)
	} else if len(g.queue) > 0 {
		g.limit = min(g.limit+1, g.most)
	}
}
