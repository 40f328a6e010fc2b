package offline

import (
	"context"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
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
		first := served[name]
		if first != nil {
			problems = append(problems, errorAt(diag.DuplicateObject, c.Document.Source, "the Composition %s serves %s already: remove one of the two, or use another kind", first.Name, name))
			continue
		}
		served[name] = c
		api, found := c.defineKind(ctx)
		program, more := c.Compile(ctx, library(c), api)
		problems = slices.Concat(problems, found, more)
		if !found.Failed() {
			c.program = program
		}
	}
	return problems
}

// Compile checks the stages, rules and outputs against a facade kind, and returns
// a program unless there is an error. The library need not be the files alone.
func (c *Composition) Compile(ctx context.Context, library compiler.Library, api compiler.API) (*compiler.Program, diag.List) {
	definition, err := compiler.Resolve(ctx, library, c.Spec, api)
	if err != nil {
		return nil, diag.List{errorAt(diag.UnresolvedStage, c.specSource(), "%v", err)}
	}
	ctx, causes := cause.Collect(ctx)
	program, validation := compiler.Compile(ctx, definition)
	problems := validation.Diagnostics
	for i, problem := range problems {
		switch problem.Code {
		case diag.ExpanderFailed, diag.ExpanderUnavailable, diag.SchemaMismatch:
			// The path is that of a stage, and the expander knows a place within that stage.
			located := c.stageSource(compiler.StageAt(c.Spec.Content, problem.Path)).expanderError(problem.Cause, causes.Of(problem.Cause))
			problems[i].Position = located.Position
			problems[i].Message = located.Message
		default:
			problems[i].Position = c.specSource().At(problem.Path).Place()
		}
	}
	return program, problems
}

// CRDs returns the CRDs of the Compositions' facades, and of those of Segue's kinds that the
// files use. It takes the place of Compile, so it also works while a template is wrong.
func (p *Project) CRDs(ctx context.Context) (crds []*apiextensionsv1.CustomResourceDefinition, problems diag.List) {
	add := func(definition *Definition) {
		if definition != nil && !slices.Contains(crds, definition.CRD) {
			crds = append(crds, definition.CRD)
		}
	}
	for _, document := range p.documents {
		if kind := document.Object.GroupVersionKind().GroupKind(); IsOwn(kind) {
			add(p.kinds.definition(kind))
		}
	}
	for _, c := range p.Compositions {
		_, found := c.defineKind(ctx)
		problems = append(problems, found...)
		add(c.definition)
	}
	return crds, problems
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
			return api, diag.List{errorAt(diag.InvalidSchema, c.specSource().At(diag.PathOf(err)), "%v", err)}
		}
		if c.definition != nil && c.definition.CRD.Labels[v1alpha1.LabelFacadeCRD] != "yes" {
			return api, diag.List{errorAt(diag.DuplicateObject, c.specSource().Field("schema"), "the files also have the CRD %s, at %s: name it in inputAPIGroup, or choose another kind", name, c.definition.source.Place())}
		}
		c.definition = c.project.kinds.define(crd, c.Document.Source)
	case c.definition == nil:
		return api, diag.List{warningAt(diag.UnknownKind, c.specSource().Field("inputAPIGroup"),
			"the CRD %s is not in the files, so facades get no defaults and are not checked: add it, or correct inputAPIGroup, which has the form plural.group", name)}
	}

	for _, refusal := range crdschema.CheckCRD(ctx, c.definition.CRD) {
		problems = append(problems, errorAt(diag.InvalidSchema, c.sourceOfRefusal(diag.PathOf(refusal)), "%v", refusal))
	}
	kind, err := c.definition.kind("")
	if err != nil {
		return api, append(problems, errorAt(diag.InvalidSchema, c.definition.source, "the CRD %s serves no version", name))
	}
	c.kind = kind
	api.Schema = crdschema.OpenAPI(c.definition.CRD, kind.Version)
	api.ClusterScoped = !kind.Namespaced
	return api, problems
}

// sourceOfRefusal returns the part of the files that makes a field of the facade's schema
// which the API server refuses.
func (c *Composition) sourceOfRefusal(path fieldpath.Path) files.Source {
	if !crdschema.Defines(c.Spec) {
		return c.definition.source
	}
	declared := c.specSource().Field("schema")
	isRule := len(path) > 2 && path[0].Key == "spec" && path[1].Key == "validation" && path[2].InList
	if !isRule {
		return declared.At(path)
	}
	// In the CRD, the rules of schema.validation follow any that an OpenAPI schema has.
	rules := c.definition.CRD.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].XValidations
	index := path[2].Index - (len(rules) - len(c.Spec.Schema.Validation))
	if index < 0 {
		return declared.Field("validation")
	}
	return declared.Field("validation").Item(index)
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
