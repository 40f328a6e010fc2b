package files

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// value is parsed data and the line of the file where it starts.
type value struct {
	data any
	line int
	// node, if not nil, gives the lines of the data's parts relative to its own.
	node *yaml.Node
}

// objects returns the object that the value is, or those that it lists.
func (v value) objects(in *file) ([]Document, *lineError) {
	switch data := v.data.(type) {
	case []any:
		return v.items(in, data)
	case map[string]any:
		kind, _ := data["kind"].(string)
		items, isSlice := data["items"].([]any)
		if isSlice && strings.HasSuffix(kind, "List") || kind == "List" && data["items"] == nil {
			return v.field("items").items(in, items)
		}
		f := v.checkIdentity(data)
		if f != nil {
			return nil, f
		}
		return []Document{{Object: &unstructured.Unstructured{Object: data}, File: in.name, Line: v.line, Source: v.source(in)}}, nil
	default:
		return nil, &lineError{v.line, `expected a Kubernetes object, with "apiVersion: ..." and "kind: ..."`}
	}
}

func (v value) items(in *file, items []any) ([]Document, *lineError) {
	var documents []Document
	for i, data := range items {
		item := v.child(i)
		item.data = data
		objects, f := item.objects(in)
		if f != nil {
			return nil, f
		}
		documents = append(documents, objects...)
	}
	return documents, nil
}

// checkIdentity checks the fields that say which object this is, because
// Unstructured reads one of the wrong type as empty.
func (v value) checkIdentity(object map[string]any) *lineError {
	for _, key := range []string{"apiVersion", "kind"} {
		text, _ := object[key].(string)
		if text == "" {
			return &lineError{v.field(key).line, fmt.Sprintf("the object has no %s; a Kubernetes object needs apiVersion and kind, both as text", key)}
		}
	}
	metadata, isMap := object["metadata"].(map[string]any)
	if !isMap && object["metadata"] != nil {
		return &lineError{v.field("metadata").line, `metadata must be a map, such as "metadata: {name: example}"`}
	}
	for _, key := range []string{"name", "namespace"} {
		_, isText := metadata[key].(string)
		if !isText && metadata[key] != nil {
			return &lineError{v.field("metadata").field(key).line, fmt.Sprintf("metadata.%s reads as %v, which is not text; put it in quotes", key, metadata[key])}
		}
	}
	return nil
}

// field returns the position of a map's value, or the map's own if it has none.
func (v value) field(key string) value {
	if v.node != nil && v.node.Kind == yaml.MappingNode {
		for i := 0; i < len(v.node.Content); i += 2 {
			if v.node.Content[i].Value == key {
				return v.child(i + 1)
			}
		}
	}
	return value{line: v.line}
}

func (v value) child(i int) value {
	if v.node == nil || i >= len(v.node.Content) {
		return value{line: v.line}
	}
	node := v.node.Content[i]
	return value{node: node, line: v.line + node.Line - v.node.Line}
}
