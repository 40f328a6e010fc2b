package specdoc

import (
	stdjson "encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/internal/fieldpath"
)

// decode fills spec from the document's JSON form. It checks the shape itself
// first, since the JSON decoder's errors give neither list indexes nor a remedy.
func (d *Document) decode(data []byte, spec any) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return d.Errorf(nil, "%v", err)
	}
	if err := d.checkShape(value, reflect.TypeOf(spec), nil); err != nil {
		return err
	}
	if err := json.Unmarshal(data, spec); err != nil {
		return d.Errorf(nil, "%v", err)
	}
	return nil
}

func (d *Document) checkShape(value any, want reflect.Type, at fieldpath.Path) error {
	if value == nil || reflect.PointerTo(want).Implements(reflect.TypeFor[stdjson.Unmarshaler]()) {
		return nil
	}
	switch want.Kind() {
	case reflect.Pointer:
		return d.checkShape(value, want.Elem(), at)
	case reflect.Struct:
		return d.checkStruct(value, want, at)
	case reflect.Slice:
		items, ok := value.([]any)
		if !ok {
			return d.Errorf(at, "expected a list")
		}
		for i, item := range items {
			if err := d.checkShape(item, want.Elem(), at.Index(i)); err != nil {
				return err
			}
		}
	case reflect.Map:
		entries, ok := value.(map[string]any)
		if !ok {
			return d.Errorf(at, "expected a map")
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if err := d.checkShape(entries[key], want.Elem(), at.Key(key)); err != nil {
				return err
			}
		}
	case reflect.Int32:
		if n, ok := value.(int64); !ok || n != int64(int32(n)) {
			return d.Errorf(at, "expected a whole number of at most 32 bits")
		}
	case reflect.String:
		if _, ok := value.(string); !ok {
			return d.Errorf(at, "expected a string; put the value in quotes")
		}
	}
	return nil
}

func (d *Document) checkStruct(value any, want reflect.Type, at fieldpath.Path) error {
	var names []string
	for field := range want.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return d.Errorf(at, "expected a map with the fields %s", strings.Join(names, ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		index := slices.Index(names, name)
		if index < 0 {
			return d.Errorf(at.Key(name), "unknown field; the fields here are %s", strings.Join(names, ", "))
		}
		if err := d.checkShape(fields[name], want.Field(index).Type, at.Key(name)); err != nil {
			return err
		}
	}
	return nil
}
