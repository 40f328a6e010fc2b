package facadeschema

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
)

// OfType returns the whole object of a built-in kind, from its Go type.
func OfType(goType reflect.Type) Field {
	return Field{schema: schemaOf(goType, map[reflect.Type]*schema{})}
}

// schemaOf returns nil for a type that may hold anything. structs holds the schemas made so far,
// since a type may contain itself.
func schemaOf(goType reflect.Type, structs map[reflect.Type]*schema) *schema {
	if DecodesItself(goType) {
		return nil
	}
	switch goType.Kind() {
	case reflect.Pointer:
		return schemaOf(goType.Elem(), structs)
	case reflect.String:
		return text
	case reflect.Bool:
		return boolean
	case reflect.Int32, reflect.Int64:
		return integer
	case reflect.Slice:
		return &schema{Type: Array, Items: schemaOf(goType.Elem(), structs)}
	case reflect.Map:
		return &schema{Type: Object, Additional: additional{allowed: true, schema: schemaOf(goType.Elem(), structs)}}
	case reflect.Struct:
		if structs[goType] == nil {
			structs[goType] = &schema{Type: Object, Properties: fields{}}
			for name, fieldType := range JSONFields(goType) {
				structs[goType].Properties[name] = schemaOf(fieldType, structs)
			}
		}
		return structs[goType]
	default:
		return nil
	}
}

// DecodesItself says whether a type has a JSON form of its own, which its fields do not show.
func DecodesItself(goType reflect.Type) bool {
	return reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// JSONFields returns a struct's fields by their names in JSON.
func JSONFields(goType reflect.Type) map[string]reflect.Type {
	byName := map[string]reflect.Type{}
	for field := range goType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			maps.Copy(byName, JSONFields(field.Type))
		case name != "" && name != "-":
			byName[name] = field.Type
		}
	}
	return byName
}
