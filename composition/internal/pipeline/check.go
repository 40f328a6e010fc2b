package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// check judges each object of a stage that has been applied. It returns a problem for each
// that is not healthy.
func (s *scheduler) check(ctx context.Context, stage *compiler.Stage, output *render.Output, applied []apply.Result) ([]ObjectResult, []diag.Diagnostic) {
	var objects []ObjectResult
	var problems []diag.Diagnostic
	for i, result := range applied {
		s.quotes.learnOutgoing(output.Objects[i], result)
	}
	for i, result := range applied {
		object, problem := s.checkApplied(ctx, stage, output.Objects[i], result)
		objects = append(objects, object)
		if problem != nil {
			problems = append(problems, *problem)
		}
	}
	for _, unmapped := range output.Unmapped {
		verdict, problem := checkUnmapped(unmapped, output.Objects)
		objects = append(objects, ObjectResult{Desired: unmapped.Object, Health: verdict})
		problems = append(problems, *problem)
	}
	for i := range objects {
		objects[i].entry = s.input.Inventory.Entry(objects[i].Desired.Ref)
	}
	return objects, problems
}

func (s *scheduler) checkApplied(ctx context.Context, stage *compiler.Stage, desired *manifest.Object, applied apply.Result) (ObjectResult, *diag.Diagnostic) {
	object := ObjectResult{Desired: desired, Before: applied.Before, After: applied.Live, Action: applied.Action}
	if awaitedObject(applied) != nil {
		object.Health = health.Verdict{State: health.Waiting, Message: applied.Err.Error()}
		return object, s.awaitedProblem(ctx, desired, applied)
	}
	if applied.Err != nil {
		s.learnRefusal(ctx, applied.Err, desired, applied.Before)
		object.Health = health.Verdict{State: health.Failed, Message: applied.Err.Error()}
		return object, writeProblem(fmt.Errorf("cannot apply %s: %w", desired.Ref, applied.Err))
	}
	object.Applied = true
	s.result.reportAction(stage.Name, desired, applied.Action)
	if applied.Note != "" && !stage.OnDelete {
		s.note(applied.Note)
	}

	object.Health = s.health(ctx, desired, applied.Live)
	if s.input.Simulator != nil {
		object.Health = s.input.Simulator.Health(desired, object.Health)
	}
	message := fmt.Sprintf("%s: %s", desired.Ref, object.Health.Message)
	switch object.Health.State {
	case health.Ready:
		return object, nil
	case health.Failed:
		return object, diag.Terminal(diag.ChildFailed, v1alpha1.ReasonResourceFailed, errors.New(message))
	}
	problem := diag.Wait(diag.ChildNotReady, v1alpha1.ReasonWaitingForResources, message)
	if object.Health.AwaitsHandOver {
		problem = diag.Wait(diag.AwaitsHandOver, v1alpha1.ReasonWaitingForHandOver, message)
	}
	if !isShared(desired) && !s.input.Inventory.Watches(applied.Live) {
		problem.Requeue = requeue.WithBackoff(requeue.Unwatched)
	}
	return object, problem
}

// checkUnmapped judges an object of a kind that the cluster does not serve. That is only a
// wait if the stage has just applied the kind's CRD.
func checkUnmapped(object render.Unmapped, siblings []*manifest.Object) (health.Verdict, *diag.Diagnostic) {
	hasCRD := slices.ContainsFunc(siblings, func(sibling *manifest.Object) bool { return sibling.Defines(object.GroupKind()) })
	if hasCRD && len(object.Err.Served) == 0 {
		const message = "waiting for its CRD to be established"
		return health.Verdict{State: health.Waiting, Message: message},
			diag.Wait(diag.ChildNotReady, v1alpha1.ReasonWaitingForResources, fmt.Sprintf("%s: %s", object.Ref, message))
	}
	return health.Verdict{State: health.Failed, Message: object.Err.Error()},
		diag.ForRequest(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot apply %s %s: %w", object.Ref.Kind, object.Name, object.Err))
}

func (s *scheduler) health(ctx context.Context, desired *manifest.Object, live *kube.Object) health.Verdict {
	traits := health.Traits{DeclaresConditions: desired.Kind.DeclaresConditions, ReadyIf: desired.Policy.ReadyIf}
	traits.Redact = func(message string) string {
		if message != "" {
			s.quotes.learnStatus(message, desired, live)
		}
		return s.renderer.Secrets.Hide(message)
	}
	if s.target.IsFacade(desired.Kind) {
		traits.Own = func() health.Verdict { return s.target.FacadeHealth(ctx, desired.Kind, live) }
	}
	return s.program.Readiness.Check(ctx, live.Unstructured, traits)
}

// writeProblem returns the Diagnostic for an apply or a delete that failed.
func writeProblem(err error) *diag.Diagnostic {
	problem := diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
	if conflict, ok := errors.AsType[*apply.OwnershipError](err); ok {
		problem = diag.Terminal(diag.OwnershipConflict, v1alpha1.ReasonOwnershipConflict, err)
		if !conflict.Watched {
			problem.Requeue = requeue.WithBackoff(requeue.Unwatched)
		}
	}
	if conflict, ok := errors.AsType[*apply.FieldConflictError](err); ok {
		problem.Code = diag.FieldConflict
		problem.Reason = v1alpha1.ReasonOwnershipConflict
		problem.Requeue = requeue.After(conflict.Wait, requeue.FieldConflict)
	}
	if errors.Is(err, apply.ErrNotApproved) {
		// The next run sees the deletion coming, and asks for an Approval.
		problem.Code = diag.NeedsApproval
		problem.Requeue = requeue.Soon(requeue.NotApproved)
	}
	return problem
}

func childStatus(entry plan.Entry, message string) v1alpha1.ChildStatus {
	return v1alpha1.ChildStatus{ObjectReference: plan.Reference(entry.Ref, entry.Version), Status: message}
}
