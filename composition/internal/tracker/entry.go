package tracker

import (
	"fmt"
	"sync"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/composition/internal/kube"
)

// entry is what an informer keeps of an object: its name, labels and resource version,
// and as much more as its view has.
type entry struct {
	metav1.PartialObjectMetadata

	whole *kube.Object
	child *packedChild
}

// packedChild is a child between passes. Children are most of what the controller holds.
type packedChild struct {
	packed kube.Packed

	mu sync.Mutex
	// unpacked serves the reads that come before the garbage collector.
	unpacked weak.Pointer[kube.Object]
}

// entryOf returns what a view keeps of an object.
func (v view) entryOf(raw runtime.Object) (*entry, error) {
	meta, ok := raw.(metav1.Object)
	if !ok {
		return nil, fmt.Errorf("the watch gave a %T", raw)
	}
	// Annotations are dropped with the rest: kubectl copies a Secret's values into one.
	e := &entry{}
	e.Namespace, e.Name, e.ResourceVersion, e.Labels = meta.GetNamespace(), meta.GetName(), meta.GetResourceVersion(), meta.GetLabels()
	if object, _ := raw.(*kube.Object); v == wholeView {
		e.whole = object
	} else if v == childView {
		e.child = &packedChild{packed: object.Pack(), unpacked: weak.Make(object)}
	}
	return e, nil
}

// object returns nil for no entry, and for one of the metadata view.
func (e *entry) object() *kube.Object {
	if e == nil {
		return nil
	} else if e.child == nil {
		return e.whole
	}
	e.child.mu.Lock()
	defer e.child.mu.Unlock()
	object := e.child.unpacked.Value()
	if object == nil {
		object = e.child.packed.Unpack()
		e.child.unpacked = weak.Make(object)
	}
	return object
}
