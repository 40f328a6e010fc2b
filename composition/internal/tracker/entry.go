package tracker

import (
	"fmt"
	"sync"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/composition/internal/kube"
)

// entry is what an informer keeps of an object: its name, labels and resource version and,
// depending on the view, its content.
type entry struct {
	metav1.PartialObjectMetadata

	full  *kube.Object
	child *packedChild
}

// packedChild is a child that is kept as JSON between reconciles, because children take
// most of the controller's memory.
type packedChild struct {
	packed kube.Packed

	mu sync.Mutex
	// unpacked is the decoded child, which reads share until the garbage collector frees
	// it.
	unpacked weak.Pointer[kube.Object]
}

// entryOf returns what a view keeps of an object.
func (v view) entryOf(raw runtime.Object) (*entry, error) {
	meta, ok := raw.(metav1.Object)
	if !ok {
		return nil, fmt.Errorf("the watch gave a %T", raw)
	}
	// Annotations are left out of the metadata, because kubectl copies a Secret's values
	// into one.
	e := &entry{}
	e.ObjectMeta = metav1.ObjectMeta{Namespace: meta.GetNamespace(), Name: meta.GetName(), ResourceVersion: meta.GetResourceVersion(), Labels: meta.GetLabels()}
	object, _ := raw.(*kube.Object)
	switch v {
	case fullView:
		e.full = object
	case childView:
		e.child = &packedChild{packed: object.Pack(), unpacked: weak.Make(object)}
	}
	return e, nil
}

// object returns the entry's content. It returns nil for a nil entry, and in the metadata
// view.
func (e *entry) object() *kube.Object {
	if e == nil {
		return nil
	}
	if e.child == nil {
		return e.full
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
