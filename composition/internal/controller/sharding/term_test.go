package sharding

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func termSentAgo(ago time.Duration) *term {
	t := &term{}
	t.renew(time.Now().Add(-ago))
	return t
}

func TestFence(t *testing.T) {
	const none = -1
	for name, test := range map[string]struct {
		method string
		// own and borrowed say how long ago each lease was renewed, and dial how long a connection takes.
		own, borrowed, dial time.Duration
		sent                bool
	}{
		"a process without a lease":         {http.MethodPatch, none, none, 0, true},
		"a lease that is renewed":           {http.MethodPatch, renewDeadline - time.Millisecond, none, 0, true},
		"a patch after the term":            {http.MethodPatch, renewDeadline, none, 0, false},
		"a create after the term":           {http.MethodPost, renewDeadline, none, 0, false},
		"an update after the term":          {http.MethodPut, renewDeadline, none, 0, false},
		"a delete after the term":           {http.MethodDelete, renewDeadline, none, 0, false},
		"a read after the term":             {http.MethodGet, renewDeadline, renewDeadline, 0, true},
		"a borrowed lease":                  {http.MethodPatch, 0, 0, 0, true},
		"a borrowed lease after its term":   {http.MethodPatch, 0, renewDeadline, 0, false},
		"the same without its own lease":    {http.MethodPatch, none, renewDeadline, 0, false},
		"a borrower after its own term":     {http.MethodPatch, renewDeadline, 0, 0, false},
		"a term that ends while connecting": {http.MethodDelete, 0, none, renewDeadline, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			leases := &Leases{}
			if test.own != none {
				leases.own.Store(termSentAgo(test.own))
			}
			ctx := t.Context()
			if test.borrowed != none {
				ctx = withBorrowedTerm(ctx, termSentAgo(test.borrowed))
			}
			request, err := http.NewRequestWithContext(ctx, test.method, "https://127.0.0.1", strings.NewReader("{}"))
			if err != nil {
				t.Fatal(err)
			}
			_, err = leases.Fence(transportFunc(func(request *http.Request) (*http.Response, error) {
				time.Sleep(test.dial)
				again, err := request.GetBody()
				if err != nil {
					t.Fatal(err)
				}
				_, err = io.ReadAll(request.Body)
				if _, retried := io.ReadAll(again); !errors.Is(retried, err) {
					t.Errorf("%s: the body gives %v, but in a retry %v", name, err, retried)
				}
				return nil, err
			})).RoundTrip(request) //nolint:bodyclose // There is no reply.
			if (err == nil) != test.sent || err != nil && !errors.Is(err, errTermOver) {
				t.Errorf("%s: got %v, want it sent: %t", name, err, test.sent)
			}
		})
	}
}

func TestFenceStopsTheRetriesOfClientGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leases := &Leases{}
		leases.own.Store(termSentAgo(0))
		tries := 0
		throttling := transportFunc(func(*http.Request) (*http.Response, error) {
			tries++
			return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"4"}}, Body: http.NoBody}, nil
		})
		client, err := coordinationclient.NewForConfig(&rest.Config{Host: "http://127.0.0.1", Transport: leases.Fence(throttling)})
		if err != nil {
			t.Fatal(err)
		}
		_, err = client.Leases("ns").Create(t.Context(), &coordinationv1.Lease{}, metav1.CreateOptions{})
		if tries != 3 || !errors.Is(err, errTermOver) {
			t.Errorf("it has tried %d times and ends with %v, want tries at 0, 4 and 8 s only", tries, err)
		}
	})
}

func TestATermCountsFromTheSendingOfARenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const latency = 4 * time.Second
		lock := &promptLock{term: &term{}}
		write := func(outcome error) {
			err := lock.write(t.Context(), resourcelock.LeaderElectionRecord{}, func(context.Context, resourcelock.LeaderElectionRecord) error {
				time.Sleep(latency)
				return outcome
			})
			if !errors.Is(err, outcome) {
				t.Fatal(err)
			}
		}
		write(nil)
		write(io.EOF)
		if lock.term.over() {
			t.Error("the term is over early")
		}
		time.Sleep(renewDeadline - 2*latency)
		if !lock.term.over() {
			t.Error("a late reply or a failed renewal has lengthened the term")
		}
	})
}

func TestADeposedLeaderDoesNotTakeTheLeaseBack(t *testing.T) {
	taken := transportFunc(func(request *http.Request) (*http.Response, error) {
		if request.Method != http.MethodGet {
			t.Errorf("it has sent a %s", request.Method)
		}
		lease := `{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "segue"}, "spec": {"holderIdentity": "another"}}`
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(lease))}, nil
	})
	leases, err := NewLeases(&rest.Config{Host: "http://127.0.0.1", Transport: taken})
	if err != nil {
		t.Fatal(err)
	}
	own := termSentAgo(0)
	lock := &promptLock{LeaseLock: leases.lock(""), term: own, lost: own.revoke, held: true}
	_, _, read := lock.Get(t.Context())
	written := lock.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: leases.identity})
	if !errors.Is(read, errLost) || !errors.Is(written, errLost) || !own.over() {
		t.Errorf("the read gives %v and the renewal %v; the term is over: %t", read, written, own.over())
	}
}

func TestInterrupted(t *testing.T) {
	deleted := apierrors.NewNotFound(coordinationv1.Resource("leases"), "segue")
	for name, test := range map[string]struct {
		holder      string
		err         error
		renewed     time.Duration
		interrupted bool
	}{
		"still held, after the term": {"me", nil, time.Hour, false},
		"taken":                      {"another", nil, 0, true},
		"taken and released":         {"", nil, 0, true},
		"not readable":               {"", io.EOF, time.Hour, false},
		"deleted within the term":    {"", deleted, 0, false},
		"deleted after the term":     {"", deleted, time.Hour, true},
	} {
		lock := &promptLock{LeaseLock: (&Leases{identity: "me"}).lock(""), term: termSentAgo(test.renewed)}
		if got := lock.interrupted(&resourcelock.LeaderElectionRecord{HolderIdentity: test.holder}, test.err); got != test.interrupted {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
