package tracker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	// rewatchEvery is shorter than the time after which proxies end a silent watch.
	rewatchEvery = 45 * time.Second
	// confirmTimeout is how long a cache's check may fail, as it does while an API server starts.
	confirmTimeout = 20 * time.Second
	confirmAtOnce  = 8
)

// ErrRewound says that the cluster may have lost changes that the caches hold, as it does when
// etcd is restored from a snapshot. Nothing that was derived from the caches can be trusted.
var ErrRewound = errors.New("the cluster's history does not match the caches")

// Continuity notices when the cluster goes back in time.
//
// A restore restarts the API servers, which ends every watch. So Continuity keeps a watch
// open that has no other reason to end. When it ends, all requests are held until the server
// has confirmed the latest change that each cache holds. Comparing resource versions would not
// do, since a restore may raise them, and new writes soon pass the old ones. For the same
// reason the caches then list again, and do not resume their watches.
type Continuity struct {
	// ctx ends when Run does, and stop ends it with a cause.
	ctx  context.Context
	stop context.CancelCauseFunc

	mu sync.Mutex
	// connection ends with the watch under which the caches were last confirmed. It is nil
	// until the first has opened.
	connection context.Context
	// reconnected is closed when connection is replaced.
	reconnected chan struct{}
	caches      map[confirmable]struct{}
}

// confirmable is a Cache of any type.
type confirmable interface {
	confirm(context.Context) error
}

// NewContinuity returns a Continuity whose caches stay empty until it runs.
func NewContinuity() *Continuity {
	ctx, stop := context.WithCancelCause(context.Background())
	return &Continuity{ctx: ctx, stop: stop, reconnected: make(chan struct{}), caches: map[confirmable]struct{}{}}
}

// Run returns an ErrRewound, or nil when ctx ends. After that, the transports of Hold send
// nothing.
func (c *Continuity) Run(ctx context.Context, client *kube.Client) error {
	return c.run(ctx, sourceOf(kube.Collection{Client: client, Kind: kube.CRDs, Decode: decodeCRD}))
}

func (c *Continuity) run(ctx context.Context, server Source) error {
	detach := context.AfterFunc(ctx, func() { c.stop(nil) })
	defer detach()
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Cap: 2 * time.Second, Steps: math.MaxInt32}
	reported := false
	for delay := backoff; c.ctx.Err() == nil; {
		began := time.Now()
		err := c.followConnection(server)
		if time.Since(began) > backoff.Cap {
			delay = backoff
			reported = false
		}
		if !reported && c.ctx.Err() == nil {
			log.FromContext(ctx).Info("No connection to the API server; holding all requests", "cause", err.Error())
			reported = true
		}
		select {
		case <-c.ctx.Done():
		case <-time.After(delay.Step()):
		}
	}
	if cause := context.Cause(c.ctx); errors.Is(cause, ErrRewound) {
		return cause
	}
	return nil
}

// followConnection connects, has the caches confirmed, and lets requests pass for as long as
// the connection lasts. It returns why that has ended.
func (c *Continuity) followConnection(server Source) error {
	connection, disconnect := context.WithCancelCause(c.ctx)
	defer disconnect(nil)
	unheld := context.WithValue(connection, notHeld{}, true)
	stopWatch, err := watchServer(unheld, server, disconnect)
	if err != nil {
		return err
	}
	err = c.confirmCaches(unheld)
	if connection.Err() != nil {
		return context.Cause(connection)
	} else if err != nil {
		c.stop(err)
		return err
	}

	c.mu.Lock()
	c.connection = connection
	close(c.reconnected)
	c.reconnected = make(chan struct{})
	c.mu.Unlock()

	for {
		select {
		case <-connection.Done():
			return context.Cause(connection)
		case <-time.After(rewatchEvery):
		}
		// The watches overlap, so that no restart falls between them.
		stopNext, err := watchServer(unheld, server, disconnect)
		if err == nil {
			stopWatch()
			stopWatch = stopNext
		}
	}
}

