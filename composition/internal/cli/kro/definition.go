package kro

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	krov1alpha1 "github.com/kubernetes-sigs/kro/api/v1alpha1"
	"go.yaml.in/yaml/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/internal/fieldpath"
)

// maxStages is the most that a Composition may have.
const maxStages = 100

// definition is one ResourceGraphDefinition, and the problems found in it so far.
type definition struct {
	krov1alpha1.ResourceGraphDefinition

	document files.Document
	// kind is that of the instances.
	kind schema.GroupKind
	// instance is the schema of an instance.
	instance  apiextensionsv1.JSONSchemaProps
	resources []*resource
	problems  diag.List
}

// resource is one entry of spec.resources.
type resource struct {
	*krov1alpha1.Resource

	path fieldpath.Path
	kind schema.GroupVersionKind
	// valuesKey is the key under values of what an external reference has fetched.
	valuesKey string
	// imported says that the resource is an instance of a definition which is imported too.
	imported bool

	// The rest is found by translating expressions.

	// dependencies are the resources that this one reads.
	dependencies []*resource
	// orderRead says that an expression depends on the order of this collection.
	orderRead bool
	// when holds the conditions of includeWhen. Once the resources are sorted, those of the
	// dependencies come first.
	when []string
	// readyIf is readyWhen as one condition, or empty.
	readyIf string
	// loop is the stage's forEach, or nil.
	loop *yaml.Node
	// body is the object of a template, or the resourceRef of an external reference.
	body *yaml.Node
}

func (r *resource) isExternal() bool { return r.ExternalRef != nil }

func (r *resource) isCollection() bool {
	return len(r.ForEach) > 0 || r.isExternal() && r.ExternalRef.Metadata.HasSelector()
}

// readDefinition decodes a document, and checks what the conversion relies on.
func readDefinition(document files.Document) *definition {
	d := &definition{document: document}
	if document.Object.GroupVersionKind() != definitionKind {
		d.fail(at("apiVersion"), "only %s can be imported", definitionKind.GroupVersion())
		return d
	}
	d.decode()
	if d.problems.Failed() {
		return d
	}
	switch {
	case d.Name == "":
		d.fail(at("metadata", "name"), "required: it names the Composition")
	case d.Spec.Schema == nil || d.Spec.Schema.Kind == "" || d.Spec.Schema.APIVersion == "":
		d.fail(at("spec", "schema"), "expected a kind and an apiVersion")
	case len(d.Spec.Resources) > maxStages:
		d.fail(at("spec", "resources"), "each resource becomes a stage, and a Composition has at most %d: move some to a definition of their own", maxStages)
	default:
		d.kind = schema.GroupKind{Group: cmp.Or(d.Spec.Schema.Group, definitionKind.Group), Kind: d.Spec.Schema.Kind}
		d.readResources()
	}
	return d
}

// decode refuses unknown fields, since a newer kro may give them a meaning.
func (d *definition) decode() {
	content := d.document.Object.DeepCopy().Object
	delete(content, "status")
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(content, &d.ResourceGraphDefinition, true)
	strict, isStrict := runtime.AsStrictDecodingError(err)
	if !isStrict {
		if err != nil {
			d.fail(at("spec"), "a value has the wrong type: %v", err)
		}
		return
	}
	for _, unknown := range strict.Errors() {
		// The decoder gives the path only in its message.
		path, err := fieldpath.Parse(strings.Trim(strings.TrimPrefix(unknown.Error(), "unknown field "), `"`))
		if err != nil {
			d.fail(at("spec"), "%v", unknown)
			continue
		}
		d.fail(path, "a ResourceGraphDefinition of kro 0.9 has no such field: correct its name or its indentation, or remove it")
	}
}

func (d *definition) readResources() {
	for i, declared := range d.Spec.Resources {
		r := &resource{Resource: declared, path: at("spec", "resources").Index(i)}
		switch {
		case declared == nil || r.isExternal() == (len(r.Template.Raw) > 0):
			d.fail(r.path, "expected either a template or an externalRef")
		case !isIdentifier(r.ID) || r.ID == instanceVariable:
			d.fail(r.path.Key("id"), "%q cannot name a resource: use letters and digits, and no reserved word", r.ID)
		case d.resource(r.ID) != nil:
			d.fail(r.path.Key("id"), "%q is used twice: give each resource its own id", r.ID)
		case r.isExternal() && len(r.ForEach) > 0:
			d.fail(r.path.Key("forEach"), "an externalRef takes no forEach: use a selector")
		default:
			r.kind = d.kindOf(r)
			d.resources = append(d.resources, r)
		}
	}
	for _, r := range d.resources {
		r.valuesKey = r.ID
		// Rendered objects are under values too, by their kind.
		if slices.ContainsFunc(d.resources, func(other *resource) bool { return !other.isExternal() && render.KindKey(other.kind.Kind) == r.ID }) {
			r.valuesKey += "_ref"
		}
	}
}

// kindOf returns the kind of a resource's objects, which readiness rules and getters need as a constant.
func (d *definition) kindOf(r *resource) schema.GroupVersionKind {
	object := r.path.Key("template")
	if r.isExternal() {
		object = r.path.Key("externalRef")
	}
	constant := func(field string) string {
		text, _ := d.value(object.Key(field)).(string)
		if text == "" || strings.Contains(text, "${") {
			d.fail(object.Key(field), "expected a text without ${...}")
		}
		return text
	}
	return schema.FromAPIVersionAndKind(constant("apiVersion"), constant("kind"))
}

// resource returns the resource with an id, or nil.
func (d *definition) resource(id string) *resource {
	i := slices.IndexFunc(d.resources, func(r *resource) bool { return r.ID == id })
	if i < 0 {
		return nil
	}
	return d.resources[i]
}

// value returns what the document has at a path, or nil.
func (d *definition) value(path fieldpath.Path) any {
	value, _ := path.Get(d.document.Object.Object)
	return value
}

func (d *definition) fail(path fieldpath.Path, format string, args ...any) {
	d.report(diag.Error, path, fmt.Sprintf(format, args...))
}

func (d *definition) warn(path fieldpath.Path, format string, args ...any) {
	d.report(diag.Warning, path, fmt.Sprintf(format, args...))
}

// report records a problem once, however often its expression is translated.
func (d *definition) report(severity diag.Severity, path fieldpath.Path, message string) {
	problem := diag.Diagnostic{Severity: severity, Position: d.document.Source.At(path).Place(), Message: path.String() + ": " + message}
	if !slices.ContainsFunc(d.problems, func(other diag.Diagnostic) bool { return other.Message == problem.Message }) {
		d.problems = append(d.problems, problem)
	}
}

// at returns the path that follows some keys from the top of a document.
func at(keys ...string) fieldpath.Path {
	var path fieldpath.Path
	for _, key := range keys {
		path = path.Key(key)
	}
	return path
}
