package tracker

import (
	"iter"

	"k8s.io/apimachinery/pkg/types"
)

// index holds objects by namespace and name, so that reading one namespace does not
// cost more for the others.
type index[T any] map[string]map[string]T

func (s index[T]) get(key types.NamespacedName) (T, bool) {
	object, ok := s[key.Namespace][key.Name]
	return object, ok
}

func (s index[T]) set(key types.NamespacedName, object T) {
	if s[key.Namespace] == nil {
		s[key.Namespace] = map[string]T{}
	}
	s[key.Namespace][key.Name] = object
}

func (s index[T]) remove(key types.NamespacedName) {
	delete(s[key.Namespace], key.Name)
	if len(s[key.Namespace]) == 0 {
		delete(s, key.Namespace)
	}
}

func (s index[T]) all() iter.Seq2[types.NamespacedName, T] {
	return func(yield func(types.NamespacedName, T) bool) {
		for namespace, objects := range s {
			for name, object := range objects {
				if !yield(types.NamespacedName{Namespace: namespace, Name: name}, object) {
					return
				}
			}
		}
	}
}
