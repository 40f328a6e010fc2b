package facade

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// outcome is what a reconcile has to report.
type outcome struct {
	result pipeline.Result
	// revision is the one whose stages were run, or nil.
	revision *v1alpha1.CompositionRevision
	// installedBefore names the revision that the facade had installed before the run.
	installedBefore string
	// ran says that the stages were run, and that the Plan has stored the move to the revision.
	ran bool
	// installed says that all the stages were healthy as well.
	installed bool
	// aborted says that the reconcile has broken off, so that its inventory tells nothing.
	aborted bool
	// facadeOnly says that the Plan's status stays as it is.
	facadeOnly bool
}

// failedWith returns the outcome of a reconcile in which one of Segue's own requests has failed
// as well. A rollout does not blame the revision for that.
func (o outcome) failedWith(reason string, err error) outcome {
	problem := diag.ForRequest(reason, err)
	problem.Transient = true
	blocker := o.result.Blocker()
	if blocker != nil {
		problem.Message += "; " + blocker.Error()
		problem.Transient = blocker.Severity != diag.Error || blocker.Transient
	}
	o.result.Override(problem)
	return o
}

// stopped returns the outcome of a reconcile that a problem has kept from running any stage.
func stopped(problem *diag.Diagnostic) outcome { return outcome{result: pipeline.Stopped(problem)} }

// stateOf sums a result up as the state of the facade.
func stateOf(result pipeline.Result) conditions.State {
	notes := strings.Join(append([]string{""}, result.Notes...), "; ")
	blocker := result.Blocker()
	if blocker != nil {
		noted := *blocker
		noted.Message += notes
		return conditions.For(&noted)
	}
	message := "all stages are applied and healthy"
	if len(result.PendingPrune) > 0 {
		first := result.PendingPrune[0]
		message += fmt.Sprintf("; the prune of %s %s is %s", first.Kind, first.Name, first.Status)
	}
	return conditions.Ready(v1alpha1.ReasonProcessedAllStages, message+notes)
}

// waitsForPerson says whether a facade with this reason waits for someone to act, and not
// for its children.
func waitsForPerson(reason string) bool {
	return reason == v1alpha1.ReasonPaused || reason == v1alpha1.ReasonWaitingForApproval ||
		reason == v1alpha1.ReasonHandingOver || reason == v1alpha1.ReasonInvalidHandOver ||
		reason == v1alpha1.ReasonRevisionUnavailable || reason == v1alpha1.ReasonCompositionUnavailable
}

// planStatus derives the Plan's status. What the reconcile did not reach stays as it was.
func planStatus(s *Scope, o outcome, state conditions.State, now time.Time) v1alpha1.PlanStatus {
	var previous, status v1alpha1.PlanStatus
	if s.Plan != nil {
		previous = s.Plan.Status
		status = previous
		status.Generation = s.Plan.Generation
	}
	// The UID vouches for the rest of the status, which may be from a backup.
	hasInventory := s.inventory != nil && !o.aborted
	if s.Plan != nil && hasInventory {
		status.PlanUID = s.Plan.UID
	}
	if s.Facade != nil {
		status.InputGeneration = s.Facade.GetGeneration()
	}
	status.Conditions = state.Conditions(previous.Conditions, status.Generation)
	status = withProgress(status, o, now)
	status.Blockers = o.result.Blockers()
	if !hasInventory {
		return status
	}

	status.PendingApproval = o.result.Approval
	if state.Reason != v1alpha1.ReasonPaused {
		status.PendingPrune = o.result.PendingPrune
	}
	if len(o.result.Pruned) > 0 {
		status.LastPruned = o.result.Pruned
	}
	status.Stages = stageStatuses(s.inventory, previous.Stages, o.result)
	addGraph(status.Stages, previous.Stages, o)
	if o.result.Outputs != nil {
		status.CompositionUID = s.Served.UID
		status.CompositionGeneration = o.revision.Rollout.Generation
		status.Outputs = outputs(previous.Outputs, o.result)
	}
	s.inventory.FitStatus(&status)
	return status
}

// withProgress updates the fields of a Plan's status that a rollout reads.
func withProgress(status v1alpha1.PlanStatus, o outcome, now time.Time) v1alpha1.PlanStatus {
	desiredBefore := status.DesiredRevision
	if o.ran {
		status.DesiredRevision = o.revision.Name
		status.InstalledRevision = o.installedBefore
	}
	if o.installed {
		status.InstalledRevision = o.revision.Name
	}

	blocker := o.result.Blocker()
	status.Transient = blocker != nil && blocker.Transient
	status.Stage = ""
	if blocker != nil {
		status.Stage = blocker.Stage
	}
	switch {
	case blocker == nil || waitsForPerson(blocker.Reason):
		status.UnreadySince = nil
	case status.UnreadySince == nil, status.DesiredRevision != desiredBefore:
		status.UnreadySince = new(metav1.NewMicroTime(now.Truncate(time.Microsecond)))
	}
	return status
}

