package helm

import (
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/gotext"
	"github.com/segue-project/segue/internal/inspect"
)

// Inspect implements inspect.Program.
func (p *program) Inspect() (report inspect.Report) {
	for _, unknown := range p.mapping.template.Mismatches(expr.UnknownVariables()) {
		report.Unknown = append(report.Unknown, p.mapping.errorAt(unknown))
	}
	if p.mapping.hasValues {
		return report
	}
	var sources []*gotext.Source
	for _, file := range p.templates.Files {
		if !file.InSubchart {
			sources = append(sources, file.Source)
		}
	}
	roots := map[string]string{p.mapping.plural: "facade"}
	roots["facade"] = "facade"
	roots["fetched"] = "values"
	roots["stages"] = "stages"
	for _, use := range gotext.Analyze(sources...).Places() {
		if path := use.Path; len(path) > 1 && path[0] == "Values" && roots[path[1]] != "" {
			report.Uses = append(report.Uses, append([]string{roots[path[1]]}, path[2:]...))
		}
	}
	return report
}
