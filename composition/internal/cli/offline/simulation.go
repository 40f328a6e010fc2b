package offline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
	"github.com/segue-project/segue/internal/cause"
)

// simulation is the pipeline's Target and Simulator for one run of one facade. To the
// in-memory target it adds the files' kinds, the observed state, admission and nested facades.
type simulation struct {
	*memory.Target

	cluster     *simulatedCluster
	composition *Composition
	facade      *kube.Object
	// causes holds the details of what the expanders return during the run.
	causes *cause.Recorder
	// evaluations holds the evaluation of each stage whose condition was true, by name.
	evaluations map[string]*evaluation
	// children holds what became of each rendered object that was applied.
	children map[*manifest.Object]simulatedChild
	// inOnDelete says that the run has come to the onDelete stages.
	inOnDelete bool
	// unready is Rendering.Unready so far.
	unready []string
}

// simulatedChild is what a Rendering shows of one object.
type simulatedChild struct {
	content map[string]any
	// nested is nil unless the object is a facade that was rendered.
	nested *Rendering
}

// serverFields are the fields of a facade's metadata that only a cluster has.
var serverFields = []string{"uid", "resourceVersion", "creationTimestamp"}

// deletionField is one more that only a cluster has, for an onDelete stage.
const deletionField = "deletionTimestamp"

// newSimulation prepares the first reconcile of a facade that has been admitted. The caller
// sets the input's Simulator.
func newSimulation(ctx context.Context, cluster *simulatedCluster, c *Composition, admitted *unstructured.Unstructured) (*simulation, pipeline.Input) {
	facade := kube.NewObject(admitted.DeepCopy().Object)
	facade.SetGeneration(max(facade.GetGeneration(), 1))
	if c.definition != nil {
		facade.SetAPIVersion(c.kind.GroupVersion().String())
	}
	observed := cluster.observed(facade.Ref())
	if observed != nil {
		copyServerFields(observed, facade)
	}

	reference := v1alpha1.FacadeReference{ObjectReference: plan.Reference(facade.Ref(), c.kind.Version), Resource: c.kind.Resource}
	inventory := plan.New(plan.Names(c.kind.Resource, facade.Ref())[0], reference)
	target := memory.NewTarget(cluster.store, inventory)
	target.Stateless = true
	s := &simulation{
		Target: target, cluster: cluster, composition: c, facade: facade,
		evaluations: map[string]*evaluation{}, children: map[*manifest.Object]simulatedChild{},
	}
	return s, pipeline.Input{Facade: facade, Inventory: inventory, Context: s.namespaceContext(ctx)}
}

// copyServerFields gives a facade what a cluster has added to its observed state.
func copyServerFields(observed, facade *kube.Object) {
	for _, field := range slices.Concat(serverFields, []string{"generation", deletionField}) {
		if value, ok, _ := unstructured.NestedFieldNoCopy(observed.Object, "metadata", field); ok {
			_ = unstructured.SetNestedField(facade.Object, value, "metadata", field) // metadata is a map
		}
	}
	if status, ok := observed.Object["status"]; ok {
		facade.Object["status"] = status
	}
}

// namespaceContext returns the Context of the facade's namespace from the files or else the
// observed state, or nil.
func (s *simulation) namespaceContext(ctx context.Context) *kube.Object {
	namespace := s.facade.GetNamespace()
	if namespace == "" {
		return nil
	}
	inFiles, _ := s.cluster.project.Object(ctx, kube.Contexts.GroupVersionKind, namespace, pipeline.ContextName) // it never fails
	if inFiles != nil {
		return inFiles
	}
	return s.cluster.observed(kube.Contexts.Ref(namespace, pipeline.ContextName))
}

// report records a problem of this facade's render.
func (s *simulation) report(problem diag.Diagnostic) {
	problem.Facade = s.facade.Ref().String()
	s.cluster.problems = append(s.cluster.problems, problem)
}

