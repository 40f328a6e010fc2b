package tracker

import (
	"maps"
	"slices"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Child is a cached object that has a child's label.
type Child struct {
	*kube.Object

	Kind kube.Kind
}

// Children returns the cached children that match, of the kinds that are being watched. One
// that is watched at several API versions is there once for each.
func (t *Tracker) Children(match func(kube.Ref) bool) []Child {
	t.mu.Lock()
	informers := slices.Collect(maps.Values(t.informers))
	t.mu.Unlock()
	var children []Child
	for _, i := range informers {
		if i.key.view != childView {
			continue
		}
		for _, cached := range i.List() {
			if match(i.kind.Ref(cached.namespace, cached.name)) {
				children = append(children, Child{Object: cached.object(), Kind: i.kind})
			}
		}
	}
	return children
}

// Changes counts the changes that any cache has reported.
func (t *Tracker) Changes() uint64 { return t.changes.Load() }
