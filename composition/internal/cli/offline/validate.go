package offline

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/expr"
)

// Validate checks all that the files of a compiled Project allow. That a value is
// known only to a cluster is a warning here.
func (p *Project) Validate(ctx context.Context, options Options) (facadeCount int, problems diag.List) {
	facades, problems := p.Facades()
	problems = append(problems, p.Namesakes(options)...)
	tried, claimed := map[*Composition]bool{}, map[kube.Ref]kube.Ref{}
	for _, document := range facades {
		rendering, found := p.Render(ctx, document, options)
		tried[p.serving(document.Object.GroupVersionKind().GroupKind())] = true
		if problems = append(problems, found...); rendering != nil {
			rendering.visit(func(of *Rendering, _ *Stage) { tried[p.serving(of.Facade.Ref().GroupKind())] = true })
			problems = append(problems, claim(claimed, rendering, document.Source)...)
			problems = append(problems, checkConstraint(rendering, document.Source.Field("metadata", "annotations", v1alpha1.AnnotationVersion))...)
		}
	}
	for _, c := range p.Compositions {
		if c.program == nil {
			continue
		}
		problems = append(problems, c.idleRules()...)
		if !tried[c] {
			problems = append(problems, c.tryExample(ctx, options)...)
		}
		rendered := problems
		for _, unknown := range c.unknownNames() {
			// A render may have tripped over it already.
			if !slices.ContainsFunc(rendered, func(other diag.Diagnostic) bool {
				return other.Position == unknown.Position && other.Code != diag.MissingValue
			}) {
				problems = append(problems, unknown)
			}
		}
	}
	for i, problem := range problems {
		if problem.Code == diag.MissingValue && problem.Severity == diag.Error {
			problems[i].Severity, problems[i].Message = diag.Warning, problem.Message+"; the rest of its render is not checked"
		}
	}
	return len(facades), append(problems, p.checkUnused(ctx)...)
}

// claim notes which facade renders each object, and warns where two do. The files
// may be meant for different clusters.
func claim(claimed map[kube.Ref]kube.Ref, rendering *Rendering, source files.Source) (problems diag.List) {
	rendering.visit(func(of *Rendering, stage *Stage) {
		for _, content := range stage.Objects {
			object := kube.NewObject(content)
			if first, taken := claimed[object.Ref()]; !taken {
				claimed[object.Ref()] = of.Facade.Ref()
			} else if first != of.Facade.Ref() && object.Annotation(v1alpha1.AnnotationApply) != string(manifest.Shared) {
				problems = append(problems, warningAt(source,
					"%s: stage %q: %s is also rendered by %s: give each its own name, or apply it as shared", of.Facade.Ref(), stage.Name, object.Ref(), first))
			}
		}
	})
	return problems
}

// checkUnused judges what the controller does even if no Composition refers to it.
func (p *Project) checkUnused(ctx context.Context) (problems diag.List) {
	for _, d := range p.kinds.defined {
		if slices.ContainsFunc(p.Compositions, func(c *Composition) bool { return c.definition == d }) {
			continue
		}
		for _, refusal := range crdschema.CheckCRD(ctx, d.CRD) {
			problems = append(problems, faultAt(d.source, "%v", refusal))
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
			problems = append(problems, faultAt(document.Source, "%s: %v", title(document.Object), err))
		}
	}
	return problems
}

// idleRules warns of readiness rules for a kind that is misspelt, since they match nothing.
func (c *Composition) idleRules() (problems diag.List) {
	for i, rule := range c.Spec.Readiness {
		if err := c.project.kinds.doubt(runtimeschema.GroupVersionKind{Group: rule.Group, Version: rule.Version, Kind: rule.Kind}); err != nil {
			name := fmt.Sprintf("readiness[%d]", i)
			problems = append(problems, warningAt(c.about(name), "%s: %v", name, err))
		}
	}
	return problems
}

// unknownNames warns of variables and stages that no render has.
func (c *Composition) unknownNames() (problems diag.List) {
	env, _ := expr.StageEnv(c.kind.Resource) // the Composition has compiled with it
	for i, declared := range c.Spec.Expanders {
		source := c.stageSource(i)
		program, ok := c.program.Stages[i].Program.(*stageProgram)
		if !ok {
			continue
		}
		for _, unknown := range program.report().Unknown {
			problem := source.problem(&unknown)
			problem.Severity = diag.Warning
			problems = append(problems, problem)
		}
		reads := program.Describe().Reads
		if when, err := env.Condition(declared.When); err == nil {
			reads = slices.Concat(reads, when.Reads())
			for _, unknown := range when.Mismatches(expr.UnknownVariables()) {
				problems = append(problems, warningAt(source.stage.Field("when"), "stage %q: when: %v", declared.Name, unknown))
			}
		}
		problems = append(problems, unknownStages(source.stage, fmt.Sprintf("stage %q", declared.Name), reads, c.Spec.Expanders[:i])...)
	}
	for name, raw := range c.Spec.Outputs {
		var value any
		_ = json.Unmarshal(raw.Raw, &value) // null has no text
		if template, err := env.Template(value); err == nil {
			source := c.Document.Source.Field("spec", "outputs", name)
			for _, unknown := range template.Mismatches(expr.UnknownVariables()) {
				problems = append(problems, warningAt(source, "outputs.%s: %v", name, unknown))
			}
			problems = append(problems, unknownStages(source, "outputs."+name, template.Reads(), c.Spec.Expanders)...)
		}
	}
	return problems
}

func unknownStages(source files.Source, reader string, reads [][]string, earlier []v1alpha1.Stage) (problems diag.List) {
	for _, path := range reads {
		if len(path) > 1 && path[0] == "stages" && !slices.ContainsFunc(earlier, func(s v1alpha1.Stage) bool { return s.Name == path[1] }) {
			problems = append(problems, warningAt(source, "%s reads stages.%s, and no stage before it has that name", reader, path[1]))
		}
	}
	return problems
}

// tryExample renders a made-up facade, so that a Composition with none in the files
// has its objects checked too. Any other fault may be the example's own.
func (c *Composition) tryExample(ctx context.Context, options Options) (problems diag.List) {
	unchecked := warningAt(c.Document.Source, "not all that the Composition %s renders is checked: add one of its facades to the files", c.Name)
	unchecked.Code = diag.NotChecked
	if c.definition == nil {
		return diag.List{unchecked}
	}
	var root apiextensionsv1.JSONSchemaProps
	_ = json.Unmarshal(crdschema.OpenAPI(c.definition.CRD, c.kind.Version), &root) // it is made from that type
	facade := &unstructured.Unstructured{Object: map[string]any{"spec": exampleOf(root.Properties["spec"])}}
	facade.SetGroupVersionKind(c.kind.GroupVersionKind)
	facade.SetName("example")
	rendering, found := c.project.Render(ctx, files.Document{Object: facade}, options)
	for _, problem := range found {
		if problem.Code == diag.ObjectRefused {
			// A made-up value can break a rule, but not misspell a field.
			problem.Severity = warningIf(!strings.Contains(problem.Message, "unknown field") && !strings.Contains(problem.Message, "not in the schema"))
			problems = append(problems, problem)
		} else if problem.Code != diag.MissingValue && problem.Position.File != "" && problem.Severity == diag.Error {
			problem.Severity = diag.Warning
			problems = append(problems, problem)
		}
	}
	if rendering == nil || !rendering.Complete {
		problems = append(problems, unchecked)
	}
	return problems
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
			if field := props.Properties[name]; field.Default == nil || field.Type == "object" {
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
