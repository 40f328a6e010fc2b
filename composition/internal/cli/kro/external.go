package kro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/internal/fieldpath"
)

// objectKey is the key under which a getter passes on the whole object.
const objectKey = "object"

// translateExternalRef returns the resourceRef of the getter for an external reference.
func (d *definition) translateExternalRef(r *resource) *yaml.Node {
	path, metadata, in := r.path.Key("externalRef").Key("metadata"), r.ExternalRef.Metadata, scope{reader: r}
	ref := mapping()
	setUnlessEmpty(ref, "group", scalar(r.kind.Group))
	set(ref, "version", scalar(r.kind.Version))
	set(ref, "kind", scalar(r.kind.Kind))
	if metadata.Namespace != "" {
		set(ref, "namespace", d.translateValue(path.Key("namespace"), in))
	}
	switch {
	case metadata.HasName() == metadata.HasSelector():
		d.fail(path, "expected either a name or a selector")
	case metadata.HasName():
		set(ref, "name", d.translateValue(path.Key("name"), in))
	case metadata.Namespace == "" && !offline.IsClusterScoped(r.kind.GroupKind()):
		d.fail(path, "kro lists every namespace here, and a getter reads only one: set namespace, as to ${schema.metadata.namespace}. It is ignored if the kind is cluster-scoped")
	default:
		d.checkSelector(path.Key("selector"))
		set(ref, "selector", d.translateValue(path.Key("selector"), in))
	}
	return ref
}

// checkSelector reports a selector that has an expression anywhere but in a label's value.
func (d *definition) checkSelector(path fieldpath.Path) {
	var selector metav1.LabelSelector
	fields, isMap := d.value(path).(map[string]any)
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &selector, true)
	computed := slices.ContainsFunc(selector.MatchExpressions, func(requirement metav1.LabelSelectorRequirement) bool {
		return strings.Contains(requirement.Key+string(requirement.Operator), "${")
	})
	if !isMap || err != nil || computed {
		d.fail(path, "a getter computes only the single values of a selector: write out matchLabels or matchExpressions, with fixed keys")
	}
}

func getterTemplate(r *resource) *yaml.Node {
	field := inline(mapping())
	set(field, "path", scalar("."))
	set(field, "as", scalar(objectKey))
	source := mapping()
	set(source, "name", scalar(r.valuesKey))
	set(source, "resourceRef", r.body)
	set(source, "fieldRef", sequence(field))
	sources := sequence(source)
	if r.readyIf != "" {
		sources.Content = append(sources.Content, readySource(r))
	}
	template := mapping()
	set(template, "valuesFrom", sources)
	return template
}

// readySource returns a source that has a getter wait for readyWhen. A getter has no readiness
// rule, but it waits while an expression reads a field that is not set.
func readySource(r *resource) *yaml.Node {
	ref := mapping()
	for pair := range slices.Chunk(r.body.Content, 2) {
		if pair[0].Value != "name" {
			set(ref, pair[0].Value, pair[1])
		}
	}
	name := fmt.Sprintf("${%s ? %s.metadata.name : values.%s.readyWhen}", enclose(r.readyIf, operators.LogicalOr), r.objectCode(false), r.valuesKey)
	set(ref, "name", scalar(name))
	source := mapping()
	source.HeadComment = "This waits for the condition, because readyWhen is never set."
	set(source, "name", scalar(r.valuesKey+"_ready"))
	set(source, "resourceRef", ref)
	return source
}
