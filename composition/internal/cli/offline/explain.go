package offline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

// reportResult reports the problems of a run at their positions in the user's files. It says
// whether every object was rendered, and no output has failed to evaluate.
func (s *simulation) reportResult(result pipeline.Result) (complete bool) {
	complete = true
	for _, stage := range result.Stages {
		if len(stage.Problems) == 0 {
			continue
		}
		complete = false
		if !slices.ContainsFunc(stage.Problems, func(problem diag.Diagnostic) bool { return errors.Is(problem.Cause, errNestedFacade) }) {
			s.report(s.explainStage(stage))
		}
	}

	var unevaluated []diag.Diagnostic
	for _, problem := range result.Problems {
		if problem.Code == diag.OutputInvalid {
			s.report(s.explainOutput(problem))
		} else {
			unevaluated = append(unevaluated, problem)
		}
	}
	// While a stage has a problem, an output's may only follow from that.
	if !complete || len(unevaluated) == 0 {
		return complete
	}
	summary := *diag.Summarize(unevaluated)
	s.report(s.explainOutput(summary))
	return summary.Severity == diag.Waiting
}

// explainOutput returns an output's problem with its position. An output that waits is only
// a warning, since every object is rendered all the same.
func (s *simulation) explainOutput(problem diag.Diagnostic) diag.Diagnostic {
	problem.Position = s.composition.specSource().At(problem.Path).Place()
	if problem.Severity == diag.Waiting {
		problem.Code = diag.MissingValue
		problem.Severity = diag.Warning
		problem.Remedy = s.cluster.options.generalRemedy()
	}
	return problem
}

// explainStage returns one error for the problems of a stage, with a position and, where
// the files could supply what is missing, a remedy.
func (s *simulation) explainStage(stage pipeline.StageResult) diag.Diagnostic {
	source := s.composition.sourceOfStage(stage.Name)
	evaluated := cmp.Or(s.evaluations[stage.Name], &evaluation{})
	problem := *diag.Summarize(stage.Problems)
	if problem.Code == diag.VariableFailed {
		problem.Position = s.composition.specSource().At(problem.Path).Place()
		if isContext(cause.Of(problem.Cause).Missing) && s.readsContext(stage.Name) {
			return s.withContextRemedy(problem)
		}
		return problem
	}
	if evaluated.err != nil && problem.Code == diag.UnknownStatusField {
		problem.Position = source.expanderError(evaluated.err, s.causes.Of(evaluated.err)).Position
		return problem
	}
	if evaluated.err != nil {
		return s.explainExpanderError(source, evaluated, problem)
	}

	renderedLine := problem.Position.Line
	problem.Position = source.stage.Place()
	unknown := lastUnknownKind(stage.Problems)
	switch {
	case problem.Code == diag.UnknownStatusField:
		problem.Position = s.composition.specSource().At(problem.Path).Place()
	case problem.Code == diag.StatusFieldAbsent:
		// The expander has not failed, so it is the condition that has read the field.
		problem.Code = diag.MissingValue
		problem.Severity = diag.Error
		problem.Position = s.composition.specSource().At(problem.Path).Place()
		problem.Remedy = s.cluster.options.generalRemedy()
	case problem.Severity == diag.Waiting:
		// Without a cluster, the wait would never end.
		problem.Code = diag.MissingValue
		problem.Severity = diag.Error
		problem.Remedy = s.remedyForWait(evaluated.result.Wait, stage.Reads)
	case problem.Code == diag.WhenFailed:
		problem.Position = s.composition.specSource().At(problem.Path).Place()
		missing := cause.Of(problem.Cause).Missing
		if isContext(missing) && s.readsContext(stage.Name) {
			return s.withContextRemedy(problem)
		}
		if isLive(missing) {
			problem.Code = diag.MissingValue
			problem.Remedy = s.cluster.options.generalRemedy()
		}
	case renderedLine > 0:
		return showRenderedLine(problem, source, string(evaluated.result.Manifests), renderedLine)
	case unknown != nil:
		problem.Code = diag.UnknownKind
		problem.Position = source.findField(unknown.Kind.Kind, nil)
		problem.Message = kube.SuggestKind(unknown).Error()
	}
	return problem
}

