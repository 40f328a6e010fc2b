package tracker

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Reader reads for one reconcile of one subscriber. The subscriber is enqueued when
// anything that it read, or found missing, changes. It has one Reader at a time.
type Reader struct {
	tracker      *Tracker
	subscriber   Subscriber
	subscription *subscription
	// readSet is guarded by Tracker.mu.
	readSet ReadSet
}

// Open begins a reconcile. What earlier reconciles read stays tracked until Trim or Leave.
func (t *Tracker) Open(subscriber Subscriber) *Reader {
	t.mu.Lock()
	defer t.mu.Unlock()
	sub := t.subscribers[subscriber]
	if sub == nil {
		sub = &subscription{Subscriber: subscriber, tracked: map[*tracking]int{}, informers: map[*informer]int{}}
		t.subscribers[subscriber] = sub
	}
	sub.reconcile++
	sub.changes = map[change]bool{}
	return &Reader{tracker: t, subscriber: subscriber, subscription: sub, readSet: ReadSet{}}
}

// Close ends the reconcile. It enqueues the subscriber if a tracked object was changed
// meanwhile by anything but the subscriber's own writes.
func (r *Reader) Close() {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	for _, own := range r.subscription.changes {
		if !own {
			r.subscriber.Enqueue()
			break
		}
	}
	r.subscription.changes = nil
}

// Trim stops tracking whatever this reconcile has not read. Call it only when the
// reconcile has read everything that the subscriber depends on.
func (r *Reader) Trim() {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	r.tracker.untrackUnused(r.subscription, r.subscription.reconcile)
}

// Leave stops tracking everything for a subscriber that needs no more reconciles.
func (r *Reader) Leave() {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	r.tracker.untrackUnused(r.subscription, r.subscription.reconcile+1)
	delete(r.tracker.subscribers, r.subscriber)
}

// Track makes a change to an object enqueue the subscriber. It starts no watch.
func (r *Reader) Track(ref kube.Ref) {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	object := t.tracked[ref]
	if object == nil {
		object = &tracking{ref: ref}
		t.tracked[ref] = object
	}
	if _, isTracked := r.subscription.tracked[object]; !isTracked {
		object.add(r.subscription)
	}
	r.subscription.tracked[object] = r.subscription.reconcile
}

// Kind finds a kind, at the preferred version if none is given. It returns a
// *kube.UnknownKindError if the cluster does not serve it.
func (r *Reader) Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	r.Track(kube.Ref{Group: gvk.Group, Kind: gvk.Kind})
	r.Track(kube.Ref{Group: gvk.Group})
	return r.tracker.kinds.find(ctx, gvk)
}

// KindRemoved says whether the cluster has no such kind, and so no objects of it.
// It asks the server; a failure to answer is an error.
func (r *Reader) KindRemoved(ctx context.Context, kind schema.GroupKind) (bool, error) {
	return r.tracker.kinds.removed(ctx, kind)
}

// GetCached returns an object of a kind that is cached in full, or nil.
func (r *Reader) GetCached(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := kind.Ref(namespace, name)
	i, err := r.trackedInformer(ctx, kind, fullView, ref)
	if err != nil {
		return nil, err
	}
	object := i.object(ref.Namespace, name)
	r.recordCachedRead(kind, ref, object)
	return object, nil
}

// ListCached returns every object of a kind that is cached in full. It keeps the kind's
// informer running, but does not track the objects.
func (r *Reader) ListCached(ctx context.Context, kind kube.Kind) ([]*kube.Object, error) {
	i, err := r.informer(ctx, kind, fullView, "")
	if err != nil {
		return nil, err
	}
	entries := i.List()
	objects := make([]*kube.Object, len(entries))
	for n, e := range entries {
		objects[n] = e.full
	}
	return objects, nil
}

// Child returns a child that is in the Tracker's scope. It returns nil if the cache has
// none, or if the cached copy is invalidated.
func (r *Reader) Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := kind.Ref(namespace, name)
	i, err := r.trackedInformer(ctx, kind, childView, ref)
	if err != nil || i.IsInvalidated(ref.Namespace, name) {
		return nil, err
	}
	return i.object(ref.Namespace, name), nil
}

// AwaitsChildren starts to watch the children of some kinds, all at once. If one of those
// watches is still making its first list, it returns for how long that is worth a wait. The
// subscriber is enqueued when the list has ended.
func (r *Reader) AwaitsChildren(kinds []kube.Kind) (left time.Duration) {
	for _, kind := range kinds {
		i := r.acquire(kind, childView, "")
		if synced, err := i.State(); !synced && err == nil {
			left = max(left, firstListTime-time.Since(i.started))
		}
	}
	return left
}

