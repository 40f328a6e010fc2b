package render

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/internal/limits"
)

// useFewSlots makes the semaphores again, since time in a bubble passes only over waits
// on its own channels.
func useFewSlots(t *testing.T) {
	fast, slow, queue := fastSlots, slowSlot, slowQueue
	fastSlots, slowSlot, slowQueue = make(chan struct{}, 2), make(chan struct{}, 1), make(chan struct{}, 1)
	t.Cleanup(func() {
		if held := len(fastSlots) + len(slowSlot) + len(slowQueue); held > 0 {
			t.Errorf("%d slots are still held", held)
		}
		fastSlots, slowSlot, slowQueue = fast, slow, queue
	})
}

func TestSlots(t *testing.T) {
	// Renders come a millisecond apart. want says when each try ends, to a tenth of a
	// second, and whether it was turned out.
	for name, test := range map[string]struct {
		stage       compiler.Stage
		takes, want []string
	}{
		"fast ones take turns":            {takes: []string{"400ms", "400ms", "400ms"}, want: []string{"400ms", "400ms", "800ms"}},
		"one slow one is not interrupted": {takes: []string{"3s"}, want: []string{"3s"}},
		"another waits for its turn":      {takes: []string{"3s", "3s"}, want: []string{"3s", "500ms busy, 6s"}},
		"slow ones let a fast one by":     {takes: []string{"3s", "3s", "100ms"}, want: []string{"3s", "500ms busy, 6s", "600ms"}},
		"a full queue turns one away":     {takes: []string{"3s", "3s", "3s"}, want: []string{"3s", "500ms busy, 6s", "1s busy"}},
		"remote ones need no slot":        {stage: compiler.Stage{Remote: true}, takes: []string{"3s", "3s", "3s"}, want: []string{"3s", "3s", "3s"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				useFewSlots(t)
				var group sync.WaitGroup
				start, got := time.Now(), make([]string, len(test.takes))
				for i, text := range test.takes {
					takes, _ := time.ParseDuration(text)
					group.Go(func() {
						inSlot(t.Context(), &test.stage, func(ctx context.Context) bool {
							select {
							case <-time.After(takes):
							case <-ctx.Done():
							}
							got[i] = strings.TrimPrefix(got[i]+", "+time.Since(start).Round(100*time.Millisecond).String(), ", ")
							if errors.Is(context.Cause(ctx), limits.ErrBusy) {
								got[i] += " busy"
							}
							return ctx.Err() == nil
						})
					})
					time.Sleep(time.Millisecond)
				}
				if group.Wait(); !slices.Equal(got, test.want) {
					t.Errorf("got %q, want %q", got, test.want)
				}
			})
		})
	}
}

func TestWorkIsNotRepeatedInVain(t *testing.T) {
	for name, done := range map[string]bool{"it came to its end all the same": true, "its reconcile has ended": false} {
		synctest.Test(t, func(t *testing.T) {
			useFewSlots(t)
			slowSlot <- struct{}{}
			defer func() { <-slowSlot }()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			tries := 0
			inSlot(ctx, &compiler.Stage{}, func(context.Context) bool { tries++; time.Sleep(time.Second); return done })
			if tries != 1 || (ctx.Err() == nil) != done {
				t.Errorf("%s: %d tries, and its reconcile has the error %v", name, tries, ctx.Err())
			}
		})
	}
}