// Kind implements pipeline.Target. A kind that is only assumed has the facade's scope.
func (s *simulation) Kind(_ context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	kind, err := s.cluster.kinds.find(gvk)
	if kind.Assumed && s.facade.GetNamespace() == "" {
		kind.Namespaced = false
	}
	return kind, err
}

// APIs implements pipeline.Target.
func (s *simulation) APIs(context.Context) ([]string, error) { return s.cluster.apis(), nil }

// Fetch implements pipeline.Target.
func (s *simulation) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	if memory.RefOf(kind, namespace, name) == s.facade.Ref() {
		return s.facade, nil
	}
	return s.cluster.fetch(ctx, kind, namespace, name)
}

// Select implements pipeline.Target.
func (s *simulation) Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	return s.cluster.selectObjects(ctx, kind, namespace, selector)
}

// CRDOf implements pipeline.Target.
func (s *simulation) CRDOf(_ context.Context, kind kube.Kind) (*apiextensionsv1.CustomResourceDefinition, error) {
	definition := s.cluster.kinds.definition(kind.GroupKind())
	if definition == nil {
		return nil, nil
	}
	return definition.CRD, nil
}

// IsFacade implements pipeline.Target.
func (s *simulation) IsFacade(kind kube.Kind) bool {
	return s.cluster.project.serving(kind.GroupKind()) != nil
}

// FacadeHealth implements pipeline.Target. Apply has failed for a facade that does not render.
func (s *simulation) FacadeHealth(context.Context, kube.Kind, *kube.Object) health.Verdict {
	return health.Verdict{State: health.Ready}
}

// Health implements pipeline.Simulator. Every object counts as healthy, because observed
// state is often incomplete, or older than the render. An unhealthy observed status is recorded.
func (s *simulation) Health(object *manifest.Object, verdict health.Verdict) health.Verdict {
	observed := s.cluster.observed(object.Ref)
	if verdict.State != health.Ready && observed != nil && observed.Object["status"] != nil {
		s.unready = append(s.unready, fmt.Sprintf("%s: %s", object.Ref, verdict.Message))
	}
	return health.Verdict{State: health.Ready}
}

// errNestedFacade is the error of an apply that a nested facade has stopped. That facade's
// own problems say why.
var errNestedFacade = errors.New("a nested facade does not render")

// Apply implements pipeline.Target. It stores each object as it is rendered, so that later
// stages see no UID, resource version or label that the simulation would have to make up.
func (s *simulation) Apply(ctx context.Context, stage string, objects []*manifest.Object) []apply.Result {
	source := s.composition.sourceOfStage(stage)
	if s.evaluations[stage] == nil {
		s.warnOfOptionalCondition(source)
	}
	results := make([]apply.Result, len(objects))
	stopped := false
	for i, object := range objects {
		// Stopping at the first also bounds a Composition that renders several of its own kind.
		if stopped {
			results[i].Err = errNestedFacade
			continue
		}
		live, err := s.applyObject(ctx, source, object)
		results[i] = apply.Result{Live: live, Action: apply.Unchanged, Err: err}
		stopped = errors.Is(err, errNestedFacade)
	}
	return results
}

// applyObject admits one object, merges it with its observed state and stores it.
func (s *simulation) applyObject(ctx context.Context, source stageSource, object *manifest.Object) (*kube.Object, error) {
	if s.cluster.applied[object.Ref] && object.Policy.Mode != manifest.Shared {
		return nil, errors.New("another facade renders it too: give each object its own name, or apply it as shared")
	}
	composition := s.cluster.project.serving(object.GroupKind())
	live, admitted := s.admit(source, object, s.cluster.options.Lenient && composition == nil)

	content := object.Content
	observed := s.cluster.observed(object.Ref)
	switch {
	case observed == nil:
	case object.Policy.KeepsLiveValues():
		// The controller would leave the object as it is.
		content, _ = withLiveValues(observed.Object, content).(map[string]any)
		live.Object, _ = overlay(live.Object, observed.Object).(map[string]any)
	default:
		live.Object, _ = overlay(observed.Object, live.Object).(map[string]any)
	}
	s.children[object] = simulatedChild{content: content}
	s.store(live)
	if composition == nil {
		return live, nil
	}

	// If the Composition has no program, compiling it has reported why.
	if !admitted || composition.program == nil {
		return nil, errNestedFacade
	}
	converted, err := composition.inOwnVersion(live.Unstructured)
	if err != nil {
		return nil, err
	}
	nested := renderFacade(ctx, s.cluster, composition, converted)
	s.children[object] = simulatedChild{content: content, nested: nested}
	s.unready = append(s.unready, nested.Unready...)
	live = withReadyStatus(live, composition.outputsIn(object.Kind.Version, nested.Outputs))
	s.store(live)
	if !nested.Complete {
		return nil, errNestedFacade
	}
	return live, nil
}

