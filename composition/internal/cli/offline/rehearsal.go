package offline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// rehearsal is the pipeline's Cluster and Rehearsal for one pass over one facade.
type rehearsal struct {
	*world

	composition *Composition
	facade      *kube.Object
	rendering   *Rendering
	// evaluations holds each stage's own evaluation, by name.
	evaluations map[string]*evaluation
	// sought and unknownKind are the last object and kind that the stage asked for.
	sought      *kube.Object
	unknownKind *kube.UnknownKindError
	// unfound names what the stage asked for in vain, with no observed state to ask.
	unfound string
	// explained says that the cause of the halt is among the problems.
	explained bool
}

// Kind implements pipeline.Target.
func (r *rehearsal) Kind(_ context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	kind, err := r.kinds.find(gvk)
	if unknown, ok := errors.AsType[*kube.UnknownKindError](err); ok {
		r.unknownKind = unknown
	}
	if kind.Assumed && r.facade.GetNamespace() == "" {
		kind.Namespaced = false
	}
	return kind, err
}

// Fetch implements pipeline.Target.
func (r *rehearsal) Fetch(_ context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := refIn(kind, namespace, name)
	r.sought = kube.NewObject(map[string]any{})
	r.sought.SetGroupVersionKind(kind.GroupVersionKind)
	r.sought.SetName(ref.Name)
	r.sought.SetNamespace(ref.Namespace)
	if ref == r.facade.Ref() {
		return r.facade, nil
	}
	object := r.find(ref)
	if object == nil && len(r.Observed) == 0 {
		r.unfound = ref.String()
	}
	return object, nil
}

// Select implements pipeline.Target.
func (r *rehearsal) Select(_ context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	objects := r.matching(kind, namespace, selector)
	if len(objects) == 0 && len(r.Observed) == 0 {
		r.unfound = fmt.Sprintf("%s with the labels %q", kind.Kind, selector)
	}
	return objects, nil
}

// Child implements pipeline.Target. Every pass is a facade's first.
func (r *rehearsal) Child(context.Context, kube.Kind, string, string) (*kube.Object, error) {
	return nil, nil
}

// Current implements pipeline.Target. Every render counts as a change, and so gets every check.
func (r *rehearsal) Current(context.Context, string, *manifest.Object) *kube.Object { return nil }

// StoreInventory implements pipeline.Target. The Plan is kept nowhere.
func (r *rehearsal) StoreInventory(context.Context) error { return nil }

// Remove implements pipeline.Target. A new Plan has nothing to prune.
func (r *rehearsal) Remove(context.Context, []plan.Entry, apply.DeleteMode) []apply.Removal {
	return nil
}

// FacadeHealth implements pipeline.Target. Apply fails for one that does not render.
func (r *rehearsal) FacadeHealth(context.Context, kube.Kind, *kube.Object) health.Verdict {
	return health.Verdict{State: health.Ready}
}

// Health implements pipeline.Simulator. Every object passes, since observed state is
// often only a part, or older than the render. What has a status is still judged.
func (r *rehearsal) Health(object *manifest.Object, verdict health.Verdict) health.Verdict {
	if observed := r.observed(object.Ref); verdict.State != health.Ready && observed != nil && observed.Object["status"] != nil {
		r.rendering.Unready = append(r.rendering.Unready, fmt.Sprintf("%s: %s", object.Ref, verdict.Message))
	}
	return health.Verdict{State: health.Ready}
}

var errExplained = errors.New("the cause is reported already")

// Apply implements pipeline.Target.
func (r *rehearsal) Apply(ctx context.Context, name string, objects []*manifest.Object) []apply.Result {
	stage := &Stage{Name: name}
	source := r.composition.stageSource(r.composition.stageIndex(name))
	if evaluated := r.evaluations[name]; evaluated != nil {
		stage.Values = evaluated.result.Values
	} else {
		r.doubtCondition(source)
	}
	r.rendering.Stages = append(r.rendering.Stages, stage)
	results := make([]apply.Result, len(objects))
	for i, object := range objects {
		// Stopping at the first also bounds a Composition that renders several of its own kind.
		if results[i].Err = errExplained; !r.explained {
			results[i] = r.apply(ctx, source, stage, object)
		}
	}
	return results
}

