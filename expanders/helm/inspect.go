package helm

import (
	"slices"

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

// Paths implements inspect.Reader.
func (p *program) Paths() [][]string {
	paths := p.mapping.template.Paths()
	if p.mapping.hasValues {
		return paths
	}
	everything := [][]string{{}}
	if len(p.chart.Dependencies())+len(p.chart.Metadata.Dependencies) > 0 {
		// The conditions and imports of subcharts read values too.
		return everything
	}
	for _, path := range gotext.Analyze(p.templates.Sources()...).Reads {
		switch {
		case len(path) > 0 && path[0] != "Values":
		case len(path) < 2 || slices.ContainsFunc(path, isMethodOfValues):
			return everything
		case path[1] == "fetched":
			paths = append(paths, append([]string{"values"}, path[2:]...))
		case path[1] == "context":
			paths = append(paths, append([]string{"context", "spec"}, path[2:]...))
		default:
			paths = append(paths, path[1:])
		}
	}
	return paths
}

// isMethodOfValues says whether a key may be a call such as .Values.AsMap, which reads all of
// its receiver.
func isMethodOfValues(key string) bool { return key == "AsMap" || key == "YAML" }
