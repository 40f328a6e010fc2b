package tracker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/limits"
)

// Fetch returns any object, or nil. Only its kind's metadata is watched; the
// object is read when that shows a change, and kept while it has a reader.
func (s *Reader) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return s.FetchAs(ctx, s.hub.client, kind, namespace, name)
}

// FetchAs is Fetch with the rights of a client. What one user has read is never
// given to another.
func (s *Reader) FetchAs(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	object, err := s.fetch(ctx, client, kind, namespace, name)
	if err == nil {
		s.rely(client, kind, kind.Ref(namespace, name), object)
	}
	return object, err
}

func (s *Reader) fetch(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	h, ref, user := s.hub, kind.Ref(namespace, name), client.User()
	metadata, err := s.following(ctx, kind, metadataView, ref)
	if err != nil {
		return nil, err
	}
	latest := metadata.Get(ref.Namespace, name)
	// A child may have been written, or seen to be healthy, earlier in this very pass.
	for _, i := range h.running(kind, childView, ref.Namespace) {
		if child := i.Get(ref.Namespace, name); child != nil && (latest == nil || !newer(latest.GetResourceVersion(), child.GetResourceVersion())) {
			h.mu.Lock()
			s.hold(i)
			h.mu.Unlock()
			if latest = child; user == "" {
				return child.object(), nil
			}
		}
	}
	if latest == nil {
		return nil, nil
	}

	h.mu.Lock()
	object := h.fetched[ref][user]
	h.mu.Unlock()
	if object != nil && object.GroupVersionKind() == kind.GroupVersionKind &&
		(object.GetResourceVersion() == latest.GetResourceVersion() || newer(object.GetResourceVersion(), latest.GetResourceVersion())) {
		return object, nil
	}
	if object, err = client.Get(ctx, kind, ref.Namespace, name); err != nil || object == nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.fetched[ref] == nil {
		h.fetched[ref] = map[string]*kube.Object{}
	}
	h.fetched[ref][user] = object
	return object, nil
}

// SelectAs is FetchAs for the objects that match a selector, sorted by name.
func (s *Reader) SelectAs(ctx context.Context, client kube.Interface, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	// This tells of objects that come to match. FetchAs follows those that do.
	scope := kind.Ref(namespace, "")
	s.followSelector(scope, selector)
	metadata, err := s.covering(ctx, kind, metadataView, scope.Namespace)
	if err != nil {
		return nil, err
	}
	matches := func(object metav1.Object) bool { return selector.Matches(labels.Set(object.GetLabels())) }
	names := map[string]bool{}
	for _, i := range append(s.hub.running(kind, childView, scope.Namespace), metadata) {
		for _, object := range i.InNamespace(scope.Namespace) {
			if matches(object) {
				names[object.GetName()] = true
			}
		}
	}
	if len(names) > limits.Objects {
		return nil, fmt.Errorf("the selector matches more than the limit of %d objects: narrow it", limits.Objects)
	}
	var objects []*kube.Object
	for _, name := range slices.Sorted(maps.Keys(names)) {
		object, err := s.FetchAs(ctx, client, kind, namespace, name)
		if err != nil {
			return nil, err
		}
		if object != nil && matches(object) {
			objects = append(objects, object)
		}
	}
	s.relyOnSelection(kind, scope, selector, objects)
	return objects, nil
}

// selection returns the interest that stands for a selector within a scope. No
// object has such a name.
func selection(scope kube.Ref, selector string) kube.Ref {
	scope.Name = "/" + selector
	return scope
}

func (s *Reader) followSelector(scope kube.Ref, selector labels.Selector) {
	interest := selection(scope, selector.String())
	s.Track(interest)
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.selectors[scope] == nil {
		h.selectors[scope] = map[kube.Ref]labels.Selector{}
	}
	h.selectors[scope][interest] = selector
}

// notifySelectors wakes the readers of the selectors that a changed object matches.
func (h *Tracker) notifySelectors(ref kube.Ref, object *entry, event Event) {
	scope := ref
	scope.Name = ""
	h.mu.Lock()
	defer h.mu.Unlock()
	for interest, selector := range h.selectors[scope] {
		if selector.Matches(labels.Set(object.GetLabels())) {
			h.wakeAll(h.interests[interest], ref, event)
		}
	}
}

// forgetFetched drops what was kept for an interest's readers. It needs the lock.
func (h *Tracker) forgetFetched(interest kube.Ref) {
	delete(h.fetched, interest)
	scope := interest
	scope.Name = ""
	if delete(h.selectors[scope], interest); len(h.selectors[scope]) == 0 {
		delete(h.selectors, scope)
	}
}
