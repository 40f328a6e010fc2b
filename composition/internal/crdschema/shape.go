package crdschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Shape is what a facade of one CRD can hold. Someone else's CRD may have no
// status, or drop or refuse parts of Segue's.
type Shape struct {
	// Generation is that of the CRD.
	Generation int64
	// HasStatus says that the kind has a status subresource.
	HasStatus bool
	// OpenAPI is the schema of a facade, as JSON. It is empty if there is none.
	OpenAPI []byte

	root *structuralschema.Structural
	// prunes is false for a CRD from before v1 that keeps unknown fields.
	prunes bool
	// outputs validates a facade that holds nothing but some fields of its status.
	outputs *validator
	// version is the one that the Shape describes, and served lists all that the CRD has.
	version string
	served  []string
	// versions is nil unless Segue converts the CRD's facades.
	versions *versions
}

// ShapeOf reads one version of a CRD.
func ShapeOf(crd *apiextensionsv1.CustomResourceDefinition, version string) (*Shape, error) {
	shape, err := versionShape(crd, version)
	if err != nil {
		return nil, err
	}
	for _, served := range crd.Spec.Versions {
		shape.served = append(shape.served, served.Name)
	}
	shape.versions, err = versionsOf(crd)
	return shape, err
}

func versionShape(crd *apiextensionsv1.CustomResourceDefinition, version string) (*Shape, error) {
	index := versionIndex(crd, version)
	if index < 0 {
		return nil, fmt.Errorf("the CRD %s has no version %s", crd.Name, version)
	}
	served := crd.Spec.Versions[index]
	shape := &Shape{Generation: crd.Generation, HasStatus: served.Subresources != nil && served.Subresources.Status != nil, OpenAPI: OpenAPI(crd, version)}
	shape.version = version
	if served.Schema == nil || served.Schema.OpenAPIV3Schema == nil {
		return shape, nil
	}
	root := served.Schema.OpenAPIV3Schema
	shape.prunes = !crd.Spec.PreserveUnknownFields
	var err error
	if _, shape.root, err = structuralOf(root); err == nil {
		status := apiextensionsv1.JSONSchemaProps{Type: "object", Properties: root.Properties["status"].Properties}
		shape.outputs, err = newValidator(&apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"status": status}}, false)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the schema of the CRD %s: %w", crd.Name, err)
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

// Read returns a copy of a facade that has all the defaults and no unknown field.
func (s *Shape) Read(facade *kube.Object) *kube.Object {
	if s.versions != nil {
		s = cmp.Or(s.versions.shapes[facade.GroupVersionKind().Version], s)
	}
	return asRead(facade, s.root, s.prunes)
}

func asRead(facade *kube.Object, root *structuralschema.Structural, prunes bool) *kube.Object {
	read := &kube.Object{Unstructured: facade.DeepCopy(), Managers: facade.Managers}
	if prunes {
		pruning.Prune(read.Object, root, true)
	}
	defaulting.Default(read.Object, root)
	return read
}

// Stored returns what the server would make of a status.
func (s *Shape) Stored(status map[string]any) map[string]any {
	object := map[string]any{"status": runtime.DeepCopyJSON(status)}
	if s.root != nil {
		pruning.Prune(object, s.root, true)
		defaulting.PruneNonNullableNullsWithoutDefaults(object, s.root)
		defaulting.Default(object, s.root)
	}
	kept, _ := object["status"].(map[string]any)
	return kept
}

// CheckOutput says why the server would refuse a value in a field of the status.
func (s *Shape) CheckOutput(name string, value any) error {
	if s.outputs == nil {
		return nil
	}
	declared, ok := s.outputs.structural.Properties["status"].Properties[name]
	if !ok {
		return nil
	}
	value = runtime.DeepCopyJSONValue(value)
	defaulting.Default(value, &declared)
	errs := s.outputs.validate(map[string]any{"status": map[string]any{name: value}})
	if len(errs) == 0 {
		return nil
	}
	return firstError(errs)
}

// KeepsConditions says whether a facade can show that it is Ready.
func (s *Shape) KeepsConditions() bool {
	probe := map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "True"}}}
	kept, _ := s.Stored(probe)["conditions"].([]any)
	if !s.HasStatus || len(kept) != 1 {
		return false
	}
	ready, _ := kept[0].(map[string]any)
	return ready["type"] == "Ready" && ready["status"] == "True"
}

// Lacks names, in order, the fields of the spec that a revision was written for and that
// facades can no longer hold. The revision would take them for unset.
func (s *Shape) Lacks(content v1alpha1.Content) []string {
	spec := v1alpha1.CompositionSpec{Content: content}
	if !Defines(spec) || s.root == nil {
		return nil
	}
	crd, err := ForComposition(spec)
	if err != nil {
		return nil
	}
	_, root, err := structuralOf(crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	if err != nil {
		return nil
	}
	paths := slices.Sorted(maps.Keys(diffOf(root, s.For(content).root).breaks))
	return slices.DeleteFunc(paths, func(path string) bool { return !strings.HasPrefix(path, "spec") })
}
