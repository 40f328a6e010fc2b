package conversion

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// ConvertFields returns a set of managed fields of a previous version as the current one names them.
// object is the facade, in the current version.
func (c *Converter) ConvertFields(fields *metav1.FieldsV1, previous string, object map[string]any) *metav1.FieldsV1 {
	var before, after map[string]any
	encoded, _ := json.Marshal(fields) // the API's types always encode
	if c.versions[previous] == nil || json.Unmarshal(encoded, &before) != nil || json.Unmarshal(encoded, &after) != nil || after == nil {
		return fields
	}
	up := c.versions[previous].up
	for _, path := range up.named {
		unstructured.RemoveNestedField(after, managedPath(path)...)
	}
	for _, move := range up.moves {
		owned, found, _ := unstructured.NestedFieldNoCopy(before, managedPath(move.from)...)
		if value, _, _ := unstructured.NestedFieldNoCopy(object, move.to...); move.expression != nil {
			owned = fieldsOf(value)
		}
		if found {
			_ = unstructured.SetNestedField(after, owned, managedPath(move.to)...) // a set holds only maps
		}
	}
	converted := &metav1.FieldsV1{}
	encoded, _ = json.Marshal(after)
	_ = json.Unmarshal(encoded, converted)
	return converted
}

func managedPath(path Path) []string {
	keys := slices.Clone(path)
	for i, key := range keys {
		keys[i] = "f:" + key
	}
	return keys
}

// fieldsOf returns the set of all the fields of a value.
func fieldsOf(value any) map[string]any {
	set := map[string]any{}
	fields, _ := value.(map[string]any)
	for key, field := range fields {
		set["f:"+key] = fieldsOf(field)
	}
	return set
}

// VersionOf returns the version of an apiVersion.
func VersionOf(apiVersion string) string { return apiVersion[strings.LastIndex(apiVersion, "/")+1:] }
