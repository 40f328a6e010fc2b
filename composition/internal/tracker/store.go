package tracker

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// store is the side of a Cache that its reflector writes to.
type store[T Item] struct {
	*Cache[T]
}

// Transformer makes the reflector convert a streamed list item by item, so that the
// unconverted list is never in memory.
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

// event applies a watch event, unless a reply has already put that version or a later one
// into the cache.
func (s store[T]) event(item any, deleted bool) error {
	object, err := s.converted(item)
	if err != nil {
		return err
	}
	key, version := keyOf(object), object.GetResourceVersion()

	s.mu.Lock()
	s.watchVersion = version
	cached, ok := s.objects.get(key)
	changed := true
	switch {
	case ok && newer(cached.GetResourceVersion(), version):
		changed = false
	case deleted:
		s.objects.remove(key)
		s.lastDeletion = deletion{key: key, version: version}
		version = ""
	case ok && version != "" && cached.GetResourceVersion() == version:
		changed = false
	default:
		s.objects.set(key, object)
	}
	if changed {
		delete(s.invalidated, key)
	}
	s.mu.Unlock()

	if changed {
		s.changed(object, Event{Version: version})
	}
	return nil
}

// Replace takes a list of the collection at a resource version. Cached objects that are
// newer than the list are kept.
func (s store[T]) Replace(items []any, version string) error {
	listed := index[T]{}
	for _, item := range items {
		object, err := s.converted(item)
		if err != nil {
			return err
		}
		listed.set(keyOf(object), object)
	}

	var changed, gone []T
	s.mu.Lock()
	if s.reconnected {
		if err := s.checkList(listed, version); err != nil {
			s.mu.Unlock()
			s.source.Continuity.stop(err)
			return err
		}
		s.reconnected = false
	}
	// A list that is older than the watch means that the kind's storage was restored from a
	// snapshot, as an aggregated API's can be while the API server stays up. Then no cached
	// object is kept, however new it looks.
	rewound := newer(s.watchVersion, version)
	for key, cached := range s.objects.all() {
		if !rewound && newer(cached.GetResourceVersion(), version) {
			listed.set(key, cached)
		} else if _, ok := listed.get(key); !ok {
			gone = append(gone, cached)
		}
	}
	for key, object := range listed.all() {
		if cached, ok := s.objects.get(key); !ok || cached.GetResourceVersion() != object.GetResourceVersion() {
			changed = append(changed, object)
		}
	}
	for _, object := range slices.Concat(changed, gone) {
		delete(s.invalidated, keyOf(object))
	}
	first := !s.synced
	s.objects = listed
	s.watchVersion = version
	s.synced = true
	s.mu.Unlock()

	for _, object := range changed {
		s.changed(object, Event{Version: object.GetResourceVersion(), Listed: first})
	}
	for _, object := range gone {
		s.changed(object, Event{})
	}
	s.markSyncedOrFailed()
	if first && s.stateChanged != nil {
		s.stateChanged()
	}
	return nil
}
