package kro

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/internal/fieldpath"
)

// schema returns the Composition's schema. The status is not declared, since kro infers its
// types from the cluster's schemas, and Segue needs none.
func (d *definition) schema() *yaml.Node {
	path, declared := at("spec", "schema"), d.Spec.Schema
	if declared.Metadata != nil && len(declared.Metadata.Labels)+len(declared.Metadata.Annotations) > 0 {
		d.fail(path.Key("metadata"), "a Composition cannot label or annotate its CRD: remove this, and set them on the CRD with kubectl. Segue keeps them")
	}
	node := mapping()
	set(node, "group", scalar(d.kind.Group))
	for _, field := range []string{"apiVersion", "kind", "scope", "shortNames", "categories", "types", "spec"} {
		if d.value(path.Key(field)) != nil {
			setUnlessEmpty(node, field, d.copy(path.Key(field), unchanged, d.quoteDefault))
		}
	}
	columns := sequence()
	for i, column := range declared.AdditionalPrinterColumns {
		columnPath := path.Key("additionalPrinterColumns").Index(i)
		if column.JSONPath == ".status.state" {
			d.warn(columnPath, "this column is left out, since Segue writes no status.state: its own columns Ready and Reason show the state")
			continue
		}
		columns.Content = append(columns.Content, d.copy(columnPath, unchanged, unchanged))
	}
	setUnlessEmpty(node, "additionalPrinterColumns", columns)
	return node
}

// quoteDefault mends the declaration of a string that ends in a default of several bare words.
// kro 0.9 refuses that, as Segue does, but several of kro's own examples are written so.
func (d *definition) quoteDefault(path fieldpath.Path, declaration string) string {
	fieldType, _, _ := strings.Cut(declaration, "|")
	before, words, _ := strings.Cut(declaration, " default=")
	inQuotes := strings.Count(before, `"`)%2 == 1
	if strings.TrimSpace(fieldType) != "string" || inQuotes || len(strings.Fields(words)) < 2 || strings.ContainsAny(words, `="'|\[]{}`) {
		return declaration
	}
	d.warn(path, "a default of several words needs quotes, so they have been added: check that all the words are meant")
	return before + ` default="` + strings.TrimSpace(words) + `"`
}

// instanceSchema returns the schema that Segue will give the instances. It is empty if the
// declaration is not valid, which the check of the finished Composition reports.
func instanceSchema(node *yaml.Node) apiextensionsv1.JSONSchemaProps {
	declared := &v1alpha1.Schema{}
	if err := k8syaml.Unmarshal([]byte(encode(node)), declared); err != nil {
		return apiextensionsv1.JSONSchemaProps{}
	}
	crd, err := crdschema.ForComposition(v1alpha1.CompositionSpec{Content: v1alpha1.Content{Schema: declared}})
	if err != nil {
		return apiextensionsv1.JSONSchemaProps{}
	}
	return *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
}

// conversionOf returns the function that gives a field of the instance the type that it has in
// kro, or "" if it needs none. To Segue, a float whose value is whole is an int.
func (d *definition) conversionOf(steps []step) string {
	field := d.instance
	for _, s := range steps {
		field = field.Properties[s.key]
	}
	if field.Type == "number" {
		return "double"
	}
	return timestampConversion(steps)
}

// certainInInstance counts the leading steps that find a value in every instance.
func (d *definition) certainInInstance(steps []step) int {
	if d.Spec.Schema.Scope != "Cluster" && startsWith(steps, "metadata", "namespace") {
		return 2
	}
	if !startsWith(steps, "spec") {
		return certainInObject(steps)
	}
	parent := d.instance
	for i, s := range steps {
		field := parent.Properties[s.key]
		if field.Default == nil && !slices.Contains(parent.Required, s.key) {
			return i
		}
		parent = field
	}
	return len(steps)
}
