package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// prune runs when a stage has passed its gate. It removes the inventory's objects that no
// stage renders any more.
//
// This file decides which entries are due. For each of those, package apply decides whether
// the live object is deleted, released or left alone.
func (s *scheduler) prune(ctx context.Context, stage *compiler.Stage) []diag.Diagnostic {
	if stage.OnDelete {
		return nil // the teardown is next
	}
	due, claimed := s.dueForPrune(ctx, stage, s.incomplete(stage))
	due, problem := s.withoutHeld(ctx, s.forgetAliases(due), claimed)
	if problem != nil {
		return []diag.Diagnostic{*problem}
	}
	if problem := s.approvePrune(ctx, stage, due); problem != nil {
		return []diag.Diagnostic{*problem}
	}
	if problems := s.remove(ctx, due); len(problems) > 0 {
		return problems
	}
	if s.isLast(stage) {
		s.input.Inventory.DropUndeclared()
	}
	return nil
}

// incomplete returns the stages that have not completed, other than the given one.
func (s *scheduler) incomplete(except *compiler.Stage) []*compiler.Stage {
	return slices.DeleteFunc(slices.Clone(s.program.Stages), func(stage *compiler.Stage) bool {
		return stage == except || s.completed[stage.Name]
	})
}

// isLast says whether all other stages have completed.
func (s *scheduler) isLast(stage *compiler.Stage) bool { return len(s.incomplete(stage)) == 0 }

// dueForPrune returns the entries that are certain to be unwanted once a stage is healthy.
// toCome lists the stages that have not passed on their values yet, and claimed holds the objects
// that those will render.
//
// An entry is due when no stage has rendered it in this run, and:
//   - this is the last stage, so every stage has had its say; or
//   - its own stage is healthy, and the look-ahead shows that no stage to come renders it.
//
// Nothing is due while a render may depend on the state of a child that is not healthy, or while a
// stage awaits a hand-over.
//
// So the objects of a stage that the Composition no longer has wait for the last stage.
// Namespaces and CRDs do too, because they may hold what another stage has yet to prune.
// An entry that is not due now is considered again after each further stage.
func (s *scheduler) dueForPrune(ctx context.Context, stage *compiler.Stage, toCome []*compiler.Stage) (due []plan.Entry, claimed map[kube.Ref]bool) {
	if s.awaitsHandOver || slices.ContainsFunc(s.program.Stages, s.mayReadUnsettled) {
		return nil, nil
	}
	unrendered := s.input.Inventory.Entries(func(entry plan.Entry) bool {
		_, rendered := s.rendered[entry.Ref]
		_, tried := s.removals[entry.Ref]
		return !rendered && !tried
	})
	if s.isLast(stage) {
		return unrendered, nil
	}

	candidates := slices.DeleteFunc(unrendered, func(entry plan.Entry) bool {
		stageHealthy := entry.Stage == stage.Name || s.completed[entry.Stage]
		return !stageHealthy || manifest.RankOf(entry.Ref).HoldsObjects()
	})
	if len(candidates) == 0 {
		return nil, nil
	}
	claimed, certain := s.lookAhead(ctx, toCome)
	if !certain {
		return nil, nil
	}
	return slices.DeleteFunc(candidates, func(entry plan.Entry) bool { return claimed[entry.Ref] }), claimed
}

// forgetAliases takes out of the inventory each entry that is a rendered object under
// another name, and returns the rest. Two API groups can serve the same objects.
func (s *scheduler) forgetAliases(due []plan.Entry) []plan.Entry {
	if len(due) == 0 {
		return nil
	}
	renderedUIDs := make(map[types.UID]bool, len(s.rendered))
	for ref := range s.rendered {
		renderedUIDs[s.input.Inventory.Entry(ref).UID] = true
	}
	var rest []plan.Entry
	for _, entry := range due {
		if entry.UID != "" && renderedUIDs[entry.UID] {
			s.input.Inventory.Forget(entry.Ref)
		} else {
			rest = append(rest, entry)
		}
	}
	return rest
}

// remove prunes the entries stage by stage, in reverse. It stops after a stage with an error.
func (s *scheduler) remove(ctx context.Context, due []plan.Entry) []diag.Diagnostic {
	if len(due) == 0 {
		return nil
	}
	for _, stage := range slices.Backward(s.input.Inventory.Stages()) {
		entries := slices.DeleteFunc(slices.Clone(due), func(entry plan.Entry) bool { return entry.Stage != stage })
		entries = s.removableNow(entries)
		if len(entries) == 0 {
			continue
		}
		var problems []diag.Diagnostic
		for _, removal := range s.target.Remove(ctx, entries, apply.Prune) {
			s.removals[removal.Ref] = removal
			s.input.Inventory.RecordDigest(removal.Ref, "") // so that no repair brings it back
			if !removal.Done() && removal.Unwatched {
				s.result.Recheck = requeue.WithBackoff(requeue.Unwatched)
			}
			if removal.Err != nil {
				s.quotes.LearnRefusal(removal.Err, nil, removal.Before)
				problems = append(problems, *writeProblem(fmt.Errorf("cannot prune %s: %w", removal.Ref, removal.Err)))
			} else if removal.Acted {
				s.result.reportPruned(removal)
			}
		}
		if len(problems) > 0 {
			return problems
		}
	}
	return nil
}

// removableNow returns the entries that can be removed now. It queues the Namespaces and CRDs
// while anything that was pruned before them is still there. Only once that has gone can
// Segue tell whether they hold an object that must stay.
func (s *scheduler) removableNow(entries []plan.Entry) []plan.Entry {
	allGone := len(s.held) == 0
	for _, earlier := range s.removals {
		allGone = allGone && earlier.Done()
	}
	if allGone {
		return entries
	}
	var rest []plan.Entry
	for _, entry := range entries {
		if manifest.RankOf(entry.Ref).HoldsObjects() {
			s.removals[entry.Ref] = apply.Removal{Entry: entry, Result: apply.Queued}
		} else {
			rest = append(rest, entry)
		}
	}
	return rest
}

// pendingPrune lists the objects that are still in the inventory, although their stage was
// applied without them or has left the Composition.
func (s *scheduler) pendingPrune() []v1alpha1.ChildStatus {
	notApplied := map[string]bool{}
	for _, stage := range s.result.Stages {
		notApplied[stage.Name] = !stage.Applied
	}
	var pending []v1alpha1.ChildStatus
	for _, entry := range s.input.Inventory.Entries(func(entry plan.Entry) bool {
		_, rendered := s.rendered[entry.Ref]
		return !rendered && !notApplied[entry.Stage]
	}) {
		status := cmp.Or(s.held[entry.Ref], "waiting until it is certain that no stage renders it")
		if removal, tried := s.removals[entry.Ref]; tried {
			status = describeRemoval(removal)
		}
		child := childStatus(entry, status)
		// The digest goes on showing that the child holds no Secret's value.
		child.Digest = s.quotes.storedStatus(entry.Ref).Digest
		pending = append(pending, child)
	}
	return pending
}

// describeRemoval says why an object is still there.
func describeRemoval(removal apply.Removal) string {
	switch {
	case removal.Err != nil:
		return removal.Err.Error()
	case removal.Result == apply.Queued:
		return "waiting for other objects to go first"
	case removal.Result == apply.Protected:
		return "waiting, since " + removal.Reason
	case len(removal.Finalizers) > 0:
		return "waiting for its finalizers: " + strings.Join(removal.Finalizers, ", ")
	default:
		return "waiting for it to terminate"
	}
}
