package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// The part of a script in which the leader is frozen past its lease, and its invariants.

// strayReason is that of the event which reports a child without a facade.
const strayReason = "Stray"

// freeze decides on the requests of a leader, from before it is frozen until it has ended.
//
// A process can be stopped between its look at the lease and the sending of a request. So a write
// that arrives after the thaw proves nothing, unless it can only have begun with the answer to
// another. That is a second write to one object, and any write for the facade but an apply in the
// stage that was under way.
type freeze struct {
	world   *world
	process *controllerProcess
	facade  key
	// cutOff keeps the thawed process from finding out who holds the lease.
	cutOff bool
	// frozen is closed when the process has been stopped, and deliver to send the held writes on.
	frozen, deliver chan struct{}
	// undelivered counts the held writes that the server has yet to answer.
	undelivered atomic.Int32

	mu sync.Mutex
	// held holds the children whose creation was in flight.
	held   []*object
	thawed bool
	// arrived holds the writes that have come since the thaw.
	arrived []string
	errs    []error
}

// freezeLeader stops the leader while it creates the children of a new facade. Mostly, the facade
// is gone by the time that those requests arrive.
func (a *author) freezeLeader() {
	facade := pick(a, a.facades[:2]) // whose Composition has another facade, and so stays
	a.add("delete "+facade.String(), func(w *world) error { return w.delete(facade) })
	a.editSource(facade, true)
	a.clearTheWay()
	text, create := a.nextFacade(facade)
	deletes, cutOff := a.IntN(5) > 0, a.IntN(3) > 0
	if deletes {
		a.returns = append(a.returns, func() { a.editFacade(facade) })
	}
	a.add(fmt.Sprintf("%s, and freeze the leader; delete the facade: %t; cut the leader off: %t", text, deletes, cutOff), func(w *world) error {
		w.faults.setDisabled(true)
		defer w.faults.setDisabled(false)
		if err := w.converge(); err != nil {
			return err
		}
		f := &freeze{world: w, process: w.processes[defaultShard], facade: facade, cutOff: cutOff, frozen: make(chan struct{}), deliver: make(chan struct{})}
		f.process.freeze.Store(f)
		if err := errors.Join(create(w), f.await()); err != nil || !f.isFrozen() {
			return errors.Join(err, w.stopController()) // the facade has no child to create
		}
		delete(w.processes, defaultShard)
		return errors.Join(f.takeOver(deletes), w.stopProcess(f.process))
	})
}

func (f *freeze) isFrozen() bool {
	select {
	case <-f.frozen:
		return true
	default:
		return false
	}
}

// await returns when the leader is frozen and its other writes have landed, or when it has
// nothing left to do.
func (f *freeze) await() error {
	return poll(f.world.ctx, pollInterval, func() (bool, error) {
		seen, err := f.world.observe()
		return time.Since(seen.last) > silence && (f.isFrozen() || f.process.over() || len(seen.gaps()) == 0), err
	})
}

func (f *freeze) request(request proxy.Request) proxy.Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	if request.Resource == leases.Resource {
		f.process.leaseWrites.Store(request.Body, true)
		return proxy.Fault{Drop: f.thawed && f.cutOff}
	}
	if !request.Writes() {
		return proxy.Fault{}
	}
	sent := sentIn(request)
	forFacade := f.world.subjectOf(request) == f.facade
	creates := forFacade && sent.owner() != ""
	if f.thawed {
		inFlight := !forFacade || creates && sent.payload().Stage == f.held[0].payload().Stage
		if request.Resource != events.Resource && (!inFlight || slices.Contains(f.arrived, request.String())) {
			f.errs = append(f.errs, violation{fenced, fmt.Sprintf("the thawed leader begins to %s, though its lease has run out", request)})
		}
		f.arrived = append(f.arrived, request.String())
		return proxy.Fault{Drop: true}
	}
	if !creates {
		return proxy.Fault{Drop: f.isFrozen()}
	}
	if !f.isFrozen() {
		f.errs = append(f.errs, f.process.command.Process.Signal(syscall.SIGSTOP))
		close(f.frozen)
	}
	f.world.faults.record("writes held in a freeze", request)
	f.held = append(f.held, sent)
	f.undelivered.Add(1)
	return proxy.Fault{Hold: f.deliver, After: func() { f.undelivered.Add(-1) }}
}

// takeOver has a standby wait the lease out and serve the facade. Then the held writes arrive,
// and the old leader goes on.
func (f *freeze) takeOver(deletes bool) error {
	w := f.world
	if err := w.startController(defaultShard); err != nil {
		return fmt.Errorf("waiting for the standby to lead: %w", err)
	}
	if deletes {
		if err := w.delete(f.facade); err != nil {
			return err
		}
	}
	if err := w.converge(); err != nil {
		return err
	}
	w.journal.printf("the held writes arrive")
	close(f.deliver)
	if err := poll(w.ctx, pollInterval, func() (bool, error) { return f.undelivered.Load() == 0, nil }); err != nil {
		return fmt.Errorf("sending the held writes on: %w", err)
	}
	strays, err := f.strays()
	if err != nil {
		return err
	}
	err = f.thaw()
	for _, stray := range strays {
		err = errors.Join(err, w.awaitReport(stray), w.delete(stray.key))
	}
	return err
}

// strays returns the children that the held writes have created for a facade that is gone.
func (f *freeze) strays() (strays []*object, err error) {
	w := f.world
	if w.history.now()[f.facade] != nil {
		return nil, nil
	}
	for _, sent := range f.held {
		err = errors.Join(err, w.onLatest(sent.key, func(o *object) error {
			if o.owner() == sent.owner() {
				w.ownWrites[o.revision()] = true // it is the test that has chosen the moment
				strays = append(strays, o)
			}
			return nil
		}))
	}
	return strays, err
}

// thaw lets the old leader go on, and returns when it has ended by itself.
func (f *freeze) thaw() error {
	f.mu.Lock()
	f.thawed = true
	f.mu.Unlock()
	f.world.journal.printf("the old leader goes on")
	if err := f.process.command.Process.Signal(syscall.SIGCONT); err != nil {
		return err
	}
	err := poll(f.world.ctx, pollInterval, func() (bool, error) { return f.process.over(), nil })
	if errors.Is(err, context.DeadlineExceeded) {
		err = violation{fenced, fmt.Sprintf("the thawed leader still runs after %s", waitTimeout)}
	}
	f.world.tally.add("frozen leaders")
	f.mu.Lock()
	defer f.mu.Unlock()
	return errors.Join(err, errors.Join(f.errs...))
}

// awaitReport waits for the event that tells of a stray.
func (w *world) awaitReport(stray *object) error {
	w.tally.add("strays checked")
	err := w.pollPatiently(10*pollInterval, func() (bool, error) {
		return w.hasEvent(w.namespace, "reason="+strayReason+",involvedObject.uid="+stray.uid(), "")
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return violation{reported, fmt.Sprintf("%s was created after its facade had gone, and no event says so after %s", stray.key, waitTimeout)}
	}
	return err
}
