// Package schema makes the CRD of a facade kind, and reads from any CRD what a
// facade of it can hold. It makes no request.
package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

const (
	defaultGroup   = "facade.compositions.google.com"
	defaultVersion = "v1"
)

// CRDName returns the name of the CRD whose objects a Composition serves.
func CRDName(spec v1alpha1.CompositionSpec) string {
	if spec.InputAPIGroup != "" || spec.Schema == nil {
		return spec.InputAPIGroup
	}
	return plural(spec.Schema.Kind) + "." + cmp.Or(spec.Schema.Group, defaultGroup)
}

// FacadeCRDName returns the name of the CRD that a Facade makes.
func FacadeCRDName(spec v1alpha1.FacadeSpec) string {
	return plural(spec.FacadeKind) + "." + defaultGroup
}

// Defines says whether a Composition makes its own CRD.
func Defines(spec v1alpha1.CompositionSpec) bool {
	return spec.InputAPIGroup == "" && spec.Schema != nil
}

func plural(kind string) string { return flect.Pluralize(strings.ToLower(kind)) }

// ForComposition makes the CRD of a Composition that defines one.
func ForComposition(spec v1alpha1.CompositionSpec) (*apiextensionsv1.CustomResourceDefinition, error) {
	declared := spec.Schema
	specSchema, err := fromSimple("schema.spec", declared.Spec)
	if err != nil {
		return nil, err
	}
	for _, rule := range declared.Validation {
		specSchema.XValidations = append(specSchema.XValidations, apiextensionsv1.ValidationRule{Rule: rule})
	}
	status, err := statusSchema("schema.status", declared.Status)
	if err != nil {
		return nil, err
	}
	return newCRD(cmp.Or(declared.Group, defaultGroup), cmp.Or(declared.APIVersion, defaultVersion), declared.Kind, spec.Description, specSchema, status), nil
}

// ForFacade makes the CRD that a Facade describes.
func ForFacade(spec v1alpha1.FacadeSpec) (*apiextensionsv1.CustomResourceDefinition, error) {
	simple := cmp.Or(spec.SimpleSchema, &v1alpha1.SimpleSchema{})
	var specSchema *apiextensionsv1.JSONSchemaProps
	var err error
	if spec.OpenAPIV3Schema != nil {
		specSchema, err = fromOpenAPI("openAPIV3Schema", spec.OpenAPIV3Schema)
	} else if specSchema, err = fromSimple("simpleSchema.spec", simple.Spec); err == nil {
		err = require(specSchema, simple.Required)
	}
	if err != nil {
		return nil, err
	}
	status, err := statusSchema("simpleSchema.status", simple.Status)
	if err != nil {
		return nil, err
	}
	return newCRD(defaultGroup, defaultVersion, spec.FacadeKind, "", specSchema, status), nil
}

func require(spec *apiextensionsv1.JSONSchemaProps, fields []string) error {
	for _, field := range fields {
		if _, ok := spec.Properties[field]; !ok {
			return fmt.Errorf("simpleSchema.required: spec has no field %q; it has %s", field, strings.Join(slices.Sorted(maps.Keys(spec.Properties)), ", "))
		}
		if !slices.Contains(spec.Required, field) {
			spec.Required, spec.Default = append(spec.Required, field), nil
		}
	}
	return nil
}

func newCRD(group, version, kind, description string, spec, status *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.CustomResourceDefinition {
	spec.Description = cmp.Or(spec.Description, "Spec is what is asked of this "+kind+".")
	root := &apiextensionsv1.JSONSchemaProps{
		Type:        "object",
		Description: cmp.Or(description, kind+" is a facade: Segue expands it into the objects that implement it."),
	}
	switch {
	case len(spec.Required) > 0:
		root.Required = []string{"spec"}
	case spec.Default == nil && len(spec.XValidations) == 0 && spec.MinProperties == nil && spec.OneOf == nil && spec.AnyOf == nil && spec.AllOf == nil:
		// Templates can then read facade.spec of a facade that has none.
		spec.Default = &apiextensionsv1.JSON{Raw: []byte("{}")}
	}
	root.Properties = map[string]apiextensionsv1.JSONSchemaProps{
		"apiVersion": {Type: "string"}, "kind": {Type: "string"}, "metadata": {Type: "object"},
		"spec": *spec, "status": *status,
	}
	const ready = `.status.conditions[?(@.type=="Ready")]`
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural(kind) + "." + group, Labels: map[string]string{v1alpha1.LabelFacadeCRD: "yes"}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind: kind, ListKind: kind + "List", Plural: plural(kind), Singular: strings.ToLower(kind),
				Categories: []string{"facade", "facades"},
			},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: version, Served: true, Storage: true,
				Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				AdditionalPrinterColumns: []apiextensionsv1.CustomResourceColumnDefinition{
					{Name: "Ready", Type: "string", JSONPath: ready + ".status"},
					{Name: "Stage", Type: "string", JSONPath: ".status.composition.stage"},
					{Name: "Reason", Type: "string", JSONPath: ready + ".reason"},
					{Name: "Message", Type: "string", JSONPath: ready + ".message", Priority: 1},
					{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
				},
			}},
		},
	}
}

var errReserved = errors.New("this field of the status is Segue's own: choose another name")

// statusSchema is the status that Segue writes, with the outputs that are declared.
func statusSchema(path string, declared *apiextensionsv1.JSON) (*apiextensionsv1.JSONSchemaProps, error) {
	outputs, err := fromSimple(path, declared)
	if err != nil {
		return nil, err
	}
	type props = map[string]apiextensionsv1.JSONSchemaProps
	text := func(description string) apiextensionsv1.JSONSchemaProps {
		return apiextensionsv1.JSONSchemaProps{Type: "string", Description: description}
	}
	generation := apiextensionsv1.JSONSchemaProps{Type: "integer", Format: "int64", Description: "The generation of the spec that this describes."}
	own := props{
		"observedGeneration": generation,
		"composition": {
			Type: "object", Description: "How far the Composition has come.", XPreserveUnknownFields: new(true),
			Properties: props{"stage": text("The stage that waits or has failed.")},
		},
		"conditions": {
			Type: "array", Description: "Ready, Reconciling and Stalled.",
			Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &apiextensionsv1.JSONSchemaProps{
				Type: "object", XPreserveUnknownFields: new(true),
				Properties: props{
					"type": text("What the condition is about."), "status": text("True, False or Unknown."),
					"reason": text("The cause, in one word."), "message": text("The stage, the object and the cause."),
					"lastTransitionTime": text("When the status last changed."), "observedGeneration": generation,
				},
			}},
		},
	}
	for _, name := range slices.Sorted(maps.Keys(outputs.Properties)) {
		if _, taken := own[name]; taken {
			return nil, fmt.Errorf("%s.%s: %w", path, name, errReserved)
		}
		own[name] = outputs.Properties[name]
	}
	return &apiextensionsv1.JSONSchemaProps{
		Type: "object", Description: "Status is what Segue has observed, and the Composition's outputs.",
		XPreserveUnknownFields: new(true), Properties: own,
	}, nil
}
