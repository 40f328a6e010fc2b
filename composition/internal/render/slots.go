package render

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
	"weak"

	"k8s.io/utils/lru"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/fairshare"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/limits"
)

const (
	// fastTime is how long a render may run without the slow slot.
	fastTime = 500 * time.Millisecond
	// shortFastTime takes its place for a tenant whose slow renders wait behind one that has run
	// for longRender. Its next is likely to be slow too, and the CPU for finding that out is lost.
	shortFastTime = 100 * time.Millisecond
	longRender    = time.Second
	// longFastTime takes its place while only other tenants are slow. To be cut short then means
	// a long wait, and a busy machine alone can make a render miss fastTime.
	longFastTime = 1500 * time.Millisecond

	// reserveSlots lets a tenant render while others hold the fast slots.
	reserveSlots = 3
	// slowWaiters is how many of a tenant's renders may wait for the slow slot.
	slowWaiters = 8
	// slowJobsKept is how many jobs are remembered to be slow.
	slowJobsKept = 10_000
)

var errNoSlot = fmt.Errorf("%w: this render is slow, and waits for other slow ones", limits.ErrBusy)

var processSlots = newSlots(min(max(runtime.GOMAXPROCS(0), 2), 4), slowWaiters)

// slots lets few renders run at a time, and only one for long. Each render is bounded, but many
// at once could still take all the memory and keep other facades waiting.
type slots struct {
	// running counts all renders. The slow one does not wait for it, but takes a CPU like any other.
	running *fairshare.Pool
	slow    *fairshare.Pool
	// slowQueue bounds the renders that have or await the slow slot, since each holds a worker.
	slowQueue *fairshare.Pool
	// slowSince is when the slow slot was taken, or nil.
	slowSince atomic.Pointer[time.Time]
	// knownSlow has the jobs that were slow the last time as its keys.
	knownSlow *lru.Cache
}

func newSlots(fast, waiters int) *slots {
	return &slots{
		running: fairshare.New(fast, reserveSlots), slow: fairshare.New(1, 0), slowQueue: fairshare.New(waiters, 3*waiters),
		knownSlow: lru.New(slowJobsKept),
	}
}

// task is one of the things that are done for a stage in a slot. Either may be slow alone.
type task int

const (
	rendering task = iota
	checking
)

// job identifies work that is likely to take as long each time. An edit of the facade or a new
// revision makes it another job.
type job struct {
	facade     kube.Ref
	generation int64
	stage      weak.Pointer[compiler.Stage]
	task       task
}

func (j job) tenant() fairshare.Tenant { return fairshare.TenantOf(j.facade) }

// work returns false if it was cut short, which its context says by ending with limits.ErrBusy.
type work func(context.Context) (done bool)

// inSlot runs a task of the Renderer's facade. It calls the work once or twice. If there is no
// room for the work, its context has ended already.
func (r *Renderer) inSlot(ctx context.Context, stage *compiler.Stage, what task, do work) {
	if stage.Remote || stage.Description.ValuesOnly {
		do(ctx) // it mostly waits for a server, and takes little CPU or memory
		return
	}
	processSlots.run(ctx, job{facade: r.Facade.Ref(), generation: r.Facade.GetGeneration(), stage: weak.Make(stage), task: what}, do)
}

// run starts work in a fast slot, unless it is known to be slow. Work that proves slow moves to
// the slow slot. If that is taken, the work is cut short, and run again when it is its turn.
func (s *slots) run(ctx context.Context, j job, do work) {
	_, isSlow := s.knownSlow.Get(j)
	if isSlow || !s.runFast(ctx, j, do) {
		s.runSlow(ctx, j, do)
	}
}

// runFast returns false if the work was cut short for being slow.
func (s *slots) runFast(ctx context.Context, j job, do work) bool {
	ticket := s.running.Acquire(ctx, j.tenant())
	if ticket == nil {
		do(ctx)
		return true
	}
	defer ticket.Release()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	finished := make(chan struct{})
	defer close(finished)
	timer := time.AfterFunc(s.fastTimeOf(j.tenant()), func() {
		s.knownSlow.Add(j, nil)
		slot := s.slow.TryAcquire(j.tenant())
		if slot == nil {
			cancel(errNoSlot)
			return
		}
		defer s.slowQueue.Charge(j.tenant()).Release()
		s.holdSlow(slot, func() { <-finished })
	})
	defer timer.Stop()
	return do(ctx) || !errors.Is(context.Cause(ctx), errNoSlot)
}

func (s *slots) fastTimeOf(tenant fairshare.Tenant) time.Duration {
	since := s.slowSince.Load()
	switch {
	case since == nil:
		return fastTime
	case !s.slowQueue.IsUsedBy(tenant):
		return longFastTime
	case time.Since(*since) > longRender:
		return shortFastTime
	default:
		return fastTime
	}
}

func (s *slots) runSlow(ctx context.Context, j job, do work) {
	place := s.slowQueue.TryAcquire(j.tenant())
	if place == nil {
		ended, cancel := context.WithCancelCause(ctx)
		cancel(errNoSlot)
		do(ended)
		return
	}
	defer place.Release()
	slot := s.slow.Acquire(ctx, j.tenant())
	if slot == nil {
		do(ctx)
		return
	}
	s.holdSlow(slot, func() {
		defer s.running.Charge(j.tenant()).Release()
		began := time.Now()
		if do(ctx) && time.Since(began) < fastTime {
			s.knownSlow.Remove(j)
		}
	})
}

// holdSlow releases the slow slot when a call has returned.
func (s *slots) holdSlow(slot *fairshare.Ticket, during func()) {
	defer slot.Release()
	s.slowSince.Store(new(time.Now()))
	defer s.slowSince.Store(nil)
	during()
}
