package compiler

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/inspect"
)

// This file finds the names in a Composition that nothing has. They do not keep it from
// compiling, since a stored revision must go on working, and so are checked apart from Compile.

// mostUnknownVariables keeps a template for some other engine from flooding a status.
const mostUnknownVariables = 50

// UnknownNames lists the variables and stages that a program names and no render has. They are
// errors in a strict stage that does not expect them to be missing, and otherwise warnings.
// The Cause of one in a stage's template is a *cause.Error. The list also has the warnings of
// a condition that reads deletionTimestamp, and of a chart's hooks that are not run.
func (p *Program) UnknownNames() (problems diag.List) {
	for _, stage := range p.AllStages() {
		problems = append(problems, stage.unknownNames()...)
		problems = append(problems, stage.readsDeletion(p.Resource)...)
		problems = append(problems, stage.unrunHooks()...)
	}
	for _, output := range p.Outputs {
		path := specField("outputs").Key(output.Name)
		for _, unknown := range output.Template.Mismatches(expr.UnknownVariables()) {
			problems = append(problems, warning(diag.UnknownName, path, fmt.Errorf("outputs.%s: %w", output.Name, unknown)))
		}
		problems = append(problems, unknownStages(path, "outputs."+output.Name, output.Template.Reads(), p.StageNames())...)
	}
	// An expression may name a variable twice, and a stage may read several fields of another.
	return slices.CompactFunc(problems, func(a, b diag.Diagnostic) bool { return a.Error() == b.Error() })
}

// unrunHooks warns of the hooks of a chart whose stage does not say what is to become of them.
func (s *Stage) unrunHooks() (problems diag.List) {
	if s.Chart == nil {
		return nil
	}
	for _, message := range s.Chart.Warnings {
		problem := warning(diag.UnrunHook, s.Path, errors.New(message))
		problem.Stage = s.Name
		problems = append(problems, problem)
	}
	return problems
}

func (s *Stage) unknownNames() (problems diag.List) {
	path := s.Path
	var report inspect.Report
	if program, ok := s.Program.(inspect.Program); ok {
		report = program.Inspect()
	}
	var expected diag.List
	for i := range min(len(report.Unknown), mostUnknownVariables) {
		problem := warning(diag.UnknownName, path, s.Locate(&report.Unknown[i]))
		problem.Stage = s.Name
		if s.Strict && slices.Contains(report.Expected, i) {
			expected = append(expected, problem)
		} else {
			problems = append(problems, problem)
		}
	}
	if s.When != nil {
		for _, unknown := range s.When.Mismatches(expr.UnknownVariables()) {
			problems = append(problems, warning(diag.UnknownName, path.Key("when"), fmt.Errorf("when: %w", unknown)))
		}
	}
	for i := range problems {
		problems[i].Stage = s.Name
	}
	problems = append(problems, unknownStages(path, fmt.Sprintf("stage %q", s.Name), s.Description.Reads, s.Ancestors)...)
	if s.Strict {
		for i := range problems {
			problems[i].Severity = diag.Error
			problems[i].Reason = v1alpha1.ReasonValidationFailed
		}
	}
	return append(problems, expected...)
}

// unknownStages warns of each read of a stage that is not among those which the reader sees.
func unknownStages(at fieldpath.Path, reader string, reads [][]string, visible []string) (problems diag.List) {
	for _, path := range reads {
		if len(path) > 1 && path[0] == "stages" && !slices.Contains(visible, path[1]) {
			err := fmt.Errorf("%s reads stages.%s, and no stage before it has that name", reader, path[1])
			problems = append(problems, warning(diag.UnknownName, at, err))
		}
	}
	return problems
}

// CustomVersions lists versions in which a CRD serves a kind. The version asked for is among
// them if it is served.
type CustomVersions func(schema.GroupVersionKind) []string

// MisspeltRules warns of readiness rules for a kind that is misspelt, since they match nothing.
func MisspeltRules(rules []v1alpha1.ReadinessRule, custom CustomVersions) (problems diag.List) {
	for i, rule := range rules {
		gvk := schema.GroupVersionKind{Group: rule.Group, Version: rule.Version, Kind: rule.Kind}
		if err := kube.CheckSpelling(gvk, custom(gvk)); err != nil {
			problems = append(problems, warning(diag.UnknownKind, specField("readiness").Index(i), fmt.Errorf("readiness[%d]: %w", i, err)))
		}
	}
	return problems
}

// warning returns the diagnostic for something that looks wrong in a field of the spec.
func warning(code diag.Code, path fieldpath.Path, err error) diag.Diagnostic {
	problem := invalid(code, path, err)
	problem.Severity = diag.Warning
	problem.Reason = v1alpha1.ReasonValidationWarning
	return problem
}
