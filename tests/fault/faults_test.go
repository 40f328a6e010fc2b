package fault

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// faults decides which faults the proxy injects. The outcome of the nth request of a sort
// depends on the seed alone, however requests interleave.
type faults struct {
	seed    uint64
	journal *journal
	tally   *tally
	// quoting makes some writes to children fail with an error that quotes them.
	quoting bool

	mu sync.Mutex
	// disabled turns all faults off.
	disabled bool
	seen     map[string]int
	armed    *crash
}

// crash is a kill of the controller, at a write that is yet to come.
type crash struct {
	target string
	// skip is how many writes to the target go through first.
	skip int
	// after says that the write takes effect.
	after bool
	// downFor is how many steps the controller then misses.
	downFor int
}

func (c crash) String() string {
	when := "before"
	if c.after {
		when = "after"
	}
	return fmt.Sprintf("kill the controller %s write %d to a %s, for %d steps", when, c.skip+1, c.target, c.downFor)
}

func targetOf(request proxy.Request) string {
	switch request.Resource {
	case configMaps.Resource, gates.Resource:
		return "child"
	case apps.Resource, sites.Resource:
		return "facade"
	case plans.Resource:
		return "Plan"
	case revisions.Resource:
		return "revision"
	case compositions.Resource:
		return "Composition"
	case events.Resource:
		return "event"
	}
	return ""
}

func (f *faults) arm(c crash) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.armed = &c
}

func (f *faults) setDisabled(disabled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.disabled = disabled
}

// randomFor returns the random source for the next request of a sort. The caller must hold
// the lock.
func (f *faults) randomFor(sort string) *rand.Rand {
	f.seen[sort]++
	hash := fnv.New64a()
	fmt.Fprint(hash, sort, " ", f.seen[sort])
	return rand.New(rand.NewPCG(f.seed, hash.Sum64()))
}

func (f *faults) record(what string, request proxy.Request) {
	f.tally.add(what)
	f.journal.printf("proxy: %s: %s", what, request)
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func (f *faults) request(request proxy.Request, kill func(downFor int)) proxy.Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.disabled || request.Resource == events.Resource {
		return proxy.Fault{}
	}
	if c := f.armed; c != nil && request.Writes() && targetOf(request) == c.target {
		if c.skip--; c.skip < 0 {
			f.armed = nil
			if c.after {
				f.record("kills after a write", request)
				return proxy.Fault{LoseReply: true, After: func() { kill(c.downFor) }}
			}
			f.record("kills before a write", request)
			kill(c.downFor)
			return proxy.Fault{Drop: true}
		}
	}

	random := f.randomFor(request.String())
	switch roll := random.IntN(100); {
	case roll < 2:
		f.record("failed requests", request)
		codes := []int{http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests}
		return proxy.Fault{Status: codes[random.IntN(len(codes))]}
	case roll < 3:
		f.record("dropped requests", request)
		return proxy.Fault{Drop: true}
	case roll < 8 && request.Writes():
		f.record("lost replies", request)
		return proxy.Fault{LoseReply: true, Status: random.IntN(2) * http.StatusGatewayTimeout}
	case roll < 16 && f.quoting && request.Writes() && targetOf(request) == "child":
		f.record("passing refusals", request)
		return proxy.Fault{Status: refusalCodes[random.IntN(len(refusalCodes))], Message: denial("a passing refusal")}
	case roll >= 92:
		f.record("delayed requests", request)
		return proxy.Fault{Delay: upTo(random, 150*time.Millisecond)}
	}
	return proxy.Fault{}
}

func (f *faults) event(watch proxy.Request) proxy.EventFault {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.disabled {
		return proxy.EventFault{}
	}
	random := f.randomFor("event " + watch.Resource)
	fault := proxy.EventFault{Delay: upTo(random, 500*time.Millisecond)}
	switch roll := random.IntN(100); {
	case roll < 2:
		f.record("cut watches", watch)
		fault.Cut = true
	case roll < 4:
		f.record("expired watches", watch)
		fault.Expire = true
	case roll < 14:
		f.record("delayed events", watch)
	default:
		fault.Delay = 0
	}
	return fault
}
