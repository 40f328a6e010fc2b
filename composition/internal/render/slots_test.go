package render

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/limits"
)

// timedRender is a facade's render. The facade's first letter is its Composition and namespace.
type timedRender struct {
	facade       string
	start, takes time.Duration
}

func TestSlots(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	// want says when each try ends, to a tenth of a second, and whether it was turned out.
	for name, test := range map[string]struct {
		renders []timedRender
		want    []string
	}{
		"fast ones take turns":            {[]timedRender{{"a1", 0, 400 * ms}, {"a2", 0, 400 * ms}, {"a3", 0, 400 * ms}}, []string{"400ms", "400ms", "800ms"}},
		"another tenant does not wait":    {[]timedRender{{"a1", 0, 400 * ms}, {"a2", 0, 400 * ms}, {"b1", 0, 100 * ms}}, []string{"400ms", "400ms", "100ms"}},
		"one slow one is not interrupted": {[]timedRender{{"a1", 0, 3 * s}}, []string{"3s"}},
		"another waits for its turn":      {[]timedRender{{"a1", 0, 3 * s}, {"a2", 0, 3 * s}}, []string{"3s", "500ms busy, 6s"}},
		"slow ones let a fast one by":     {[]timedRender{{"a1", 0, 3 * s}, {"a2", 0, 3 * s}, {"a3", 0, 100 * ms}}, []string{"3s", "500ms busy, 6s", "600ms"}},
		"a full queue turns one away": {
			[]timedRender{{"a1", 0, 3 * s}, {"a2", 0, 3 * s}, {"a3", 0, 3 * s}}, []string{"3s", "500ms busy, 6s", "1s busy, 1s busy"},
		},
		"but not another tenant's, which goes first": {
			[]timedRender{{"a1", 0, 3 * s}, {"a2", 0, 3 * s}, {"b1", 100 * ms, s}}, []string{"3s", "500ms busy, 7s", "600ms busy, 4s"},
		},
		"a known slow one takes no fast slot": {[]timedRender{{"a1", 0, s}, {"b1", s, 3 * s}, {"a1", 2 * s, s}}, []string{"1s", "4s", "5s"}},
		"until it has been fast": {
			[]timedRender{{"a1", 0, s}, {"a1", 2 * s, ms}, {"b1", 3 * s, 3 * s}, {"a1", 4 * s, ms}}, []string{"1s", "2s", "6s", "4s"},
		},
		"another tenant's slow one gives more time": {
			[]timedRender{{"a1", 0, 4 * s}, {"b1", s, s}, {"c1", s, 2 * s}}, []string{"4s", "2s", "2.5s busy, 6s"},
		},
		"a long render shortens its own tenant's tries": {
			[]timedRender{{"a1", 0, 4 * s}, {"a2", 2 * s, s}, {"b1", 2 * s, 400 * ms}}, []string{"4s", "2.1s busy, 5s", "2.4s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				slots := newSlots(2, 2)
				var group sync.WaitGroup
				start := time.Now()
				got := make([]string, len(test.renders))
				for i, render := range test.renders {
					group.Go(func() {
						time.Sleep(render.start + time.Duration(i)*ms)
						facade := kube.Ref{Kind: render.facade[:1], Namespace: render.facade[:1], Name: render.facade}
						slots.run(t.Context(), job{facade: facade}, func(ctx context.Context) bool {
							select {
							case <-time.After(render.takes):
							case <-ctx.Done():
							}
							got[i] = strings.TrimPrefix(fmt.Sprint(got[i], ", ", time.Since(start).Round(100*ms)), ", ")
							if errors.Is(context.Cause(ctx), limits.ErrBusy) {
								got[i] += " busy"
							}
							return ctx.Err() == nil
						})
					})
				}
				group.Wait()
				if !slices.Equal(got, test.want) {
					t.Errorf("got %q, want %q", got, test.want)
				}
			})
		})
	}
}

func TestARemoteRenderNeedsNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group sync.WaitGroup
		start := time.Now()
		for range 20 {
			group.Go(func() {
				new(Renderer).inSlot(t.Context(), &compiler.Stage{Remote: true}, rendering, func(context.Context) bool {
					time.Sleep(time.Second)
					return true
				})
			})
		}
		group.Wait()
		if took := time.Since(start); took != time.Second {
			t.Errorf("they took %s", took)
		}
	})
}

func TestWorkIsNotRepeatedInVain(t *testing.T) {
	for name, done := range map[string]bool{"it came to its end all the same": true, "its reconcile has ended": false} {
		synctest.Test(t, func(t *testing.T) {
			slots := newSlots(2, 2)
			slots.slow.Charge(job{}.tenant())
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			tries := 0
			slots.run(ctx, job{}, func(ctx context.Context) bool {
				if ctx.Err() == nil {
					tries++
					time.Sleep(time.Second)
				}
				return done
			})
			if tries != 1 || (ctx.Err() == nil) != done {
				t.Errorf("%s: %d tries, and its reconcile has the error %v", name, tries, ctx.Err())
			}
		})
	}
}
