package pipeline

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/segue-project/segue/internal/limits"
)

// Each render is bounded, but many at once could still take all the memory and
// keep other facades waiting. So few run at a time, and only one for long.
var (
	fastLane = make(chan struct{}, min(max(runtime.GOMAXPROCS(0), 2), 4))
	slowLane = make(chan struct{}, 1)
	// slowQueue bounds those that wait for the slow lane, since each holds a worker.
	slowQueue = make(chan struct{}, 8)
)

// fastTime is how long a render may hold a place in the fast lane.
const fastTime = 500 * time.Millisecond

var errNoLane = fmt.Errorf("%w: this render is slow, and waits for other slow ones", limits.ErrBusy)

// inLane runs a stage's work when there is room. If that turns out to be slow while
// another slow one runs, its context ends with limits.ErrBusy, and it is run again in
// its turn. The work says whether it came to an end by itself.
func inLane(ctx context.Context, stage *stage, work func(context.Context) (done bool)) {
	if stage.remote || stage.about.ValuesOnly {
		work(ctx) // it waits for others more than it works
		return
	}
	if !inFastLane(ctx, work) {
		inSlowLane(ctx, work)
	}
}

func inSlowLane(ctx context.Context, work func(context.Context) bool) {
	select {
	case slowQueue <- struct{}{}:
		defer func() { <-slowQueue }()
	default:
		return
	}
	select {
	case slowLane <- struct{}{}:
		defer func() { <-slowLane }()
		work(ctx)
	case <-ctx.Done():
	}
}

// inFastLane returns false if the work was turned out.
func inFastLane(ctx context.Context, work func(context.Context) bool) bool {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	lane := fastLane
	lane <- struct{}{}
	judged := make(chan struct{})
	timer := time.AfterFunc(fastTime, func() {
		defer close(judged)
		select {
		case slowLane <- struct{}{}:
			<-fastLane
			lane = slowLane
		default:
			cancel(errNoLane)
		}
	})
	defer func() {
		if !timer.Stop() {
			<-judged
		}
		<-lane
	}()
	return work(ctx) || !errors.Is(context.Cause(ctx), errNoLane)
}
