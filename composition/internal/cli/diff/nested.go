package diff

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/kube"
)

// nest foresees a child that is a facade, if anything about it changes, and gives it
// the outputs that it would have. before is nil for a new one.
func (p *pass) nest(ctx context.Context, e *effect, before *kube.Object) error {
	ref := e.object.Ref
	stored, err := p.planOf(ctx, ref, e.object.Kind.Resource)
	if err != nil {
		return err
	}
	e.unready = stored == nil || !meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionReady)
	own := p.jobs[ref]
	if !e.changed && own == nil {
		return nil
	}
	j := job{composition: p.compositions[crdName(e.object.Kind)], live: before, facade: e.live, touched: e.changed}
	if before == nil && !e.fresh { // a shared one
		j.live = e.live
	}
	if own != nil && !e.changed {
		j = *own
	}
	if e.nested, err = p.foresee(ctx, j, p, p.secrets); err != nil {
		return err
	}
	p.nested = append(p.nested, e.nested)
	if e.nested.edit != nil {
		e.nested.Waits = append(e.nested.Waits, report.Remark{Message: p.facade.Ref().String() + " renders this facade, and would undo an edit of the fields that it sets"})
	}
	below := e.nested.pass
	if below == nil {
		if e.nested.Held != "" && e.changed {
			p.waits = append(p.waits, report.Remark{Stage: e.stage.name, Message: ref.String() + " does not move, which holds up the stage's prunes and the later stages"})
		}
		return nil
	}
	maps.Copy(p.foreign, below.foreign)
	maps.Copy(p.foreign, below.effects)
	e.changed = e.changed || below.moved || len(below.changes) > 0
	if !e.changed {
		return nil
	}

	status := map[string]any{}
	if old, ok := e.live.Object["status"].(map[string]any); ok {
		maps.Copy(status, old)
	}
	if stored != nil {
		for name := range stored.Status.Outputs {
			if !slices.Contains(below.outcome.UndecidedOutputs, name) {
				delete(status, name)
			}
		}
	}
	maps.Copy(status, below.outcome.Outputs)
	content := maps.Clone(below.facade.Object)
	content["status"] = status
	e.live = &kube.Object{Unstructured: kube.NewObject(content).Unstructured, Managers: e.live.Managers}
	e.moving = !below.outputsKnown
	e.lacking = e.moving && (e.lacking || len(below.outcome.UndecidedOutputs) > 0)
	return nil
}

// doubt marks all that a nested facade would do, since its own spec is not known.
func (found *finding) doubt() {
	for _, c := range found.changes {
		c.Uncertain = true
	}
	found.Unknown = append(found.Unknown, report.Remark{Message: "the facade itself depends on values that are still to come"})
	for _, nested := range found.nested {
		nested.doubt()
	}
}
