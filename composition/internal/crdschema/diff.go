package crdschema

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/composition/internal/conversion"
)

// each is the step of a path to every item of a list, or every value of a map.
const each = "[*]"

// diff is what two schemas alone tell about a change, by path.
type diff struct {
	// breaks says what happens to each field that can no longer hold what it could.
	breaks map[string]string
	// retyped lists those of them that have another type.
	retyped []string
	// defaults holds what a field read as while unset, if that is to change.
	defaults map[string]any
}

func diffOf(from, to *structuralschema.Structural) *diff {
	d := &diff{breaks: map[string]string{}, defaults: map[string]any{}}
	d.fields("", from, to)
	return d
}

func (d *diff) value(path string, from, to *structuralschema.Structural) {
	switch {
	case from == nil:
		return
	case to == nil:
		d.breaks[path] = "is removed"
		return
	case typeOf(to) != typeOf(from) && typeOf(to) != typeOf(conversion.Anything):
		d.breaks[path] = fmt.Sprintf("changes from %s to %s", typeOf(from), typeOf(to))
		d.retyped = append(d.retyped, path)
		return
	case len(from.XListMapKeys) > 0 && len(to.XListMapKeys) > 0 && !slices.Equal(slices.Sorted(slices.Values(from.XListMapKeys)), slices.Sorted(slices.Values(to.XListMapKeys))):
		// The server records by these keys who applied which item.
		d.breaks[path] = "changes the keys of its items"
	case from.XEmbeddedResource && !to.XEmbeddedResource && !to.XPreserveUnknownFields:
		d.breaks[path] = "no longer keeps apiVersion, kind and metadata"
	}
	if from.Default.Object != nil && !reflect.DeepEqual(from.Default.Object, to.Default.Object) {
		value := runtime.DeepCopyJSONValue(from.Default.Object)
		defaulting.Default(value, from)
		d.defaults[path] = value
	}
	if from.Items != nil {
		d.value(path+each, from.Items, cmp.Or(to.Items, conversion.Anything))
	}
	d.fields(path, from, to)
}

func (d *diff) fields(path string, from, to *structuralschema.Structural) {
	for name, property := range from.Properties {
		if path == "" && isMeta(name) {
			continue
		}
		d.value(join(path, name), &property, conversion.SchemaAt(to, conversion.Path{name}))
	}
	before, after := conversion.OtherFields(from), conversion.OtherFields(to)
	switch {
	case before == nil:
	case after == nil && before != conversion.Anything:
		d.breaks[path+each] = "is kept only under declared keys"
	case after == nil:
		d.breaks[cmp.Or(path, ".")] = "no longer keeps fields that it does not declare"
	case before != conversion.Anything || after != conversion.Anything:
		d.value(path+each, before, after)
	}
}

// isMeta says whether the server keeps a top-level field whatever the schema says.
func isMeta(name string) bool { return name == "apiVersion" || name == "kind" || name == "metadata" }

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func typeOf(s *structuralschema.Structural) string {
	if s.XIntOrString {
		return "integer or string"
	}
	return cmp.Or(s.Type, "any type")
}
