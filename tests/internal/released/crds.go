package released

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// CRDs holds the specs of CustomResourceDefinitions by their names.
type CRDs map[string]apiextensionsv1.CustomResourceDefinitionSpec

// ReadCRDs reads Segue's CRDs from a source tree.
func ReadCRDs(root string) (CRDs, error) {
	dir := filepath.Join(root, "config", "crd", "bases")
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	crds := CRDs{}
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		crds[crd.Name] = crd.Spec
	}
	return crds, nil
}

// BrokenCRDs describes each released kind, version or field that is gone or accepts less.
func BrokenCRDs(released, current CRDs) []string {
	var broken []string
	for name, before := range released {
		after, ok := current[name]
		if !ok {
			broken = append(broken, name+": the CRD is gone")
			continue
		}
		if after.Names.Kind != before.Names.Kind || after.Scope != before.Scope {
			broken = append(broken, name+": the kind or the scope has changed")
		}
		for _, shortName := range without(before.Names.ShortNames, after.Names.ShortNames) {
			broken = append(broken, fmt.Sprintf("%s: the short name %s is gone", name, shortName))
		}
		for _, version := range before.Versions {
			path := name + "/" + version.Name
			i := slices.IndexFunc(after.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
				return v.Name == version.Name && (v.Served || !version.Served)
			})
			if i < 0 {
				broken = append(broken, path+": the version is not served")
				continue
			}
			broken = append(broken, brokenFields(path+" ", version.Schema.OpenAPIV3Schema, after.Versions[i].Schema.OpenAPIV3Schema)...)
		}
	}
	slices.Sort(broken)
	return broken
}

// brokenFields compares the schemas of one field, and of all that it contains. A
// schema is nil where there is no such field.
func brokenFields(path string, before, after *apiextensionsv1.JSONSchemaProps) []string {
	switch {
	case before == nil:
		return nil
	case after == nil:
		return []string{path + ": the field is gone"}
	case after.Type != before.Type || after.XIntOrString != before.XIntOrString:
		return []string{fmt.Sprintf("%s: the type has changed from %q to %q", path, before.Type, after.Type)}
	}

	var broken []string
	if keepsUnknownFields(before) && !keepsUnknownFields(after) {
		broken = append(broken, path+": unknown fields are dropped")
	}
	if len(after.Enum) > 0 {
		if len(before.Enum) == 0 {
			broken = append(broken, path+": the field has become an enum")
		}
		for _, value := range without(enumValues(before), enumValues(after)) {
			broken = append(broken, fmt.Sprintf("%s: the value %s is gone", path, value))
		}
	}
	for _, name := range without(after.Required, before.Required) {
		broken = append(broken, fmt.Sprintf("%s.%s: the field has become required", path, name))
	}
	currentFields := subschemas(after)
	for step, field := range subschemas(before) {
		broken = append(broken, brokenFields(path+step, field, currentFields[step])...)
	}
	return broken
}

// subschemas returns the schemas of an object's fields, a list's items and a map's
// values, each under the text that it adds to a path.
func subschemas(schema *apiextensionsv1.JSONSchemaProps) map[string]*apiextensionsv1.JSONSchemaProps {
	schemas := map[string]*apiextensionsv1.JSONSchemaProps{}
	for name, field := range schema.Properties {
		schemas["."+name] = &field
	}
	if schema.Items != nil {
		schemas["[]"] = schema.Items.Schema
	}
	if schema.AdditionalProperties != nil {
		schemas[".*"] = schema.AdditionalProperties.Schema
	}
	return schemas
}

func keepsUnknownFields(schema *apiextensionsv1.JSONSchemaProps) bool {
	return schema.XPreserveUnknownFields != nil && *schema.XPreserveUnknownFields
}

func enumValues(schema *apiextensionsv1.JSONSchemaProps) []string {
	values := make([]string, len(schema.Enum))
	for i, value := range schema.Enum {
		values[i] = string(value.Raw)
	}
	return values
}

// without returns the items of list that are not in others.
func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(others, item) })
}
