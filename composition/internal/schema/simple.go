package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubernetes-sigs/kro/pkg/simpleschema"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// fromSimple converts a SimpleSchema. None at all allows any field.
func fromSimple(path string, raw *apiextensionsv1.JSON) (*apiextensionsv1.JSONSchemaProps, error) {
	var fields map[string]any
	if raw != nil {
		if err := json.Unmarshal(raw.Raw, &fields); err != nil {
			return nil, fmt.Errorf("%s is not a map of field names to types: %w", path, err)
		}
	}
	if len(fields) == 0 {
		return &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}, nil
	}
	if err := checkFields(path, fields); err != nil {
		return nil, err
	}
	return simpleschema.ToOpenAPISpec(fields, nil)
}

// checkFields converts each field alone. The library would name whichever fault
// it met first in map order, so its message would change from pass to pass.
func checkFields(path string, fields map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var err error
		switch field := fields[name].(type) {
		case map[string]any:
			err = checkFields(path+"."+name, field)
		case string:
			if _, err = simpleschema.ToOpenAPISpec(map[string]any{name: field}, nil); err != nil {
				err = fmt.Errorf("%s.%s: %q is not valid: %w; write a type and markers, such as `integer | default=1`", path, name, field, unwrapped(err))
			}
		default:
			err = fmt.Errorf("%s.%s: write a type such as string or \"[]string\", or a map of fields", path, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
	props.Type = cmp.Or(props.Type, "object")
	return &props, nil
}
