package remote

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/segue-project/segue/internal/limits"
)

// These tests run on synctest's clock, so their durations are exact and cost nothing.

const never = time.Hour

func evaluateGate() *gate { return newGate(8, 24, limits.RenderTime) }

// callThrough makes one call through the gate, to a server that needs the given time to
// answer.
func callThrough(t *testing.T, g *gate, caller string, takes time.Duration) (held time.Duration, err error) {
	start := time.Now()
	ticket, err := g.enter(t.Context(), caller)
	if err != nil {
		return time.Since(start), err
	}
	left, end := g.timeout-time.Since(start), answered
	if takes >= left {
		takes = left
		end = timedOut
	}
	time.Sleep(takes)
	return time.Since(start), ticket.leave(end)
}

// tally counts how the calls from crowd ended, and how many blocked for over a second.
type tally struct{ answered, busy, silent, held int }

// crowd has the controller's 32 workers make one call for each of many facades.
func crowd(t *testing.T, g *gate, takes time.Duration) (result tally) {
	const facades = 200
	queue := make(chan string, facades)
	for i := range facades {
		queue <- fmt.Sprint("facade-", i)
	}
	close(queue)
	var workers sync.WaitGroup
	var mu sync.Mutex
	for range 32 {
		workers.Go(func() {
			for caller := range queue {
				held, err := callThrough(t, g, caller, takes)
				mu.Lock()
				switch {
				case err == nil:
					result.answered++
				case errors.Is(err, limits.ErrBusy):
					result.busy++
				default:
					result.silent++
				}
				if held > time.Second {
					result.held++
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return result
}

func TestGateLetsABurstThroughToAHealthyServer(t *testing.T) {
	for _, takes := range []time.Duration{time.Millisecond, 50 * time.Millisecond, 200 * time.Millisecond, 800 * time.Millisecond} {
		t.Run(takes.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := evaluateGate()
				if takes > minQueueWait {
					_, _ = callThrough(t, g, "first", takes) // until it has answered, a slow server looks hung
				}
				start := time.Now()
				if got := crowd(t, g, takes); got.answered != 200 {
					t.Errorf("got %+v, want all answered", got)
				}
				// Without a gate, 32 workers need 7 rounds.
				if rounds := time.Since(start) / takes; rounds > 10 {
					t.Errorf("the burst took %d rounds", rounds)
				}
			})
		})
	}
}

func TestGateKeepsWorkersFromAHungServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := evaluateGate()
		crowd(t, g, time.Millisecond)
		time.Sleep(time.Minute)
		for _, step := range []struct {
			name  string
			pause time.Duration
			takes time.Duration
			want  tally
		}{
			{"the first few wait in vain", 0, never, tally{busy: 192, silent: 8, held: 8}},
			{"then all learn the cause at once", 0, never, tally{silent: 200}},
			{"but for one probe", probeGap, never, tally{silent: 200, held: 1}},
			{"whose answer lets all through again", probeGap, time.Millisecond, tally{answered: 200}},
		} {
			time.Sleep(step.pause)
			if got := crowd(t, g, step.takes); got != step.want {
				t.Fatalf("%s: got %+v, want %+v", step.name, got, step.want)
			}
		}
	})
}

func TestGateDoesNotShutOutOthersForOneFacade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := evaluateGate()
		for range 3 {
			if _, err := callThrough(t, g, "poison", never); !errors.Is(err, errNoAnswer) {
				t.Fatalf("got %v", err)
			}
		}
		var again sync.WaitGroup
		again.Go(func() {
			if _, err := callThrough(t, g, "poison", never); !errors.Is(err, errNoAnswer) {
				t.Errorf("got %v", err)
			}
		})
		synctest.Wait()
		if got := crowd(t, g, time.Millisecond); got.answered != 200 {
			t.Errorf("got %+v, want all answered", got)
		}
		again.Wait()
	})
}

func TestGateSparesTheLaterStagesOfAComposition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := evaluateGate(), time.Now()
		for range limits.Stages {
			if _, err := callThrough(t, g, "", never); !errors.Is(err, errNoAnswer) {
				t.Fatalf("got %v", err)
			}
		}
		if took := time.Since(start); took != 2*g.timeout {
			t.Errorf("validating every stage took %s, want two timeouts", took)
		}
	})
}

func TestGateDoesNotBlameTheServerForItsOwnQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := evaluateGate()
		_, _ = callThrough(t, g, "first", 2*time.Second)
		var calls sync.WaitGroup
		for i := range g.limit {
			calls.Go(func() { _, _ = callThrough(t, g, fmt.Sprint(i), 2*time.Second+time.Duration(i)) })
		}
		synctest.Wait()
		if _, err := callThrough(t, g, "late", 4*time.Second); !errors.Is(err, limits.ErrBusy) {
			t.Errorf("got %v, want ErrBusy", err)
		}
		calls.Wait()
	})
}

func TestGateServesOthersWhileOneTenantsCallsHang(t *testing.T) {
	// The first calls are in flight after a second, and have timed out after five.
	for _, after := range []time.Duration{time.Second, limits.RenderTime + time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			g := evaluateGate()
			var hanging sync.WaitGroup
			defer hanging.Wait()
			for i := range 20 {
				hanging.Go(func() { _, _ = callThrough(t, g, fmt.Sprint("apps/a/", i), never) })
			}
			time.Sleep(after)
			held, err := callThrough(t, g, "apps/b/web", time.Millisecond)
			if err != nil || held != time.Millisecond {
				t.Errorf("after %s: the call took %s, and has the error %v", after, held, err)
			}
		})
	}
}