// stageStatuses returns the status of each stage in the inventory that has ever been applied.
func stageStatuses(inventory *plan.Inventory, previous map[string]v1alpha1.StageStatus, result pipeline.Result) map[string]v1alpha1.StageStatus {
	applied := map[string]v1alpha1.StageStatus{}
	for _, stage := range result.Stages {
		if stage.Applied {
			applied[stage.Name] = stage.Status()
		}
	}
	statuses := map[string]v1alpha1.StageStatus{}
	for _, name := range inventory.Stages() {
		if stage, ok := applied[name]; ok {
			statuses[name] = stage
		} else if stage, ok := previous[name]; ok {
			statuses[name] = withHeldChildren(inventory.StillRecorded(name, stage), result.HeldChildren)
		}
	}
	return statuses
}

// withHeldChildren brings the status of a stage that was not applied up to date with what the
// run has seen of its children.
func withHeldChildren(stage v1alpha1.StageStatus, held map[kube.Ref]pipeline.HeldChild) v1alpha1.StageStatus {
	for i, child := range stage.LastApplied {
		if seen, ok := held[plan.RefOf(child.ObjectReference)]; ok {
			stage.LastApplied[i] = pipeline.WithHealth(child, seen.Health)
			stage.LastApplied[i].Drift = seen.Drift
		}
	}
	return stage
}

// addGraph gives each stage its dependsOn, also one that has never been applied. If no
// revision was run, the graph stays as it was.
func addGraph(statuses, previous map[string]v1alpha1.StageStatus, o outcome) {
	graph := map[string]*[]string{}
	if o.revision != nil {
		for _, stage := range o.result.Stages {
			graph[stage.Name] = stage.DependsOn
		}
	} else {
		for name, stage := range previous {
			graph[name] = stage.DependsOn
		}
	}
	for name, dependsOn := range graph {
		status, ok := statuses[name]
		if ok || dependsOn != nil {
			status.DependsOn = dependsOn
			statuses[name] = status
		}
	}
}

// outputs returns a run's outputs. Those that it left undecided keep their previous values.
func outputs(previous map[string]apiextensionsv1.JSON, result pipeline.Result) map[string]apiextensionsv1.JSON {
	values := map[string]apiextensionsv1.JSON{}
	for _, name := range result.UndecidedOutputs {
		if last, ok := previous[name]; ok {
			values[name] = last
		}
	}
	for name, value := range result.Outputs {
		raw, _ := json.Marshal(value) // decoded JSON always encodes
		values[name] = apiextensionsv1.JSON{Raw: raw}
	}
	return values
}

// droppedOutputs names the outputs that a Plan had, and has no more.
func droppedOutputs(previous, next v1alpha1.PlanStatus) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(previous.Outputs)), func(name string) bool { return next.Outputs[name].Raw != nil })
}

// facadeStatus derives a facade's status from its Plan's. Fields and conditions that are
// not Segue's stay, unless they tell of kro's work and the Composition has taken that over.
func facadeStatus(s *Scope, state conditions.State, from v1alpha1.PlanStatus, dropped []string, now time.Time) (map[string]any, error) {
	facade := s.Facade
	if s.Served != nil && s.Served.Operation.TakeOverFrom == v1alpha1.PredecessorKro {
		facade = kro.WithoutState(facade)
	}
	current, _ := facade.Object["status"].(map[string]any)
	status := make(map[string]any, len(current)+len(from.Outputs))
	maps.Copy(status, current)
	for _, name := range dropped {
		delete(status, name)
	}
	for name, output := range from.Outputs {
		var value any
		if err := utiljson.Unmarshal(output.Raw, &value); err != nil {
			return nil, fmt.Errorf("reading the output %s: %w", name, err)
		}
		status[name] = value
	}
	status["observedGeneration"] = s.Facade.GetGeneration()
	status["conditions"] = state.FacadeConditions(facade, now)

	progress := map[string]any{"stage": from.Stage, "desiredRevision": from.DesiredRevision, "installedRevision": from.InstalledRevision}
	if s.Plan != nil && s.Plan.Revision != nil && s.Plan.Revision.Sequence > 0 {
		progress["rollout"] = map[string]any{"sequence": s.Plan.Revision.Sequence, "from": s.Plan.Revision.From}
	}
	if from.DesiredRevision == "" {
		// This is the only record of a facade's revision while its Plan is lost.
		earlier, _ := current["composition"].(map[string]any)
		for _, field := range []string{"desiredRevision", "installedRevision", "rollout"} {
			progress[field] = earlier[field]
		}
	}
	maps.DeleteFunc(progress, func(_ string, value any) bool { return value == "" || value == nil })
	status["composition"] = progress
	return status, nil
}

// unreadySince returns when a facade that has just become Ready stopped being so. previous
// is the status of its Plan until now.
func unreadySince(s *Scope, previous v1alpha1.PlanStatus) time.Time {
	since := s.Request.Enqueued
	if previous.UnreadySince != nil {
		since = previous.UnreadySince.Time
	}
	// The time of creation is rounded down to the second.
	created := s.Facade.GetCreationTimestamp().Add(time.Second)
	if previous.InstalledRevision == "" && created.Before(since) {
		return created
	}
	return since
}
