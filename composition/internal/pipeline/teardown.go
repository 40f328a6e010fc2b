package pipeline

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Teardown removes a facade's children, from the last stage to the first, and
// halts at a stage that is not gone yet. It needs nothing but the inventory. With
// release, the children stay.
//
// begun names the stage at which an earlier teardown halted, whose turn is no news.
func Teardown(ctx context.Context, remover Remover, draft *plan.Inventory, release bool, begun string) Outcome {
	var outcome Outcome
	stages, how := draft.Stages(), apply.Delete
	if release {
		how = apply.Orphan
	}
	for i, stage := range slices.Backward(stages) {
		if at := slices.Index(stages, begun); !release && (at < 0 || i < at) {
			outcome.Events = append(outcome.Events, Event{Reason: "Delete", Message: "Deleting objects for stage " + stage})
		}
		var halts []*Halt
		var draining []plan.Entry
		for _, removal := range remover.Remove(ctx, draft.InStage(stage), how) {
			switch {
			case removal.Err != nil:
				halt := Failure(v1alpha1.ReasonDeletionBlocked, fmt.Errorf("cannot delete %s: %w", removal.Ref, removal.Err))
				halt.Reason, halt.Retry = v1alpha1.ReasonDeletionBlocked, true
				halts = append(halts, halt)
			case removal.Result == apply.Terminating:
				halt := waiting(v1alpha1.ReasonDeletionBlocked, fmt.Sprintf("deleting %s: %s", removal.Ref, describeRemoval(removal)))
				halt.Retry = removal.Unwatched
				halts = append(halts, halt)
				if !removal.Unwatched && slices.Equal(removal.Finalizers, []string{metav1.FinalizerDeleteDependents}) {
					draining = append(draining, removal.Entry)
				}
			case removal.Result == apply.Abandoned:
				outcome.Abandoned = append(outcome.Abandoned, fmt.Sprintf("%s: %s", removal.Ref, removal.Reason))
			case removal.Result == apply.Released && !release:
				outcome.Events = append(outcome.Events, released(removal))
			}
			if !removal.Done() {
				outcome.Pending = append(outcome.Pending, v1alpha1.ChildStatus{
					ObjectReference: plan.Reference(removal.Ref, removal.Version), Status: Shorten(describeRemoval(removal), childMessageLimit),
				})
			}
		}
		if outcome.Halt = merge(halts); outcome.Halt != nil {
			if outcome.Halt.Stage = stage; len(draining) == len(halts) {
				outcome.Draining = draining
			}
			return outcome
		}
		draft.DropStage(stage)
	}
	return outcome
}
