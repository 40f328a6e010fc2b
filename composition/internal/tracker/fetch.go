package tracker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/limits"
)

// Fetch returns an object of any kind, or nil. Only the kind's metadata is watched. The
// object is read from the server when that shows a new version, and is cached while a
// subscriber tracks it.
func (r *Reader) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return r.FetchAs(ctx, r.tracker.client, kind, namespace, name)
}

// FetchAs is Fetch with the permissions of a client. What one user has read is never
// returned to another.
func (r *Reader) FetchAs(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	object, err := r.fetch(ctx, client, kind, namespace, name)
	if err == nil {
		r.recordFetch(client, kind, kind.Ref(namespace, name), object)
	}
	return object, err
}

func (r *Reader) fetch(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	t := r.tracker
	ref := kind.Ref(namespace, name)
	user := client.User()
	metadata, err := r.trackedInformer(ctx, kind, metadataView, ref)
	if err != nil {
		return nil, err
	}
	latest := metadata.Get(ref.Namespace, name)
	// The children's cache can be ahead of the metadata: this reconcile may have just
	// written the child, or found it healthy.
	for _, i := range t.running(kind, childView, ref.Namespace) {
		child := i.Get(ref.Namespace, name)
		if child != nil && (latest == nil || !newer(latest.GetResourceVersion(), child.GetResourceVersion())) {
			t.mu.Lock()
			r.retain(i)
			t.mu.Unlock()
			latest = child
			if user == "" {
				return child.object(), nil
			}
		}
	}
	if latest == nil {
		return nil, nil
	}

	t.mu.Lock()
	object := t.fetched[ref][user]
	t.mu.Unlock()
	if object != nil && object.GroupVersionKind() == kind.GroupVersionKind &&
		(object.GetResourceVersion() == latest.GetResourceVersion() || newer(object.GetResourceVersion(), latest.GetResourceVersion())) {
		return object, nil
	}
	object, err = client.Get(ctx, kind, ref.Namespace, name)
	if err != nil || object == nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keepFetched(ref, user, object)
	return object, nil
}

// keepFetched caches an object for the user who has read it. The caller holds t.mu.
func (t *Tracker) keepFetched(ref kube.Ref, user string, object *kube.Object) {
	if t.fetched[ref] == nil {
		t.fetched[ref] = map[string]*kube.Object{}
	}
	t.fetched[ref][user] = object
}

// SelectAs is FetchAs for the objects that match a selector, sorted by name.
func (r *Reader) SelectAs(ctx context.Context, client kube.Interface, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	// Tracking the selector covers objects that start to match. FetchAs tracks each that
	// matches already.
	scope := kind.Ref(namespace, "")
	r.trackSelector(scope, selector)
	metadata, err := r.informerFor(ctx, kind, metadataView, scope.Namespace)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, i := range append(r.tracker.running(kind, childView, scope.Namespace), metadata) {
		for _, object := range i.InNamespace(scope.Namespace) {
			if selector.Matches(object.labels) {
				names[object.GetName()] = true
			}
		}
	}
	if len(names) > limits.Objects {
		return nil, fmt.Errorf("the selector matches more than the limit of %d objects: narrow it", limits.Objects)
	}
	var objects []*kube.Object
	for _, name := range slices.Sorted(maps.Keys(names)) {
		object, err := r.FetchAs(ctx, client, kind, namespace, name)
		if err != nil {
			return nil, err
		}
		if object != nil && selector.Matches(labels.Set(object.GetLabels())) {
			objects = append(objects, object)
		}
	}
	r.recordSelection(kind, scope, selector, objects)
	return objects, nil
}

// selectorKey returns the key under which a selector is tracked for a kind and a
// namespace. No object's name begins with a slash.
func selectorKey(scope kube.Ref, selector string) kube.Ref {
	scope.Name = "/" + selector
	return scope
}

func (r *Reader) trackSelector(scope kube.Ref, selector labels.Selector) {
	key := selectorKey(scope, selector.String())
	r.Track(key)
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.selectors[scope] == nil {
		t.selectors[scope] = map[kube.Ref]labels.Selector{}
	}
	t.selectors[scope][key] = selector
}

// notifySelectors enqueues the subscribers of each selector that a changed object matches.
func (t *Tracker) notifySelectors(ref kube.Ref, object *entry, event Event) {
	scope := ref
	scope.Name = ""
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, selector := range t.selectors[scope] {
		if selector.Matches(object.labels) {
			t.tracked[key].enqueueAll(ref, event)
		}
	}
}

// forgetFetched drops the object or selector of a key that has no subscribers left. The
// caller holds t.mu.
func (t *Tracker) forgetFetched(key kube.Ref) {
	delete(t.fetched, key)
	scope := key
	scope.Name = ""
	delete(t.selectors[scope], key)
	if len(t.selectors[scope]) == 0 {
		delete(t.selectors, scope)
	}
}
