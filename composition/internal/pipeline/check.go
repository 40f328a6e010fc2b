package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// check judges each object of an applied stage, and halts unless all are healthy.
func (p *pass) check(ctx context.Context, stage *stage, render *render, results []apply.Result) *Halt {
	status := v1alpha1.StageStatus{ResourceCount: len(render.objects) + len(render.unplaced)}
	var halts []*Halt
	note := func(object *manifest.Object, message string, halt *Halt) {
		entry := p.Inventory.Entry(object.Ref)
		child := v1alpha1.ChildStatus{
			ObjectReference: plan.Reference(object.Ref, object.Kind.Version),
			Status:          message, Health: v1alpha1.Healthy, UID: entry.UID, Fields: entry.Fields,
		}
		if halt != nil {
			child.Health = v1alpha1.Unhealthy
			halts = append(halts, halt)
		}
		status.LastApplied = append(status.LastApplied, child)
	}

	for i, result := range results {
		if result.Live != nil {
			p.learnApplied(render, render.objects[i], result.Live)
		}
	}
	for i, result := range results {
		object := render.objects[i]
		if result.Err != nil {
			note(object, result.Err.Error(), Failure(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot apply %s: %w", object.Ref, result.Err)))
			continue
		}
		status.AppliedCount++
		p.noteAction(stage, object, result.Action)
		switch verdict := p.health(ctx, object, result.Live); verdict.State {
		case health.Ready:
			note(object, "Applied", nil)
		case health.Failed:
			note(object, verdict.Message, fault(v1alpha1.ReasonResourceFailed, fmt.Errorf("%s: %s", object.Ref, verdict.Message)))
		default:
			halt := waiting(v1alpha1.ReasonWaitingForResources, fmt.Sprintf("%s: %s", object.Ref, verdict.Message))
			halt.Retry = !p.Inventory.Watches(result.Live) && object.Policy.Mode != manifest.Shared
			note(object, verdict.Message, halt)
		}
	}
	for _, object := range render.unplaced {
		if slices.ContainsFunc(render.objects, func(o *manifest.Object) bool { return o.Defines(object.GroupKind()) }) && !servedAtAll(object.err) {
			const message = "waiting for its CRD to be established"
			note(object.Object, message, waiting(v1alpha1.ReasonWaitingForResources, fmt.Sprintf("%s: %s", object.Ref, message)))
		} else {
			note(object.Object, object.err.Error(), Failure(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot apply %s %s: %w", object.Ref.Kind, object.Name, object.err)))
		}
	}
	p.Outcome.Stages[stage.name] = status
	return merge(halts)
}

func (p *pass) health(ctx context.Context, object *manifest.Object, live *kube.Object) health.Verdict {
	traits := health.Traits{DeclaresConditions: object.Kind.DeclaresConditions, ReadyIf: object.Policy.ReadyIf, Redact: p.secrets.Text}
	if p.cluster.IsFacade(object.Kind) {
		traits.Own = func() health.Verdict { return p.cluster.FacadeHealth(ctx, object.Kind, live) }
	}
	verdict := p.rules.Check(ctx, live.Unstructured, traits)
	if p.Rehearsal != nil {
		return p.Rehearsal.Health(object, verdict)
	}
	return verdict
}

// noticeReasons holds the actions that are worth an event.
var noticeReasons = map[apply.Action]string{
	apply.Recreated: "Restored", apply.Repaired: "Restored", apply.Adopted: "Adopted", apply.Replaced: "Replaced",
}

func (p *pass) noteAction(stage *stage, object *manifest.Object, action apply.Action) {
	if action == apply.Unchanged {
		return
	}
	p.trace(stage.name, "%s %s", object.Ref, action)
	if reason, ok := noticeReasons[action]; ok {
		p.Events = append(p.Events, Event{
			// What was generated for the first one is lost.
			Warning: action == apply.Recreated && object.Policy.Mode == manifest.Once,
			Reason:  reason, Message: fmt.Sprintf("%s %s", object.Ref, action),
		})
	}
}
