package getter

import (
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/inspect"
)

// Inspect implements inspect.Program.
func (p *program) Inspect() (report inspect.Report) {
	for _, t := range p.texts {
		for _, unknown := range t.template.Mismatches(expr.UnknownVariables()) {
			report.Unknown = append(report.Unknown, *t.withPosition(unknown))
		}
	}
	return report
}

// Paths implements inspect.Reader.
func (p *program) Paths() [][]string {
	paths := [][]string{{"facade", "metadata", "namespace"}}
	for _, t := range p.texts {
		paths = append(paths, t.template.Paths()...)
	}
	return paths
}

// ValueKeys implements inspect.Giver.
func (p *program) ValueKeys() []string {
	keys := make([]string, len(p.sources))
	for i, source := range p.sources {
		keys[i] = source.name
	}
	return keys
}
