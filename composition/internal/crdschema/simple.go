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

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/internal/fieldpath"
)

// keys returns the path that follows some keys.
func keys(names ...string) fieldpath.Path {
	var path fieldpath.Path
	for _, name := range names {
		path = path.Key(name)
	}
	return path
}

// fieldErrorf returns an error about a field of a declared schema. Its message is the field's
// keys, joined by dots, and then the formatted text.
func fieldErrorf(path fieldpath.Path, format string, args ...any) error {
	names := make([]string, len(path))
	for i, step := range path {
		names[i] = step.Key
	}
	return diag.InField(path, fmt.Errorf("%s%w", strings.Join(names, "."), fmt.Errorf(format, args...)))
}

// fromSimple converts a SimpleSchema. None at all allows any field.
func fromSimple(path fieldpath.Path, raw *apiextensionsv1.JSON, types customTypes) (*apiextensionsv1.JSONSchemaProps, error) {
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
		return nil, fieldErrorf(path, ": %w", err)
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

func decodeFields(path fieldpath.Path, raw *apiextensionsv1.JSON) (map[string]any, error) {
	var fields map[string]any
	if raw != nil {
		if err := json.Unmarshal(raw.Raw, &fields); err != nil {
			return nil, fieldErrorf(path, " is not a map of names to types: %w", err)
		}
	}
	return fields, nil
}

// eachField calls visit for each field that is written as a type and markers, in
// the order of their paths.
func eachField(path fieldpath.Path, declared any, visit func(path fieldpath.Path, text string) error) error {
	switch declared := declared.(type) {
	case string:
		return visit(path, declared)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(declared)) {
			if err := eachField(path.Key(name), declared[name], visit); err != nil {
				return err
			}
		}
		return nil
	default:
		return fieldErrorf(path, ": write a type such as string or \"[]string\", or a map of fields")
	}
}

// checkField converts one field alone. The library would name whichever error it
// met first in map order, so its message would change between reconciles.
func checkField(path fieldpath.Path, text string, types customTypes) error {
	converted, err := simpleschema.ToOpenAPISpec(map[string]any{"": text}, types)
	if err != nil {
		return invalidField(path, text, unwrapped(err))
	}
	field := converted.Properties[""]
	if field.Type != "string" && field.Default != nil && !stdjson.Valid(field.Default.Raw) {
		return fieldErrorf(path, `: the default %s is not JSON; write it like default=true, default=["a"] or default={"a":1}`, field.Default.Raw)
	}
	return nil
}

func invalidField(path fieldpath.Path, text string, cause error) error {
	if strings.HasPrefix(text, "${") {
		return fieldErrorf(path, ": %q is an expression; write its type here, such as string, and the expression in outputs", text)
	}
	return fieldErrorf(path, ": %q is not valid: %w; write a type and markers, such as `integer | default=1`", text, cause)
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

func fromOpenAPI(path fieldpath.Path, raw *apiextensionsv1.JSON) (*apiextensionsv1.JSONSchemaProps, error) {
	var props apiextensionsv1.JSONSchemaProps
	if err := yaml.UnmarshalStrict(raw.Raw, &props); err != nil {
		return nil, fieldErrorf(path, " is not an OpenAPI v3 schema: %w", err)
	}
	props.Type = cmp.Or(props.Type, "object")
	if props.Type != "object" {
		return nil, fieldErrorf(path.Key("type"), " is %s: it describes the facade's spec, so write object", props.Type)
	}
	return &props, nil
}
