package render

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/render/injection"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
)

// Validate makes the checks that take further renders: that the stage renders the same
// objects each time, and that its input stays text. They are costly, so they are made only
// if changes says that applying the output would change something.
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

// checkRepeatable renders again, and refuses a stage that would be applied without end.
func (r *Renderer) checkRepeatable(ctx context.Context, request Request, first *Output) *diag.Diagnostic {
	second, problem := r.render(ctx, request.forValidation())
	if problem != nil {
		return problem
	}
	if err := compareRenders(first, second); err != nil {
		return diag.Terminal(diag.NotRepeatable, v1alpha1.ReasonEvaluateFailed, err)
	}
	return nil
}

func compareRenders(first, second *Output) error {
	const cause = "the template calls a random or clock function"
	if len(first.Objects) != len(second.Objects) {
		return errors.New("two renders of the same input give different objects: " + cause + "; remove the call")
	}
	for i, object := range first.Objects {
		other := second.Objects[i]
		if object.Ref != other.Ref {
			return fmt.Errorf("the name of a %s differs between two renders of the same input: %s; derive the name from the facade", object.Ref.Kind, cause)
		}
		if !object.Policy.KeepsLiveValues() && !reflect.DeepEqual(object.Content, other.Content) {
			return fmt.Errorf("%s differs between two renders of the same input: %s; remove the call, or annotate the object with %s: once",
				object.Ref, cause, v1alpha1.AnnotationApply)
		}
	}
	return nil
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
