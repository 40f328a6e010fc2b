// Package tracker keeps the controller's picture of the cluster current, and wakes
// whoever read something when it changes.
//
// Its invariants:
//   - A reader's interest is noted before it reads, so no change is missed.
//   - A cache never goes back in time, and holds the reader's own writes at once.
//   - A cache may be behind the cluster, so a miss proves nothing.
//   - No read blocks for long on a kind that cannot be watched.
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
}

// Event is what has become of an object. The zero value says that it is gone.
type Event struct {
	// Version is its resource version now.
	Version string
	// Listed says that it is one of those that first fill a cache, and so hardly news.
	Listed bool
}

// Cache mirrors a collection. It differs from an informer's store in that it also
// takes the replies to writes, and keeps whichever copy is newer.
type Cache[T metav1.Object] struct {
	source  Source
	convert func(runtime.Object) (T, error)
	// changed is called, without the lock, with the last known copy of an object
	// that the watch shows to be new, changed or gone.
	changed func(T, Event)
	// selector is the source's.
	selector labels.Selector
	// stateChanged, if set, is called when the cache fills, fails or recovers.
	stateChanged func()
	// settled is closed when the cache has first filled or failed.
	settled chan struct{}
	settle  func()

	mu      sync.RWMutex
	objects index[T]
	// doubted holds the objects that a write may have changed, unknown to the cache.
	doubted map[types.NamespacedName]bool
	// horizon is the resource version up to which the watch has shown everything.
	horizon string
	filled  bool
	err     error
}

// NewCache returns a cache that holds the objects of a source, converted. Where the
// source gives each as a T, convert is nil.
func NewCache[T metav1.Object](source Source, convert func(runtime.Object) (T, error), changed func(T, Event)) *Cache[T] {
	settled := make(chan struct{})
	selector, err := labels.Parse(source.Selector)
	if err != nil {
		selector = labels.Nothing() // the server refuses it too, and says why
	}
	return &Cache[T]{
		source: source, selector: selector, convert: convert, changed: changed,
		settled: settled, settle: sync.OnceFunc(func() { close(settled) }),
		objects: index[T]{}, doubted: map[types.NamespacedName]bool{},
	}
}

// Run keeps the cache current until ctx ends.
func (c *Cache[T]) Run(ctx context.Context) {
	lister := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = c.source.Selector
			if options.ResourceVersion == "0" {
				// "0" accepts any past, also one from before our writes in an earlier life.
				options.ResourceVersion = ""
			}
			return c.source.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			options.LabelSelector = c.source.Selector
			watcher, err := c.source.Watch(ctx, options)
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
		c.settle()
	}
	if changed && err != nil {
		log.FromContext(ctx).Info("Cannot watch; retrying", "what", c.source.Name, "cause", err.Error())
	}
	if changed && c.stateChanged != nil {
		c.stateChanged()
	}
}

// State says whether the cache has ever been filled, and why its watch is down.
func (c *Cache[T]) State() (filled bool, err error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.filled, c.err
}

// WaitForSync returns once the cache is filled, or ctx has ended.
func (c *Cache[T]) WaitForSync(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		filled, _ := c.State()
		return filled, nil
	})
}

// Get returns an object, or the zero T.
func (c *Cache[T]) Get(namespace, name string) T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.objects[namespace][name]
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

// Put takes an object from a reply, and says whether it was news. The events up
// to it then are none, so the caller must act on all of the reply. An object that
// the watch has passed is ignored, since the watch may have shown its deletion too.
// One that the selector does not match is not kept, since no event would follow it.
func (c *Cache[T]) Put(object T) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.doubted, keyOf(object))
	if !newer(object.GetResourceVersion(), c.horizon) {
		return false
	}
	held, ok := c.objects.get(keyOf(object))
	if ok && !newer(object.GetResourceVersion(), held.GetResourceVersion()) {
		return false
	}
	if !c.selector.Empty() && !c.selector.Matches(labels.Set(object.GetLabels())) {
		if ok {
			c.doubted[keyOf(object)] = true
		}
		return false
	}
	c.objects.set(keyOf(object), object)
	return true
}

// Invalidate says that an object may have been changed or deleted by a write whose
// reply does not show it. The doubt lasts until there is word of the object.
func (c *Cache[T]) Invalidate(namespace, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := types.NamespacedName{Namespace: namespace, Name: name}
	if _, held := c.objects.get(key); held {
		c.doubted[key] = true
	}
}

// IsInvalidated says whether the cached copy of an object is in doubt.
func (c *Cache[T]) IsInvalidated(namespace, name string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.doubted[types.NamespacedName{Namespace: namespace, Name: name}]
}

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// newer says whether resource version a is known to be later than b. An
// aggregated API may use versions that have no order; then only its watch counts.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}
