package offline

import (
	"context"
	"maps"
	"math"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// Validate makes every check of a compiled Project that needs no cluster. A value that only
// a cluster has is a warning here.
func (p *Project) Validate(ctx context.Context, options Options) (facadeCount int, problems diag.List) {
	options.checksOnDelete = true
	facades, problems := p.Facades()
	problems = append(problems, p.Namesakes(options)...)
	tried := map[*Composition]bool{}
	claimed := map[kube.Ref]kube.Ref{}
	for _, document := range facades {
		rendering, found := p.Render(ctx, document, options)
		tried[p.serving(document.Object.GroupVersionKind().GroupKind())] = true
		problems = append(problems, found...)
		if rendering != nil {
			rendering.visit(func(of *Rendering, _ *Stage) { tried[p.serving(of.Facade.Ref().GroupKind())] = true })
			problems = append(problems, claim(claimed, rendering, document.Source)...)
			problems = append(problems, checkConstraint(rendering, document.Source.Field("metadata", "annotations", v1alpha1.AnnotationVersion))...)
		}
	}
	for _, c := range p.Compositions {
		if c.program == nil {
			continue
		}
		problems = append(problems, c.Locate(compiler.MisspeltRules(c.Spec.Readiness, p.kinds.customVersions))...)
		if !tried[c] {
			problems = append(problems, c.tryExample(ctx, options)...)
		}
		rendered := problems
		for _, unknown := range c.Locate(c.program.UnknownNames()) {
			// A render may have reported it already.
			if !slices.ContainsFunc(rendered, func(other diag.Diagnostic) bool {
				return other.Position == unknown.Position && other.Code != diag.MissingValue && other.Severity <= unknown.Severity
			}) {
				problems = append(problems, unknown)
			}
		}
	}
	for i, problem := range problems {
		if problem.Code == diag.MissingValue && problem.Severity == diag.Error {
			problems[i].Severity = diag.Warning
			problems[i].Message += "; the rest of its render is not checked"
		}
	}
	return len(facades), append(problems, p.checkUnused(ctx)...)
}

// claim records which facade renders each object, and warns where two do. The files
// may be meant for different clusters.
func claim(claimed map[kube.Ref]kube.Ref, rendering *Rendering, source files.Source) (problems diag.List) {
	rendering.visit(func(of *Rendering, stage *Stage) {
		for _, content := range stage.Objects {
			object := kube.NewObject(content)
			if first, ok := claimed[object.Ref()]; !ok {
				claimed[object.Ref()] = of.Facade.Ref()
			} else if first != of.Facade.Ref() && object.Annotation(v1alpha1.AnnotationApply) != string(manifest.Shared) {
				problem := warningAt(diag.DuplicateObject, source, "%s is also rendered by %s: give each its own name, or apply it as shared", object.Ref(), first)
				problem.Facade = of.Facade.Ref().String()
				problem.Stage = stage.Name
				problems = append(problems, problem)
			}
		}
	})
	return problems
}

// checkUnused checks the CRDs that no Composition serves, and the ExpanderVersions.
func (p *Project) checkUnused(ctx context.Context) (problems diag.List) {
	for _, d := range p.kinds.defined {
		if slices.ContainsFunc(p.Compositions, func(c *Composition) bool { return c.definition == d }) {
			continue
		}
		for _, refusal := range crdschema.CheckCRD(ctx, d.CRD) {
			problems = append(problems, errorAt(diag.InvalidSchema, d.source, "%v", refusal))
		}
	}
	for _, document := range p.documents {
		if document.Object.GroupVersionKind() != registration.Kind.GroupVersionKind || document.Object.GetNamespace() == "" {
			continue
		}
		registered, err := registration.New(&kube.Object{Unstructured: document.Object})
		if err == nil && !registered.Shadowed() {
			_, err = registered.Addresses()
		}
		if err != nil {
			problems = append(problems, errorAt(diag.ObjectRefused, document.Source, "%s: %v", title(document.Object), err))
		}
	}
	return problems
}

// tryExample renders a made-up facade, so that a Composition with none in the files has its
// objects checked too.
func (c *Composition) tryExample(ctx context.Context, options Options) (problems diag.List) {
	unchecked := warningAt(diag.NotChecked, c.Document.Source, "not all that the Composition %s renders is checked: add one of its facades to the files", c.Name)
	if c.definition == nil {
		return diag.List{unchecked}
	}
	facade := &unstructured.Unstructured{Object: map[string]any{"spec": exampleOf(c.specSchema())}}
	facade.SetGroupVersionKind(c.kind.GroupVersionKind)
	facade.SetName("example")
	rendering, found := c.project.Render(ctx, files.Document{Object: facade}, options)
	for _, problem := range found {
		switch {
		case problem.Position.File == "", problem.Code == diag.MissingValue:
			// The problem is the example's own, or says only that there is no cluster.
		case problem.Code == diag.UnknownField:
			// A made-up value can break a rule, but cannot misspell a field.
			problem.Severity = diag.Error
			problems = append(problems, problem)
		case problem.Severity == diag.Error, problem.Code == diag.ObjectRefused, problem.Code == diag.UnknownKind:
			problem.Severity = diag.Warning
			problems = append(problems, problem)
		}
	}
	if rendering == nil || !rendering.Complete {
		problems = append(problems, unchecked)
	}
	return problems
}

// specSchema returns the schema of a facade's spec. The Composition must have its CRD.
func (c *Composition) specSchema() apiextensionsv1.JSONSchemaProps {
	var root apiextensionsv1.JSONSchemaProps
	_ = json.Unmarshal(crdschema.OpenAPI(c.definition.CRD, c.kind.Version), &root) // it is made from that type
	return root.Properties["spec"]
}

// exampleOf returns a plain value of a schema, with every field that has no default.
func exampleOf(props apiextensionsv1.JSONSchemaProps) (value any) {
	if len(props.Enum) > 0 && json.Unmarshal(props.Enum[0].Raw, &value) == nil {
		return value
	}
	switch props.Type {
	case "object", "":
		fields := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(props.Properties)) {
			field := props.Properties[name]
			if field.Default == nil || field.Type == "object" {
				fields[name] = exampleOf(field)
			}
		}
		return fields
	case "array":
		if props.Items == nil || props.Items.Schema == nil {
			return []any{}
		}
		return []any{exampleOf(*props.Items.Schema)}
	case "integer", "number":
		if props.Minimum != nil {
			return int64(math.Ceil(*props.Minimum))
		}
		return int64(1)
	case "boolean":
		return true
	default:
		return "example"
	}
}
