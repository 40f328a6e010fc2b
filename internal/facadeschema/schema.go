package facadeschema

import "encoding/json"

// schema is the part of a structural schema that decides what the API server stores. It omits
// allOf, anyOf and oneOf, because any field that they name must also be declared outside them.
type schema struct {
	Type        Type               `json:"type"`
	Properties  map[string]*schema `json:"properties"`
	Additional  additional         `json:"additionalProperties"`
	Items       *schema            `json:"items"`
	Open        bool               `json:"x-kubernetes-preserve-unknown-fields"`
	IntOrString bool               `json:"x-kubernetes-int-or-string"`
	Embedded    bool               `json:"x-kubernetes-embedded-resource"`
}

// additional is additionalProperties: a schema, true or false.
type additional struct {
	allowed bool
	schema  *schema
}

func (a *additional) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &a.allowed) == nil {
		return nil
	}
	a.allowed = true
	return json.Unmarshal(data, &a.schema)
}

// complete adds what the API server keeps although the schema does not say so.
func (s *schema) complete() {
	if s == nil {
		return
	}
	if s.Open && s.Items != nil {
		s.Items.Open = true
	}
	s.Items.complete()
	s.Additional.schema.complete()
	for _, property := range s.Properties {
		property.complete()
	}
	if s.Embedded {
		if s.Properties == nil {
			s.Properties = fields{}
		}
		s.Properties["apiVersion"] = text
		s.Properties["kind"] = text
		s.Properties["metadata"] = objectMeta
	}
}

type fields = map[string]*schema

var (
	text    = &schema{Type: String}
	integer = &schema{Type: Integer}
	boolean = &schema{Type: Boolean}
	textMap = &schema{Type: Object, Additional: additional{allowed: true, schema: text}}

	objectMeta = &schema{Type: Object, Properties: fields{
		"name": text, "generateName": text, "namespace": text, "selfLink": text, "uid": text,
		"resourceVersion": text, "generation": integer, "labels": textMap, "annotations": textMap,
		"creationTimestamp": text, "deletionTimestamp": text, "deletionGracePeriodSeconds": integer,
		"finalizers": {Type: Array, Items: text},
		"ownerReferences": {Type: Array, Items: &schema{Type: Object, Properties: fields{
			"apiVersion": text, "kind": text, "name": text, "uid": text, "controller": boolean, "blockOwnerDeletion": boolean,
		}}},
		"managedFields": {Type: Array, Items: &schema{Type: Object, Open: true}},
	}}
)
