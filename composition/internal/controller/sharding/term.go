package sharding

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

var errTermOver = errors.New("the write was not sent, because this process has not renewed its lease in time")

// term is the time for which a lease lets its holder write. The zero value is over.
type term struct {
	mu  sync.Mutex
	end time.Time
}

// renew takes the time at which a successful write of the lease was sent. Others count
// from when they saw that write, which cannot be earlier. Its reply may come much later.
func (t *term) renew(sent time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end = sent.Add(renewDeadline)
}

// revoke ends the term at once.
func (t *term) revoke() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end = time.Time{}
}

// over asks both clocks, because the monotonic one stands still while a machine is suspended.
func (t *term) over() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	return !now.Before(t.end) || !now.Round(0).Before(t.end)
}

// borrowedTerm is the key under which a context holds the term of a borrowed lease.
type borrowedTerm struct{}

func withBorrowedTerm(ctx context.Context, borrowed *term) context.Context {
	return context.WithValue(ctx, borrowedTerm{}, borrowed)
}

// Fence returns a transport that sends no write once a lease has run out: the one that Lead
// has taken, or one that the request's context has borrowed. Cancelling a context is not
// enough, because a process that was frozen runs its workers and its timers in any order.
func (l *Leases) Fence(next http.RoundTripper) http.RoundTripper { return fence{leases: l, next: next} }

type fence struct {
	leases *Leases
	next   http.RoundTripper
}

// RoundTrip implements http.RoundTripper. Each of client-go's retries comes through it.
func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return f.next.RoundTrip(request)
	}
	own := f.leases.own.Load()
	borrowed, _ := request.Context().Value(borrowedTerm{}).(*term)
	over := func() bool { return own != nil && own.over() || borrowed != nil && borrowed.over() }
	if over() {
		if request.Body != nil {
			_ = request.Body.Close() // it is in memory
		}
		return nil, errTermOver
	}
	return f.next.RoundTrip(withFencedBody(request, over))
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }

// withFencedBody returns a request whose body cannot be read once over is true. That covers
// the wait for a connection, and the retries of net/http. A server does not act on a
// request whose body is cut short.
func withFencedBody(request *http.Request, over func() bool) *http.Request {
	if request.Body == nil || request.Body == http.NoBody {
		return request
	}
	fenced := *request
	fenced.Body = fencedBody{ReadCloser: request.Body, over: over}
	if request.GetBody != nil {
		fenced.GetBody = func() (io.ReadCloser, error) {
			body, err := request.GetBody()
			return fencedBody{ReadCloser: body, over: over}, err
		}
	}
	return &fenced
}

type fencedBody struct {
	io.ReadCloser

	over func() bool
}

func (b fencedBody) Read(into []byte) (int, error) {
	if b.over() {
		return 0, errTermOver
	}
	return b.ReadCloser.Read(into)
}
