package facade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/target/live"
)

// runOnDelete takes the onDelete stages as far as they go now. The result has no blocker once the
// stored Plan says that the children may go.
func (d deleter) runOnDelete(ctx context.Context, s *Scope) pipeline.Result {
	return d.runOrSkip(ctx, s, pipeline.RunOnDelete, s.inventory.FinishOnDelete)
}

// runPostDelete is runOnDelete for the post-delete hooks of a stage.
func (d deleter) runPostDelete(ctx context.Context, s *Scope, stage string) pipeline.Result {
	run := func(ctx context.Context, program *compiler.Program, target pipeline.Target, input pipeline.Input) pipeline.Result {
		return pipeline.RunPostDelete(ctx, program, target, input, stage)
	}
	return d.runOrSkip(ctx, s, run, func() { s.inventory.FinishHooks(manifest.PostDelete, stage) })
}

// deletionStep is a part of a deletion that needs the facade's revision.
type deletionStep func(context.Context, *compiler.Program, pipeline.Target, pipeline.Input) pipeline.Result

// runOrSkip runs a step unless the deletion skips it. Once nothing blocks the step, finish marks
// it as done in the inventory, and the Plan is stored.
func (d deleter) runOrSkip(ctx context.Context, s *Scope, run deletionStep, finish func()) pipeline.Result {
	var result pipeline.Result
	skip, err := d.skipsOnDelete(ctx, s)
	if err != nil {
		return pipeline.Stopped(diag.ForRequest(v1alpha1.ReasonDeletionBlocked, err))
	}
	if !skip {
		result = d.runDesiredRevision(ctx, s, run)
	}
	if result.Blocker() != nil {
		return asDeletionBlocked(s, result)
	}
	finish()
	if skip {
		s.inventory.FinishHooks(manifest.PostDelete, s.inventory.Stages()...)
	}
	redactJobOutcomes(s)
	// A Plan that was lost cannot be stored in a namespace that is being deleted.
	if err := d.plans.store(ctx, s, s.Plan == nil); err != nil && (s.Plan != nil || !skip) {
		result.Override(diag.ForRequest(v1alpha1.ReasonDeletionBlocked, err))
	}
	return result
}

// skipsOnDelete says whether the deletion goes on without the stages, and announces why.
func (d deleter) skipsOnDelete(ctx context.Context, s *Scope) (bool, error) {
	skipped := func(warning bool, why string) pipeline.Event {
		return pipeline.Event{Warning: warning, Reason: "OnDeleteSkipped", Message: fmt.Sprintf("The onDelete stages and delete hooks of %s are skipped, since %s", s.Request.Ref, why)}
	}
	if asked, _ := strconv.ParseBool(s.eventSubject().GetAnnotations()[v1alpha1.AnnotationSkipOnDelete]); asked {
		s.announce(skipped(true, "it has the annotation "+v1alpha1.AnnotationSkipOnDelete))
		return true, nil
	}
	if len(s.inventory.Relations().Moved) > 0 {
		s.announce(skipped(false, "another facade has taken children of it"))
		return true, nil
	}
	applied, err := d.hasApplied(ctx, s)
	if err != nil || !applied {
		return err == nil, err
	}
	if s.Request.Ref.Namespace == "" {
		return false, nil
	}
	namespace, err := d.facades.client.Get(ctx, kube.Namespaces, "", s.Request.Ref.Namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return false, fmt.Errorf("reading the namespace: %w", err)
	} else if namespace == nil || !namespace.Deleting() {
		return false, nil
	}
	d.announceOnComposition(s, skipped(true, "its namespace is being deleted, and takes no new object"))
	return true, nil
}

// hasApplied is false if the server has refused each of the facade's objects.
func (d deleter) hasApplied(ctx context.Context, s *Scope) (bool, error) {
	entries := s.inventory.All()
	if len(entries) == 0 || slices.ContainsFunc(entries, func(entry plan.Entry) bool { return entry.UID != "" || entry.Restored }) {
		return true, nil
	}
	for _, entry := range entries {
		if child, err := d.children.of(s).FindChild(ctx, entry); child != nil || err != nil {
			return true, err
		}
	}
	return false, nil
}

