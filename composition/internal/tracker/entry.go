package tracker

import (
	"fmt"
	"sync"
	"unique"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

// entry is what an informer keeps of an object: its name, labels and resource version and,
// depending on the view, its content.
type entry struct {
	namespace, name, version string
	labels                   labelList

	full  *kube.Object
	child *packedChild
}

// An entry has only the methods that a Cache and its reflector call. An ObjectMeta would be a
// fifth of all that is kept of a child.

func (e *entry) GetNamespace() string             { return e.namespace }
func (e *entry) GetName() string                  { return e.name }
func (e *entry) GetResourceVersion() string       { return e.version }
func (e *entry) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry) DeepCopyObject() runtime.Object   { return e } // it never changes

func (e *entry) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.namespace, Name: e.name, ResourceVersion: e.version}
}

func (e *entry) GetLabels() map[string]string {
	all := make(map[string]string, len(e.labels))
	for _, label := range e.labels {
		all[label.key.Value()] = label.value.Value()
	}
	return all
}

// labelList implements labels.Labels in a tenth of the memory of a map.
type labelList []struct{ key, value unique.Handle[string] }

func newLabelList(all map[string]string) labelList {
	list := make(labelList, len(all))
	i := 0
	for key, value := range all {
		list[i].key, list[i].value = unique.Make(key), unique.Make(value)
		i++
	}
	return list
}

func (l labelList) Lookup(key string) (value string, exists bool) {
	for _, label := range l {
		if label.key.Value() == key {
			return label.value.Value(), true
		}
	}
	return "", false
}

func (l labelList) Has(key string) bool {
	_, exists := l.Lookup(key)
	return exists
}

func (l labelList) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// packedChild is a child that is kept packed between reconciles, because children take
// most of the controller's memory.
type packedChild struct {
	packed kube.Packed

	mu sync.Mutex
	// unpacked is the decoded child, which reads share until the garbage collector frees
	// it.
	unpacked weak.Pointer[kube.Object]
}

// metadataEntryOf returns what the metadata view keeps of an object.
func metadataEntryOf(raw runtime.Object) (*entry, error) {
	meta, ok := raw.(metav1.Object)
	if !ok {
		return nil, fmt.Errorf("the watch gave a %T", raw)
	}
	// Annotations are left out of the metadata, because kubectl copies a Secret's values
	// into one.
	return &entry{namespace: meta.GetNamespace(), name: meta.GetName(), version: meta.GetResourceVersion(), labels: newLabelList(meta.GetLabels())}, nil
}

// entryOf returns what the informer's view keeps of an object.
func (i *informer) entryOf(raw runtime.Object) (*entry, error) {
	e, err := metadataEntryOf(raw)
	if err != nil {
		return nil, err
	}
	object, _ := raw.(*kube.Object)
	switch i.key.view {
	case fullView:
		e.full = object
	case childView:
		e.child = &packedChild{packed: i.packer.Pack(object), unpacked: weak.Make(object)}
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
