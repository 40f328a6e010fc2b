package tracker

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// store is the side of a Cache that its reflector writes to.
type store[T metav1.Object] struct {
	*Cache[T]
}

// Transformer has a streamed list converted item by item, so that it is never
// held whole.
func (s store[T]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.converted(item) }
}

func (s store[T]) converted(item any) (T, error) {
	object, ok := item.(T)
	if ok {
		return object, nil
	}
	if raw, ok := item.(runtime.Object); ok && s.convert != nil {
		return s.convert(raw)
	}
	return object, fmt.Errorf("watching %s: got a %T", s.source.Name, item)
}

func (s store[T]) Add(item any) error    { return s.event(item, false) }
func (s store[T]) Update(item any) error { return s.event(item, false) }
func (s store[T]) Delete(item any) error { return s.event(item, true) }
func (s store[T]) Resync() error         { return nil }

func (s store[T]) event(item any, deleted bool) error {
	object, err := s.converted(item)
	if err != nil {
		return err
	}
	key, version := keyOf(object), object.GetResourceVersion()

	s.mu.Lock()
	s.horizon = version
	held, ok := s.objects.get(key)
	news := true
	switch {
	case ok && newer(held.GetResourceVersion(), version):
		news = false
	case deleted:
		s.objects.remove(key)
		version = ""
	case ok && version != "" && held.GetResourceVersion() == version:
		news = false
	default:
		s.objects.set(key, object)
	}
	if news {
		delete(s.doubted, key)
	}
	s.mu.Unlock()

	if news {
		s.changed(object, Event{Version: version})
	}
	return nil
}

// Replace takes a list of the collection as it was at a resource version.
func (s store[T]) Replace(items []any, version string) error {
	listed := index[T]{}
	for _, item := range items {
		object, err := s.converted(item)
		if err != nil {
			return err
		}
		listed.set(keyOf(object), object)
	}

	var news, gone []T
	s.mu.Lock()
	// A list from before the horizon means that the cluster itself went back in
	// time, restored from a snapshot. Then nothing that is held counts.
	rewound := newer(s.horizon, version)
	for key, held := range s.objects.all() {
		if !rewound && newer(held.GetResourceVersion(), version) {
			listed.set(key, held)
		} else if _, ok := listed.get(key); !ok {
			gone = append(gone, held)
		}
	}
	for key, object := range listed.all() {
		if held, ok := s.objects.get(key); !ok || held.GetResourceVersion() != object.GetResourceVersion() {
			news = append(news, object)
		}
	}
	for _, object := range slices.Concat(news, gone) {
		delete(s.doubted, keyOf(object))
	}
	first := !s.filled
	s.objects, s.horizon, s.filled = listed, version, true
	s.mu.Unlock()

	for _, object := range news {
		s.changed(object, Event{Version: object.GetResourceVersion(), Listed: first})
	}
	for _, object := range gone {
		s.changed(object, Event{})
	}
	s.settle()
	if first && s.stateChanged != nil {
		s.stateChanged()
	}
	return nil
}