// store makes an applied object visible to getters. It is partial unless its observed state
// came from a real server.
func (s *simulation) store(live *kube.Object) {
	s.Put(live)
	s.cluster.applied[live.Ref()] = true
	if live.GetResourceVersion() == "" || live.GetCreationTimestamp().Time.IsZero() {
		s.cluster.markPartial(live)
	}
}

// admit returns a copy of an object with its CRD's defaults, and whether the API server would
// accept it. It reports each reason why not, as a warning if lenient is set.
func (s *simulation) admit(source stageSource, object *manifest.Object, lenient bool) (*kube.Object, bool) {
	live := kube.NewObject(runtime.DeepCopyJSON(object.Content))
	var refusals []refusal
	definition := s.cluster.kinds.definition(object.GroupKind())
	if definition != nil {
		refusals = definition.admitInPlace(live.Unstructured)
	} else {
		refusals = append(checkType(live.Unstructured), checkMetadata(live.Unstructured)...)
	}
	for _, refused := range refusals {
		problem := diag.Diagnostic{
			Code: refused.code, Stage: source.name, Message: fmt.Sprintf("%s: %s", object.Ref, refused.message),
			Position: source.findField(object.Ref.Kind, pathIn(object.Content, refused.field)),
		}
		if lenient {
			problem.Severity = diag.Warning
		}
		s.report(problem)
	}
	if err := s.cluster.kinds.checkSpelling(object.Kind.GroupVersionKind); err != nil {
		s.report(diag.Diagnostic{
			Code: diag.UnknownKind, Severity: diag.Warning, Stage: source.name,
			Position: source.findField(object.Ref.Kind, nil), Message: fmt.Sprintf("%s: %v", object.Ref, err),
		})
	}
	return live, len(refusals) == 0
}

// outputsIn returns a facade's outputs as they read in one version of its kind.
func (c *Composition) outputsIn(version string, outputs map[string]any) map[string]any {
	if c.shape == nil {
		return outputs
	}
	converted := c.shape.For(c.Spec.Content).InVersion(version, map[string]any{"apiVersion": c.kind.GroupVersion().String(), "status": outputs})
	status, _ := converted["status"].(map[string]any)
	return status
}

// withReadyStatus returns a nested facade with the status that the controller would give it.
func withReadyStatus(facade *kube.Object, outputs map[string]any) *kube.Object {
	status := map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "True"}}}
	maps.Copy(status, outputs)
	content := maps.Clone(facade.Object)
	content["status"] = overlay(content["status"], status)
	return kube.NewObject(content)
}

// optionalRead matches a CEL condition that tests whether a live value is there.
var optionalRead = regexp.MustCompile(`\bhas\( *(values|stages|fetched)\b|\b(values|stages|fetched)\b\S*[.\[]\?`)

// warnOfOptionalCondition warns of a stage whose condition may be false only because there
// is no cluster.
func (s *simulation) warnOfOptionalCondition(source stageSource) {
	when := source.stage.Field("when")
	if len(s.cluster.partial) > 0 && optionalRead.MatchString(when.Text()) {
		problem := warningAt(diag.MissingValue, when, "stage %q renders nothing, since its condition tests for a value that is not there", source.name)
		problem.Remedy = s.cluster.options.generalRemedy()
		s.report(problem)
	}
}
