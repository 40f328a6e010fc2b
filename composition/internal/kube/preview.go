package kube

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
)

// CheckUpdate returns what the server would store if an object had other content, labels
// and annotations. It is a dry run, and needs only the permission to patch.
func (c *Client) CheckUpdate(ctx context.Context, kind Kind, live *Object, content map[string]any) (*Object, error) {
	body, err := json.Marshal(replaceContent(live, content))
	if err != nil {
		return nil, err
	}
	return sendForObject(ctx, c.forKind(c.rest.Patch(types.JSONPatchType), kind, live.GetNamespace()).Name(live.GetName()).
		Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict).Body(body))
}

// replaceContent returns the JSON patch that gives an object other content, labels and annotations.
func replaceContent(live *Object, content map[string]any) []operation {
	var operations []operation
	set := func(prefix string, from, to map[string]any, keys []string) {
		for _, key := range keys {
			if to[key] != nil {
				operations = append(operations, operation{Op: "add", Path: prefix + key, Value: to[key]})
			} else if from[key] != nil {
				operations = append(operations, operation{Op: "remove", Path: prefix + key})
			}
		}
	}
	fields := maps.Clone(live.Object)
	maps.Copy(fields, content)
	delete(fields, "metadata")
	delete(fields, "status")
	set("/", live.Object, content, slices.Sorted(maps.Keys(fields)))
	from, _ := live.Object["metadata"].(map[string]any)
	to, _ := content["metadata"].(map[string]any)
	set("/metadata/", from, to, []string{"labels", "annotations"})
	return operations
}

// ManagedFields returns the entries that Managers summarises, without their times and versions.
func (o *Object) ManagedFields() []metav1.ManagedFieldsEntry {
	var entries []metav1.ManagedFieldsEntry
	for _, manager := range o.Managers {
		entry := metav1.ManagedFieldsEntry{Manager: manager.Name, Operation: metav1.ManagedFieldsOperationUpdate, Subresource: manager.Subresource}
		if manager.Applied {
			entry.Operation = metav1.ManagedFieldsOperationApply
		}
		set, _ := json.Marshal(manager.FieldSet()) // decoded JSON always encodes
		entry.FieldsV1 = metav1.NewFieldsV1(string(set))
		entries = append(entries, entry)
	}
	return entries
}

// WithManagedFields returns a copy of the object that has other managers, without a request.
func (o *Object) WithManagedFields(entries []metav1.ManagedFieldsEntry) *Object {
	object := o.DeepCopy()
	object.SetManagedFields(entries)
	return NewObject(object.Object)
}

// patched returns the object with a merge patch applied to its metadata, without a
// request.
func (o *Object) patched(metadata map[string]any) (*Object, error) {
	var patch map[string]any
	encoded, err := json.Marshal(map[string]any{"metadata": metadata})
	if err == nil {
		err = json.Unmarshal(encoded, &patch)
	}
	object := NewObject(Merge(o.Object, patch))
	object.Managers = o.Managers
	return object, err
}

// Merge applies a JSON merge patch. It changes neither argument, and the result
// shares with base what the patch does not name.
func Merge(base, patch map[string]any) map[string]any {
	merged := make(map[string]any, len(base)+len(patch))
	maps.Copy(merged, base)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case map[string]any:
			inner, _ := merged[key].(map[string]any)
			merged[key] = Merge(inner, value)
		default:
			merged[key] = value
		}
	}
	return merged
}