// explainExpanderError returns the error of a stage whose expander has failed. reported is
// what the pipeline has made of the failure.
func (s *simulation) explainExpanderError(source stageSource, evaluated *evaluation, reported diag.Diagnostic) diag.Diagnostic {
	details := s.causes.Of(evaluated.err)
	problem := source.expanderError(evaluated.err, details)
	switch {
	case evaluated.missing != nil:
		problem.Code = diag.MissingValue
		problem.Message = evaluated.missing.String()
		problem.Remedy = s.cluster.options.remedyFor(evaluated.missing.object, evaluated.missing.field)
	case reported.Code == diag.StatusFieldAbsent:
		problem.Code = diag.MissingValue
		problem.Message = reported.Message
		problem.Remedy = s.cluster.options.generalRemedy()
	case details.Missing == nil:
	case isContext(details.Missing) && s.readsContext(source.name):
		return s.withContextRemedy(problem)
	case source.expander == "gotemplate":
		// A Go template reports only that it cannot go on below a missing value, which its
		// message tells the author how to test for.
	case isLive(details.Missing):
		// The path leads into no simulated object, so it may be a typo and stays an error.
		problem.Remedy = s.cluster.options.generalRemedy()
	}
	return problem
}

// isContext says whether the path of a missing value is context or context.spec.
func isContext(missing *cause.Missing) bool {
	return missing != nil && slices.Contains([]string{"context", "context.spec"}, missing.Path.String())
}

// readsContext says whether a stage may read the Context of the facade's namespace. A path that
// starts with context may also start at a Go template's dot, or at a variable of the template's own.
func (s *simulation) readsContext(name string) bool {
	program := s.composition.program
	stage := program.Stages[slices.Index(program.StageNames(), name)]
	mayRead := slices.ContainsFunc(stage.Paths(), func(path []string) bool { return len(path) == 0 || path[0] == "context" })
	return mayRead && s.facade.GetNamespace() != ""
}

// isLive says whether a missing value could come from a cluster: its path leads through
// values, stages or fetched, or ends in metadata that the API server sets.
func isLive(missing *cause.Missing) bool {
	if missing == nil || len(missing.Path) < 2 {
		return false
	}
	path := missing.Path
	last := len(path) - 1
	holdsLive := func(step fieldpath.Step) bool {
		return step.Key == "values" || step.Key == "stages" || step.Key == "fetched"
	}
	return slices.ContainsFunc(path[:last], holdsLive) || path[last-1].Key == "metadata" && slices.Contains(serverFields, path[last].Key)
}

func (s *simulation) withContextRemedy(problem diag.Diagnostic) diag.Diagnostic {
	problem.Code = diag.MissingValue
	problem.Remedy = fmt.Sprintf("Add the Context named context of the namespace %q to the files.", s.facade.GetNamespace())
	return problem
}

// remedyForWait says which observed state would end a getter's wait. It can spell that out
// for a field of an object that the getter has read by name.
func (s *simulation) remedyForWait(message string, reads []render.Read) string {
	wait, _ := s.causes.Wait(message)
	index := slices.IndexFunc(reads, func(read render.Read) bool { return read.Query == wait.Object && read.Kind.Kind != "" })
	if wait.Field == nil || index < 0 {
		return s.cluster.options.generalRemedy()
	}
	object := kube.NewObject(map[string]any{})
	object.SetGroupVersionKind(reads[index].Kind.GroupVersionKind)
	object.SetName(wait.Object.Name)
	return s.cluster.options.remedyFor(object, wait.Field)
}

// lastUnknownKind returns the last kind that a stage has rendered and that does not exist, or nil.
func lastUnknownKind(problems []diag.Diagnostic) *kube.UnknownKindError {
	for _, problem := range slices.Backward(problems) {
		if unknown, ok := errors.AsType[*kube.UnknownKindError](problem.Cause); ok {
			return unknown
		}
	}
	return nil
}

// showRenderedLine points at the template's line if the rendered text has it unchanged, and
// otherwise quotes the rendered line.
func showRenderedLine(problem diag.Diagnostic, source stageSource, text string, number int) diag.Diagnostic {
	rendered := strings.Split(text, "\n")
	if number > len(rendered) {
		return problem
	}
	line := rendered[number-1]
	template := strings.Split(source.config.Text(), "\n")
	index := slices.Index(template, line)
	if index >= 0 && !slices.Contains(template[index+1:], line) {
		if position, ok := source.config.InText(index+1, 0); ok {
			problem.Position = position
			return problem
		}
	}
	problem.Remedy = fmt.Sprintf("That line is %q.", diag.Shorten(line, excerptWidth))
	return problem
}
