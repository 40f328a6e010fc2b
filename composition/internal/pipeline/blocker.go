package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
)

// Stopped returns the Result of a reconcile that a problem has kept from taking any stage.
func Stopped(problem *diag.Diagnostic) Result {
	return Result{Problems: []diag.Diagnostic{*problem}}
}

// Override makes a problem that the caller has met the Blocker, whatever the stages say.
func (r *Result) Override(problem *diag.Diagnostic) {
	r.override = problem
	r.Recheck = r.Recheck.Merge(problem.Requeue)
}

// Blocker sums up what keeps the facade from being Ready: the problems of the stages, or else
// the other problems. It returns nil if there are none.
func (r Result) Blocker() *diag.Diagnostic {
	if r.override != nil {
		return r.override
	}
	var stages []diag.Diagnostic
	for _, stage := range r.Stages {
		if len(stage.Problems) > 0 {
			stages = append(stages, *diag.Summarize(stage.Problems))
		}
	}
	if len(stages) > 0 {
		return joinStages(stages)
	}
	// An output that the schema refuses comes last, because it alone does not keep a revision
	// from being installed.
	others := slices.DeleteFunc(slices.Clone(r.Problems), func(problem diag.Diagnostic) bool { return problem.Code == diag.OutputInvalid })
	if len(others) == 0 && len(r.Problems) > 0 {
		return new(r.Problems[0])
	}
	return diag.Summarize(others)
}

// joinStages makes one Diagnostic of one for each stage that blocks. Its Stage is the first,
// and its reason is that of the first error, or else of the first wait. Its message names
// them all, and is meant to fit into a facade's condition.
func joinStages(stages []diag.Diagnostic) *diag.Diagnostic {
	const explained, room = 4, 800
	joined := diag.Summarize(stages)
	if len(stages) == 1 {
		return joined
	}
	// The stage that gives the reason is explained, wherever it is in the list.
	cause := joined.Stage
	var parts, others []string
	for i, stage := range stages {
		stage.Message = diag.Shorten(stage.Message, room/min(len(stages), explained))
		switch {
		case i == 0:
			parts = append(parts, stage.Message)
		case i < explained-1 || len(stages) == explained || stage.Stage == cause:
			parts = append(parts, stage.Error())
		default:
			others = append(others, stage.Stage)
		}
	}
	if len(others) > 0 {
		parts = append(parts, fmt.Sprintf("the Plan lists the other stages that block: %s", strings.Join(others, ", ")))
	}
	joined.Stage = stages[0].Stage
	joined.Message = strings.Join(parts, "; ")
	return joined
}

// Blockers returns what a Plan shows of each stage that waits or has failed.
func (r Result) Blockers() []v1alpha1.StageBlocker {
	const messageLimit = 1024
	var blockers []v1alpha1.StageBlocker
	for _, stage := range r.Stages {
		problem := diag.Summarize(stage.Problems)
		if problem == nil {
			continue
		}
		blocker := v1alpha1.StageBlocker{Stage: stage.Name, Reason: problem.Reason, Message: problem.Message, Failed: stage.State == Failed}
		if problem.Code == diag.PermissionDenied {
			blocker.Message = diag.WithPermissionRemedy(blocker.Message)
		}
		blocker.Message = diag.Shorten(blocker.Message, messageLimit)
		for _, other := range r.Stages {
			if slices.Contains(other.BlockedBy, stage.Name) {
				blocker.HoldsBack = append(blocker.HoldsBack, other.Name)
			}
		}
		if !stage.WaitingSince.IsZero() {
			blocker.Since = new(metav1.NewMicroTime(stage.WaitingSince.Truncate(time.Microsecond)))
		}
		blockers = append(blockers, blocker)
	}
	return blockers
}
