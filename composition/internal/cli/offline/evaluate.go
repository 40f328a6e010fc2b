package offline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/composition/internal/target/memory"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
)

// evaluation is what a pipeline.Result does not keep of a stage's evaluation.
type evaluation struct {
	// result and err are as the expander gave them, unless a probe has found a missing value.
	result expanders.Result
	err    error
	// missing is the cause of err, if that is a value which only a cluster has.
	missing *missingValue
}

// Evaluate implements pipeline.Simulator. It fails where a template would print nothing for
// a value that a cluster would have supplied.
func (s *simulation) Evaluate(ctx context.Context, call render.Evaluation) (expanders.Result, error) {
	result, err := call.Stage.Evaluate(ctx, call.Input)
	program, ok := call.Stage.Program.(*stageProgram)
	if !ok || call.Purpose != render.ForApply {
		return result, err
	}
	s.inOnDelete = call.Stage.OnDelete
	source := s.composition.stageSource(call.Stage.Index)
	evaluated := &evaluation{result: result, err: err}
	s.evaluations[source.name] = evaluated
	s.cluster.learnKinds(result.Manifests, source.stage)
	if err == nil && result.Wait == "" && !call.Stage.LooksUp() { // to find nothing is how a chart is installed
		s.warnOfEmptyRead(source, call.Reads())
	}

	if missing, ok := errors.AsType[*cause.Missing](err); ok {
		evaluated.missing = s.missingInExpression(call.Input, missing)
	} else if result.Wait == "" {
		s.probe(ctx, source, call.Stage, program, call.Input, evaluated)
	}
	return evaluated.result, evaluated.err
}

// warnOfEmptyRead warns of the last read that found nothing, if the user has given no
// observed state in which it could have.
func (s *simulation) warnOfEmptyRead(source stageSource, reads []render.Read) {
	if len(s.cluster.options.Observed) > 0 {
		return
	}
	for _, read := range slices.Backward(reads) {
		if len(read.Found) > 0 || read.Kind.Kind == "" {
			continue
		}
		wanted := memory.RefOf(read.Kind, read.Query.Namespace, read.Query.Name).String()
		if read.Query.Name == "" {
			selector, _ := labels.Parse(read.Query.Selector) // the read has parsed it
			wanted = fmt.Sprintf("%s with the labels %q", read.Kind.Kind, selector)
		}
		problem := source.warning(diag.MissingValue, "no %s is known without a cluster, so the stage does without it", wanted)
		problem.Remedy = s.cluster.options.generalRemedy()
		s.report(problem)
		return
	}
}

// maxProbes bounds the evaluations that the missing values of one stage cost.
const maxProbes = 100

// probe finds the values that a template has silently done without. A template cannot be
// asked, so each value that it may read and that is missing is filled in, to see whether the
// result changes. If the template prints such a value, probe makes that the evaluation's error.
func (s *simulation) probe(ctx context.Context, source stageSource, stage *compiler.Stage, program *stageProgram, input expanders.Input, evaluated *evaluation) {
	description := program.Describe()
	uses := program.report().Uses
	candidates := s.missingValues(input, slices.Concat(uses, description.Reads))
	readsLive := len(s.cluster.partial) > 0 && slices.ContainsFunc(uses, func(path []string) bool { return path[0] == "values" || path[0] == "stages" })
	if len(candidates) == 0 && !readsLive {
		return
	}
	strictErr := evaluated.err
	if strictErr == nil && len(uses) > 0 {
		strictErr = program.evaluateStrictly(ctx, stage, input)
	}

	// The details of the probes' errors must not replace those of strictErr.
	ctx, _ = cause.Collect(ctx)
	for _, missing := range candidates[:min(len(candidates), maxProbes)] {
		if ctx.Err() != nil {
			break
		}
		filled := missing.fill(input)
		result, err := stage.Evaluate(ctx, filled)
		if sameError(err, evaluated.err) && sameResult(result, evaluated.result, description.Repeatable) {
			continue
		}
		if strictErr != nil && !sameError(program.evaluateStrictly(ctx, stage, filled), strictErr) {
			evaluated.err = strictErr
			evaluated.missing = &missing
			return
		}
		if evaluated.err == nil {
			problem := source.warning(diag.MissingValue, "%s, so the stage does without it", missing)
			problem.Remedy = s.cluster.options.remedyFor(missing.object, missing.field)
			s.report(problem)
		}
	}

	// No probe explains the blank. Its path may be one that only a render can follow, or a typo.
	if evaluated.err == nil && strictErr != nil {
		details := s.causes.Of(strictErr)
		if !s.isInFacadeOrContext(details.Missing) {
			s.report(diag.Diagnostic{
				Code: diag.UnknownName, Severity: diag.Warning, Position: source.expanderError(strictErr, details).Position,
				Message: fmt.Sprintf("stage %q prints nothing for a value that is missing", source.name),
				Remedy:  s.cluster.options.generalRemedy(),
			})
		}
	}
}

// isInFacadeOrContext says whether a missing value is a field that the facade or the Context
// leaves out.
func (s *simulation) isInFacadeOrContext(missing *cause.Missing) bool {
	return missing != nil && len(missing.Path) > 1 && slices.Contains([]string{"facade", "context", s.composition.kind.Resource}, missing.Path[0].Key)
}

func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

func sameResult(a, b expanders.Result, repeatable bool) bool {
	if !repeatable {
		// A generated value differs each time, but keeps its length.
		return len(a.Manifests) == len(b.Manifests)
	}
	return bytes.Equal(a.Manifests, b.Manifests) && reflect.DeepEqual(a.Values, b.Values)
}
