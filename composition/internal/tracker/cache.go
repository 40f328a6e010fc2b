package tracker

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Source lists and watches one collection.
type Source struct {
	// Name says what is watched, for logs.
	Name  string
	List  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch func(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
	// Selector, if set, is a label selector.
	Selector string
	// Continuity, if set, checks the cache each time that the API server has been away.
	Continuity *Continuity
}

// Event describes a change to an object. The zero value means that it was deleted.
type Event struct {
	// Version is the object's resource version after the change.
	Version string
	// Listed is true for an object from a cache's first list. It has probably not changed,
	// so its subscribers are enqueued at low priority.
	Listed bool
}

// Item is what a Cache needs to know of an object.
type Item interface {
	GetNamespace() string
	GetName() string
	GetResourceVersion() string
	GetLabels() map[string]string
}

// Cache mirrors a collection. Unlike an informer's store, it also accepts the replies to
// writes, and keeps whichever copy of an object is newer.
type Cache[T Item] struct {
	source  Source
	convert func(runtime.Object) (T, error)
	// changed is called, without the lock, with the last known copy of an object
	// that the watch shows to be new, changed or gone.
	changed func(T, Event)
	// selector is source.Selector, parsed.
	selector labels.Selector
	// stateChanged, if set, is called when the cache syncs, fails or recovers.
	stateChanged func()
	// syncedOrFailed is closed when the first list has arrived or failed.
	syncedOrFailed     chan struct{}
	markSyncedOrFailed func()

	mu      sync.RWMutex
	objects index[T]
	// invalidated holds the objects whose cached copy a write may have made stale.
	invalidated map[types.NamespacedName]bool
	// watchVersion is the resource version up to which the watch has delivered every
	// event.
	watchVersion string
	synced       bool
	err          error
	// lastDeletion is the last that the watch has shown.
	lastDeletion deletion
	// reconnected says that the next list is the first since the API server was away.
	reconnected bool
}

// NewCache returns a cache of a source's objects. convert turns each into a T, and is nil
// if the source already returns that type.
func NewCache[T Item](source Source, convert func(runtime.Object) (T, error), changed func(T, Event)) *Cache[T] {
	syncedOrFailed := make(chan struct{})
	selector, err := labels.Parse(source.Selector)
	if err != nil {
		selector = labels.Nothing() // the server rejects the list too, with a better message
	}
	return &Cache[T]{
		source: source, selector: selector, convert: convert, changed: changed,
		syncedOrFailed: syncedOrFailed, markSyncedOrFailed: sync.OnceFunc(func() { close(syncedOrFailed) }),
		objects: index[T]{}, invalidated: map[types.NamespacedName]bool{},
	}
}

// Run keeps the cache current until ctx ends.
func (c *Cache[T]) Run(ctx context.Context) {
	if c.source.Continuity == nil {
		c.follow(ctx)
		return
	}
	c.source.Continuity.eachConnection(ctx, c, func(connected context.Context) {
		c.follow(connected)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.reconnected = true
	})
}

// follow lists the collection as it is now, and watches it until ctx ends.
func (c *Cache[T]) follow(ctx context.Context) {
	streams := &streamingLists{source: c.source}
	lister := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = c.source.Selector
			if options.ResourceVersion == "0" {
				// "0" allows a list of any age, even one from before the writes that Segue
				// made before it restarted.
				options.ResourceVersion = ""
			}
			return c.source.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			options.LabelSelector = c.source.Selector
			open := c.source.Watch
			if options.SendInitialEvents != nil {
				open = streams.open
			}
			watcher, err := open(ctx, options)
			if err == nil {
				c.setError(ctx, nil)
			}
			return watcher, err
		},
	}
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Cap: 10 * time.Second, Steps: math.MaxInt32}
	reflector := cache.NewReflectorWithOptions(lister, nil, store[T]{c}, cache.ReflectorOptions{
		Name: c.source.Name, TypeDescription: c.source.Name, Backoff: new(backoff),
	})
	for delay := backoff; ; {
		started := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if err != nil && ctx.Err() == nil {
			c.setError(ctx, err)
		}
		if time.Since(started) > time.Minute {
			delay = backoff
		}
		pause := delay.Step()
		if err == nil {
			pause = min(pause, time.Second) // the watch has merely expired
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (c *Cache[T]) setError(ctx context.Context, err error) {
	c.mu.Lock()
	changed := (c.err == nil) != (err == nil)
	c.err = err
	c.mu.Unlock()
	if err != nil {
		c.markSyncedOrFailed()
	}
	if changed && err != nil {
		log.FromContext(ctx).Info("Cannot watch; retrying", "what", c.source.Name, "cause", err.Error())
	}
	if changed && c.stateChanged != nil {
		c.stateChanged()
	}
}

// State says whether the cache has synced, and why its watch is down, if it is.
func (c *Cache[T]) State() (synced bool, err error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.synced, c.err
}

// WaitForSync returns once the cache has synced, or ctx has ended.
func (c *Cache[T]) WaitForSync(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		synced, _ := c.State()
		return synced, nil
	})
}

// Get returns an object, or the zero T.
func (c *Cache[T]) Get(namespace, name string) T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.objects[namespace][name]
}

// Known implements kube.Collection.Known. T must be a runtime.Object.
func (c *Cache[T]) Known(key types.NamespacedName, version string) runtime.Object {
	c.mu.RLock()
	defer c.mu.RUnlock()
	cached, ok := c.objects.get(key)
	// After a reconnect, a resource version may have come to stand for other content.
	if !ok || c.reconnected || version == "" || cached.GetResourceVersion() != version {
		return nil
	}
	known, _ := any(cached).(runtime.Object)
	return known
}

// List returns all the objects, in no order.
func (c *Cache[T]) List() []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var objects []T
	for _, object := range c.objects.all() {
		objects = append(objects, object)
	}
	return objects
}

// InNamespace returns the objects of one namespace, in no order.
func (c *Cache[T]) InNamespace(namespace string) []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.objects[namespace]))
}

// Put stores an object from the reply to a write, and says whether the cache changed.
// Watch events up to the object's version are then ignored, so the caller must act on the
// whole reply.
func (c *Cache[T]) Put(object T) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.invalidated, keyOf(object))
	// The watch is past this version, and may already have delivered the object's
	// deletion.
	if !newer(object.GetResourceVersion(), c.watchVersion) {
		return false
	}
	cached, ok := c.objects.get(keyOf(object))
	if ok && !newer(object.GetResourceVersion(), cached.GetResourceVersion()) {
		return false
	}
	// The watch sends no events for an object outside the selector, so a copy would go
	// stale.
	if !c.selector.Empty() && !c.selector.Matches(labels.Set(object.GetLabels())) {
		if ok {
			c.invalidated[keyOf(object)] = true
		}
		return false
	}
	c.objects.set(keyOf(object), object)
	return true
}

// Invalidate marks the cached copy of an object as possibly stale, after a write whose
// result is unknown. A reply, or an event that changes the object, clears the mark.
func (c *Cache[T]) Invalidate(namespace, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := types.NamespacedName{Namespace: namespace, Name: name}
	if _, ok := c.objects.get(key); ok {
		c.invalidated[key] = true
	}
}

// IsInvalidated says whether Invalidate has marked the cached copy of an object.
func (c *Cache[T]) IsInvalidated(namespace, name string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.invalidated[types.NamespacedName{Namespace: namespace, Name: name}]
}

func keyOf(object Item) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// newer says whether resource version a is known to be later than b. An aggregated API may
// use versions that have no order, and then only its watch updates the cache.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}
