// Package usage finds, without rendering, which parts of its variables a
// template uses.
//
// The answer errs on one side only: whatever a render reads lies at or below
// the Path of some Use. A variable is followed only while it has a single
// source. Once a value goes where it cannot be followed, such as into a list, a
// macro or a variable that is assigned twice, all of it counts as used.
package usage

import (
	"slices"
	"strconv"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
)

// StepKind says how a Step leads into a value.
type StepKind int

const (
	// Key is a variable, an attribute or a constant string subscript.
	Key StepKind = iota
	// Dynamic is an index, a computed subscript, or any value of a dict.
	Dynamic
	// Element is what a loop yields: an item of a list, or a key of a dict.
	Element
)

// Step is one step of a Path. Only a Key has a Name.
type Step struct {
	Kind StepKind
	Name string
	// Pos is where the template takes the step. Through a variable, that can be
	// far from the Use.
	Pos syntax.Pos
}

// Path leads from a variable, its first Step, to a value.
type Path []Step

// Keys returns the names that p starts with, up to its first step of another kind.
func (p Path) Keys() []string {
	var keys []string
	for _, step := range p {
		if step.Kind != Key {
			break
		}
		keys = append(keys, step.Name)
	}
	return keys
}

// String writes a Dynamic step as [*] and an Element as [].
func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		switch {
		case step.Kind == Dynamic:
			text.WriteString("[*]")
		case step.Kind == Element:
			text.WriteString("[]")
		case i == 0:
			text.WriteString(step.Name)
		case step.Name == "" || strings.ContainsAny(step.Name, ".[]"):
			text.WriteString("[" + strconv.Quote(step.Name) + "]")
		default:
			text.WriteString("." + step.Name)
		}
	}
	return text.String()
}

// longestPath keeps a long chain of aliases from costing quadratic memory.
const longestPath = 64

// then returns p with one more step. A nil path stays nil.
func (p Path) then(step Step) Path {
	switch {
	case p == nil || len(p) > longestPath:
		return p
	case len(p) == longestPath:
		step = Step{Kind: Dynamic, Pos: step.Pos}
	}
	return append(slices.Clip(p), step)
}

// HasPrefix says whether p lies at or below prefix, or may: a step that is no
// Key matches any.
func (p Path) HasPrefix(prefix Path) bool {
	return len(prefix) <= len(p) && slices.EqualFunc(p[:len(prefix)], prefix, func(a, b Step) bool {
		return a.Kind != Key || b.Kind != Key || a.Name == b.Name
	})
}

func (p Path) shared(other Path) int {
	n := 0
	for n < len(p) && n < len(other) && p[n].Kind == other[n].Kind && p[n].Name == other[n].Name {
		n++
	}
	return n
}

// Use is one place where a template uses a value, and possibly all below it.
type Use struct {
	Path Path
	Pos  syntax.Pos
	// Printed says that the value goes to the output, perhaps through filters,
	// variables or a macro, or that a loop runs over it.
	Printed bool
	// Guarded is how many of Path's first steps a condition around the use tests.
	// The value is guarded if this is len(Path).
	Guarded int
}

// Report is what Walk finds.
type Report struct {
	// Uses is in the order of the template's text.
	Uses []Use
	// Extended lists the dicts and lists to which the template may add.
	Extended []Path
	// Free lists the places that name a variable which the template never sets. A
	// place may be there twice.
	Free []*syntax.Name
	// Optional lists the variables that the template tests with "is defined", or gives a default.
	Optional []string
	// Set lists the variables that the template sets in any scope.
	Set []string
	// Random says that the template may call something that gives random results.
	Random bool
}

// mostPasses keeps a long chain of variables from costing quadratic time.
const mostPasses = 8

// Walk reports how a template uses the named variables.
func Walk(template *syntax.Template, variables ...string) Report {
	w := &walker{
		variables: variables,
		// Blocks get variables by name while rendering, which bindings do not show.
		followsAliases: len(template.Blocks) == 0,
		aliases:        map[*syntax.Binding]*alias{},
		macros:         map[*syntax.Binding]*syntax.Macro{},
		printed:        map[*syntax.Binding]bool{},
		tested:         map[*syntax.Binding]bool{},
	}
	// The first pass finds every alias, since a macro may use one that is
	// assigned further down. Each further one follows printing back through one
	// more variable. The last reports.
	for pass, known := 0, -1; pass < mostPasses && known < len(w.printed); pass++ {
		known = len(w.printed)
		w.body(&template.Body)
	}
	w.report = Report{}
	w.reporting = true
	w.body(&template.Body)
	w.reportIdleAliases()
	slices.SortStableFunc(w.report.Uses, func(a, b Use) int { return int(a.Pos - b.Pos) })
	return w.report
}
