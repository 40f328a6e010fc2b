// Package memory is an API server in memory, and a pipeline target over it. segue render
// keeps its objects here, and unit tests run the code that applies and deletes against it.
//
// Its invariants:
//   - A request has the preconditions, the field management and the finalizers of a real one.
//   - Put stores an object as it is given. Only requests, Create and Edit add what a server adds.
//   - A stored object is never changed. A write stores a new one.
//
// It has no schemas and runs no controllers. So it sets no defaults, every list is atomic,
// and deleting a Namespace, a CRD or an owner deletes nothing else.
package memory

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Cluster implements kube.Interface, apply.Cache and the reads of a render. It is safe for
// concurrent use, but its hooks must not be set while a request is under way.
type Cluster struct {
	client
	Hooks

	// requestLock lets one request run at a time, with its hooks.
	requestLock sync.Mutex

	// lock guards the fields below.
	lock    sync.Mutex
	kinds   []kube.Kind
	objects map[kube.Ref]record
	// frozen is what the cache holds while it lags, and is otherwise nil.
	frozen map[kube.Ref]record
	// serial is the last number that was given out as a resource version or in a UID.
	serial int
}

// record is a stored object with its managedFields, which a kube.Object only summarises.
type record struct {
	object *kube.Object
	fields []metav1.ManagedFieldsEntry
}

// NewCluster returns a cluster that has no objects, and serves the common built-in kinds
// and Segue's own.
func NewCluster() *Cluster {
	// No object may have the resource version 1, which makes an apply create-only.
	c := &Cluster{kinds: defaultKinds(), objects: map[kube.Ref]record{}, serial: 100}
	c.client = client{cluster: c}
	return c
}

// Put stores an object exactly as it is given. It is no request, so no hook sees it.
func (c *Cluster) Put(object *kube.Object) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.objects[object.Ref()] = record{object: object}
}

// Object returns a stored object, or nil. It is no request, and the cache has no part in it.
func (c *Cluster) Object(ref kube.Ref) *kube.Object { return c.record(ref).object }

// Objects returns all the stored objects, sorted by kind, namespace and name.
func (c *Cluster) Objects() []*kube.Object {
	return c.matching(func(kube.Ref) bool { return true })
}

// Remove makes an object vanish, whatever its finalizers. It is no request.
func (c *Cluster) Remove(ref kube.Ref) {
	c.lock.Lock()
	defer c.lock.Unlock()
	delete(c.objects, ref)
}

// Create creates an object as another field manager would, in place of any that has its
// name. The object gets a UID and a resource version. It is no request.
func (c *Cluster) Create(manager string, content map[string]any) (*kube.Object, error) {
	next, err := normalize(content)
	if err != nil {
		return nil, err
	}
	return c.update(record{}, next, manager, false)
}

// Edit changes an object as another field manager would. It is no request.
func (c *Cluster) Edit(manager string, ref kube.Ref, change func(*unstructured.Unstructured)) (*kube.Object, error) {
	current := c.record(ref)
	if current.object == nil {
		return nil, notFound(ref)
	}
	next := current.whole()
	change(next)
	next, err := normalize(next.Object)
	if err != nil {
		return nil, err
	}
	return c.update(current, next, manager, false)
}

func (c *Cluster) record(ref kube.Ref) record {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.objects[ref]
}

// matching returns the objects whose identity matches, sorted.
func (c *Cluster) matching(match func(kube.Ref) bool) []*kube.Object {
	c.lock.Lock()
	defer c.lock.Unlock()
	refs := slices.DeleteFunc(slices.Collect(maps.Keys(c.objects)), func(ref kube.Ref) bool { return !match(ref) })
	slices.SortFunc(refs, func(a, b kube.Ref) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	objects := make([]*kube.Object, len(refs))
	for i, ref := range refs {
		objects[i] = c.objects[ref].object
	}
	return objects
}

// ofKind returns the objects of a kind in one namespace or, for "", in all.
func (c *Cluster) ofKind(kind schema.GroupKind, namespace string) []*kube.Object {
	return c.matching(func(ref kube.Ref) bool {
		return ref.GroupKind() == kind && (namespace == "" || ref.Namespace == namespace)
	})
}

// whole returns a copy of the object that has its managedFields.
func (r record) whole() *unstructured.Unstructured {
	whole := r.object.DeepCopy()
	whole.SetManagedFields(r.fields)
	return whole
}

// RefOf names an object. If the kind's scope is only assumed, any namespace is believed.
func RefOf(kind kube.Kind, namespace, name string) kube.Ref {
	kind.Namespaced = kind.Namespaced || kind.Assumed
	return kind.Ref(namespace, name)
}
