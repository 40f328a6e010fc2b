package memory

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/segue-project/segue/composition/internal/kube"
)

// existing returns the object of a request, if it meets the request's preconditions.
func (c *Cluster) existing(request Request) (record, error) {
	current := c.record(request.Ref)
	switch {
	case current.object == nil:
		return record{}, notFound(request.Ref)
	case request.UID != "" && request.UID != current.object.GetUID():
		return record{}, conflict(request.Ref, "its UID is not that of the precondition")
	case request.ResourceVersion != "" && request.ResourceVersion != current.object.GetResourceVersion():
		return record{}, conflict(request.Ref, "the object has been modified")
	}
	return current, nil
}

// apply is a forced server-side apply. As on a real server, a resource version is a
// precondition only if the object exists.
func (c *Cluster) apply(request Request, applied *unstructured.Unstructured, manager string) (*kube.Object, error) {
	current := c.record(request.Ref)
	switch {
	case current.object == nil && request.UID != "":
		return nil, conflict(request.Ref, "no object has the UID that was given")
	case current.object == nil:
	case request.ResourceVersion != "" && request.ResourceVersion != current.object.GetResourceVersion():
		return nil, conflict(request.Ref, "the object has been modified")
	case request.UID != "" && request.UID != current.object.GetUID():
		cause := field.Invalid(field.NewPath("metadata", "uid"), request.UID, "field is immutable")
		return nil, apierrors.NewInvalid(request.Ref.GroupKind(), request.Ref.Name, field.ErrorList{cause})
	}
	applied.SetNamespace(request.Ref.Namespace)
	fields, live, err := fieldManager(current, applied.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	next, err := fields.Apply(live, applied, manager, true)
	if err != nil {
		return nil, err
	}
	return c.commit(current, next, request.DryRun)
}

// update stores next in place of current, and gives the changed fields to a manager.
func (c *Cluster) update(current record, next *unstructured.Unstructured, manager string, dryRun bool) (*kube.Object, error) {
	fields, live, err := fieldManager(current, next.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	updated, err := fields.Update(live, next, manager)
	if err != nil {
		return nil, err
	}
	return c.commit(current, updated, dryRun)
}

// delete returns what finalizers hold of the object, or nil if it is gone.
func (c *Cluster) delete(request Request) (*kube.Object, error) {
	current, err := c.existing(request)
	if err != nil {
		return nil, err
	}
	if len(current.object.GetFinalizers()) == 0 {
		c.Remove(request.Ref)
		return nil, nil
	}
	next := current.whole()
	if !current.object.Deleting() {
		next.SetDeletionTimestamp(new(metav1.Now()))
	}
	return c.commit(current, next, false)
}

// commit sets the metadata that a server sets, validates the object and stores it. A write
// that changes nothing keeps the resource version.
func (c *Cluster) commit(current record, written runtime.Object, dryRun bool) (*kube.Object, error) {
	next, ok := written.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("the field manager has returned a %T", written)
	}
	serial := c.nextSerial()
	setServerMetadata(next, current.object, serial)
	if current.object != nil && reflect.DeepEqual(next.Object, current.whole().Object) {
		return current.object, nil
	}
	if !dryRun {
		next.SetResourceVersion(serial)
	}
	stored := record{fields: next.GetManagedFields()}
	stored.object = kube.NewObject(next.Object)
	if c.Validate != nil {
		if err := c.Validate(current.object, stored.object); err != nil {
			return nil, err
		}
	}

	c.lock.Lock()
	defer c.lock.Unlock()
	switch {
	case dryRun:
	case stored.object.Deleting() && len(stored.object.GetFinalizers()) == 0:
		delete(c.objects, stored.object.Ref())
	default:
		c.objects[stored.object.Ref()] = stored
	}
	return stored.object, nil
}

func (c *Cluster) nextSerial() string {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.serial++
	return strconv.Itoa(c.serial)
}

// setServerMetadata gives next the identity of current or, if that is nil, a new one.
func setServerMetadata(next *unstructured.Unstructured, current *kube.Object, serial string) {
	if len(next.GetFinalizers()) == 0 {
		next.SetFinalizers(nil)
	}
	if len(next.GetOwnerReferences()) == 0 {
		next.SetOwnerReferences(nil)
	}
	if current == nil {
		next.SetUID(types.UID("uid-" + serial))
		next.SetResourceVersion("")
		next.SetCreationTimestamp(metav1.Now())
		next.SetGeneration(1)
		return
	}
	next.SetUID(current.GetUID())
	next.SetResourceVersion(current.GetResourceVersion())
	next.SetCreationTimestamp(current.GetCreationTimestamp())
	next.SetGeneration(current.GetGeneration())
	if !reflect.DeepEqual(specOf(next.Object), specOf(current.Object)) {
		next.SetGeneration(current.GetGeneration() + 1)
	}
}

// specOf returns the fields whose change makes a new generation.
func specOf(content map[string]any) map[string]any {
	spec := maps.Clone(content)
	delete(spec, "apiVersion")
	delete(spec, "metadata")
	delete(spec, "status")
	return spec
}

// fieldManager returns the API server's own field manager for a kind, and the live object
// as that expects it.
func fieldManager(current record, gvk schema.GroupVersionKind) (*managedfields.FieldManager, *unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	if current.object != nil {
		live = current.whole()
	}
	live.SetGroupVersionKind(gvk)
	scheme := schemaless{}
	fields, err := managedfields.NewDefaultFieldManager(managedfields.NewDeducedTypeConverter(), scheme, scheme, scheme, gvk, gvk.GroupVersion(), "", nil)
	return fields, live, err
}

// schemaless is a scheme in which all versions of a kind are alike, and none has defaults.
type schemaless struct{ runtime.ObjectConvertor }

func (schemaless) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func (schemaless) Default(runtime.Object) {}

func (schemaless) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(gvk)
	return object, nil
}

// normalize returns a copy of a value as a server would decode it.
func normalize(value any) (*unstructured.Unstructured, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoded := &unstructured.Unstructured{}
	return decoded, json.Unmarshal(encoded, &decoded.Object)
}

func notFound(ref kube.Ref) error {
	return apierrors.NewNotFound(schema.GroupResource{Group: ref.Group, Resource: ref.Kind}, ref.Name)
}

func conflict(ref kube.Ref, why string) error {
	return apierrors.NewConflict(schema.GroupResource{Group: ref.Group, Resource: ref.Kind}, ref.Name, errors.New(why))
}
