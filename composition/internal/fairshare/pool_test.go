package fairshare

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/segue-project/segue/composition/internal/kube"
)

// tenant reads "Kind/namespace", in which # stands for i.
func tenant(text string, i int) Tenant {
	kind, namespace, _ := strings.Cut(strings.ReplaceAll(text, "#", fmt.Sprint(i)), "/")
	return TenantOf(kube.Ref{Kind: kind, Namespace: namespace, Name: fmt.Sprint(i)})
}

func TestWhatEachGetsWhileNothingIsReleased(t *testing.T) {
	// Each of the crowds asks for 200 in turn. One that ends in a question mark has a low priority.
	for name, test := range map[string]struct {
		crowds []string
		want   []int
	}{
		"one tenant":                          {[]string{"A/a"}, []int{32}},
		"one tenant with a low priority":      {[]string{"A/a?"}, []int{32}},
		"unrelated tenants":                   {[]string{"A/a", "B/b", "C/c"}, []int{32, 16, 10}},
		"namespaces of one Composition":       {[]string{"A/a", "A/b", "A/c"}, []int{32, 16, 10}},
		"a Composition in many namespaces":    {[]string{"A/a#", "B/b"}, []int{64, 16}},
		"a namespace with many Compositions":  {[]string{"A#/a", "B/b"}, []int{64, 16}},
		"both":                                {[]string{"A/a#", "B#/b", "C/c"}, []int{64, 32, 1}},
		"cluster-scoped facades":              {[]string{"A/", "B/b"}, []int{64, 16}},
		"a low priority leaves room":          {[]string{"A/a#?", "A/b#"}, []int{43, 21}},
		"a low priority still gets its share": {[]string{"A/a", "B/b?"}, []int{32, 16}},
	} {
		pool := New(32, 96)
		got := make([]int, len(test.crowds))
		for index, crowd := range test.crowds {
			crowd, isLow := strings.CutSuffix(crowd, "?")
			for i := range 200 {
				_, waits := pool.Request(tenant(crowd, i), map[bool]Priority{true: Low}[isLow], nil)
				if !waits {
					got[index]++
				}
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestTheOrderOfGrants(t *testing.T) {
	// A request that ends in a question mark has a low priority, and one in "?!" is then raised.
	for name, test := range map[string]struct{ requests, want string }{
		"namespaces take turns":        {"A/a A/a A/a A/b A/b", "A/a A/b A/a A/b A/a"},
		"Compositions take turns":      {"A/a A/b A/c A/d B/e B/e", "A/a B/e A/b B/e A/c A/d"},
		"many Compositions are one":    {"A/a B/a C/a D/b", "A/a D/b B/a C/a"},
		"a low priority waits":         {"A/a B/b? A/a? A/a", "A/a A/a B/b? A/a?"},
		"a raised request does so not": {"A/a A/a? A/a?!", "A/a A/a?! A/a?"},
	} {
		pool := New(1, 0)
		var order []string
		var granted []*Ticket
		for request := range strings.FieldsSeq(test.requests) {
			var ticket *Ticket
			record := func(Priority) {
				order = append(order, request)
				granted = append(granted, ticket)
			}
			text, suffix, isLow := strings.Cut(request, "?")
			ticket, waits := pool.Request(tenant(text, 0), map[bool]Priority{true: Low}[isLow], record)
			if !waits {
				record(Normal)
			}
			if suffix == "!" {
				ticket.Raise()
			}
		}
		for i := 0; i < len(granted); i++ { //nolint:intrange // Each release adds the next.
			granted[i].Release()
		}
		if got := strings.Join(order, " "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestNothingIsLostOrLeftWaiting(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		pool := New(4, 12)
		var tickets []*Ticket
		for step := 0; step < 300 || len(tickets) > 0; step++ {
			switch action := random.IntN(6); {
			case len(tickets) == 0, step < 300 && action < 3:
				who := tenant(fmt.Sprintf("%d/%d", random.IntN(3), random.IntN(9)), 0)
				ticket, _ := pool.Request(who, Priority(random.IntN(2)), func(Priority) {})
				tickets = append(tickets, ticket)
			case action == 3:
				tickets[random.IntN(len(tickets))].Raise()
			default:
				i := random.IntN(len(tickets))
				tickets[i].Release()
				tickets = slices.Delete(tickets, i, i+1)
			}
			held := len(slices.DeleteFunc(slices.Clone(tickets), (*Ticket).Waits))
			if held != pool.held || held > 16 || held < min(len(tickets), 4) || pool.next() != nil {
				t.Fatalf("seed %d, step %d: %d of %d are held, the pool counts %d, and %v could go", seed, step, held, len(tickets), pool.held, pool.next())
			}
		}
		if left := len(pool.accounts) + len(pool.kinds) + len(pool.namespaces) + len(pool.waiting); left > 0 {
			t.Fatalf("seed %d: %d records are left", seed, left)
		}
	}
}

func TestAWaitThatEndsHoldsNothing(t *testing.T) {
	pool := New(1, 0)
	holder := pool.Charge(tenant("A/a", 0))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if pool.Acquire(ctx, tenant("B/b", 0)) != nil || pool.TryAcquire(tenant("B/b", 0)) != nil {
		t.Fatal("a full pool has granted a request")
	}
	holder.Release()
	if pool.IsUsedBy(tenant("B/b", 0)) || pool.TryAcquire(tenant("C/c", 0)) == nil {
		t.Error("the pool is still in use")
	}
}
