package pipeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// Result is what a run did and found. Run redacts its outputs, and the messages of its problems
// and children. Whoever writes its events or its trace has to redact those. Its objects and the
// stages' values must not be written anywhere.
type Result struct {
	// Stages has a result for every stage, in the order in which they were taken.
	Stages []StageResult
	// Problems holds those that belong to no stage, such as an output's.
	Problems []diag.Diagnostic
	// Outputs holds the outputs that have a value. It is nil if no stage was taken.
	Outputs map[string]any
	// UndecidedOutputs names the outputs that keep the value that they had.
	UndecidedOutputs []string
	// Pruned lists the children that the run deleted or released.
	Pruned []v1alpha1.ChildStatus
	// PendingPrune lists the children that are to go, and are still there.
	PendingPrune []v1alpha1.ChildStatus
	// HeldChildren holds the state of the children of the stages that were not applied.
	HeldChildren map[kube.Ref]HeldChild
	// Approval holds the changes that wait for one, or is nil.
	Approval *v1alpha1.PendingApproval
	// Visible says that related facades can see all that the stages render.
	Visible bool
	// Notes tell of what is amiss and holds nothing back. The facade's message ends with them.
	Notes  []string
	Events []Event
	// Trace tells every step, for debugging.
	Trace []string
	// Recheck is the requeue for what is awaited without holding anything back, such as a
	// pruned child that no watch covers.
	Recheck requeue.Requeue

	override *diag.Diagnostic
}

// State is where a stage stands.
type State string

// The states.
const (
	// Healthy means that the stage's objects are applied and healthy, and that it is pruned.
	Healthy State = "Healthy"
	// Progressing means that the stage waits, and that nothing is wrong.
	Progressing State = "Progressing"
	// Failed means that the stage has an error.
	Failed State = "Failed"
	// Blocked means that the stage was not taken, because another holds it back.
	Blocked State = "Blocked"
	// Deleted means that a teardown has removed all of the stage's objects.
	Deleted State = "Deleted"
)

// StageResult is what became of one stage.
type StageResult struct {
	Name  string
	State State
	// Completed says that the stage lets its descendants go on. A Healthy stage does, and so
	// does one with the gate OnChange that has been healthy with its present manifests.
	Completed bool
	// DependsOn is as the Composition declares it.
	DependsOn *[]string
	// WaitingSince is set for a stage that has a timeout, and is not healthy.
	WaitingSince time.Time
	// BlockedBy names the stages that hold a Blocked stage back.
	BlockedBy []string
	// Reads lists what the stage read from the cluster, and Values what it passed on.
	Reads  []render.Read
	Values map[string]any
	// Applied says that the stage got as far as applying. Objects then has all that it renders.
	Applied  bool
	Objects  []ObjectResult
	Problems []diag.Diagnostic
	Requeue  requeue.Requeue
	// Hooks holds all the hooks of a chart that runs them. DueHooks holds those that were still to
	// run when the stage was taken, in order.
	Hooks    []*manifest.Hook
	DueHooks []DueHook
}

// ObjectResult is what became of one rendered object.
type ObjectResult struct {
	Desired *manifest.Object
	// Before is nil for a new object. After may be nil if the apply failed.
	Before, After *kube.Object
	// Applied says that the object is as it is rendered, and Action what that took.
	Applied bool
	Action  apply.Action
	// Health has the error, if the object could not be applied.
	Health health.Verdict

	entry plan.Entry
}

// with returns the result of a stage that has come to an end with these problems, if any.
func (r StageResult) with(problems ...diag.Diagnostic) StageResult {
	for _, problem := range problems {
		problem.Stage = r.Name
		r.Problems = append(r.Problems, problem)
		r.Requeue = r.Requeue.Merge(problem.Requeue)
		if problem.Severity == diag.Error {
			r.State = Failed
		} else if r.State != Failed {
			r.State = Progressing
		}
	}
	return r
}

// Status returns what a Plan shows of a stage that was applied.
func (r StageResult) Status() v1alpha1.StageStatus {
	status := v1alpha1.StageStatus{ResourceCount: len(r.Objects)}
	for _, object := range r.Objects {
		child := v1alpha1.ChildStatus{
			ObjectReference: plan.Reference(object.Desired.Ref, object.Desired.Kind.Version),
			UID:             object.entry.UID, Fields: object.entry.Fields, Digest: object.entry.Digest,
		}
		if object.Applied {
			status.AppliedCount++
		}
		status.LastApplied = append(status.LastApplied, WithHealth(child, object.Health))
	}
	return status
}

// WithHealth returns a child's status with a verdict on its health.
func WithHealth(child v1alpha1.ChildStatus, verdict health.Verdict) v1alpha1.ChildStatus {
	child.Health = v1alpha1.Healthy
	child.Status = "Applied"
	if verdict.State != health.Ready {
		child.Health = v1alpha1.Unhealthy
		child.Status = verdict.Message
	}
	return child
}

// AppliedAll says whether every stage got as far as applying.
func (r Result) AppliedAll() bool {
	return len(r.Stages) > 0 && !slices.ContainsFunc(r.Stages, func(stage StageResult) bool { return !stage.Applied })
}

// Requeue says when to run again if no watch shows a change.
func (r Result) Requeue() requeue.Requeue {
	next := r.Recheck
	for _, stage := range r.Stages {
		next = next.Merge(stage.Requeue)
	}
	for _, problem := range r.Problems {
		next = next.Merge(problem.Requeue)
	}
	return next
}

func (r *Result) trace(stage, format string, args ...any) {
	r.Trace = append(r.Trace, fmt.Sprintf("stage %q: ", stage)+fmt.Sprintf(format, args...))
}

// childMessageLimit keeps a Plan with many unhealthy children small enough to store.
const childMessageLimit = 512

// redact hides the Secret values in what a status shows of the run.
func (r *Result) redact(secrets *redact.Secrets) {
	r.RedactMessages(secrets)
	if r.Approval != nil {
		r.Approval.Manifest = secrets.Text(r.Approval.Manifest)
	}
	for name, value := range r.Outputs {
		r.Outputs[name] = secrets.Value(value)
	}
}

// RedactMessages hides the Secret values in the messages of the problems and the children. It
// shortens a message only afterwards, since half a value would not be found.
func (r *Result) RedactMessages(secrets *redact.Secrets) {
	redactProblems := func(problems []diag.Diagnostic) {
		for i := range problems {
			problems[i].Message = secrets.Hide(problems[i].Message)
		}
	}
	aboutChild := func(message string) string { return diag.Shorten(secrets.Hide(message), childMessageLimit) }

	if r.override != nil {
		r.override.Message = secrets.Hide(r.override.Message)
	}
	redactProblems(r.Problems)
	for i := range r.Notes {
		r.Notes[i] = secrets.Hide(r.Notes[i])
	}
	for _, stage := range r.Stages {
		redactProblems(stage.Problems)
		for i := range stage.Objects {
			stage.Objects[i].Health.Message = aboutChild(stage.Objects[i].Health.Message)
		}
	}
	for ref, child := range r.HeldChildren {
		child.Health.Message = aboutChild(child.Health.Message)
		r.HeldChildren[ref] = child
	}
	for _, children := range [][]v1alpha1.ChildStatus{r.Pruned, r.PendingPrune} {
		for i := range children {
			children[i].Status = aboutChild(children[i].Status)
		}
	}
}
