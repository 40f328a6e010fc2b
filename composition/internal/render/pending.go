package render

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
)

// This file decides whether an evaluation has failed for want of a status field. It only
// ever turns one problem into another: nothing that it renders is applied.

// statusError is a failure of an evaluation that an absent status field has caused.
type statusError struct {
	absent absentField
	// mismatch says that the object's schema excludes the field. It is empty if the field may yet come.
	mismatch string
	cause    error
}

func (e *statusError) Error() string { return e.cause.Error() }

func (e *statusError) Unwrap() error { return e.cause }

// problem returns a wait or, if the field can never come, an error. Neither asks for a
// requeue, since the object and its CRD are watched.
func (e *statusError) problem() *diag.Diagnostic {
	problem := diag.Wait(diag.StatusFieldAbsent, v1alpha1.ReasonEvaluateWait, fmt.Sprintf("waiting for %s to have %s", e.absent.object.Ref(), e.absent.field))
	if e.mismatch != "" {
		problem = diag.Terminal(diag.UnknownStatusField, v1alpha1.ReasonEvaluateFailed, errors.New(e.mismatch))
	}
	problem.Cause = e.cause
	return problem
}

// failure is an evaluation that has ended in an error.
type failure struct {
	Evaluation

	err     error
	details cause.Details
}

// explainByStatus returns a *statusError if an absent status field of an object in the scope
// has caused an evaluation's error, and otherwise nil. The context must have the Recorder
// under which the evaluation ran.
func (r *Renderer) explainByStatus(ctx context.Context, evaluation Evaluation, err error) *statusError {
	_, causes := cause.Join(ctx)
	f := failure{Evaluation: evaluation, err: err, details: causes.Of(err)}
	if f.details.Operands == nil && f.lookup() == nil {
		return nil
	}
	absent, found := f.findAbsent(ctx, indexStatuses(evaluation.scope, r.Facade.Ref()))
	if !found {
		return nil
	}
	return &statusError{absent: absent, mismatch: r.schemaMismatch(ctx, absent), cause: err}
}

// lookup returns the read that has found nothing, unless that is unknown or is plainly one of
// the facade or the Context.
func (f failure) lookup() *cause.Lookup {
	missing := f.details.Missing
	if missing == nil {
		return nil
	}
	if len(missing.Path) > 0 && slices.Contains([]string{"facade", "context"}, missing.Path[0].Key) {
		return nil
	}
	return missing.Lookup
}

// findAbsent returns the status field that the evaluation has failed on. That is certain if
// the expander names the very map that lacks a key. Otherwise there are only candidates.
func (f failure) findAbsent(ctx context.Context, statuses *statusIndex) (absentField, bool) {
	var candidates []absentField
	lookup := f.lookup()
	switch {
	case lookup == nil:
		for _, path := range f.details.Operands() {
			candidates = append(candidates, statuses.absentOnPath(f.Input, path)...)
		}
	case statuses.holds(lookup.In):
		candidates = statuses.follow(lookup.In, place{}, lookup.Steps)
		if len(candidates) > 0 {
			return candidates[0], true
		}
	default:
		candidates = statuses.absentInEqual(lookup.In, lookup.Steps)
	}
	return f.confirm(ctx, candidates)
}

// confirm finds out by further evaluations which of the candidates, if any, is the cause. An
// action may need several of them, so it looks for the shortest prefix that is enough.
func (f failure) confirm(ctx context.Context, candidates []absentField) (absentField, bool) {
	// The details of these evaluations must not replace those of the real one.
	ctx, _ = cause.Collect(ctx)
	if len(candidates) == 0 || !f.dependsOn(ctx, candidates) || !f.isSame(f.retry(ctx, f.Input)) {
		return absentField{}, false
	}
	last := sort.Search(len(candidates)-1, func(i int) bool { return f.dependsOn(ctx, candidates[:i+1]) })
	return candidates[last], true
}

// placeholders are tried in turn for an absent field, whose type is not known.
var placeholders = []any{"x", int64(1), []any{"x"}, map[string]any{"x": "x"}}

// dependsOn says whether the error goes away once the fields have values. A value of the wrong
// type can cause an error that hides this one, so every type has to agree, unless one succeeds.
func (f failure) dependsOn(ctx context.Context, fields []absentField) bool {
	for _, placeholder := range placeholders {
		err := f.retry(ctx, fill(f.Input, fields, placeholder))
		if err == nil {
			return true
		}
		if f.isSame(err) || ctx.Err() != nil {
			return false
		}
	}
	return true
}

func (f failure) isSame(err error) bool { return err != nil && err.Error() == f.err.Error() }

// retry evaluates what has failed, the condition or the program, with another input.
func (f failure) retry(ctx context.Context, input expanders.Input) error {
	if f.isInCondition() {
		if _, err := f.Stage.Wanted(ctx, input); err != nil {
			return whenError{err}
		}
		return nil
	}
	if _, err := f.Stage.Evaluate(ctx, input); err != nil {
		return f.Stage.Locate(err)
	}
	return nil
}

func (f failure) isInCondition() bool { return errors.As(f.err, new(whenError)) }