// InvalidateChild is Cache.Invalidate for a child.
func (r *Reader) InvalidateChild(kind kube.Kind, ref kube.Ref) {
	for _, i := range r.tracker.running(kind, childView, ref.Namespace) {
		i.Invalidate(ref.Namespace, ref.Name)
	}
}

// IsChildInvalidated is Cache.IsInvalidated for a child.
func (r *Reader) IsChildInvalidated(kind kube.Kind, ref kube.Ref) bool {
	return slices.ContainsFunc(r.tracker.running(kind, childView, ref.Namespace), func(i *informer) bool { return i.IsInvalidated(ref.Namespace, ref.Name) })
}

// RecordChildWrite caches a child from the reply to a write, and enqueues its other
// subscribers.
func (r *Reader) RecordChildWrite(kind kube.Kind, object *kube.Object) {
	r.cacheReply(kind, childView, object)
}

// RecordWrite is RecordChildWrite for an object that was read with GetCached. It returns
// the object as GetCached would. It returns kube.ErrStale if the reply shows that the
// earlier copy was cached with an outdated schema.
func (r *Reader) RecordWrite(kind kube.Kind, object *kube.Object) (*kube.Object, error) {
	earlier := r.removeRead(object.Ref())
	if earlier.staleSchema != nil && earlier.staleSchema(object) {
		return nil, kube.ErrStale
	}
	r.cacheReply(kind, fullView, object)
	object = r.tracker.kinds.normalize(kind.GroupKind(), object)
	r.recordCachedRead(kind, object.Ref(), object)
	return object, nil
}

func (r *Reader) cacheReply(kind kube.Kind, view view, object *kube.Object) {
	changed := false
	for _, i := range r.tracker.running(kind, view, object.GetNamespace()) {
		e, _ := i.entryOf(object) // it cannot fail for a *kube.Object
		changed = i.Put(e) || changed
	}
	r.RecordVersion(object.Ref(), object.GetResourceVersion(), changed)
}

// RecordVersion records that the subscriber has acted on this version of an object, so
// that its event does not enqueue the subscriber. If changed is true, the version was new
// to the cache, and the object's other subscribers are enqueued.
func (r *Reader) RecordVersion(ref kube.Ref, version string, changed bool) {
	r.tracker.mu.Lock()
	// If the reconcile read another version as an input, as when a later stage writes what
	// a getter has read, it has not acted on this one and must run again.
	read, isInput := r.readSet[ref]
	r.subscription.changes[change{ref, version}] = version != "" && (!isInput || read.version == version)
	r.tracker.mu.Unlock()
	if changed {
		r.tracker.Notify(ref, Event{Version: version})
	}
}

// running returns the working informers that cover a namespace.
func (t *Tracker) running(kind kube.Kind, view view, namespace string) []*informer {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*informer
	for _, scope := range []string{"", namespace} {
		if i := t.informers[informerKey{kind.GroupVersionKind, view, scope}]; i != nil {
			if synced, err := i.State(); synced && !apierrors.IsForbidden(err) {
				found = append(found, i)
			}
		}
	}
	return found
}

// trackedInformer tracks an object, and returns the informer to read it from.
func (r *Reader) trackedInformer(ctx context.Context, kind kube.Kind, view view, ref kube.Ref) (*informer, error) {
	r.Track(ref)
	return r.informerFor(ctx, kind, view, ref.Namespace)
}

// informerFor returns the cluster-wide informer or, if that is forbidden, the informer of
// one namespace.
func (r *Reader) informerFor(ctx context.Context, kind kube.Kind, view view, namespace string) (*informer, error) {
	i, err := r.informer(ctx, kind, view, "")
	if apierrors.IsForbidden(err) && namespace != "" {
		// ListCached has no namespace to fall back on, so the full view keeps retrying.
		if view != fullView {
			r.tracker.stopForbidden(i)
		}
		return r.informer(ctx, kind, view, namespace)
	}
	return i, err
}

// informer returns a running informer, together with an error if it is not usable.
func (r *Reader) informer(ctx context.Context, kind kube.Kind, view view, namespace string) (*informer, error) {
	i := r.acquire(kind, view, namespace)
	return i, i.usable(ctx)
}

// acquire starts an informer if it is not running, and retains it.
func (r *Reader) acquire(kind kube.Kind, view view, namespace string) *informer {
	t := r.tracker
	key := informerKey{kind.GroupVersionKind, view, namespace}
	t.mu.Lock()
	defer t.mu.Unlock()
	i := t.informers[key]
	if i == nil {
		i = t.startInformer(kind, key)
	}
	r.retain(i)
	return i
}

// retain keeps an informer running for the subscriber. The caller holds Tracker.mu.
func (r *Reader) retain(i *informer) {
	i.subscribers[r.subscription] = struct{}{}
	r.subscription.informers[i] = r.subscription.reconcile
}
