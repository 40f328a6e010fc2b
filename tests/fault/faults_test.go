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

// faults decides what the proxy spoils. The fate of the nth request of a sort
// depends on the seed alone, however requests interleave.
type faults struct {
	seed    uint64
	journal *journal
	tally   *tally

	mu sync.Mutex
	// calm turns all faults off.
	calm  bool
	seen  map[string]int
	armed *crash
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
	}
	return ""
}

func (f *faults) arm(c crash) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.armed = &c
}

func (f *faults) setCalm(calm bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calm = calm
}

// dice needs the lock.
func (f *faults) dice(sort string) *rand.Rand {
	f.seen[sort]++
	hash := fnv.New64a()
	fmt.Fprint(hash, sort, " ", f.seen[sort])
	return rand.New(rand.NewPCG(f.seed, hash.Sum64()))
}

func (f *faults) note(what string, request proxy.Request) {
	f.tally.add(what)
	f.journal.printf("proxy: %s: %s", what, request)
}

func upTo(dice *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(limit)))
}

func (f *faults) request(request proxy.Request, kill func(downFor int)) proxy.Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calm || request.Resource == "events" {
		return proxy.Fault{}
	}
	if c := f.armed; c != nil && request.Writes() && targetOf(request) == c.target {
		if c.skip--; c.skip < 0 {
			f.armed = nil
			if c.after {
				f.note("kills after a write", request)
				return proxy.Fault{LoseReply: true, After: func() { kill(c.downFor) }}
			}
			f.note("kills before a write", request)
			kill(c.downFor)
			return proxy.Fault{Drop: true}
		}
	}

	dice := f.dice(request.String())
	switch roll := dice.IntN(100); {
	case roll < 2:
		f.note("failed requests", request)
		codes := []int{http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusTooManyRequests}
		return proxy.Fault{Status: codes[dice.IntN(len(codes))]}
	case roll < 3:
		f.note("dropped requests", request)
		return proxy.Fault{Drop: true}
	case roll < 8 && request.Writes():
		f.note("lost replies", request)
		return proxy.Fault{LoseReply: true, Status: dice.IntN(2) * http.StatusGatewayTimeout}
	case roll >= 92:
		f.note("delayed requests", request)
		return proxy.Fault{Delay: upTo(dice, 150*time.Millisecond)}
	}
	return proxy.Fault{}
}

func (f *faults) event(watch proxy.Request) proxy.EventFault {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calm {
		return proxy.EventFault{}
	}
	dice := f.dice("event " + watch.Resource)
	fault := proxy.EventFault{Delay: upTo(dice, 500*time.Millisecond)}
	switch roll := dice.IntN(100); {
	case roll < 2:
		f.note("cut watches", watch)
		fault.Cut = true
	case roll < 4:
		f.note("expired watches", watch)
		fault.Expire = true
	case roll < 14:
		f.note("delayed events", watch)
	default:
		fault.Delay = 0
	}
	return fault
}
