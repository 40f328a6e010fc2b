package jinja2

import (
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/usage"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/inspect"
)

// Inspect implements inspect.Program.
func (p *program) Inspect() (report inspect.Report) {
	variables := []string{"facade", "context", "values", "stages", p.resource}
	found := usage.Walk(p.template, variables...)
	for _, use := range found.Uses {
		path := make([]string, len(use.Path))
		for i, step := range use.Path {
			path[i] = step.Name
			if step.Kind != usage.Key {
				path[i] = inspect.Any
			}
		}
		if slices.Index(variables, path[0]) == len(variables)-1 {
			path[0] = "facade"
		}
		report.Uses = append(report.Uses, path)
	}
	for _, name := range found.Free {
		variable := name.Binding.Name
		_, global := builtin.Global(variable)
		// A block finds by name the variables of the top level and, if it is scoped, those around it.
		set := slices.ContainsFunc(p.template.Body.Bindings, func(b *syntax.Binding) bool { return b.Name == variable && b.Assignments > 0 })
		set = set || len(p.template.Blocks) > 0 && (variable == "loop" || slices.Contains(found.Set, variable))
		if global || set || variable == "self" || slices.Contains(variables, variable) {
			continue
		}
		// Those who come from YAML write null for none, and a comparison with it works.
		if variable == "null" || slices.Contains(found.Optional, variable) {
			report.Expected = append(report.Expected, len(report.Unknown))
		}
		report.Unknown = append(report.Unknown, cause.Error{Public: *p.template.ErrorAt(name.Pos, inspect.UnknownVariable(variable, variables))})
	}
	return report
}

// Paths implements inspect.Reader.
func (p *program) Paths() (paths [][]string) {
	for _, use := range usage.Walk(p.template, "facade", "context", "values", "stages", p.resource).Uses {
		paths = append(paths, use.Path.Keys())
	}
	return paths
}
