package render

import (
	"context"
	"errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/render/injection"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
)

// Validate makes the checks that take further renders: that the stage renders the same
// objects each time, and that its input stays text. They are costly, so they are made only
// if changes says that applying the output would change something. For a chart that looks its
// own objects up, Validate may replace the output with the one at which the chart settles.
func (r *Renderer) Validate(ctx context.Context, request Request, output *Output, changes func() bool) *diag.Diagnostic {
	defer func() { output.parsedTexts = nil }()
	repeatable := request.Stage.Description.Repeatable
	if repeatable && !needsInjectionCheck(request.Stage) || !changes() {
		return nil
	}
	if !repeatable {
		if problem := r.checkRepeatable(ctx, request, output); problem != nil {
			return problem
		}
	}
	return r.checkInjection(ctx, request, output)
}

// forValidation returns the request for a render that tests this one.
func (r Request) forValidation() Request {
	if r.Purpose == ForApply {
		r.Purpose = ForValidation
	}
	return r
}

// needsInjectionCheck says whether a stage prints its input into text that is then parsed.
func needsInjectionCheck(stage *compiler.Stage) bool {
	return !stage.TrustInput && !stage.Description.Structured && !stage.Description.ValuesOnly
}

// checkInjection refuses a render in which a string of the input is more than text.
func (r *Renderer) checkInjection(ctx context.Context, request Request, first *Output) *diag.Diagnostic {
	stage := request.Stage
	if !needsInjectionCheck(stage) || len(first.text)+len(first.parsedTexts) == 0 || first.tooLarge {
		return nil
	}
	reads := [][]string{{"values"}, {"stages"}}
	if stage.Description.ReadsKnown {
		reads = stage.Description.Reads
	}

	// interruption is a failure of a probe that says nothing about its input.
	var interruption *diag.Diagnostic
	probe := func(ctx context.Context, input expanders.Input) (injection.Rendered, error) {
		output, problem := r.evaluate(ctx, request.forValidation(), input)
		rendered := injection.Rendered{Output: output.text, Parsed: output.parsedTexts, Failed: problem != nil}
		switch {
		case problem == nil:
			return rendered, nil
		case problem.Severity == diag.Error && !problem.Requeue.IsZero() && ctx.Err() == nil:
			interruption = problem
			return rendered, errors.New(problem.Message)
		default:
			return rendered, context.Cause(ctx) // an input that the stage refuses has no output
		}
	}
	original := injection.Rendered{Output: first.text, Parsed: first.parsedTexts, Failed: first.failed}
	var err error
	r.inSlot(ctx, stage, checking, func(ctx context.Context) bool {
		err = injection.Check(ctx, r.Input(request.Scope), reads, original, probe)
		return !errors.Is(err, limits.ErrBusy)
	})

	switch {
	case interruption != nil || err == nil:
		return interruption
	case errors.As(err, new(*injection.Refusal)):
		return diag.Terminal(diag.Injection, v1alpha1.ReasonEvaluateFailed, err)
	case errors.Is(err, limits.ErrBusy):
		return noRenderSlot(err)
	default:
		return diag.ForRequest(v1alpha1.ReasonEvaluateFailed, err)
	}
}
