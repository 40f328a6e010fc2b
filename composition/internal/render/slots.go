package render

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/internal/limits"
)

// Each render is bounded, but many at once could still take all the memory and keep other
// facades waiting. So these semaphores let few run at a time, and only one for long.
var (
	fastSlots = make(chan struct{}, min(max(runtime.GOMAXPROCS(0), 2), 4))
	slowSlot  = make(chan struct{}, 1)
	// slowQueue bounds the renders that wait for the slow slot, since each holds a worker.
	slowQueue = make(chan struct{}, 8)
)

// fastTime is how long a render may hold a fast slot.
const fastTime = 500 * time.Millisecond

var errNoSlot = fmt.Errorf("%w: this render is slow, and waits for other slow ones", limits.ErrBusy)

// inSlot runs a stage's work when a fast slot is free. Work that proves slow moves to the
// slow slot. If that is taken, the work's context ends with limits.ErrBusy, and the work is
// run again when the slot is free. The work returns false if it was cut short.
func inSlot(ctx context.Context, stage *compiler.Stage, work func(context.Context) (done bool)) {
	if stage.Remote || stage.Description.ValuesOnly {
		work(ctx) // it mostly waits for a server, and takes little CPU or memory
		return
	}
	if !inFastSlot(ctx, work) {
		inSlowSlot(ctx, work)
	}
}

func inSlowSlot(ctx context.Context, work func(context.Context) bool) {
	select {
	case slowQueue <- struct{}{}:
		defer func() { <-slowQueue }()
	default:
		return
	}
	select {
	case slowSlot <- struct{}{}:
		defer func() { <-slowSlot }()
		work(ctx)
	case <-ctx.Done():
	}
}

// inFastSlot returns false if the work was cut short for being slow.
func inFastSlot(ctx context.Context, work func(context.Context) bool) bool {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	held := fastSlots
	held <- struct{}{}
	timerDone := make(chan struct{})
	timer := time.AfterFunc(fastTime, func() {
		defer close(timerDone)
		select {
		case slowSlot <- struct{}{}:
			<-fastSlots
			held = slowSlot
		default:
			cancel(errNoSlot)
		}
	})
	defer func() {
		if !timer.Stop() {
			<-timerDone
		}
		<-held
	}()
	return work(ctx) || !errors.Is(context.Cause(ctx), errNoSlot)
}

// task is one of the things that are done for a stage in a slot. Either may be slow alone.
type task int

const (
	rendering task = iota
	checking
)

// inSlot runs a task of the Renderer's facade.
func (r *Renderer) inSlot(ctx context.Context, stage *compiler.Stage, _ task, work func(context.Context) (done bool)) {
	inSlot(ctx, stage, work)
}
