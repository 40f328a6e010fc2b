package gotemplate

import (
	"slices"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/gotext"
	"github.com/segue-project/segue/internal/inspect"
)

// Inspect implements inspect.Program.
func (p *program) Inspect() (report inspect.Report) {
	variables := []string{"facade", "context", "values", "stages", p.resource}
	usage := gotext.Analyze(p.source)
	placed := map[string]bool{}
	for _, use := range usage.Places() {
		switch {
		case len(use.Path) == 0 || use.Path[0] == gotext.Any:
		case use.Path[0] == p.resource:
			report.Uses = append(report.Uses, append([]string{"facade"}, use.Path[1:]...))
		case slices.Contains(variables, use.Path[0]):
			report.Uses = append(report.Uses, use.Path)
		case !usage.MaySet(use.Path[:1]) && !placed[use.Path[0]]:
			placed[use.Path[0]] = true
			unknown := &expanders.Error{Message: inspect.UnknownVariable(use.Path[0], variables)}
			if use.Source != nil {
				unknown = use.Source.ErrorAt(use.Offset, unknown.Message)
			}
			report.Unknown = append(report.Unknown, cause.Error{Public: *unknown})
		}
	}
	return report
}

// Paths implements inspect.Reader.
func (p *program) Paths() [][]string { return gotext.Analyze(p.source).Reads }
