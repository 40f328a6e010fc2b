package diff

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
)

// IsFacade implements pipeline.Target.
func (r *run) IsFacade(kind kube.Kind) bool { return r.differ.isFacade(kind) }

// FacadeHealth implements pipeline.Target. It goes by the Plan that diffNested has read.
func (r *run) FacadeHealth(_ context.Context, _ kube.Kind, live *kube.Object) health.Verdict {
	if e, ok := r.effects.own[live.Ref()]; ok && e.unready {
		return health.Verdict{State: health.Waiting, Message: "it is not Ready"}
	}
	return health.Verdict{State: health.Ready}
}

// diffNested diffs a child that is a facade, if anything about it changes, and gives its
// effect the outputs that it would have. before is nil for a new facade.
func (r *run) diffNested(ctx context.Context, e *effect, before *kube.Object) error {
	ref := e.object.Ref
	stored, err := r.differ.planOf(ctx, ref, e.object.Kind.Resource)
	if err != nil {
		return err
	}
	e.unready = stored == nil || !meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionReady)

	var j job
	switch {
	case e.changed:
		j = job{composition: r.differ.compositions[crdName(e.object.Kind)], live: before, facade: e.live, touched: true}
	case r.differ.jobs[ref] != nil:
		j = *r.differ.jobs[ref]
	default:
		return nil
	}
	j.guessed = r.input.job.guessed || e.stage.unknown != ""
	e.nested, err = r.differ.diffFacade(ctx, j, r, r.input.secrets)
	if err != nil {
		return err
	}
	r.nested = append(r.nested, e.nested)
	if e.nested.edit != nil {
		message := r.input.facade.Ref().String() + " renders this facade, and would undo an edit of the fields that it sets"
		e.nested.Waits = append(e.nested.Waits, report.Remark{Message: message})
	}

	below := e.nested.run
	if below == nil {
		if e.nested.Held != "" && e.changed {
			r.wait(e.stage.Name, ref.String()+" does not move, which holds up the stage's prunes and the stages that depend on it")
		}
		return nil
	}
	r.recordRelated(below.effects.all())
	e.changed = e.changed || below.input.moved || len(below.changes) > 0
	if !e.changed {
		return nil
	}
	e.live = withOutputs(e.live, stored, below)
	e.statusPending = !below.outputsKnown
	e.fieldsPending = e.statusPending && (e.fieldsPending || len(below.result.UndecidedOutputs) > 0)
	r.record(e)
	return nil
}

// withOutputs returns a nested facade with the outputs of a run in place of those that its
// stored Plan has.
func withOutputs(live *kube.Object, stored *v1alpha1.Plan, r *run) *kube.Object {
	status := map[string]any{}
	if old, ok := live.Object["status"].(map[string]any); ok {
		maps.Copy(status, old)
	}
	if stored != nil {
		for name := range stored.Status.Outputs {
			if !slices.Contains(r.result.UndecidedOutputs, name) {
				delete(status, name)
			}
		}
	}
	content := maps.Clone(r.input.facade.Object)
	content["status"] = r.result.Outputs
	// The parent reads it in the version that it renders.
	content = r.input.compiled.view.InVersion(live.GroupVersionKind().Version, content)
	outputs, _ := content["status"].(map[string]any)
	maps.Copy(status, outputs)
	content["status"] = status
	return &kube.Object{Unstructured: kube.NewObject(content).Unstructured, Managers: live.Managers}
}

// markNestedUnknown marks the finding of a child that is a facade, unless it has a mark.
func (e *effect) markNestedUnknown() {
	if e.nested != nil && len(e.nested.Unknown) == 0 {
		e.nested.markUnknown()
	}
}
