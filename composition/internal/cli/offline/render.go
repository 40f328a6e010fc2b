package offline

import (
	"cmp"
	"context"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/internal/cause"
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
	// Deleting has the onDelete stages rendered after the others, and shown in their place.
	Deleting bool

	// checksOnDelete has them rendered beside the others.
	checksOnDelete bool
}

// Facades returns the objects whose kinds the compiled Compositions serve, and
// reports those that look like facades and are not.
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
		kind, err := p.kinds.find(gvk)
		if len(served) > 0 && (err != nil || kind.Assumed) {
			problem := errorAt(diag.UnknownKind, document.Source.Field("kind"), "no Composition in the files serves the kind %q in %s: they serve %s",
				gvk.Kind, gvk.GroupVersion(), strings.Join(served, ", "))
			if !misspelt {
				problem.Severity = diag.Warning // the kind may be that of a Composition in other files
			}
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
		return nil, diag.List{errorAt(diag.UnknownKind, document.Source.Field("kind"), "no Composition in the files serves the kind %s in %s", gvk.Kind, gvk.GroupVersion())}
	}
	facade, problems := composition.admit(document, cmp.Or(options.Namespace, metav1.NamespaceDefault))
	if problems.Failed() || composition.program == nil {
		return nil, problems
	}
	cluster := newSimulatedCluster(p, options)
	rendering := renderFacade(ctx, cluster, composition, facade)
	return rendering, append(problems, cluster.problems...)
}

// admit returns a facade as the API server would store it.
func (c *Composition) admit(document files.Document, namespace string) (*unstructured.Unstructured, diag.List) {
	if c.definition == nil {
		facade := document.Object.DeepCopy()
		facade.SetNamespace(cmp.Or(facade.GetNamespace(), namespace))
		if facade.GetName() == "" {
			return nil, diag.List{errorAt(diag.ObjectRefused, document.Source, "the %s has no metadata.name: give it one", facade.GetKind())}
		}
		return facade, nil
	}
	if _, err := c.definition.kind(document.Object.GroupVersionKind().Version); err != nil {
		return nil, diag.List{errorAt(diag.UnknownKind, document.Source.Field("apiVersion"), "%v", kube.SuggestKind(err))}
	}
	facade, problems := c.definition.admit(document, namespace)
	if problems.Failed() {
		return facade, problems
	}
	converted, err := c.inOwnVersion(facade)
	if err != nil {
		return nil, append(problems, errorAt(diag.ObjectRefused, document.Source.Field("spec"), "%s: %v", title(facade), err))
	}
	return converted, problems
}

// inOwnVersion returns an admitted facade in the version that the stages read.
func (c *Composition) inOwnVersion(facade *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if c.definition == nil || !crdschema.IsConverted(c.definition.CRD) {
		return facade, nil
	}
	if err := c.readShape(); err != nil {
		return nil, err
	}
	converted, err := c.shape.For(c.Spec.Content).Facade(&kube.Object{Unstructured: facade})
	if err != nil {
		return nil, err
	}
	return converted.Unstructured, nil
}

func (c *Composition) readShape() (err error) {
	if c.shape == nil {
		c.shape, err = crdschema.ShapeOf(c.definition.CRD, c.kind.Version)
	}
	return err
}

// renderFacade runs the pipeline over a facade that has been admitted. It adds the problems
// to the cluster's.
func renderFacade(ctx context.Context, cluster *simulatedCluster, c *Composition, admitted *unstructured.Unstructured) *Rendering {
	s, input := newSimulation(ctx, cluster, c, admitted)
	ctx, s.causes = cause.Collect(ctx)
	input.Simulator = s
	// An output that the schema refuses keeps its value here, so that a facade which reads it
	// from this one does not fail as well.
	refusedOutputs := map[string]any{}
	input.CheckOutput = func(name string, value any) error {
		err := c.checkOutput(name, value)
		if err != nil {
			refusedOutputs[name] = value
		}
		return err
	}
	program := c.program
	if cluster.options.Deleting || cluster.options.checksOnDelete {
		program = program.WithOnDelete()
	}
	result := pipeline.Run(ctx, program, s, input)

	rendering := &Rendering{Facade: s.facade, Outputs: result.Outputs, Unready: s.unready, Complete: s.reportResult(result)}
	maps.Copy(rendering.Outputs, refusedOutputs)
	for i, stage := range result.Stages {
		if stage.Applied {
			rendering.Stages = append(rendering.Stages, s.renderedStage(stage))
		}
		if stage.Applied && cluster.options.Deleting && !program.Stages[i].OnDelete {
			// Its nested facades are deleted too, and may have such stages of their own.
			rendering.Stages[len(rendering.Stages)-1].Objects = nil
		}
		if stage.Applied {
			s.addHooks(rendering.Stages[len(rendering.Stages)-1], stage.Hooks)
		}
	}
	return rendering
}

// renderedStage returns what a Rendering shows of a stage that was applied.
func (s *simulation) renderedStage(result pipeline.StageResult) *Stage {
	stage := &Stage{Name: result.Name, Values: result.Values}
	for _, object := range result.Objects {
		child, ok := s.children[object.Desired]
		if !ok {
			continue
		}
		stage.Objects = append(stage.Objects, child.content)
		if child.nested != nil {
			stage.Nested = append(stage.Nested, child.nested)
		}
	}
	return stage
}

// addHooks adds a chart's hooks to its objects: those of a deletion if that is to be shown, and else the others.
func (s *simulation) addHooks(stage *Stage, hooks []*manifest.Hook) {
	events := []string{manifest.PreInstall, manifest.PostInstall, manifest.PreUpgrade, manifest.PostUpgrade}
	if s.cluster.options.Deleting {
		events = []string{manifest.PreDelete, manifest.PostDelete}
	}
	for _, hook := range hooks {
		s.admit(s.composition.sourceOfStage(stage.Name), hook.Object, s.cluster.options.Lenient)
		if hook.RunsAt(events...) {
			stage.Objects = append(stage.Objects, hook.Content)
		}
	}
}

// checkOutput says why the facade's status would refuse an output's value. Without the CRD,
// it accepts any.
func (c *Composition) checkOutput(name string, value any) error {
	if c.definition == nil {
		return nil
	}
	if err := c.readShape(); err != nil {
		return err
	}
	return c.shape.CheckOutput(name, value)
}
