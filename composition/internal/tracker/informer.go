package tracker

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	// patience is how long after an informer's start its readers wait for it to
	// fill. Later ones give their worker back, and are woken.
	patience = time.Second
	// fillLimit is how long an informer may take to fill before that is reported.
	fillLimit = 2 * time.Minute
	// refusalLife is how long the refusal of a cluster-wide watch is believed.
	refusalLife = 30 * time.Second
)

// view is the part of a kind that an informer holds.
type view int

const (
	wholeView    view = iota // every object
	childView                // the children
	metadataView             // every object, by name, labels and resource version only
)

type informerKey struct {
	kind      schema.GroupVersionKind
	view      view
	namespace string
}

type informer struct {
	*Cache[*entry]

	kinds   *kinds
	key     informerKey
	started time.Time
	stop    context.CancelFunc
	// readers is guarded by the Hub's lock.
	readers map[Subscriber]struct{}
}

// startInformer needs the Hub's lock.
func (h *Tracker) startInformer(kind kube.Kind, key informerKey) *informer {
	source := SourceOf(kube.Collection{
		Client: h.client, Kind: kind, Namespace: key.namespace, Decode: kube.Decode,
		Keep: func(raw runtime.Object) (runtime.Object, error) { return key.view.entryOf(raw) },
	})
	switch key.view {
	case childView:
		source.Selector = h.scope.Children
	case metadataView:
		source = h.metadataSource(kind, key.namespace)
	case wholeView:
		source.Selector = h.scope.Whole(kind)
	}
	ctx, stop := context.WithCancel(h.ctx)
	i := &informer{kinds: h.kinds, key: key, started: time.Now(), stop: stop, readers: map[Subscriber]struct{}{}}
	i.Cache = NewCache(source, key.view.entryOf, func(object *entry, event Event) {
		ref := kind.Ref(object.GetNamespace(), object.GetName())
		var responsible []Subscriber
		if key.view == wholeView {
			responsible = h.responsible(object.whole)
		}
		h.Notify(ref, event, responsible...)
		if key.view == metadataView {
			h.notifySelectors(ref, object, event)
		}
	})
	i.stateChanged = func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for reader := range i.readers {
			reader.EnqueueLowPriority()
		}
	}
	h.informers[key] = i
	go i.Run(ctx)
	return i
}

// shelve stops an informer that was refused. It stays in the Hub as the memory of
// that for a while; then the next reader asks again, as the right may have come.
func (h *Tracker) shelve(i *informer) {
	i.stop()
	if time.Since(i.started) > refusalLife {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.retire(i)
	}
}

// retire needs the Hub's lock.
func (h *Tracker) retire(i *informer) {
	i.stop()
	if h.informers[i.key] == i {
		delete(h.informers, i.key)
	}
}

// retireKind stops the informers of a kind whose CRD has changed or gone. Their
// readers are woken, and start the ones that they still need.
func (h *Tracker) retireKind(kind schema.GroupKind) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, i := range h.informers {
		if key.kind.GroupKind() == kind {
			h.retire(i)
			for reader := range i.readers {
				reader.EnqueueLowPriority()
			}
		}
	}
}

// object returns a whole object or a child, or nil.
func (i *informer) object(namespace, name string) *kube.Object {
	object := i.Get(namespace, name).object()
	if i.key.view != wholeView {
		return object
	}
	return i.kinds.completed(i.key.kind.GroupKind(), object)
}

// usable returns nil if the informer's content can be relied on to follow the
// cluster. Through an outage it can: the watch resumes where it stopped.
func (i *informer) usable(ctx context.Context) error {
	// Before the wait: what the caller has read so far may not outlast a suspension.
	if i.key.view == wholeView && i.kinds.isSuspended(i.key.kind.GroupKind()) {
		return kube.ErrStale
	}
	if left := patience - time.Since(i.started); left > 0 {
		select {
		case <-i.settled:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
	filled, err := i.State()
	switch {
	case filled && !apierrors.IsForbidden(err) && !apierrors.IsMethodNotSupported(err):
		return nil
	case err == nil && time.Since(i.started) < fillLimit,
		// A server needs a moment to serve a CRD that it has just established.
		apierrors.IsNotFound(err) && time.Since(i.started) < 5*patience:
		return kube.ErrStale
	case err == nil:
		return fmt.Errorf("cannot watch %s: the API server has not listed them in %s", i.source.Name, fillLimit)
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		err = status
	}
	return fmt.Errorf("cannot watch %s: %w", i.source.Name, err)
}
