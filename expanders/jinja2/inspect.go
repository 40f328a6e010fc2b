package jinja2

import (
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/eval"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/usage"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/inspect"
)

// fixedNames lists the names of the input. Each wins over a facade's plural that is the same.
func fixedNames(hasVariables bool) []string {
	names := []string{"facade", "context", "values", "stages"}
	if hasVariables {
		names = append(names, "variables")
	}
	return names
}

// Inspect implements inspect.Program.
func (p *program) Inspect() (report inspect.Report) {
	variables := append(fixedNames(p.hasVariables), p.resource)
	found := usage.Walk(p.template, variables...)
	for _, use := range found.Uses {
		path := make([]string, len(use.Path))
		for i, step := range use.Path {
			path[i] = step.Name
			if step.Kind != usage.Key {
				path[i] = inspect.Any
			}
		}
		// The last variable is the facade's plural, unless a fixed name is the same.
		if slices.Index(variables, path[0]) == len(variables)-1 {
			path[0] = "facade"
		}
		report.Uses = append(report.Uses, path)
	}
	placed := map[syntax.Pos]bool{}
	for _, free := range found.Free {
		variable := free.Binding.Name
		_, global := builtin.Global(variable)
		input := slices.Contains(variables, variable)
		if global || variable == "self" || input && free.IsolatedBy == nil || placed[free.Pos] {
			continue
		}
		placed[free.Pos] = true
		message := inspect.UnknownVariable(variable, variables)
		if input {
			message = variable + " is undefined here: " + eval.ContextAdvice(free.IsolatedBy)
		}
		// Those who come from YAML write null for none, and a comparison with it works.
		if variable == "null" || slices.Contains(found.Optional, variable) {
			report.Expected = append(report.Expected, len(report.Unknown))
		}
		report.Unknown = append(report.Unknown, cause.Error{Public: *p.template.ErrorAt(free.Pos, message)})
	}
	return report
}

// Paths implements inspect.Reader.
func (p *program) Paths() (paths [][]string) {
	for _, use := range usage.Walk(p.template, append(fixedNames(p.hasVariables), p.resource)...).Uses {
		paths = append(paths, use.Path.Keys())
	}
	return paths
}
