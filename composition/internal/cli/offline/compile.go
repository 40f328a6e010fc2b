package offline

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gobuffalo/flect"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Compile checks each Composition as the controller would, with nothing but the
// files to refer to, and makes its facades ready to render.
func (p *Project) Compile(ctx context.Context) diag.List {
	return p.compile(ctx, func(*Composition) compiler.Library { return p })
}

func (p *Project) compile(ctx context.Context, library func(*Composition) compiler.Library) (problems diag.List) {
	served := map[string]*Composition{}
	for _, c := range p.Compositions {
		name := crdschema.CRDName(c.Spec)
		if first := served[name]; first != nil {
			problems = append(problems, faultAt(c.Document.Source, "the Composition %s serves %s already: remove one of the two, or use another kind", first.Name, name))
			continue
		}
		served[name] = c
		api, found := c.defineKind(ctx)
		program, more := c.Compile(ctx, library(c), api)
		if problems = append(append(problems, found...), more...); !found.Failed() {
			c.program = program
		}
	}
	return problems
}

// Compile checks the stages, rules and outputs against a facade kind, and returns
// a program unless there is a fault. The library need not be the files alone.
func (c *Composition) Compile(ctx context.Context, library compiler.Library, api compiler.API) (*compiler.Program, diag.List) {
	spec := c.Document.Source.Field("spec")
	definition, err := compiler.Resolve(ctx, library, c.Spec, api)
	if err != nil {
		return nil, diag.List{faultAt(spec, "%v", err)}
	}
	program, validation := compiler.Compile(ctx, definition)
	var problems diag.List
	for _, found := range validation.Diagnostics {
		if found.Stage == "" {
			found.Position = spec.At(found.Path).Place()
			problems = append(problems, found)
			continue
		}
		problem := c.stageSource(found.Path[1].Index).problem(found.Cause)
		problem.Severity = found.Severity
		problems = append(problems, problem)
	}
	return program, problems
}

// about returns the part of the spec that a message starts with.
func (c *Composition) about(message string) files.Source {
	return named(c.Document.Source.Field("spec"), c.Document.Object.Object["spec"], message)
}

// defineKind finds or makes the CRD of the Composition's facades.
func (c *Composition) defineKind(ctx context.Context) (api compiler.API, problems diag.List) {
	name := crdschema.CRDName(c.Spec)
	resource, group, _ := strings.Cut(name, ".")
	api.Resource = resource
	c.kind = kube.Kind{GroupVersionKind: runtimeschema.GroupVersionKind{Group: group}, Resource: resource, Namespaced: true}
	c.definition = c.project.kinds.named(name)

	switch {
	case crdschema.Defines(c.Spec):
		c.kind.Kind = c.Spec.Schema.Kind
		crd, err := crdschema.ForComposition(c.Spec)
		if err != nil {
			return api, diag.List{faultAt(c.about(err.Error()), "%v", err)}
		}
		if c.definition != nil && c.definition.CRD.Labels[v1alpha1.LabelFacadeCRD] != "yes" {
			return api, diag.List{faultAt(c.about("schema"), "the files also have the CRD %s, at %s: name it in inputAPIGroup, or choose another kind", name, c.definition.source.Place())}
		}
		c.definition = c.project.kinds.define(crd, c.Document.Source)
	case c.definition == nil:
		return api, diag.List{warningAt(c.about("inputAPIGroup"),
			"the CRD %s is not in the files, so facades get no defaults and are not checked: add it, or correct inputAPIGroup, which has the form plural.group", name)}
	}

	for _, refusal := range crdschema.CheckCRD(ctx, c.definition.CRD) {
		problems = append(problems, faultAt(c.refused(refusal.Error()), "%v", refusal))
	}
	kind, err := c.definition.kind("")
	if err != nil {
		return api, append(problems, faultAt(c.definition.source, "the CRD %s serves no version", name))
	}
	c.kind = kind
	api.Schema, api.ClusterScoped = crdschema.OpenAPI(c.definition.CRD, kind.Version), !kind.Namespaced
	return api, problems
}

var refusedRule = regexp.MustCompile(`^spec\.validation\[(\d+)\]`)

// refused returns the part of the files that a refusal of the CRD is about.
func (c *Composition) refused(message string) files.Source {
	if !crdschema.Defines(c.Spec) {
		return c.definition.source
	}
	_, path, _ := strings.Cut(message, ": ")
	if match := refusedRule.FindStringSubmatch(path); match != nil {
		// The Composition's rules follow any that its OpenAPI schema has.
		index, _ := strconv.Atoi(match[1])
		rules := c.definition.CRD.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].XValidations
		return c.about(fmt.Sprintf("schema.validation[%d]", index-len(rules)+len(c.Spec.Schema.Validation)))
	}
	return c.about("schema." + path)
}

// serving returns the Composition that serves a kind, or nil. Without a CRD, the
// kind is known only by its plural.
func (p *Project) serving(kind runtimeschema.GroupKind) *Composition {
	for _, c := range p.Compositions {
		if c.kind.Group == kind.Group && (c.kind.Kind == kind.Kind || c.kind.Kind == "" && flect.Pluralize(strings.ToLower(kind.Kind)) == c.kind.Resource) {
			return c
		}
	}
	return nil
}
