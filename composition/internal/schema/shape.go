package schema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Shape is what a facade of one CRD can hold. Someone else's CRD may have no
// status, or drop or refuse parts of Segue's.
type Shape struct {
	// HasStatus says that the kind has a status subresource.
	HasStatus bool
	// OpenAPI is the schema of a facade, as JSON. It is empty if there is none.
	OpenAPI []byte

	root   *structuralschema.Structural
	status *apiextensions.JSONSchemaProps
}

// ShapeOf reads one version of a CRD.
func ShapeOf(crd *apiextensionsv1.CustomResourceDefinition, version string) (*Shape, error) {
	index := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == version })
	if index < 0 {
		return nil, fmt.Errorf("the CRD %s has no version %s", crd.Name, version)
	}
	served := crd.Spec.Versions[index]
	shape := &Shape{HasStatus: served.Subresources != nil && served.Subresources.Status != nil, OpenAPI: OpenAPI(crd, version)}
	if served.Schema == nil || served.Schema.OpenAPIV3Schema == nil {
		return shape, nil
	}
	var root apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(served.Schema.OpenAPIV3Schema, &root, nil)
	if err == nil {
		shape.root, err = structuralschema.NewStructural(&root)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the schema of the CRD %s: %w", crd.Name, err)
	}
	if status, ok := root.Properties["status"]; ok {
		shape.status = &status
	}
	return shape, nil
}

// OpenAPI returns the schema of one version of a CRD as JSON, or nil.
func OpenAPI(crd *apiextensionsv1.CustomResourceDefinition, version string) []byte {
	for _, v := range crd.Spec.Versions {
		if v.Name == version && v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			encoded, _ := json.Marshal(v.Schema.OpenAPIV3Schema) // the API's types always encode
			return encoded
		}
	}
	return nil
}

// Stored returns what the server would keep of a status.
func (s *Shape) Stored(status map[string]any) map[string]any {
	object := map[string]any{"status": runtime.DeepCopyJSON(status)}
	if s.root != nil {
		pruning.Prune(object, s.root, true)
	}
	kept, _ := object["status"].(map[string]any)
	return kept
}

// CheckOutput says why the server would refuse a value in a field of the status.
func (s *Shape) CheckOutput(name string, value any) error {
	if s.status == nil {
		return nil
	}
	declared, ok := s.status.Properties[name]
	if !ok {
		return nil
	}
	validator, _, err := validation.NewSchemaValidator(&declared)
	if err != nil {
		return err
	}
	faults := validation.ValidateCustomResource(field.NewPath("status", name), value, validator)
	if len(faults) == 0 {
		return nil
	}
	return slices.MinFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
}

// KeepsConditions says whether a facade can show that it is Ready.
func (s *Shape) KeepsConditions() bool {
	probe := map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "True"}}}
	return s.HasStatus && reflect.DeepEqual(s.Stored(probe), probe)
}
