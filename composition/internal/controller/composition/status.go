package composition

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/metrics"
	waves "github.com/segue-project/segue/composition/internal/revision/rollout"
)

// stateOfComposition sums a reconcile up. denial is a facade's missing permission, or "".
func stateOfComposition(s *scope, denial string) conditions.State {
	switch {
	case s.problem() != nil:
		return conditions.For(s.problem())
	case denial != "":
		return conditions.Failed(v1alpha1.ReasonForbidden, denial)
	case s.composition.DeletionTimestamp != nil:
		return conditions.Ready(v1alpha1.ReasonServing, fmt.Sprintf("deleted, and serving %s until the last is gone: %d remain", s.crdName, len(s.members)))
	}
	warnings := s.validation.Warnings()
	for _, name := range slices.Sorted(maps.Keys(s.memo.programs)) {
		compiled := s.memo.programs[name]
		if compiled.Error != "" {
			warnings = append(warnings, fmt.Sprintf("the revision %s: %s", name, compiled.Error))
		}
		if compiled.MissingField != "" {
			warnings = append(warnings, compiler.HeldRevision(name, compiled.MissingField))
		}
	}
	message := "serving " + s.crdName
	if len(warnings) > 0 {
		message += "; warning: " + strings.Join(warnings, "; ")
	}
	return conditions.Ready(v1alpha1.ReasonServing, message)
}

// statusOf derives the Composition's status, other than its counts. current is its current
// revision, or nil.
func statusOf(s *scope, state conditions.State, current *v1alpha1.CompositionRevision) v1alpha1.CompositionStatus {
	generation := s.composition.Generation
	status := v1alpha1.CompositionStatus{
		ObservedGeneration: generation, Generation: generation, ConfigurationsDigest: s.configurations,
		Conditions: state.Conditions(s.composition.Status.Conditions, generation),
		Stages:     map[string]v1alpha1.StageValidation{},
	}
	for name, stage := range s.validation.Stages {
		stage.Message = diag.Shorten(stage.Message, conditions.MessageLimit)
		status.Stages[name] = stage
	}
	if !s.kindTaken {
		status.CRD = s.crdName
	}
	if !s.kindTaken && current != nil {
		status.CurrentRevision = current.Name
	}
	if s.rollout == nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionRolledOut)
		return status
	}
	status.Rollout = s.rollout.Status.DeepCopy()
	rolledOut := stateOfRollout(s.rollout, s.problem(), s.members)
	meta.SetStatusCondition(&status.Conditions, rolledOut.Condition(v1alpha1.ConditionRolledOut, rolledOut.Ready, generation))
	return status
}

// stateOfRollout is ready once every facade that is to have the spec's revision has it.
func stateOfRollout(result *waves.Result, problem *diag.Diagnostic, members []rollout.Member) conditions.State {
	phase := result.Status.Phase
	if phase != v1alpha1.RolloutComplete {
		return conditions.Waiting(string(phase), result.Message)
	}
	if problem != nil {
		// Whoever waits for the spec to be rolled out must not take the last rollout for it.
		return conditions.Waiting(problem.Reason, "the spec has made no revision; "+result.Message)
	}
	var stranded []string
	for _, m := range members {
		if m.Choice.Stranded && !m.Facade.Deleting() {
			stranded = append(stranded, fmt.Sprintf("%s: %v", path.Join(m.Standing.Namespace, m.Standing.Name), m.Choice.Problem))
		}
	}
	if len(stranded) > 0 {
		message := fmt.Sprintf("the rollout has left %d on a revision that never completed; %s", len(stranded), slices.Min(stranded))
		return conditions.Waiting(v1alpha1.ReasonRevisionUnavailable, message)
	}
	return conditions.Ready(string(phase), result.Message)
}

// count counts the facades for the status and for the metrics. current may be nil.
func count(members []rollout.Member, current *v1alpha1.CompositionRevision) (*v1alpha1.FacadeCounts, *metrics.Counts) {
	forStatus := &v1alpha1.FacadeCounts{}
	forMetrics := &metrics.Counts{States: map[metrics.State]int{}}
	var currentName string
	if current != nil {
		currentName = current.Name
		forMetrics.Phase = current.Rollout.Phase
	}
	for _, m := range members {
		state := stateOf(m)
		updated := m.Plan != nil && m.Plan.Status.InstalledRevision == currentName
		forStatus.Total++
		switch state {
		case metrics.Failed:
			forStatus.Failed++
		case metrics.Ready:
			forStatus.Ready++
			if updated {
				forStatus.Updated++
			}
		}
		switch {
		case m.Facade.Deleting():
			state = metrics.Deleting
		case m.Choice.Follows && updated:
			forMetrics.Updated++
		case m.Choice.Follows:
			forMetrics.Pending++
		}
		forMetrics.States[state]++
	}
	return forStatus, forMetrics
}

// stateOf returns what a facade's last reconcile came to. It goes by the Plan, because the
// facade's CRD may keep no status.
func stateOf(m rollout.Member) metrics.State {
	if !m.IsReconciled() {
		return metrics.Progressing
	}
	ready := meta.FindStatusCondition(m.Plan.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case meta.IsStatusConditionTrue(m.Plan.Status.Conditions, v1alpha1.ConditionError):
		return metrics.Failed
	case ready != nil && ready.Status == metav1.ConditionTrue:
		return metrics.Ready
	case ready != nil && ready.Reason == v1alpha1.ReasonPaused:
		return metrics.Paused
	default:
		return metrics.Progressing
	}
}

// rolloutMoved says whether a rollout has reached another phase, wave or revision.
func rolloutMoved(previous, next v1alpha1.CompositionStatus) bool {
	return previous.Rollout != nil && next.Rollout != nil &&
		(next.Rollout.Phase != previous.Rollout.Phase || next.Rollout.Wave != previous.Rollout.Wave || next.CurrentRevision != previous.CurrentRevision)
}
