package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// conclude reads the run's result, tells what is certain from what is not, and fills in the
// finding.
func (r *run) conclude(ctx context.Context, found *finding) error {
	failure, prunable := r.judgeStages()
	if !slices.ContainsFunc(r.result.Stages, func(stage pipeline.StageResult) bool { return stage.State != pipeline.Healthy }) {
		failure = r.judgeOutputs()
	}
	r.mayPrune(ctx, r.Set.Inventory.Entries(func(entry plan.Entry) bool { return prunable(entry.Stage) && !r.renders(entry.Ref) && !entry.Hook }))
	if err := r.probeUnknowns(ctx); err != nil {
		return err
	}
	found.Unknown = r.markUncertain()
	r.reportUnhealthy()
	r.learnFromPlan()
	slices.SortStableFunc(r.changes, func(a, b *change) int { return cmp.Compare(r.position(a.Stage), r.position(b.Stage)) })

	found.run = r
	found.Failure = failure
	found.changes = r.changes
	found.nested = r.nested
	found.Waits = r.waits
	for _, stage := range r.result.Stages {
		for _, due := range stage.DueHooks {
			found.Hooks = append(found.Hooks, report.Hook{Ref: report.Ref(due.Ref), Stage: stage.Name, Event: due.Event})
		}
	}
	found.Warnings = r.result.Notes
	for _, c := range r.changes {
		ref := kube.Ref(c.Ref)
		if (c.Action == report.Create || c.Action == report.Adopt) && !c.Uncertain && r.effects.own[ref].object.Policy.Mode != manifest.Shared {
			found.claims = append(found.claims, ref)
		}
	}
	found.approval = r.input.job.composition.Spec.Approval
	return r.err
}

// reportApproval says whether the changes of a finding need an Approval. It runs once moves are told
// from deletes.
func (f *finding) reportApproval() {
	needsApproval := func(c report.Change) bool {
		switch f.approval {
		case v1alpha1.ApprovalDataLoss:
			return c.Action.Destructive() && (f.holdData[kube.Ref(c.Ref)] || manifest.MayHoldData(kube.Ref(c.Ref).GroupKind(), manifest.Policy{}))
		case v1alpha1.ApprovalDestructive:
			return c.Action.Destructive()
		default:
			return f.approval == v1alpha1.ApprovalAlways
		}
	}
	if slices.ContainsFunc(f.Changes, needsApproval) {
		f.Waits = append(f.Waits, report.Remark{Message: "the changes need an Approval"})
	}
}

// judgeStages explains each stage that has stopped. It returns the failure to report, if
// any, preferring one that the facade does not have already. prunable says of a stage
// whether the children that it has not rendered may be pruned once the stages go on.
func (r *run) judgeStages() (failure *report.Failure, prunable func(stage string) bool) {
	prunesWait := false
	// undecided holds the stages whose renders will be known only after a real apply.
	undecided := map[string]bool{}
	for _, stage := range r.stages {
		problem := diag.Summarize(stage.result.Problems)
		if problem == nil {
			continue
		}
		r.assess(stage)
		switch {
		case r.isFailure(stage, problem):
			own := r.input.failure(problem)
			if failure == nil || failure.Already && !own.Already {
				failure = own
			}
			prunesWait = prunesWait || !own.Already || r.input.moved
		case stage.result.Completed:
			// Its gate is open, so it holds nothing up.
		case !r.changesAnything():
			r.wait(stage.Name, problem.Message)
		case r.changesReach(stage):
			prunesWait = true
			undecided[stage.Name] = true
			stage.unknown = problem.Message
			for _, other := range r.stages {
				if slices.Contains(other.result.BlockedBy, stage.Name) {
					undecided[other.Name] = true
					other.markUnknown(true, fmt.Sprintf("it comes after stage %q", stage.Name))
				}
			}
		}
	}
	return failure, func(name string) bool {
		stage := r.stage(name)
		return prunesWait && (stage == nil || stage.result.Applied || undecided[name])
	}
}

// isFailure says whether a stage's problem would stay after a real apply. A child that is
// unhealthy may recover, and a render that lacks values may succeed once it has them.
func (r *run) isFailure(stage *stageRun, problem *diag.Diagnostic) bool {
	switch {
	case stage.result.State != pipeline.Failed:
		return false
	case problem.Code == diag.UnknownStatusField:
		return true
	case problem.Code == diag.ChildFailed:
		return slices.ContainsFunc(stage.result.Objects, func(object pipeline.ObjectResult) bool {
			e := r.effects.own[object.Desired.Ref]
			return e != nil && e.nested != nil && e.nested.FailsNewly()
		})
	}
	return stage.result.Applied || !stage.lacksValues
}

// judgeOutputs returns the failure of the outputs, or nil. An output that cannot be
// evaluated does not count while an object's fields are still to come. One that does not fit
// the schema always does, since checkOutput refuses only what is known.
func (r *run) judgeOutputs() *report.Failure {
	fieldsPending := r.effects.any(func(e *effect) bool { return e.fieldsPending && e.statusPending })
	problem := diag.Summarize(slices.DeleteFunc(slices.Clone(r.result.Problems), func(problem diag.Diagnostic) bool {
		return problem.Severity != diag.Error || fieldsPending && problem.Code != diag.OutputInvalid
	}))
	if problem == nil {
		return nil
	}
	return r.input.failure(problem)
}

// renders says whether a stage of the run has rendered an object.
func (r *run) renders(ref kube.Ref) bool {
	return slices.ContainsFunc(r.stages, func(stage *stageRun) bool { return stage.object(ref) != nil })
}

// markUncertain marks the changes of each stage whose render is unknown, and the prunes of
// objects that such a stage might take over. It returns why those stages are unknown, or
// nil if no object depends on them.
func (r *run) markUncertain() []report.Remark {
	var remarks []report.Remark
	// mayRender names the unknown stages that can render objects.
	var mayRender []string
	for _, stage := range r.stages {
		if stage.unknown == "" {
			continue
		}
		remarks = append(remarks, report.Remark{Stage: stage.Name, Message: stage.unknown})
		if !stage.Description.ValuesOnly {
			mayRender = append(mayRender, stage.Name)
		}
	}
	for _, c := range r.changes {
		stage := r.stage(c.Stage)
		if c.after == nil {
			// An object is not expected to move to an ancestor of its stage.
			mayTakeOver := func(name string) bool { return stage == nil || !slices.Contains(stage.Ancestors, name) }
			c.Uncertain = c.Uncertain || slices.ContainsFunc(mayRender, mayTakeOver)
		} else if stage.unknown != "" {
			c.Uncertain = true
			r.effects.own[kube.Ref(c.Ref)].markNestedUnknown()
		}
	}
	if len(mayRender) == 0 {
		return nil
	}
	return remarks
}

// position is where a stage's changes come in the report. Those of a stage that the program
// does not have come last, as their prune does.
func (r *run) position(name string) int {
	stage := r.stage(name)
	if stage == nil {
		return len(r.stages)
	}
	return stage.Index
}