func (r *rehearsal) apply(ctx context.Context, source stageSource, stage *Stage, object *manifest.Object) apply.Result {
	if r.applied[object.Ref] != nil && object.Policy.Mode != manifest.Shared {
		return apply.Result{Err: errors.New("another facade renders it too: give each object its own name, or apply it as shared")}
	}
	content := runtime.DeepCopyJSON(object.Content)
	live := kube.NewObject(runtime.DeepCopyJSON(content))
	nested := r.project.serving(object.GroupKind())
	refusals := r.judge(live)
	for _, refused := range refusals {
		r.report(diag.Diagnostic{
			Position: source.writing(object.Ref.Kind, pathIn(content, refused.field)),
			Message:  fmt.Sprintf("stage %q: %s: %s", stage.Name, object.Ref, refused.message),
			Severity: warningIf(r.Lenient && nested == nil), Code: diag.ObjectRefused,
		})
	}
	if err := r.kinds.doubt(object.Kind.GroupVersionKind); err != nil {
		message := fmt.Sprintf("stage %q: %s: %v", stage.Name, object.Ref, err)
		r.report(diag.Diagnostic{Position: source.writing(object.Ref.Kind, nil), Message: message, Severity: diag.Warning, Code: diag.ObjectRefused})
	}

	observed := r.observed(object.Ref)
	switch {
	case observed == nil:
	case object.Policy.Mode == manifest.Once || object.Policy.Mode == manifest.Shared:
		// The controller would leave it as it is.
		content, _ = project(observed.Object, content).(map[string]any)
		live.Object, _ = overlay(live.Object, observed.Object).(map[string]any)
	default:
		live.Object, _ = overlay(observed.Object, live.Object).(map[string]any)
	}
	stage.Objects, r.applied[object.Ref] = append(stage.Objects, content), live
	if live.GetResourceVersion() == "" || live.GetCreationTimestamp().Time.IsZero() {
		r.partial[address(live.Object)] = live
	}
	if nested != nil && (len(refusals) > 0 || !r.nest(ctx, nested, stage, live)) {
		r.explained = true
		return apply.Result{Err: errExplained}
	}
	return apply.Result{Live: live, Action: apply.Unchanged}
}

// judge says why the API server would refuse an object, and gives a custom
// resource its defaults.
func (r *rehearsal) judge(object *kube.Object) []refusal {
	if d := r.kinds.definition(object.Ref().GroupKind()); d != nil {
		return d.judge(object.Unstructured)
	}
	return append(checkType(object.Unstructured), checkMetadata(object.Unstructured)...)
}

// nest renders a child that is a facade, and gives it the status that it would have.
func (r *rehearsal) nest(ctx context.Context, composition *Composition, stage *Stage, live *kube.Object) bool {
	if composition.program == nil {
		return false // Compile has said why
	}
	nested := r.render(ctx, composition, live.Unstructured)
	stage.Nested, r.rendering.Unready = append(stage.Nested, nested), append(r.rendering.Unready, nested.Unready...)
	status := map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "True"}}}
	maps.Copy(status, nested.Outputs)
	live.Object["status"] = overlay(live.Object["status"], status)
	return nested.Complete
}

var optionalRead = regexp.MustCompile(`\bhas\( *(values|stages|fetched)\b|\b(values|stages|fetched)\b\S*[.\[]\?`)

// doubtCondition warns of a stage that may have been left out only for want of a cluster.
func (r *rehearsal) doubtCondition(source stageSource) {
	if when := source.stage.Field("when"); len(r.partial) > 0 && optionalRead.MatchString(when.Text()) {
		problem := warningAt(when, "stage %q renders nothing, since its condition tests for a value that is not there", source.name)
		problem.Code, problem.Remedy = diag.MissingValue, r.anyRemedy()
		r.report(problem)
	}
}
