package tracker

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	// syncWait is how long after an informer's start a read blocks for it to sync. A later
	// read fails at once, which frees the worker, and its subscriber is enqueued on sync.
	syncWait = time.Second
	// firstListTime is how long a reconcile that is in no hurry waits for a first list.
	firstListTime = 30 * time.Second
	// syncTimeout is how long an informer may take to sync before reads report an error.
	syncTimeout = 2 * time.Minute
	// forbiddenTTL is how long to wait before a forbidden cluster-wide watch is tried
	// again.
	forbiddenTTL = 30 * time.Second
	// lingerTime is how long children are watched after their last subscriber has left, so that
	// one whose create was still on its way is seen. An API server gives a request a minute.
	lingerTime = 5 * time.Minute
)

// view is the part of a kind that an informer holds.
type view int

const (
	fullView     view = iota // every object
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
	kind    kube.Kind
	key     informerKey
	started time.Time
	stop    context.CancelFunc
	packer  kube.Packer
	// subscribers and linger are guarded by Tracker.mu.
	subscribers map[*subscription]struct{}
	// linger, if set, stops the informer unless it has a subscriber by then.
	linger *time.Timer
}

// startInformer starts an informer and registers it. The caller holds t.mu.
func (t *Tracker) startInformer(kind kube.Kind, key informerKey) *informer {
	i := &informer{kinds: t.kinds, kind: kind, key: key, started: time.Now(), subscribers: map[*subscription]struct{}{}}
	source := t.Source(kube.Collection{
		Client: t.client, Kind: kind, Namespace: key.namespace, Decode: kube.Decode,
		Keep:  func(raw runtime.Object) (runtime.Object, error) { return i.entryOf(raw) },
		Known: func(key types.NamespacedName, version string) runtime.Object { return i.Known(key, version) },
	})
	switch key.view {
	case childView:
		source.Selector = t.scope.Children
	case metadataView:
		source = t.metadataSource(kind, key.namespace)
	case fullView:
		source.Selector = t.scope.Cached(kind)
	}
	ctx, stop := context.WithCancel(t.ctx)
	i.stop = stop
	i.Cache = NewCache(source, i.entryOf, func(object *entry, event Event) {
		ref := kind.Ref(object.GetNamespace(), object.GetName())
		var responsible []Subscriber
		if key.view == fullView {
			responsible = t.responsible(object.full)
		}
		t.Notify(ref, event, responsible...)
		if key.view == metadataView {
			t.notifySelectors(ref, object, event)
		}
	})
	i.stateChanged = func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for sub := range i.subscribers {
			sub.EnqueueLowPriority()
		}
		if len(i.subscribers) == 0 {
			t.releaseInformer(i)
		}
	}
	t.informers[key] = i
	go i.Run(ctx)
	return i
}

// stopForbidden stops an informer whose watch is forbidden. It stays registered for
// forbiddenTTL, so that reads get its error without a request. After that the next read
// starts a new one, since the permission may have been granted.
func (t *Tracker) stopForbidden(i *informer) {
	i.stop()
	if time.Since(i.started) > forbiddenTTL {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.removeInformer(i)
	}
}

// releaseInformer stops an informer that has no subscriber: after lingerTime if it watches
// children, and otherwise at once. The caller holds t.mu.
func (t *Tracker) releaseInformer(i *informer) {
	_, err := i.State()
	refused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err)
	switch {
	case i.key.view != childView || refused:
		t.removeInformer(i)
	case i.linger != nil:
		i.linger.Reset(lingerTime)
	default:
		i.linger = time.AfterFunc(lingerTime, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			if len(i.subscribers) == 0 {
				t.removeInformer(i)
			}
		})
	}
}

// removeInformer stops an informer and unregisters it. The caller holds t.mu.
func (t *Tracker) removeInformer(i *informer) {
	i.stop()
	if t.informers[i.key] == i {
		delete(t.informers, i.key)
	}
}

// removeInformers stops the informers of a kind whose CRD was changed or deleted. It
// enqueues their subscribers, whose next reads start new ones.
func (t *Tracker) removeInformers(kind schema.GroupKind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, i := range t.informers {
		if key.kind.GroupKind() == kind {
			t.removeInformer(i)
			for sub := range i.subscribers {
				sub.EnqueueLowPriority()
			}
		}
	}
}

// object returns the content of a cached object, or nil.
func (i *informer) object(namespace, name string) *kube.Object {
	object := i.Get(namespace, name).object()
	if i.key.view != fullView {
		return object
	}
	return i.kinds.normalize(i.key.kind.GroupKind(), object)
}

// usable returns nil if the informer has synced and is following the cluster. An outage
// does not count against that, because the cache catches up by itself when it ends.
func (i *informer) usable(ctx context.Context) error {
	// This is checked before the wait. A suspension could end during the wait, and the
	// caller would go on with what it read before the CRD changed.
	if i.key.view == fullView && i.kinds.isSuspended(i.key.kind.GroupKind()) {
		return kube.ErrStale
	}
	if left := syncWait - time.Since(i.started); left > 0 {
		select {
		case <-i.syncedOrFailed:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
	synced, err := i.State()
	switch {
	case synced && !apierrors.IsForbidden(err) && !apierrors.IsMethodNotSupported(err):
		return nil
	case err == nil && time.Since(i.started) < syncTimeout:
		return kube.ErrNotSynced
	case apierrors.IsNotFound(err) && time.Since(i.started) < 5*syncWait:
		// A server needs a moment to serve a CRD that it has just established.
		return kube.ErrStale
	case err == nil:
		return fmt.Errorf("cannot watch %s: the API server has not listed them in %s", i.source.Name, syncTimeout)
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		err = status
	}
	return fmt.Errorf("cannot watch %s: %w", i.source.Name, err)
}
