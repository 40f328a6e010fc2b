package conversion

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime"
)

// Anything is the schema of a field that is kept though it is not declared.
var Anything = &structuralschema.Structural{Extensions: structuralschema.Extensions{XPreserveUnknownFields: true}}

// SchemaAt returns nil if the API server would drop the field, or if schema is nil.
func SchemaAt(schema *structuralschema.Structural, path Path) *structuralschema.Structural {
	for _, key := range path {
		if schema == nil {
			break
		}
		if property, declared := schema.Properties[key]; declared {
			schema = &property
		} else {
			schema = OtherFields(schema)
		}
	}
	return schema
}

// OtherFields returns the schema of the fields that an object does not declare, or nil if it keeps none.
func OtherFields(object *structuralschema.Structural) *structuralschema.Structural {
	if object.AdditionalProperties != nil && object.AdditionalProperties.Structural != nil {
		return object.AdditionalProperties.Structural
	}
	if object.XPreserveUnknownFields || object.AdditionalProperties != nil && object.AdditionalProperties.Bool {
		return Anything
	}
	return nil
}

// misfitError says that the result of a rule does not fit the schema of its field.
type misfitError string

func (e misfitError) Error() string { return string(e) }

// checkFit says where a value has another type than its schema, or a field that the schema lacks.
func checkFit(at string, value any, schema *structuralschema.Structural) error {
	if schema == nil {
		return misfitError(fmt.Sprintf("it gives %s, which is not in the schema", at))
	}
	has := typeOf(value)
	if value != nil && schema.Type != "" && schema.Type != has && (schema.Type != "number" || has != "integer") {
		return misfitError(fmt.Sprintf("it gives %s the type %s, and the schema wants %s", at, has, schema.Type))
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := checkFit(at+"."+key, value[key], SchemaAt(schema, Path{key})); err != nil {
				return err
			}
		}
	case []any:
		for i := 0; i < len(value) && schema.Items != nil; i++ {
			if err := checkFit(at+"[*]", value[i], schema.Items); err != nil {
				return err
			}
		}
	}
	return nil
}

func typeOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case int64:
		return "integer"
	default:
		return "number"
	}
}

// sample returns a value with every declared field. sure is false if a part of it could have
// another type.
func sample(schema *structuralschema.Structural) (value any, sure bool) {
	if schema.ValueValidation != nil && len(schema.ValueValidation.Enum) > 0 {
		return schema.ValueValidation.Enum[0].Object, true
	}
	switch schema.Type {
	case "object":
		fields, sure := map[string]any{}, true
		for key, property := range schema.Properties {
			field, isSure := sample(&property)
			fields[key], sure = field, sure && isSure
		}
		return fields, sure
	case "array":
		if schema.Items != nil {
			item, sure := sample(schema.Items)
			return []any{item}, sure
		}
	case "boolean":
		return true, true
	case "integer":
		return int64(1), true
	case "number":
		return 1.5, true
	}
	return "1", schema.Type == "string"
}

// removeDefaults removes the fields of a value that were not written, and that their defaults give back.
func removeDefaults(value, written any, schema *structuralschema.Structural) {
	items, _ := value.([]any)
	writtenItems, _ := written.([]any)
	for i := 0; i < len(items) && len(items) == len(writtenItems) && schema.Items != nil; i++ {
		removeDefaults(items[i], writtenItems[i], schema.Items)
	}
	fields, _ := value.(map[string]any)
	writtenFields, _ := written.(map[string]any)
	for key, field := range fields {
		property := SchemaAt(schema, Path{key})
		if property == nil {
			continue
		}
		byDefault := runtime.DeepCopyJSONValue(property.Default.Object)
		defaulting.Default(byDefault, property)
		if _, isWritten := writtenFields[key]; !isWritten && byDefault != nil && reflect.DeepEqual(byDefault, field) {
			delete(fields, key)
		} else {
			removeDefaults(field, writtenFields[key], property)
		}
	}
}
