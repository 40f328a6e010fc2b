// Package store caches Segue's own kinds as typed objects, and writes through the cache.
//
// Its invariants:
//   - A write fails with kube.ErrStale if the object has changed since it was read.
//   - The reply to a write is in the cache at once, and does not enqueue its writer again.
//   - A cached object is shared. Nobody changes it, and a write takes over its argument.
package store

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Clients are the two clients of one API server. Neither has a cache.
type Clients struct {
	Kube  *kube.Client
	Typed client.Client
}

// Store caches one kind.
type Store[T client.Object] struct {
	*tracker.Cache[T]

	kind     kube.Kind
	selector string
	clients  Clients
	compact  func(T)
	recorded func(T)
}

// Options say which objects a Store keeps, and whom it tells of their changes.
type Options[T client.Object] struct {
	// Selector is a label selector. It may be empty.
	Selector string
	// Trim, if set, drops what nobody reads from an object that the watch shows.
	Trim func(T)
	// Compact, if set, makes an object take less memory, and changes nothing that it says.
	Compact func(T)
	// Subscribers returns whom a change enqueues, besides those who have read the object.
	Subscribers func(T) []tracker.Subscriber
	// Recorded, if set, is called when a reply has changed the cache. The watch's event for that
	// change is then ignored, so Subscribers is not asked.
	Recorded func(T)
}

// New returns a Store that is empty until it runs.
func New[T client.Object](clients Clients, changes *tracker.Tracker, kind kube.Kind, options Options[T]) *Store[T] {
	decode := func(encoded []byte) (runtime.Object, error) {
		object := newObject[T]()
		if err := kube.DecodeInto(encoded, object); err != nil {
			// A skipped object would look deleted. So the cache stops, and names the object.
			var named metav1.PartialObjectMetadata
			_ = kube.DecodeInto(encoded, &named) // the first error is the one to report
			return nil, fmt.Errorf("correct %s: %w", kind.Ref(named.Namespace, named.Name), err)
		}
		object.SetManagedFields(nil)
		if options.Trim != nil {
			options.Trim(object)
		}
		if options.Compact != nil {
			options.Compact(object)
		}
		return object, nil
	}
	var cache *tracker.Cache[T]
	known := func(key types.NamespacedName, version string) runtime.Object { return cache.Known(key, version) }
	source := changes.Source(kube.Collection{Client: clients.Kube, Kind: kind, Decode: decode, Known: known})
	source.Selector = options.Selector
	cache = tracker.NewCache(source, nil, func(object T, event tracker.Event) {
		changes.Notify(kind.Ref(object.GetNamespace(), object.GetName()), event, options.Subscribers(object)...)
	})
	return &Store[T]{Cache: cache, kind: kind, selector: options.Selector, clients: clients, compact: options.Compact, recorded: options.Recorded}
}

func newObject[T client.Object]() T {
	object, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
	return object
}

// Decode converts an object to its type. It leaves out managedFields, which an update then
// leaves as they are.
func Decode[T client.Object](from *kube.Object) (T, error) {
	object := newObject[T]()
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(from.Object, object)
	object.SetManagedFields(nil)
	return object, err
}

// Covers says whether the Store would keep an object with these labels.
func (s *Store[T]) Covers(objectLabels map[string]string) bool {
	selector, err := labels.Parse(s.selector)
	return err == nil && selector.Matches(labels.Set(objectLabels))
}

// Read returns the cached object, or nil, and tracks it.
func (s *Store[T]) Read(reader *tracker.Reader, namespace, name string) T {
	reader.Track(s.kind.Ref(namespace, name))
	return s.Get(namespace, name)
}

// ReadLive asks the server. It returns nil if there is no such object.
func (s *Store[T]) ReadLive(ctx context.Context, reader *tracker.Reader, namespace, name string) (T, error) {
	var none T
	object := newObject[T]()
	err := s.clients.Typed.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if kube.IsAbsent(err) {
		return none, nil
	} else if err != nil {
		return none, fmt.Errorf("reading %s: %w", s.kind.Ref(namespace, name), err)
	}
	s.Record(reader, object)
	return object, nil
}

// Create creates an object.
func (s *Store[T]) Create(ctx context.Context, reader *tracker.Reader, object T) error {
	return s.put(ctx, reader, object, "")
}

// Update replaces an object.
func (s *Store[T]) Update(ctx context.Context, reader *tracker.Reader, object T) error {
	return s.put(ctx, reader, object, "")
}

// UpdateStatus replaces an object's status.
func (s *Store[T]) UpdateStatus(ctx context.Context, reader *tracker.Reader, object T) error {
	return s.put(ctx, reader, object, "status")
}

// put writes an object, and gives it the content of the reply.
func (s *Store[T]) put(ctx context.Context, reader *tracker.Reader, object T, subresource string) error {
	object.GetObjectKind().SetGroupVersionKind(s.kind.GroupVersionKind)
	reply := newObject[T]()
	err := s.clients.Kube.Put(ctx, s.kind, object, subresource, reply)
	if err == nil {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(reply).Elem())
	}
	return s.recordWrite(reader, object, err)
}

// Patch writes the difference between two versions of an object.
func (s *Store[T]) Patch(ctx context.Context, reader *tracker.Reader, from, to T) error {
	patch := client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
	return s.recordWrite(reader, to, s.clients.Typed.Patch(ctx, to, patch))
}

// Delete deletes an object that has a finalizer, and returns it as it is afterwards. If it
// is gone at once, the cached copy was out of date.
func (s *Store[T]) Delete(ctx context.Context, reader *tracker.Reader, object T, propagation metav1.DeletionPropagation) (T, error) {
	left, err := s.clients.Kube.Delete(ctx, s.kind, object, propagation)
	if left == nil {
		return object, s.recordWrite(reader, object, cmp.Or(err, kube.ErrStale))
	}
	object, err = Decode[T](left)
	return object, s.recordWrite(reader, object, err)
}

// Record puts an object from one of the server's replies into the cache.
func (s *Store[T]) Record(reader *tracker.Reader, object T) {
	object.SetManagedFields(nil)
	if s.compact != nil {
		s.compact(object)
	}
	changed := s.Put(object)
	reader.RecordVersion(s.kind.Ref(object.GetNamespace(), object.GetName()), object.GetResourceVersion(), changed)
	if changed && s.recorded != nil {
		s.recorded(object)
	}
}

// recordWrite takes the outcome of a write. If that is unknown, it invalidates the cached copy.
func (s *Store[T]) recordWrite(reader *tracker.Reader, object T, err error) error {
	if err == nil {
		s.Record(reader, object)
		return nil
	}
	if apierrors.IsConflict(err) || kube.IsAbsent(err) && object.GetUID() != "" {
		return kube.Stale(err)
	}
	ref := s.kind.Ref(object.GetNamespace(), object.GetName())
	if !kube.Refused(err) {
		s.Invalidate(ref.Namespace, ref.Name)
	}
	return fmt.Errorf("writing %s: %w", ref, err)
}
