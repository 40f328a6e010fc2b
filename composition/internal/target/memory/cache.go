package memory

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// The reads of this file are those that the controller answers from its caches. They are
// no requests.

// FreezeCache makes the cache of children lag. Until ThawCache it learns only what
// RecordChildWrite and InvalidateChild tell it.
func (c *Cluster) FreezeCache() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.frozen = maps.Clone(c.objects)
}

// ThawCache lets the cache of children catch up, and stay current.
func (c *Cluster) ThawCache() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.frozen = nil
}

// Child implements apply.Cache. Like the controller's cache, it has only the objects that
// carry the label of some Plan.
func (c *Cluster) Child(_ context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := RefOf(kind, namespace, name)
	c.lock.Lock()
	cached := c.objects[ref].object
	if c.frozen != nil {
		cached = c.frozen[ref].object
	}
	c.lock.Unlock()
	if cached != nil && cached.Label(plan.MemberLabel) == "" {
		cached = nil
	}
	if c.CachedChild != nil {
		return c.CachedChild(ref, cached)
	}
	return cached, nil
}

// RecordChildWrite implements apply.Cache.
func (c *Cluster) RecordChildWrite(_ kube.Kind, object *kube.Object) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.frozen != nil {
		c.frozen[object.Ref()] = record{object: object}
	}
}

// InvalidateChild implements apply.Cache.
func (c *Cluster) InvalidateChild(_ kube.Kind, ref kube.Ref) {
	c.lock.Lock()
	defer c.lock.Unlock()
	delete(c.frozen, ref)
}

// IsChildInvalidated implements apply.Cache. It takes any child that a frozen cache lacks for that.
func (c *Cluster) IsChildInvalidated(_ kube.Kind, ref kube.Ref) bool {
	c.lock.Lock()
	defer c.lock.Unlock()
	_, isCached := c.frozen[ref]
	return c.frozen != nil && !isCached
}

// FetchAs implements apply.Cache. Every client may read everything.
func (c *Cluster) FetchAs(ctx context.Context, _ kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return c.Fetch(ctx, kind, namespace, name)
}

// Fetch returns any object, or nil.
func (c *Cluster) Fetch(_ context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return c.Object(RefOf(kind, namespace, name)), nil
}

// Select returns the objects that match, sorted by namespace and name. An empty namespace
// means all.
func (c *Cluster) Select(_ context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	objects := c.ofKind(kind.GroupKind(), RefOf(kind, namespace, "").Namespace)
	return slices.DeleteFunc(objects, func(object *kube.Object) bool { return !selector.Matches(labels.Set(object.GetLabels())) }), nil
}
