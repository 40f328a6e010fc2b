package kro

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
)

// translateReadyWhen returns a resource's readyWhen as one condition, or "" if it has none.
func (d *definition) translateReadyWhen(r *resource) string {
	path := r.path.Key("readyWhen")
	variables := map[string]string{r.ID: "self"}
	switch {
	case len(r.ReadyWhen) == 0:
	case r.isExternal() && r.isCollection():
		d.fail(path, "a getter cannot wait for each object that a selector matches: remove readyWhen, and filter the list where it is read")
		return ""
	case r.isExternal():
		variables[r.ID] = r.objectCode(false)
	case r.isCollection():
		variables = map[string]string{"each": "self"}
	}
	return allOf(d.translateConditions(path, r.ReadyWhen, scope{reader: r, variables: variables, closed: true})...)
}

// readiness returns a rule for each kind that is rendered. To kro, an object without readyWhen
// is ready once it exists. Segue's own checks could wait forever on such a graph, as for a claim
// that binds only when the Pod of a later stage uses it.
//
// A rule cannot tell the resources of one kind apart, since their names are computed. Where
// those differ, each condition goes into an annotation of its objects.
func (d *definition) readiness() *yaml.Node {
	var kinds []schema.GroupKind
	byKind := map[schema.GroupKind][]*resource{}
	for _, r := range d.resources {
		kind := r.kind.GroupKind()
		if r.isExternal() {
			continue
		}
		if byKind[kind] == nil {
			kinds = append(kinds, kind)
		}
		byKind[kind] = append(byKind[kind], r)
	}
	rules := sequence()
	for _, kind := range kinds {
		resources := byKind[kind]
		shared := resources[0].readyIf
		if slices.ContainsFunc(resources, func(r *resource) bool { return r.readyIf != shared }) {
			shared = ""
		}
		for _, r := range resources {
			if r.readyIf != shared {
				d.annotate(r, v1alpha1.AnnotationReadyIf, part{text: r.readyIf})
			}
		}
		rules.Content = append(rules.Content, readinessRule(kind, shared))
	}
	return rules
}

func readinessRule(kind schema.GroupKind, readyIf string) *yaml.Node {
	rule := mapping()
	setUnlessEmpty(rule, "group", scalar(kind.Group))
	set(rule, "kind", scalar(kind.Kind))
	set(rule, "readyIf", scalar(cmp.Or(readyIf, "true")))
	if readyIf == "" {
		return inline(rule)
	}
	return rule
}
