// Package usage finds, without rendering, which parts of its variables a
// template uses.
//
// The answer errs on one side only: whatever a render reads lies at or below
// the Path of some Use. A variable is followed only while it has a single
// source. Once a value goes where it cannot be followed, such as into a list, a
// macro or a variable that is assigned twice, all of it counts as used. A file of
// the library is walked where it is loaded, with the variables that it gets there.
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

// Free is a place that names a variable which the template never sets.
type Free struct {
	*syntax.Name
	// IsolatedBy, if set, is the tag without context that keeps the stage's variables from the place.
	IsolatedBy *syntax.Load

	within *syntax.Macro
}

// Report is what Walk finds.
type Report struct {
	// Uses is in the order of the text, with the stage's own template first.
	Uses []Use
	// Extended lists the dicts and lists to which the template may add.
	Extended []Path
	// Free lists the places that name a variable which the template never sets. A
	// place may be there twice.
	Free []Free
	// Optional lists the variables that the template tests with "is defined", or gives a default.
	Optional []string
	// Random says that the template may call something that gives random results.
	Random bool
}

// mostPasses keeps a long chain of variables from costing quadratic time.
const mostPasses = 8

// Walk reports how a template, with the library files that it reaches, uses the named variables.
func Walk(template *syntax.Template, variables ...string) Report {
	a := &analysis{
		printed:  map[*syntax.Binding]bool{},
		tested:   map[*syntax.Binding]bool{},
		macros:   map[*syntax.Binding]*syntax.Macro{},
		modules:  map[*syntax.Binding]*syntax.Template{},
		members:  map[member]*syntax.Macro{},
		mentions: map[*syntax.Macro][]*syntax.Macro{},
		learned:  map[*syntax.Template]bool{},
		visited:  map[visit]bool{},
		visits:   map[*syntax.Template]int{},
	}
	roots := map[string]Path{}
	for _, name := range variables {
		roots[name] = Path{{Name: name}}
	}
	a.newWalker(template, surroundings{roots: roots}).walk(nil)
	a.reportIdleAliases()
	a.dropUncalled()
	slices.SortStableFunc(a.report.Uses, func(a, b Use) int { return int(a.Pos - b.Pos) })
	return a.report
}

func (a *analysis) newWalker(file *syntax.Template, around surroundings) *walker {
	return &walker{
		analysis:     a,
		surroundings: around,
		file:         file,
		// Blocks get variables by name while rendering, which bindings do not show.
		followsAliases: len(file.Blocks) == 0,
		aliases:        map[*syntax.Binding]*alias{},
		set:            map[string]bool{},
	}
}

// prepare makes the passes that report nothing. The first finds every alias, since a macro may
// use one that is assigned further down. Each further one follows printing back through one
// more variable.
func (w *walker) prepare() {
	for pass, known := 0, -1; pass < mostPasses && known < len(w.printed); pass++ {
		known = len(w.printed)
		w.body(&w.file.Body)
	}
}

// walk reports on the file, which stands inside conditions that test the given paths.
func (w *walker) walk(guards []Path) {
	w.prepare()
	w.reporting = true
	w.guards = guards
	w.body(&w.file.Body)
}
