package controller

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// store caches one of Segue's own kinds, and writes through the cache. A write
// takes over the object that it is given, and fails if that is out of date.
type store[T client.Object] struct {
	*tracker.Cache[T]

	kind   kube.Kind
	client client.Client
	kube   *kube.Client
}

// holding is which objects of a kind a store keeps, and how.
type holding[T client.Object] struct {
	// selector may be empty.
	selector string
	// trim, if set, drops what nobody reads from an object that a watch shows.
	trim func(T)
	// responsible names whom a change wakes.
	responsible func(T) []tracker.Subscriber
}

func newStore[T client.Object](e *engine, kind kube.Kind, holds holding[T]) *store[T] {
	decode := func(encoded []byte) (runtime.Object, error) {
		object := newObject[T]()
		if err := kube.DecodeInto(encoded, object); err != nil {
			// Passed over, it would look deleted. So the cache stops, and says at what.
			var named metav1.PartialObjectMetadata
			_ = kube.DecodeInto(encoded, &named) // the first error is the one to report
			return nil, fmt.Errorf("correct or delete %s: %w", kind.Ref(named.Namespace, named.Name), err)
		}
		if object.SetManagedFields(nil); holds.trim != nil {
			holds.trim(object)
		}
		return object, nil
	}
	source := tracker.SourceOf(kube.Collection{Client: e.kube, Kind: kind, Decode: decode})
	source.Selector = holds.selector
	cache := tracker.NewCache(source, nil, func(object T, event tracker.Event) {
		e.hub.Notify(kind.Ref(object.GetNamespace(), object.GetName()), event, holds.responsible(object)...)
	})
	return &store[T]{Cache: cache, kind: kind, client: e.typed, kube: e.kube}
}

func newObject[T client.Object]() T {
	object, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
	return object
}

// decode leaves out managedFields, which an update then leaves as they are.
func decode[T client.Object](content map[string]any) (T, error) {
	object := newObject[T]()
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, object)
	object.SetManagedFields(nil)
	return object, err
}

// read returns the cached object, or nil, and follows it.
func (s *store[T]) read(t *turn, namespace, name string) T {
	t.Track(s.kind.Ref(namespace, name))
	return s.Get(namespace, name)
}

// readLive asks the server. It returns nil if there is no such object.
func (s *store[T]) readLive(ctx context.Context, t *turn, namespace, name string) (T, error) {
	var none T
	object := newObject[T]()
	if err := s.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); kube.IsAbsent(err) {
		return none, nil
	} else if err != nil {
		return none, fmt.Errorf("reading %s: %w", s.kind.Ref(namespace, name), err)
	}
	return object, s.saw(t, object, nil)
}

func (s *store[T]) create(ctx context.Context, t *turn, object T) error {
	return s.saw(t, object, s.client.Create(ctx, object))
}

func (s *store[T]) update(ctx context.Context, t *turn, object T) error {
	return s.saw(t, object, s.client.Update(ctx, object))
}

func (s *store[T]) patch(ctx context.Context, t *turn, from, to T) error {
	return s.saw(t, to, s.client.Patch(ctx, to, client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})))
}

// delete returns what a finalizer holds of the object. It does not take the object over.
func (s *store[T]) delete(ctx context.Context, t *turn, object T, propagation metav1.DeletionPropagation) (T, error) {
	left, err := s.kube.Delete(ctx, s.kind, object, propagation)
	if left == nil {
		return object, s.saw(t, object, cmp.Or(err, kube.ErrStale))
	}
	object, err = decode[T](left.Object)
	return object, s.saw(t, object, err)
}

func (s *store[T]) updateStatus(ctx context.Context, t *turn, object T) error {
	return s.saw(t, object, s.client.Status().Update(ctx, object))
}

func (s *store[T]) saw(t *turn, object T, err error) error {
	ref := s.kind.Ref(object.GetNamespace(), object.GetName())
	if apierrors.IsConflict(err) || kube.IsAbsent(err) && object.GetUID() != "" {
		return kube.Stale(err)
	} else if err != nil {
		if !kube.Refused(err) {
			s.Invalidate(ref.Namespace, ref.Name)
		}
		return fmt.Errorf("writing %s: %w", ref, err)
	}
	object.SetManagedFields(nil)
	t.RecordVersion(ref, object.GetResourceVersion(), s.Put(object))
	return nil
}
