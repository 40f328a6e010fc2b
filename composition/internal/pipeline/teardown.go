package pipeline

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// TeardownInput is what a teardown starts from. It needs no Composition and no render.
type TeardownInput struct {
	Inventory *plan.Inventory
	// Orphan says that the children stay, and only lose Segue's ownership metadata.
	Orphan bool
	// Begun names the stages that an earlier teardown has taken. Their events have been sent.
	Begun []string
	// PostDelete runs a stage's post-delete hooks. Its result has no blocker once the stored Plan says
	// that they have run. It may be nil if no stage has any.
	PostDelete func(stage string) Result
}

// TeardownResult is what a teardown did and found. Its messages are not redacted yet.
type TeardownResult struct {
	Result

	// Failures holds the removals that have failed. Their errors may quote the children.
	Failures []apply.Removal
	// Abandoned names the children that had to be left, with the reasons.
	Abandoned []string
	// AwaitingPods lists the workloads that are being deleted in the foreground. It is empty
	// if anything else holds the teardown up.
	AwaitingPods []plan.Entry
}

// Teardown removes a facade's children, walking the graph of stages backwards. A stage is
// taken when the stages that depend on it are gone, so independent ones go together.
func Teardown(ctx context.Context, remover Remover, input TeardownInput) TeardownResult {
	unsearched := input.Inventory.UnsearchedGroups()
	if unsearched != "" && !input.Orphan {
		return TeardownResult{Result: Stopped(awaitSearch(unsearched))}
	}
	var result TeardownResult
	problems := 0
	for _, name := range slices.Backward(input.Inventory.Stages()) {
		blockers := dependentsLeft(name, result.Stages, input.Inventory)
		if len(blockers) > 0 {
			result.Stages = append(result.Stages, StageResult{Name: name, State: Blocked, BlockedBy: blockers})
			continue
		}
		if !input.Orphan && !slices.Contains(input.Begun, name) {
			result.Events = append(result.Events, Event{Reason: "Delete", Message: "Deleting objects for stage " + name})
		}
		stage := result.deleteStage(ctx, remover, input, name)
		result.Stages = append(result.Stages, stage)
		if stage.State == Deleted {
			input.Inventory.DropStage(name)
		}
		problems += len(stage.Problems)
	}
	if len(result.AwaitingPods) < problems {
		result.AwaitingPods = nil
	}
	if unsearched != "" && result.Blocker() == nil {
		result.Abandoned = append(result.Abandoned, fmt.Sprintf("any children in %s, with Segue's labels: the Plan was lost, and the search there has failed", unsearched))
	}
	return result
}

// awaitSearch keeps a teardown from beginning while a rebuilt Plan may lack some children. They
// may depend on those that it has.
func awaitSearch(groups string) *diag.Diagnostic {
	problem := diag.Wait(diag.RequestFailed, v1alpha1.ReasonDeletionBlocked, fmt.Sprintf(
		"the Plan was lost, and %s cannot be searched for children: repair the APIService or the conversion webhook that the event SearchUnfinished names", groups))
	problem.Requeue = requeue.WithBackoff(requeue.RequestFailed)
	return problem
}

// dependentsLeft names the stages whose deletion another has to wait for. later has the
// results of the stages that come after it.
func dependentsLeft(stage string, later []StageResult, inventory *plan.Inventory) []string {
	// A Namespace or a CRD may hold the objects of any later stage, whatever the edges say.
	waitsForAll := holdsObjects(inventory, stage)
	var blockers []string
	for _, other := range later {
		if other.State == Deleted || !inventory.DependsOn(other.Name, stage) && !waitsForAll {
			continue
		}
		if other.State == Blocked {
			blockers = append(blockers, other.BlockedBy...)
		} else {
			blockers = append(blockers, other.Name)
		}
	}
	slices.Sort(blockers)
	return slices.Compact(blockers)
}

func holdsObjects(inventory *plan.Inventory, stage string) bool {
	return slices.ContainsFunc(inventory.InStage(stage), func(entry plan.Entry) bool { return manifest.RankOf(entry.Ref).HoldsObjects() })
}

// deleteStage removes a stage's objects. Those of its hooks stay until its post-delete hooks have run.
func (r *TeardownResult) deleteStage(ctx context.Context, remover Remover, input TeardownInput, name string) StageResult {
	if !input.Orphan && input.Inventory.HooksAreDue(name, manifest.PostDelete) {
		stage := r.remove(ctx, remover, input, name, slices.DeleteFunc(input.Inventory.InStage(name), func(entry plan.Entry) bool { return entry.Hook }))
		if stage.State != Deleted {
			return stage
		}
		hooks := input.PostDelete(name)
		r.Notes, r.Recheck = append(r.Notes, hooks.Notes...), r.Recheck.Merge(hooks.Requeue())
		if blocker := hooks.Blocker(); blocker != nil {
			return stage.with(*blocker)
		}
	}
	return r.remove(ctx, remover, input, name, input.Inventory.InStage(name))
}

func (r *TeardownResult) remove(ctx context.Context, remover Remover, input TeardownInput, name string, entries []plan.Entry) StageResult {
	mode := apply.Delete
	if input.Orphan {
		mode = apply.Orphan
	}
	stage := StageResult{Name: name, State: Deleted}
	for _, removal := range remover.Remove(ctx, entries, mode) {
		switch {
		case removal.Err != nil:
			stage = stage.with(deleteProblem(removal))
			r.Failures = append(r.Failures, removal)
		case removal.Result == apply.Terminating, removal.Result == apply.Protected:
			stage = stage.with(terminatingProblem(removal))
			if !removal.Unwatched && slices.Equal(removal.Finalizers, []string{metav1.FinalizerDeleteDependents}) {
				r.AwaitingPods = append(r.AwaitingPods, removal.Entry)
			}
		case removal.Result == apply.Abandoned:
			r.Abandoned = append(r.Abandoned, fmt.Sprintf("%s: %s", removal.Ref, removal.Reason))
		case removal.Result == apply.Released && !input.Orphan:
			r.Events = append(r.Events, releasedEvent(removal))
		}
		if !removal.Done() {
			r.PendingPrune = append(r.PendingPrune, childStatus(removal.Entry, describeRemoval(removal)))
		}
	}
	return stage
}

// deleteProblem is always retried, whatever the error, since nothing else would end the deletion.
func deleteProblem(removal apply.Removal) diag.Diagnostic {
	problem := diag.ForRequest(v1alpha1.ReasonDeletionBlocked, fmt.Errorf("cannot delete %s: %w", removal.Ref, removal.Err))
	problem.Reason = v1alpha1.ReasonDeletionBlocked
	problem.Requeue = requeue.ForError(removal.Err)
	return *problem
}

func terminatingProblem(removal apply.Removal) diag.Diagnostic {
	problem := diag.Wait(diag.ChildTerminating, v1alpha1.ReasonDeletionBlocked, fmt.Sprintf("deleting %s: %s", removal.Ref, describeRemoval(removal)))
	if removal.Unwatched {
		problem.Requeue = requeue.WithBackoff(requeue.Unwatched)
	}
	return *problem
}
