package offline

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Options are the circumstances of a render.
type Options struct {
	// Namespace is that of a facade which names none. Empty means "default".
	Namespace string
	// Observed holds objects as a cluster has them, whole or in part.
	Observed []files.Document
	// ObservedIn says where the user puts such objects, as in "a file for --observed".
	ObservedIn string
	// Lenient makes it only a warning that an object does not fit its kind.
	Lenient bool
}

// Facades returns the objects whose kinds the compiled Compositions serve, and
// points out those that look like facades and are not.
func (p *Project) Facades() (facades []files.Document, problems diag.List) {
	for _, document := range p.documents {
		gvk := document.Object.GroupVersionKind()
		if p.serving(gvk.GroupKind()) != nil {
			facades = append(facades, document)
			continue
		}
		var served []string
		misspelt := false
		for _, c := range p.Compositions {
			if c.kind.Version != "" && (c.kind.Group == gvk.Group || c.kind.Kind == gvk.Kind) {
				served = append(served, c.kind.Kind+" in "+c.kind.GroupVersion().String())
				misspelt = misspelt || c.kind.Group == gvk.Group && strings.EqualFold(c.kind.Kind, strings.Trim(gvk.Kind, " ."))
			}
		}
		if kind, err := p.kinds.find(gvk); len(served) > 0 && (err != nil || kind.Assumed) {
			problem := faultAt(document.Source.Field("kind"), "no Composition in the files serves the kind %q in %s: they serve %s",
				gvk.Kind, gvk.GroupVersion(), strings.Join(served, ", "))
			problem.Severity = warningIf(!misspelt) // it may be another Composition's
			problems = append(problems, problem)
		}
	}
	return facades, problems
}

// Render takes a facade through its stages, as far as they go. The Project must be
// compiled. The Rendering is nil if the facade or its Composition is not valid.
func (p *Project) Render(ctx context.Context, document files.Document, options Options) (*Rendering, diag.List) {
	gvk := document.Object.GroupVersionKind()
	composition := p.serving(gvk.GroupKind())
	if composition == nil {
		return nil, diag.List{faultAt(document.Source.Field("kind"), "no Composition in the files serves the kind %s in %s", gvk.Kind, gvk.GroupVersion())}
	}
	facade, problems := composition.admit(document, cmp.Or(options.Namespace, metav1.NamespaceDefault))
	if problems.Failed() || composition.program == nil {
		return nil, problems
	}
	w := newWorld(p, options)
	return w.render(ctx, composition, facade), append(problems, w.problems...)
}

func (c *Composition) admit(document files.Document, namespace string) (*unstructured.Unstructured, diag.List) {
	if c.definition == nil {
		facade := document.Object.DeepCopy()
		facade.SetNamespace(cmp.Or(facade.GetNamespace(), namespace))
		if facade.GetName() == "" {
			return nil, diag.List{faultAt(document.Source, "the %s has no metadata.name: give it one", facade.GetKind())}
		}
		return facade, nil
	}
	if _, err := c.definition.kind(document.Object.GroupVersionKind().Version); err != nil {
		return nil, diag.List{faultAt(document.Source.Field("apiVersion"), "%v", c.project.kinds.explain(err))}
	}
	return c.definition.admit(document, namespace)
}

// serverFields are the fields of a facade's metadata that only a cluster has.
var serverFields = []string{"uid", "resourceVersion", "creationTimestamp"}

// render runs the pipeline over a facade that has been admitted.
func (w *world) render(ctx context.Context, c *Composition, admitted *unstructured.Unstructured) *Rendering {
	r, input := w.rehearse(ctx, c, admitted)
	outcome := pipeline.Run(ctx, c.program, r, input)
	halt := outcome.Blocker()
	r.rendering.Outputs = outcome.Outputs
	r.rendering.Complete = halt == nil || halt.Stage == "" && halt.Severity == diag.Waiting
	if halt != nil {
		r.explain(halt)
	}
	r.checkOutputs()
	return r.rendering
}

// rehearse prepares a pass.
func (w *world) rehearse(ctx context.Context, c *Composition, admitted *unstructured.Unstructured) (*rehearsal, pipeline.Input) {
	facade := kube.NewObject(admitted.DeepCopy().Object)
	facade.SetGeneration(max(facade.GetGeneration(), 1))
	if c.definition != nil {
		facade.SetAPIVersion(c.kind.GroupVersion().String())
	}
	if observed := w.observed(facade.Ref()); observed != nil {
		for _, field := range append([]string{"generation"}, serverFields...) {
			if value, found, _ := unstructured.NestedFieldNoCopy(observed.Object, "metadata", field); found {
				_ = unstructured.SetNestedField(facade.Object, value, "metadata", field) // metadata is a map
			}
		}
		if status, found := observed.Object["status"]; found {
			facade.Object["status"] = status
		}
	}

	r := &rehearsal{world: w, composition: c, facade: facade, rendering: &Rendering{Facade: facade}, evaluations: map[string]*evaluation{}}
	reference := v1alpha1.FacadeReference{ObjectReference: plan.Reference(facade.Ref(), c.kind.Version), Resource: c.kind.Resource}
	input := pipeline.Input{Facade: facade, Inventory: plan.New(plan.Names(c.kind.Resource, facade.Ref())[0], reference), Simulator: r}
	if namespace := facade.GetNamespace(); namespace != "" {
		kind := v1alpha1.GroupVersion.WithKind("Context")
		if input.Context, _ = w.project.Object(ctx, kind, namespace, "context"); input.Context == nil {
			input.Context = w.observed(kube.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: pipeline.ContextName})
		}
	}
	return r, input
}

