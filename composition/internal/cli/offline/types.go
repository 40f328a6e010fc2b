package offline

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/facadeschema"
	"github.com/segue-project/segue/internal/fieldpath"
)

// checkType lists the fields of a built-in object that its Go type does not have, or has
// with another type. Only a server knows which fields are required and which values are allowed.
func checkType(object *unstructured.Unstructured) []refusal {
	goType := kube.BuiltInTypes()[object.GroupVersionKind()]
	if goType == nil {
		return nil
	}
	return checkValue(nil, object.Object, goType)
}

// checkValue walks maps and lists itself, since a decoder stops at the first value
// of a wrong type, and does not say in which item of a list that is.
func checkValue(at fieldpath.Path, value any, goType reflect.Type) (refusals []refusal) {
	for goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	kind := goType.Kind()
	switch {
	case facadeschema.DecodesItself(goType):
	case isList && kind == reflect.Slice:
		for i, item := range items {
			refusals = append(refusals, checkValue(at.Index(i), item, goType.Elem())...)
		}
		return refusals
	case isMap && kind == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			refusals = append(refusals, checkValue(at.Key(key), fields[key], goType.Elem())...)
		}
		return refusals
	case isMap && kind == reflect.Struct:
		return checkFields(at, fields, facadeschema.JSONFields(goType))
	}
	encoded, _ := json.Marshal(value) // decoded JSON always encodes
	err := kjson.UnmarshalCaseSensitivePreserveInts(encoded, reflect.New(goType).Interface())
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Type == goType {
		err = fmt.Errorf("expected %s", expectation(goType))
	}
	return []refusal{{diag.ObjectRefused, at.String(), fmt.Sprintf("%s: %v", at, err)}}
}

func checkFields(at fieldpath.Path, fields map[string]any, known map[string]reflect.Type) (refusals []refusal) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if goType, ok := known[key]; ok {
			refusals = append(refusals, checkValue(at.Key(key), fields[key], goType)...)
			continue
		}
		hint := "check its spelling and its indentation"
		if len(known) > 0 {
			if name, ok := facadeschema.Nearest(key, slices.Sorted(maps.Keys(known))); ok {
				hint = fmt.Sprintf("did you mean %s?", at.Key(name))
			}
		}
		refusals = append(refusals, refusal{diag.UnknownField, at.Key(key).String(), fmt.Sprintf("unknown field %s (%s)", at.Key(key), hint)})
	}
	return refusals
}

func expectation(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.String:
		return "a string; put the value in quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Int32, reflect.Int64:
		return fmt.Sprintf("a whole number of at most %d bits, without quotes", goType.Bits())
	case reflect.Float64:
		return "a number, without quotes"
	case reflect.Slice:
		if goType.Elem().Kind() == reflect.Uint8 {
			return "a string in base64"
		}
		return "a list"
	default:
		return "a map"
	}
}
