package compiler

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/internal/inspect"
)

// MissingField names a field of the spec that a revision may read and that facades of a shape
// can no longer hold, or is empty. The revision would take the field for unset, and prune what
// it has made from it. So whatever cannot be ruled out counts as a read, as does everything if
// the revision's program is nil.
func MissingField(revision v1alpha1.CompositionRevisionSpec, program *Program, shape *crdschema.Shape) string {
	lacking := shape.Lacks(revision.Content)
	if len(lacking) == 0 {
		return ""
	}
	if program == nil {
		return lacking[0]
	}
	paths := program.paths()
	if readsOwnKind(revision, paths, program.Resource) {
		return lacking[0]
	}
	for _, field := range lacking {
		if slices.ContainsFunc(paths, func(path []string) bool { return reachesField(path, program.Resource, field) }) {
			return field
		}
	}
	return ""
}

// HeldRevision words the warning for a revision that has a MissingField.
func HeldRevision(name, field string) string {
	return fmt.Sprintf("the revision %s may read %s, which has left the schema: a facade on it can be neither changed nor created until it moves to a newer revision", name, field)
}

// paths lists all that the stages, their conditions and the outputs may read, as
// inspect.Reader defines it.
func (p *Program) paths() (paths [][]string) {
	for _, stage := range p.AllStages() {
		paths = append(paths, stage.Paths()...)
	}
	for _, output := range p.Outputs {
		paths = append(paths, output.variables.expand(output.Template.Paths())...)
	}
	return paths
}

// Paths lists all that the stage and its condition may read, as inspect.Reader defines it.
func (s *Stage) Paths() [][]string {
	paths := s.renderPaths()
	if s.When != nil {
		paths = slices.Concat(paths, s.When.Paths())
	}
	return s.variables.expand(paths)
}

func (s *Stage) listRenderPaths() [][]string {
	paths := inspect.PathsOf(s.Program)
	for _, patch := range s.patches {
		paths = slices.Concat(paths, patch.Paths())
	}
	return paths
}

// reachesField says whether a path leads to a field of the facade, to a part of it, or to a
// value that holds it. A field inside a list or map stands for all of that list or map.
func reachesField(path []string, resource, field string) bool {
	if len(path) == 0 {
		return true
	}
	if path[0] != "facade" && path[0] != resource {
		return false
	}
	if len(path) == 1 {
		return true
	}
	field, _, _ = strings.Cut(field, "[*]")
	field += "."
	read := strings.Join(path[1:], ".") + "."
	return strings.HasPrefix(field, read) || strings.HasPrefix(read, field)
}

// readsOwnKind says whether a revision may read a facade of its own kind as a live object: by a
// readiness rule, or among the values, where a getter or a stage that renders one puts it.
func readsOwnKind(revision v1alpha1.CompositionRevisionSpec, paths [][]string, resource string) bool {
	kind := revision.Schema.Kind
	if slices.ContainsFunc(revision.Readiness, func(rule v1alpha1.ReadinessRule) bool { return rule.Kind == kind }) {
		return true
	}
	readsLive := slices.ContainsFunc(paths, func(path []string) bool {
		return len(path) == 0 || slices.Contains([]string{"values", "fetched", "stages"}, path[0])
	})
	copiesKind := slices.ContainsFunc(paths, func(path []string) bool { return reachesField(path, resource, "kind") })
	return readsLive && (copiesKind || mentions(revision, kind))
}

// mentions says whether the template or configuration of some stage, the library or a variable has a word.
func mentions(revision v1alpha1.CompositionRevisionSpec, word string) bool {
	pattern := regexp.MustCompile(`\b` + regexp.QuoteMeta(word) + `\b`)
	inTemplate := slices.ContainsFunc(slices.Concat(revision.Expanders, revision.OnDelete), func(stage v1alpha1.Stage) bool {
		return pattern.MatchString(stage.Template) || stage.Jinja2 != nil && pattern.MatchString(stage.Jinja2.Template)
	})
	inShared := slices.ContainsFunc(slices.Collect(maps.Values(revision.Library)), pattern.MatchString) ||
		slices.ContainsFunc(revision.Variables, func(v v1alpha1.Variable) bool { return pattern.MatchString(v.Expression) })
	return inTemplate || inShared || slices.ContainsFunc(revision.Resolved, func(stage v1alpha1.ResolvedStage) bool {
		return stage.Configuration != nil && pattern.Match(stage.Configuration.Raw)
	})
}