// report notes a problem of this facade's render.
func (r *rehearsal) report(problem diag.Diagnostic) {
	problem.Message = r.facade.Ref().String() + ": " + problem.Message
	r.problems = append(r.problems, problem)
}

var (
	outputName   = regexp.MustCompile(`^output "([^"]*)"`)
	renderedLine = regexp.MustCompile(`^line (\d+) of the rendered text`)
	liveValue    = regexp.MustCompile(`\b(values|stages|fetched)[.\[].* is (not set|undefined)|metadata\.(uid|resourceVersion|creationTimestamp) is`)
	noContext    = regexp.MustCompile(`\bcontext(\.spec)?( is (not set|undefined)|\..*missing value)`)
)

// explain reports why the pass stopped, unless that is known already.
func (r *rehearsal) explain(halt *diag.Diagnostic) {
	if r.explained {
		return
	}
	if match := outputName.FindStringSubmatch(halt.Message); halt.Stage == "" && match != nil {
		problem := faultAt(r.composition.Document.Source.Field("spec", "outputs", match[1]), "%s", halt.Message)
		if halt.Severity == diag.Waiting { // every object is rendered all the same
			problem.Severity, problem.Code, problem.Remedy = diag.Warning, diag.MissingValue, r.anyRemedy()
		}
		r.report(problem)
		return
	}
	source := r.composition.stageSource(r.composition.stageIndex(halt.Stage))
	problem := faultAt(source.stage, "%s", halt)
	evaluated := cmp.Or(r.evaluations[halt.Stage], &evaluation{})
	switch line := renderedLine.FindStringSubmatch(halt.Message); {
	case evaluated.err != nil:
		problem = source.problem(evaluated.err)
	case halt.Severity == diag.Waiting:
		problem = r.awaited(source, halt)
	case strings.HasPrefix(halt.Message, "when: "):
		problem.Position = source.stage.Field("when").Place()
	case line != nil:
		number, _ := strconv.Atoi(line[1])
		problem = showRendered(problem, source, string(evaluated.result.Manifests), number)
	case halt.Reason == v1alpha1.ReasonApplyFailed && r.unknownKind != nil:
		problem.Position = source.writing(r.unknownKind.Kind.Kind, nil)
		problem.Message = fmt.Sprintf("stage %q: %v", halt.Stage, r.kinds.explain(r.unknownKind))
	}
	switch {
	case problem.Code == diag.MissingValue:
	case evaluated.lack != nil:
		problem.Message = fmt.Sprintf("stage %q: %s", halt.Stage, evaluated.lack)
		problem.Code, problem.Remedy = diag.MissingValue, r.remedy(evaluated.lack.object, evaluated.lack.field)
	case noContext.MatchString(problem.Message):
		problem.Code = diag.MissingValue
		problem.Remedy = fmt.Sprintf("Add the Context named context of the namespace %q to the files.", r.facade.GetNamespace())
	case evaluated.err == nil && liveValue.MatchString(problem.Message):
		problem.Code, problem.Remedy = diag.MissingValue, r.anyRemedy()
	case liveValue.MatchString(problem.Message):
		problem.Remedy = r.anyRemedy()
	}
	r.report(problem)
}

// showRendered points at the template's line if the render has it unchanged, and
// otherwise quotes the render.
func showRendered(problem diag.Diagnostic, source stageSource, text string, number int) diag.Diagnostic {
	rendered, template := strings.Split(text, "\n"), strings.Split(source.config.Text(), "\n")
	if number < 1 || number > len(rendered) {
		return problem
	}
	line := rendered[number-1]
	if i := slices.Index(template, line); i >= 0 && !slices.Contains(template[i+1:], line) {
		if place, found := source.config.InText(i+1, 0); found {
			problem.Position = place
			return problem
		}
	}
	problem.Remedy = fmt.Sprintf("That line is %q.", diag.Shorten(line, excerptWidth))
	return problem
}

// checkOutputs finds the outputs that the facade's status would refuse.
func (r *rehearsal) checkOutputs() {
	c := r.composition
	if c.definition == nil || len(r.rendering.Outputs) == 0 {
		return
	}
	shape, err := crdschema.ShapeOf(c.definition.CRD, c.kind.Version)
	if err != nil {
		return // the Composition would not have compiled
	}
	for name, value := range r.rendering.Outputs {
		if err := shape.CheckOutput(name, value); err != nil {
			r.report(faultAt(c.Document.Source.Field("spec", "outputs", name), "output %q does not fit the schema: %v", name, err))
		}
	}
}
