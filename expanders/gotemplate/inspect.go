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
	variables := append(p.fixedNames(), p.resource)
	usage := p.linked.Analyze()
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
			if use.Source == nil {
				use = placeInLibrary(usage, use.Path[0])
			}
			if use.Source != nil {
				unknown = use.Source.ErrorAt(use.Offset, unknown.Message)
			}
			report.Unknown = append(report.Unknown, cause.Error{Public: *unknown})
		}
	}
	return report
}

// placeInLibrary returns the first place in a library file that names a key of the data. It has
// no Source if there is none.
func placeInLibrary(usage gotext.Usage, key string) gotext.Print {
	for _, place := range usage.Named {
		if place.Path[0] == key && place.Source.File != "" {
			return place
		}
	}
	return gotext.Print{}
}

// Paths implements inspect.Reader.
func (p *program) Paths() [][]string {
	usage := p.linked.Analyze()
	paths := usage.Reads
	if len(p.variables) == 0 {
		return paths
	}
	if len(paths) == 1 && len(paths[0]) == 0 {
		return append(paths, []string{"variables"})
	}
	// Only the variables that are listed get a value, and {{ $unused := .variables.a.b }} fails without one.
	for _, place := range usage.Named {
		if !namesVariable(place.Path) {
			continue
		}
		listed := slices.ContainsFunc(paths, func(path []string) bool {
			return path[0] == "variables" && (len(path) == 1 || path[1] == place.Path[1])
		})
		if !listed {
			paths = append(paths, place.Path)
		}
	}
	return paths
}
