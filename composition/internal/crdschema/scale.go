package crdschema

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/conversion"
)

// addScale gives the only version of a CRD its scale subresource, if one is declared.
func addScale(crd *apiextensionsv1.CustomResourceDefinition, declared *v1alpha1.Scale) error {
	if declared == nil {
		return nil
	}
	version := crd.Spec.Versions[0]
	for _, field := range []struct{ key, path, wanted string }{
		{"specReplicasPath", declared.SpecReplicasPath, "integer"},
		{"statusReplicasPath", declared.StatusReplicasPath, "integer"},
		{"labelSelectorPath", declared.LabelSelectorPath, "string"},
	} {
		if field.path != "" && !canHold(version, field.path, field.wanted) {
			return fieldErrorf(keys("schema", "scale", field.key), ": the schema has no %s at %s", field.wanted, field.path)
		}
	}
	version.Subresources.Scale = &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: declared.SpecReplicasPath, StatusReplicasPath: declared.StatusReplicasPath}
	if declared.LabelSelectorPath != "" {
		version.Subresources.Scale.LabelSelectorPath = new(declared.LabelSelectorPath)
	}
	return nil
}

// canHold says whether a version keeps a value of a type at a path such as .spec.replicas.
func canHold(version apiextensionsv1.CustomResourceDefinitionVersion, path, wanted string) bool {
	_, schema, _ := structuralOf(version.Schema.OpenAPIV3Schema) // a schema that is refused holds nothing
	schema = conversion.SchemaAt(schema, strings.Split(strings.TrimPrefix(path, "."), "."))
	return schema != nil && (schema.Type == "" || schema.Type == wanted)
}
