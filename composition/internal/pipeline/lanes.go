package pipeline

import (
	"context"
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
)

// fastTime is how long a render may hold a place in the fast lane.
const fastTime = 500 * time.Millisecond

var errNoLane = fmt.Errorf("%w: this render is slow, and waits for other slow ones", limits.ErrBusy)

// inLane runs a stage's work when there is room. If that turns out to be slow while
// another slow one runs, its context ends with limits.ErrBusy.
func inLane(ctx context.Context, stage *stage, work func(context.Context)) {
	if stage.remote || stage.about.ValuesOnly {
		work(ctx) // it waits for others more than it works
		return
	}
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
	work(ctx)
}
