package crdschema

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubernetes-sigs/kro/pkg/simpleschema"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// fromSimple converts a SimpleSchema. None at all allows any field.
func fromSimple(path string, raw *apiextensionsv1.JSON, types customTypes) (*apiextensionsv1.JSONSchemaProps, error) {
	fields, err := decodeFields(path, raw)
	if err != nil {
		return nil, err
	}
	if len(fields) == 0 {
		return &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}, nil
	}
	if err := types.check(path, fields); err != nil {
		return nil, err
	}
	converted, err := simpleschema.ToOpenAPISpec(fields, types)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	eachSchema(converted, func(s *apiextensionsv1.JSONSchemaProps) {
		// A field is listed twice if both it and its type say that it is required.
		s.Required = slices.Compact(s.Required)
		if s.AdditionalProperties != nil {
			// Decoding sets this. Without it, the validator refuses every key of a map.
			s.AdditionalProperties.Allows = true
		}
		if s.Type == "string" && s.Default != nil && !stdjson.Valid(s.Default.Raw) {
			// The library puts quotes around a text, and escapes nothing in it.
			s.Default.Raw, _ = json.Marshal(string(s.Default.Raw[1 : len(s.Default.Raw)-1])) // a string always encodes
		}
		if len(s.XValidations) > 0 && isEmptyObject(s.Default) {
			s.Default = emptyDefault(s)
		}
	})
	return converted, nil
}

func decodeFields(path string, raw *apiextensionsv1.JSON) (map[string]any, error) {
	var fields map[string]any
	if raw != nil {
		if err := json.Unmarshal(raw.Raw, &fields); err != nil {
			return nil, fmt.Errorf("%s is not a map of names to types: %w", path, err)
		}
	}
	return fields, nil
}

// eachField calls visit for each field that is written as a type and markers, in
// the order of their paths.
func eachField(path string, declared any, visit func(path, text string) error) error {
	switch declared := declared.(type) {
	case string:
		return visit(path, declared)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(declared)) {
			if err := eachField(path+"."+name, declared[name], visit); err != nil {
				return err
			}
		}
		return nil
	default:
		return fmt.Errorf("%s: write a type such as string or \"[]string\", or a map of fields", path)
	}
}

// checkField converts one field alone. The library would name whichever fault it
// met first in map order, so its message would change from pass to pass.
func checkField(path, text string, types customTypes) error {
	converted, err := simpleschema.ToOpenAPISpec(map[string]any{"": text}, types)
	if err != nil {
		return invalidField(path, text, unwrapped(err))
	}
	if field := converted.Properties[""]; field.Type != "string" && field.Default != nil && !stdjson.Valid(field.Default.Raw) {
		return fmt.Errorf(`%s: the default %s is not JSON; write it like default=true, default=["a"] or default={"a":1}`, path, field.Default.Raw)
	}
	return nil
}

func invalidField(path, text string, cause error) error {
	if strings.HasPrefix(text, "${") {
		return fmt.Errorf("%s: %q is an expression; write its type here, such as string, and the expression in outputs", path, text)
	}
	return fmt.Errorf("%s: %q is not valid: %w; write a type and markers, such as `integer | default=1`", path, text, cause)
}

// eachSchema visits the schemas of a value and of all its parts, the parts first.
func eachSchema(s *apiextensionsv1.JSONSchemaProps, visit func(*apiextensionsv1.JSONSchemaProps)) {
	for name, property := range s.Properties {
		eachSchema(&property, visit)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		eachSchema(s.Items.Schema, visit)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		eachSchema(s.AdditionalProperties.Schema, visit)
	}
	visit(s)
}

// unwrapped drops the library's mention of the field.
func unwrapped(err error) error {
	return cmp.Or(errors.Unwrap(err), err)
}

func fromOpenAPI(path string, raw *apiextensionsv1.JSON) (*apiextensionsv1.JSONSchemaProps, error) {
	var props apiextensionsv1.JSONSchemaProps
	if err := yaml.UnmarshalStrict(raw.Raw, &props); err != nil {
		return nil, fmt.Errorf("%s is not an OpenAPI v3 schema: %w", path, err)
	}
	if props.Type = cmp.Or(props.Type, "object"); props.Type != "object" {
		return nil, fmt.Errorf("%s.type is %s: it describes the facade's spec, so write object", path, props.Type)
	}
	return &props, nil
}
