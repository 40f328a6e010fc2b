// Package jsonschema turns CRDs into a JSON Schema for editors.
//
// The schema accepts every file that the API server would. It refuses unknown fields, as kubectl
// does. It leaves out the CEL rules, which no editor can run.
package jsonschema

import (
	"encoding/json"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// schema is the part of JSON Schema, draft 7, that a CRD needs.
type schema struct {
	Schema      string `json:"$schema,omitempty"`
	Description string `json:"description,omitempty"`
	// Type lists the types that a value may have. It is empty for any.
	Type    []string               `json:"type,omitempty"`
	Enum    []apiextensionsv1.JSON `json:"enum,omitempty"`
	Default *apiextensionsv1.JSON  `json:"default,omitempty"`

	Pattern          string   `json:"pattern,omitempty"`
	MinLength        *int64   `json:"minLength,omitempty"`
	MaxLength        *int64   `json:"maxLength,omitempty"`
	Minimum          *float64 `json:"minimum,omitempty"`
	Maximum          *float64 `json:"maximum,omitempty"`
	ExclusiveMinimum *float64 `json:"exclusiveMinimum,omitempty"`
	ExclusiveMaximum *float64 `json:"exclusiveMaximum,omitempty"`

	Items    *schema `json:"items,omitempty"`
	MinItems *int64  `json:"minItems,omitempty"`
	MaxItems *int64  `json:"maxItems,omitempty"`

	Properties map[string]*schema `json:"properties,omitempty"`
	Required   []string           `json:"required,omitempty"`
	// AdditionalProperties is a schema, or false.
	AdditionalProperties json.RawMessage `json:"additionalProperties,omitempty"`

	AllOf []*schema `json:"allOf,omitempty"`
	If    *schema   `json:"if,omitempty"`
	Then  *schema   `json:"then,omitempty"`
}

// For returns a schema that holds each object to the served version of the CRD that its
// apiVersion and kind name.
func For(crds []*apiextensionsv1.CustomResourceDefinition) string {
	root := &schema{Schema: "http://json-schema.org/draft-07/schema#"}
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			if !version.Served || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
				continue
			}
			props := *version.Schema.OpenAPIV3Schema
			props.XEmbeddedResource = true
			object := convert(props)
			// No file sets a status, and an exported one need not be checked.
			object.Properties["status"] = &schema{}
			identity := map[string]*schema{"apiVersion": constant(crd.Spec.Group + "/" + version.Name), "kind": constant(crd.Spec.Names.Kind)}
			root.AllOf = append(root.AllOf, &schema{If: &schema{Properties: identity, Required: []string{"apiVersion", "kind"}}, Then: object})
		}
	}
	text, _ := json.MarshalIndent(root, "", "  ") // it is plain data
	return string(text) + "\n"
}

func constant(text string) *schema {
	raw, _ := json.Marshal(text) // a string always encodes
	return &schema{Enum: []apiextensionsv1.JSON{{Raw: raw}}}
}

func convert(props apiextensionsv1.JSONSchemaProps) *schema {
	s := &schema{
		Description: props.Description, Enum: props.Enum, Default: props.Default, Pattern: props.Pattern,
		MinLength: props.MinLength, MaxLength: props.MaxLength, Minimum: props.Minimum, Maximum: props.Maximum,
		MinItems: props.MinItems, MaxItems: props.MaxItems, Properties: map[string]*schema{},
	}
	switch {
	case props.XIntOrString:
		s.Type = []string{"integer", "string"}
	case props.Type != "":
		s.Type = []string{props.Type}
	}
	if props.Nullable {
		s.allowNull()
	}
	if props.ExclusiveMinimum {
		s.Minimum, s.ExclusiveMinimum = nil, props.Minimum
	}
	if props.ExclusiveMaximum {
		s.Maximum, s.ExclusiveMaximum = nil, props.Maximum
	}
	if props.Items != nil && props.Items.Schema != nil {
		s.Items = convert(*props.Items.Schema)
	}
	if props.Type == "object" {
		s.addFields(props)
	}
	return s
}

func (s *schema) allowNull() {
	if len(s.Type) > 0 && !slices.Contains(s.Type, "null") {
		s.Type = append(s.Type, "null")
	}
	if len(s.Enum) > 0 {
		s.Enum = append(slices.Clone(s.Enum), apiextensionsv1.JSON{})
	}
}

func (s *schema) addFields(props apiextensionsv1.JSONSchemaProps) {
	for name, field := range props.Properties {
		// The server drops a null, and then sets the default.
		isRequired := slices.Contains(props.Required, name) && field.Default == nil
		field.Nullable = field.Nullable || !isRequired
		s.Properties[name] = convert(field)
		if isRequired {
			s.Required = append(s.Required, name)
		}
	}
	slices.Sort(s.Required)
	if props.XEmbeddedResource {
		s.Properties["apiVersion"] = &schema{Type: []string{"string"}}
		s.Properties["kind"] = &schema{Type: []string{"string"}}
		s.Properties["metadata"] = &schema{Type: []string{"object"}}
	}
	switch additional := props.AdditionalProperties; {
	case additional != nil && additional.Schema != nil:
		values, _ := json.Marshal(convert(*additional.Schema)) // it is plain data
		s.AdditionalProperties = values
	case additional != nil && additional.Allows, props.XPreserveUnknownFields != nil && *props.XPreserveUnknownFields:
	default:
		s.AdditionalProperties = json.RawMessage("false")
	}
}