// watchServer opens a watch that selects no object, and calls ended if it ends before stop
// is called.
func watchServer(ctx context.Context, server Source, ended func(error)) (stop func(), err error) {
	ctx, stop = context.WithCancel(ctx)
	watcher, err := server.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=segue-connection", ResourceVersion: "0"})
	if err != nil {
		stop()
		return nil, err
	}
	select {
	case <-watcher.ResultChan():
		// A request that has timed out gives a watch that has ended, and no error.
		watcher.Stop()
		stop()
		return nil, fmt.Errorf("a watch on %s could not be opened", server.Name)
	default:
	}
	go func() {
		defer watcher.Stop()
		// The only event that can come is an error.
		select {
		case <-watcher.ResultChan():
		case <-ctx.Done():
		}
		if ctx.Err() == nil {
			ended(fmt.Errorf("a watch on %s has ended", server.Name))
		}
	}()
	return stop, nil
}

// confirmCaches returns an ErrRewound unless every cache is confirmed. A cache that cannot be
// checked counts as wrong, because starting afresh is always safe.
func (c *Continuity) confirmCaches(ctx context.Context) error {
	c.mu.Lock()
	caches := slices.Collect(maps.Keys(c.caches))
	c.mu.Unlock()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(confirmAtOnce)
	for _, cache := range caches {
		group.Go(func() error {
			var verdict error
			timedOut := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, confirmTimeout, true, func(ctx context.Context) (bool, error) {
				verdict = cache.confirm(ctx)
				return verdict == nil || errors.Is(verdict, ErrRewound), nil
			})
			if timedOut != nil {
				return fmt.Errorf("%w, or cannot be compared: %w", ErrRewound, verdict)
			}
			return verdict
		})
	}
	return group.Wait()
}

// await returns the connection, once there is one under which the caches are confirmed.
func (c *Continuity) await(ctx context.Context) (connection context.Context, err error) {
	for {
		c.mu.Lock()
		connection, reconnected := c.connection, c.reconnected
		c.mu.Unlock()
		if connection != nil && connection.Err() == nil {
			return connection, nil
		}
		select {
		case <-reconnected:
		case <-c.ctx.Done():
			return nil, context.Cause(c.ctx)
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for a connection to the API server: %w", ctx.Err())
		}
	}
}

// eachConnection calls follow once for each connection, with a context that ends with it,
// until ctx ends. Before each call but the first, the cache has been confirmed.
func (c *Continuity) eachConnection(ctx context.Context, cache confirmable, follow func(context.Context)) {
	c.mu.Lock()
	c.caches[cache] = struct{}{}
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.caches, cache)
	}()
	for ctx.Err() == nil {
		connection, err := c.await(ctx)
		if err != nil {
			return
		}
		connected, cancel := context.WithCancel(ctx)
		detach := context.AfterFunc(connection, cancel)
		follow(connected)
		detach()
		cancel()
	}
}

// notHeld is the key that marks the contexts of the Continuity's own requests.
type notHeld struct{}

// Hold returns a transport whose requests wait from the end of a connection until the caches
// are confirmed. Reads wait too, because their replies go into the caches.
func (c *Continuity) Hold(next http.RoundTripper) http.RoundTripper { return holder{c, next} }

type holder struct {
	continuity *Continuity
	next       http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (h holder) RoundTrip(request *http.Request) (*http.Response, error) {
	h.continuity.mu.Lock()
	starting := h.continuity.connection == nil
	h.continuity.mu.Unlock()
	if starting || request.Context().Value(notHeld{}) != nil {
		return h.next.RoundTrip(request)
	}
	if _, err := h.continuity.await(request.Context()); err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // it is in memory
		}
		return nil, err
	}
	return h.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (h holder) WrappedRoundTripper() http.RoundTripper { return h.next }
