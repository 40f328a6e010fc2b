package tracker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// A streaming list has stalled if it brings fewer than streamMinimum objects in a
// streamPeriod. Silence would be too narrow a test: a server that takes the request for a
// plain watch goes on sending changes.
const (
	streamPeriod  = 3 * time.Second
	streamMinimum = 50
)

var errNoBookmark = errors.New("the server does not end a streaming list with its bookmark")

// streamingLists makes a source's streaming lists fail unless they end with their bookmark.
// A reflector would wait for it for ever, but after a failure it makes a plain list.
type streamingLists struct {
	source Source
	// unsupported is set once a list has lacked its bookmark. No other is tried after that.
	unsupported atomic.Bool
}

// open starts a streaming list, which goes on as a watch.
func (s *streamingLists) open(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	if s.unsupported.Load() {
		return nil, errNoBookmark
	}
	request, cancel := context.WithCancel(ctx)
	// A server may hold back even the headers until it has an event to send.
	noAnswer := time.AfterFunc(streamPeriod, cancel)
	upstream, err := s.source.Watch(request, options)
	noAnswer.Stop()
	if err != nil {
		cancel()
		return nil, err
	}
	events := make(chan apiwatch.Event)
	downstream := apiwatch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer cancel()
		defer upstream.Stop()
		send := func(event apiwatch.Event) {
			select {
			case events <- event:
			case <-downstream.StopChan():
			}
		}
		if err := relay(upstream.ResultChan(), send, downstream.StopChan()); err != nil && ctx.Err() == nil {
			s.unsupported.Store(true)
			log.FromContext(ctx).Info("Falling back to plain lists", "what", s.source.Name, "cause", err.Error())
			send(apiwatch.Event{Type: apiwatch.Error, Object: &apierrors.NewInternalError(err).ErrStatus})
		}
	}()
	return downstream, nil
}

// relay passes events on until they end or stop is closed. It returns errNoBookmark if they
// stall or end before the bookmark that completes the list.
func relay(events <-chan apiwatch.Event, send func(apiwatch.Event), stop <-chan struct{}) error {
	period := time.NewTimer(streamPeriod)
	defer period.Stop()
	listing := true
	added := 0
	for {
		select {
		case <-stop:
			return nil
		case <-period.C:
			if added < streamMinimum {
				return errNoBookmark
			}
			added = 0
			period.Reset(streamPeriod)
		case event, open := <-events:
			switch {
			case !open && listing:
				return errNoBookmark
			case !open:
				return nil
			case event.Type == apiwatch.Added:
				added++
			case endsList(event):
				listing = false
				period.Stop()
			}
			send(event)
		}
	}
}

// endsList says whether a streaming list has succeeded or failed with this event.
func endsList(event apiwatch.Event) bool {
	object, ok := event.Object.(metav1.Object)
	return event.Type == apiwatch.Error ||
		event.Type == apiwatch.Bookmark && ok && object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true"
}
