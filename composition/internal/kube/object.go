// Package kube names Kubernetes objects of any kind, and makes API requests about
// them. It caches no objects and makes no decisions.
//
// The invariants are:
//   - An Object may be shared through a cache, so nothing modifies one.
//   - Delete, SetStatus and PatchMetadata fail if the object has changed since it was read.
//   - An object counts as absent only if the server says so of that object. A 404 for its
//     kind is an error.
//   - Every request but a watch has a timeout.
package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"
)

// Ref identifies an object, whatever its API version.
type Ref struct {
	Group, Kind, Namespace, Name string
}

// RefOf returns the identity of an object.
func RefOf(object *unstructured.Unstructured) Ref {
	gvk := object.GroupVersionKind()
	return Ref{Group: gvk.Group, Kind: gvk.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// GroupKind returns the object's kind.
func (r Ref) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}
}

// String names the object as messages do, such as "Deployment shop/web".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Object is a live object. It may be shared through a cache, so it must not be modified.
type Object struct {
	*unstructured.Unstructured

	// Managers replaces metadata.managedFields, which is often more than half of an
	// object.
	Managers []Manager
}

// Manager summarises one entry of managedFields, outside the status.
type Manager struct {
	Name string
	// Applied is true for a server-side apply, and false for an update.
	Applied bool
	// Time is when the manager last changed the object.
	Time time.Time
	// Fields is a digest of the names of the manager's fields and of Time. It
	// holds nothing of their values.
	Fields string
	// Subresource is "scale" or empty.
	Subresource string

	// set is the entry's fieldsV1 as JSON. Objects from one template share one copy of it.
	set unique.Handle[string]
}

// FieldSet returns the manager's fieldsV1, decoded.
func (m Manager) FieldSet() map[string]any {
	if m.set == (unique.Handle[string]{}) {
		return nil
	}
	fields, _ := decodeContent([]byte(m.set.Value())) // an entry may have no fields
	return fields
}

// NewObject wraps decoded JSON, which the caller must not use afterwards. It replaces
// managedFields with Managers.
func NewObject(content map[string]any) *Object {
	object := &Object{Unstructured: &unstructured.Unstructured{Object: content}}
	metadata, _ := content["metadata"].(map[string]any)
	entries, _ := metadata["managedFields"].([]any)
	delete(metadata, "managedFields")
	for _, item := range entries {
		entry, _ := item.(map[string]any)
		if entry["subresource"] != nil && entry["subresource"] != "scale" {
			continue
		}
		name, _ := entry["manager"].(string)
		stamp, _ := entry["time"].(string)
		manager := Manager{Name: unique.Make(name).Value(), Applied: entry["operation"] == string(metav1.ManagedFieldsOperationApply)}
		manager.Time, _ = time.Parse(time.RFC3339, stamp) // the time is optional
		manager.Subresource, _ = entry["subresource"].(string)
		manager.set = fieldSetOf(entry["fieldsV1"])
		if manager.Applied {
			manager.Fields = digestOfJSON(fmt.Appendf(nil, "[%s,%q]", manager.set.Value(), stamp))
		}
		object.Managers = append(object.Managers, manager)
	}
	return object
}

// fieldSetOf returns the JSON of a fieldsV1, which is decoded or a rawFields.
func fieldSetOf(fields any) unique.Handle[string] {
	raw, isRaw := fields.(rawFields)
	if !isRaw {
		encoded, _ := Encode(fields) // decoded JSON always encodes
		return unique.Make(string(encoded))
	}
	if known, ok := fieldSets.Get(raw); ok {
		return known.(unique.Handle[string])
	}
	var decoded any
	_ = json.Unmarshal([]byte(raw), &decoded) // the decoder has found its end, so it is JSON
	set := fieldSetOf(decoded)
	if len(raw) <= largestKeptFields {
		fieldSets.Add(raw, set)
	}
	return set
}

// fieldSets maps a rawFields to its JSON with sorted keys. The objects of one template have the
// same, and it is half of each.
var fieldSets = lru.New(256)

const largestKeptFields = 16 << 10

// Ref returns the object's identity.
func (o *Object) Ref() Ref { return RefOf(o.Unstructured) }

// Label returns the value of one label, or "".
func (o *Object) Label(key string) string { return o.metadataString("labels", key) }

// Annotation returns the value of one annotation, or "".
func (o *Object) Annotation(key string) string { return o.metadataString("annotations", key) }

func (o *Object) metadataString(field, key string) string {
	value, _, _ := unstructured.NestedString(o.Object, "metadata", field, key)
	return value
}

// Deleting says whether the object's deletion has begun.
func (o *Object) Deleting() bool { return o.GetDeletionTimestamp() != nil }

// AppliedFields returns the digest of the fields that a manager applied, or ""
// if it applied none.
func (o *Object) AppliedFields(manager string) string {
	for _, m := range o.Managers {
		if m.Applied && m.Name == manager {
			return m.Fields
		}
	}
	return ""
}

// Digest returns 128 bits of a hash of a decoded JSON value, in hexadecimal.
func Digest(value any) string {
	var digest string
	withEncoded(value, func(text []byte, _ error) { digest = digestOfJSON(text) }) // decoded JSON always encodes
	return digest
}

// digestOfJSON may write past the end of its argument. The line break is part of the digests that are stored.
func digestOfJSON(text []byte) string {
	sum := sha256.Sum256(append(text, '\n'))
	return hex.EncodeToString(sum[:16])
}
