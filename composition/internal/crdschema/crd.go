// Package crdschema makes the CRD of a facade kind, works out what a change to it would do
// to facades, and reads from any CRD what a facade of it can hold.
//
// Its invariants:
//   - It makes no request.
//   - The same input gives the same result and the same message.
//   - An error in a declared schema names its field for diag.PathOf.
package crdschema

import (
	"cmp"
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
	return cmp.Or(spec.Schema.Plural, plural(spec.Schema.Kind)) + "." + cmp.Or(spec.Schema.Group, defaultGroup)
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
	root, err := versionSchema(spec, v1alpha1.PreviousVersion{
		Types: declared.Types, Spec: declared.Spec, OpenAPIV3Schema: declared.OpenAPIV3Schema, Status: declared.Status, Validation: declared.Validation,
	})
	if err != nil {
		return nil, err
	}
	crd := newCRD(declared, root)
	if err := addScale(crd, declared.Scale); err != nil {
		return nil, err
	}
	if err := addPreviousVersions(crd, spec); err != nil {
		return nil, err
	}
	return crd, nil
}

// versionSchema makes the schema of one version. An error names a field of the current one.
func versionSchema(spec v1alpha1.CompositionSpec, declared v1alpha1.PreviousVersion) (*apiextensionsv1.JSONSchemaProps, error) {
	types, err := readTypes(declared.Types)
	if err != nil {
		return nil, err
	}
	var specSchema *apiextensionsv1.JSONSchemaProps
	switch {
	case declared.OpenAPIV3Schema == nil:
		specSchema, err = fromSimple(keys("schema", "spec"), declared.Spec, types)
	case declared.Spec == nil:
		specSchema, err = fromOpenAPI(keys("schema", "openAPIV3Schema"), declared.OpenAPIV3Schema)
	default:
		err = fieldErrorf(keys("schema"), ": set spec or openAPIV3Schema, not both")
	}
	if err != nil {
		return nil, err
	}
	for _, rule := range declared.Validation {
		specSchema.XValidations = append(specSchema.XValidations, apiextensionsv1.ValidationRule{Rule: rule})
	}
	status, err := statusSchema(keys("schema", "status"), declared.Status, types)
	if err != nil {
		return nil, err
	}
	return rootSchema(spec.Schema.Kind, spec.Description, specSchema, status), nil
}

// ForFacade makes the CRD that a Facade describes.
func ForFacade(spec v1alpha1.FacadeSpec) (*apiextensionsv1.CustomResourceDefinition, error) {
	simple := cmp.Or(spec.SimpleSchema, &v1alpha1.SimpleSchema{})
	var specSchema *apiextensionsv1.JSONSchemaProps
	var err error
	if spec.OpenAPIV3Schema != nil {
		specSchema, err = fromOpenAPI(keys("openAPIV3Schema"), spec.OpenAPIV3Schema)
	} else {
		specSchema, err = fromSimple(keys("simpleSchema", "spec"), simple.Spec, nil)
		if err == nil {
			err = require(specSchema, simple.Required)
		}
	}
	if err != nil {
		return nil, err
	}
	status, err := statusSchema(keys("simpleSchema", "status"), simple.Status, nil)
	if err != nil {
		return nil, err
	}
	return newCRD(&v1alpha1.Schema{Kind: spec.FacadeKind}, rootSchema(spec.FacadeKind, "", specSchema, status)), nil
}

func require(spec *apiextensionsv1.JSONSchemaProps, fields []string) error {
	for _, field := range fields {
		if _, ok := spec.Properties[field]; !ok {
			return fieldErrorf(keys("simpleSchema", "required"), ": spec has no field %q; it has %s", field, strings.Join(slices.Sorted(maps.Keys(spec.Properties)), ", "))
		}
		if !slices.Contains(spec.Required, field) {
			spec.Required = append(spec.Required, field)
			spec.Default = nil
		}
	}
	return nil
}

func rootSchema(kind, description string, spec, status *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.JSONSchemaProps {
	spec.Description = cmp.Or(spec.Description, "Spec is what is asked of this "+kind+".")
	root := &apiextensionsv1.JSONSchemaProps{
		Type:        "object",
		Description: cmp.Or(description, kind+" is a facade: Segue expands it into the objects that implement it."),
	}
	// The server checks no rule of a spec that is absent or null. So every facade
	// has one: by default where an empty one would do, and otherwise as a required field.
	spec.Nullable = false
	if spec.Default == nil || isEmptyObject(spec.Default) {
		spec.Default = emptyDefault(spec)
	}
	if spec.Default == nil {
		root.Required = []string{"spec"}
	}
	root.Properties = map[string]apiextensionsv1.JSONSchemaProps{
		"apiVersion": {Type: "string"}, "kind": {Type: "string"}, "metadata": {Type: "object"},
		"spec": *spec, "status": *status,
	}
	return root
}

func newCRD(declared *v1alpha1.Schema, root *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.CustomResourceDefinition {
	kind := declared.Kind
	group := cmp.Or(declared.Group, defaultGroup)
	resource := cmp.Or(declared.Plural, plural(kind))
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: resource + "." + group, Labels: map[string]string{v1alpha1.LabelFacadeCRD: "yes"}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group,
			Scope: cmp.Or(declared.Scope, apiextensionsv1.NamespaceScoped),
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind: kind, ListKind: kind + "List", Plural: resource, Singular: strings.ToLower(kind),
				ShortNames: slices.Clone(declared.ShortNames), Categories: categories(declared.Categories),
			},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: cmp.Or(declared.APIVersion, defaultVersion), Served: true, Storage: true,
				Schema:                   &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
				Subresources:             &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				AdditionalPrinterColumns: columns(declared.AdditionalPrinterColumns),
			}},
		},
	}
}

func categories(declared []string) []string {
	all := []string{"facade", "facades"}
	for _, name := range declared {
		if !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}

func columns(declared []v1alpha1.PrinterColumn) []apiextensionsv1.CustomResourceColumnDefinition {
	type column = apiextensionsv1.CustomResourceColumnDefinition
	const ready = `.status.conditions[?(@.type=="Ready")]`
	all := []column{
		{Name: "Ready", Type: "string", JSONPath: ready + ".status"},
		{Name: "Stage", Type: "string", JSONPath: ".status.composition.stage"},
		{Name: "Reason", Type: "string", JSONPath: ready + ".reason"},
		{Name: "Message", Type: "string", JSONPath: ready + ".message", Priority: 1},
		{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
	}
	for _, c := range declared {
		next := column{Name: c.Name, Type: c.Type, JSONPath: c.JSONPath, Format: c.Format, Description: c.Description, Priority: c.Priority}
		// kubectl prints headings in upper case.
		i := slices.IndexFunc(all, func(other column) bool { return strings.EqualFold(other.Name, c.Name) })
		if i >= 0 {
			all[i] = next
		} else {
			all = slices.Insert(all, len(all)-1, next)
		}
	}
	return all
}
