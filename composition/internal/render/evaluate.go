package render

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/helmrelease"
	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/parsedtext"
	"github.com/segue-project/segue/internal/yamltext"
)

// Evaluator calls a stage's program in the Renderer's place. A command that has no real
// apply uses one to deal with values that only a real apply would bring.
type Evaluator interface {
	Evaluate(ctx context.Context, evaluation Evaluation) (expanders.Result, error)
}

// Evaluation is one call of a stage's program.
type Evaluation struct {
	Stage   *compiler.Stage
	Purpose Purpose
	Input   expanders.Input
	// Reads returns what has been read through Input.Reader so far.
	Reads func() []Read
	// IsMisspelt says whether an error of the program comes from a status field that the object's
	// schema excludes, so that no apply would bring it.
	IsMisspelt func(err error) bool

	scope Scope
}

// timeLimitRetry is when a render that ran out of time is tried again. A busy machine can
// be the cause, but each try may hold up the other slow renders.
const timeLimitRetry = time.Minute

var errTimeLimit = fmt.Errorf("the limit of %s a render is exceeded", limits.RenderTime)

// whenError is an error in a stage's condition.
type whenError struct{ cause error }

func (e whenError) Error() string { return "when: " + e.cause.Error() }

func (e whenError) Unwrap() error { return e.cause }

// evaluate runs a stage's expander, and returns its text unparsed.
func (r *Renderer) evaluate(ctx context.Context, request Request, input expanders.Input) (*Output, *diag.Diagnostic) {
	reader := &reader{cluster: r.Cluster, known: r.Secrets}
	if request.Stage.LooksUp() {
		reader.cluster, reader.looksUp = lookups{r.snapshot(), r.Child}, true
	}
	var release *Release
	ctx = helmrelease.With(ctx, helmrelease.Engine{TrustsInput: request.Stage.TrustInput, Revision: func(identity helmrelease.Identity) int {
		release = r.releaseOf(request, identity)
		return int(release.Revision)
	}})
	input.Reader = reader
	input.Cluster = reader
	ctx, parsedTexts := parsedtext.Collect(ctx)
	result, err := r.call(ctx, Evaluation{Stage: request.Stage, Purpose: request.Purpose, Input: input, Reads: reader.readsSoFar, scope: request.Scope})
	for _, secret := range result.Secrets {
		r.Secrets.Add(secret)
	}

	output := &Output{Reads: reader.reads, failed: true}
	switch {
	case reader.err != nil && !errors.Is(err, limits.ErrBusy):
		return output, diag.ForRequest(v1alpha1.ReasonEvaluateFailed, reader.err)
	case err != nil:
		problem := evaluationProblem(request.Stage, err)
		problem.Message = r.Redact(problem.Message, input)
		// The texts that the template parsed can show that the input is the cause.
		output.parsedTexts = parsedTexts
		output.evaluated = errors.As(err, new(*yamltext.SyntaxError))
		return output, problem
	case result.Wait != "":
		problem := diag.Wait(diag.ExpanderWaiting, v1alpha1.ReasonEvaluateWait, result.Wait)
		if result.Poll {
			problem.Requeue = requeue.WithBackoff(requeue.Unwatched)
		}
		return output, problem
	case len(result.Manifests) > limits.RenderBytes:
		return output, diag.Terminal(diag.LimitExceeded, v1alpha1.ReasonEvaluateFailed, limits.ErrOutput)
	}
	return &Output{
		Values: result.Values, Reads: reader.reads, Generated: result.Secrets, Release: release,
		evaluated: true, text: result.Manifests, parsedTexts: parsedTexts, fetched: reader.objects, fetchedSecrets: reader.secrets,
	}, nil
}

// evaluationProblem tells apart the errors that may pass from those of the template.
func evaluationProblem(stage *compiler.Stage, err error) *diag.Diagnostic {
	problem := diag.Terminal(diag.ExpanderFailed, v1alpha1.ReasonEvaluateFailed, err)
	inCondition := errors.As(err, new(whenError))
	if inCondition {
		problem.Code = diag.WhenFailed
	}
	if explained, ok := errors.AsType[*statusError](err); ok {
		problem = explained.problem()
	}
	variable, inVariable := errors.AsType[*compiler.VariableError](err)
	switch {
	case errors.Is(err, limits.ErrBusy):
		return noRenderSlot(err)
	case errors.Is(err, errTimeLimit):
		problem.Code = diag.LimitExceeded
		problem.Requeue = requeue.After(timeLimitRetry, requeue.RenderTimeLimit)
		problem.Transient = true
	case compiler.IsTemporary(err):
		problem.Code = diag.ExpanderUnavailable
		problem.Requeue = requeue.ForError(err)
		problem.Transient = true
	case inVariable:
		problem.Code = diag.VariableFailed
		problem.Path = variable.Path()
	case inCondition:
		problem.Path = stage.Path.Key("when")
	}
	return problem
}

func noRenderSlot(err error) *diag.Diagnostic {
	problem := diag.Terminal(diag.NoRenderSlot, v1alpha1.ReasonEvaluateFailed, err)
	problem.Requeue = requeue.Soon(requeue.NoRenderSlot)
	problem.Transient = true
	return problem
}

// call evaluates the stage's condition and then its program, within the time limit.
func (r *Renderer) call(ctx context.Context, evaluation Evaluation) (result expanders.Result, err error) {
	defer compiler.RecoverAs(&err)
	ctx, cancel := context.WithTimeoutCause(ctx, limits.RenderTime, errTimeLimit)
	defer cancel()

	ctx, _ = cause.Join(ctx)
	evaluation.IsMisspelt = func(err error) bool {
		explained := r.explainByStatus(ctx, evaluation, evaluation.Stage.Locate(err))
		return explained != nil && explained.mismatch != ""
	}
	result, err = r.callIfWanted(ctx, evaluation)
	// To a further render or the look-ahead, a wait would mean the same as the error.
	if err != nil && evaluation.Purpose == ForApply && ctx.Err() == nil {
		byStatus := r.explainByStatus(ctx, evaluation, err)
		if byStatus != nil {
			err = byStatus
		}
	}
	// A remote expander's own account of a timeout names the address, which says more.
	explained := evaluation.Stage.Remote && compiler.IsTemporary(err)
	if err != nil && ctx.Err() != nil && !explained {
		err = context.Cause(ctx)
	}
	return result, err
}

func (r *Renderer) callIfWanted(ctx context.Context, evaluation Evaluation) (result expanders.Result, err error) {
	stage := evaluation.Stage
	wanted, err := stage.Wanted(ctx, evaluation.Input)
	if err != nil {
		return result, whenError{err}
	}
	if !wanted {
		return result, nil
	}

	began := time.Now()
	if r.Evaluator != nil {
		result, err = r.Evaluator.Evaluate(ctx, evaluation)
	} else {
		result, err = stage.Evaluate(ctx, evaluation.Input)
	}
	if r.Meter != nil {
		r.Meter.Rendered(stage.Type, time.Since(began))
	}
	if err != nil {
		return result, stage.Locate(err)
	}
	return result, nil
}

// Redact hides, in the message of a template's error, every part of a Secret's value.
func (r *Renderer) Redact(message string, input expanders.Input) string {
	return r.Secrets.Message(message, input.Facade, input.Context, input.Values, input.Stages)
}