// runDesiredRevision runs the stages of the facade's revision. If they fail, and there is another
// revision to try, the Plan moves to that one.
func (d deleter) runDesiredRevision(ctx context.Context, s *Scope, run deletionStep) pipeline.Result {
	unavailable := func(message string) pipeline.Result {
		return pipeline.Stopped(diag.Terminal(diag.RevisionUnavailable, v1alpha1.ReasonDeletionBlocked, errors.New(message)))
	}
	switch {
	case s.Facade == nil:
		return unavailable("the onDelete stages need the facade, which is gone: create it again")
	case s.Served == nil && isClaimed(d.compositions, s.crdName()):
		return revisionPending()
	case s.Served == nil:
		return unavailable("the onDelete stages need the Composition, which is gone: create it again")
	}
	standing := revision.StandingOf(s.Facade, s.Plan)
	standing.Move = s.inventory.Revision
	desired := standing.Move.Desired
	compiled := s.Served.Programs[desired]
	var result pipeline.Result
	switch {
	case s.Served.Catalog.Get(desired) == nil:
		result = unavailable(fmt.Sprintf("the onDelete stages need the revision %s, which is gone: name another in the annotation %s", desired, v1alpha1.AnnotationRevision))
	case compiled == nil:
		d.enqueueComposition(s.Served.Composition)
		return revisionPending()
	case compiled.Program == nil:
		result = pipeline.Stopped(pipeline.UnusableRevision(desired, compiled.Error, compiled.Retry))
	case compiled.MissingField != "":
		result = unavailable(fmt.Sprintf("the revision %s may read %s, which has left the schema", desired, compiled.MissingField))
	default:
		input, problem := newInput(ctx, s, s.Served.Shape.For(s.Served.Catalog.Get(desired).Spec.Content), v1alpha1.ReasonDeletionBlocked)
		if problem != nil {
			return pipeline.Stopped(problem)
		}
		children := d.children.of(s)
		children.MakesOnlyNew = true
		children.Operation.Approval = v1alpha1.ApprovalNever
		input.Repairer = children
		reader := s.Request.Reader
		target := &live.Target{Reader: reader, Children: children, Facades: d.relatives.nested.readBy(reader), Meter: metrics.Composition(s.Served.Composition)}
		result = run(ctx, compiled.Program, target, input)
		result.Recheck = result.Recheck.Merge(target.Requeue())
	}

	blocker := result.Blocker()
	next := s.Served.Catalog.AfterFailedDeletion(standing)
	if blocker != nil && blocker.Severity == diag.Error && !result.Requeue().Soon && next != nil {
		s.inventory.Revision = v1alpha1.PlanRevision{Desired: next.Name, From: standing.Installed}
		message := fmt.Sprintf("The onDelete stages of the revision %s have failed, so those of %s are tried: %s", desired, next.Name, blocker.Error())
		s.announce(pipeline.Event{Warning: true, Reason: "OnDeleteRetried", Message: message})
		result.Recheck = result.Recheck.Merge(requeue.WithBackoff(requeue.RevisionPending))
	}
	return result
}

func revisionPending() pipeline.Result {
	problem := diag.Wait(diag.RevisionUnavailable, v1alpha1.ReasonDeletionBlocked, "the onDelete stages wait for their revision to be compiled: read the Composition's status")
	problem.Requeue = requeue.Soon(requeue.RevisionPending)
	return pipeline.Stopped(problem)
}

// asDeletionBlocked gives the problems of the onDelete stages the reason of a deletion, and says
// how to go on without them.
func asDeletionBlocked(s *Scope, result pipeline.Result) pipeline.Result {
	where := "the facade"
	if s.Facade == nil {
		where = "the Plan"
	}
	mark := func(problems []diag.Diagnostic) {
		for i := range problems {
			problems[i].Reason = v1alpha1.ReasonDeletionBlocked
		}
		if len(problems) > 0 && diag.Summarize(problems).Code != diag.ChildNotReady {
			for i := range problems {
				problems[i].Message += fmt.Sprintf(`; the deletion waits until that is fixed, or until %s has the annotation %s: "true"`, where, v1alpha1.AnnotationSkipOnDelete)
			}
		}
	}
	mark(result.Problems)
	for _, stage := range result.Stages {
		mark(stage.Problems)
	}
	return result
}
