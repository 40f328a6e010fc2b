package syntax

import (
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
	"github.com/segue-project/segue/internal/limits"
)

// This file parses include, import and from, and ties each to its file of the library.

const (
	// mostListed is how many of the library's names a message lists.
	mostListed = 8
	// mostPassed bounds the variables that all Loads together pass on. Their number is that of
	// the tags times that of the names, so it can be far larger than the text.
	mostPassed = 200_000
)

func (p *parser) includeTag(tag token) Stmt {
	s := &Load{Pos: tag.pos, Include: true, WithContext: true}
	names := []Expr{p.expression()}
	switch names[0].(type) {
	case *List, *Tuple:
		names = Operands(names[0])
	}
	for _, name := range names {
		s.names = append(s.names, fileName(name))
	}
	s.ignoreMissing = p.acceptWords("ignore", "missing")
	p.acceptContext(s)
	return s
}

func (p *parser) importTag(tag token) Stmt {
	s := &Load{Pos: tag.pos, names: []string{fileName(p.expression())}}
	p.expect("as")
	s.Module = p.variable()
	p.acceptContext(s)
	return s
}

func (p *parser) fromTag(tag token) Stmt {
	s := &Load{Pos: tag.pos, names: []string{fileName(p.expression())}}
	p.expect("import")
	for !p.acceptContext(s) {
		target := p.variable()
		name := target.Name
		if Private(name) {
			fail(target.Pos, `cannot import %s, because a name that starts with "_" is private to its file`, value.Quoted(name))
		}
		if p.accept("as") {
			target = p.variable()
		}
		s.Imports = append(s.Imports, Import{Name: name, Target: target})
		if p.acceptContext(s) || !p.accept(",") {
			break
		}
	}
	return s
}

// Private reports whether a top-level variable of this name is hidden from imports.
func Private(name string) bool { return strings.HasPrefix(name, "_") }

func fileName(e Expr) string {
	name, ok := ConstString(e)
	if !ok {
		fail(e.Position(), "the name of a library file must be a quoted string, so that Segue knows what the stage reads: "+
			"choose between files with {%% if %%}")
	}
	return name
}

// acceptWords reads two keywords if both come next.
func (p *parser) acceptWords(first, second string) bool {
	return p.at(first) && p.atNameBefore(second) && p.accept(first) && p.accept(second)
}

// acceptContext reads "with context" or "without context" if one comes next.
func (p *parser) acceptContext(s *Load) bool {
	with := p.acceptWords("with", "context")
	if !with && !p.acceptWords("without", "context") {
		return false
	}
	s.WithContext = with
	return true
}

// linker parses the files that a stage's template reaches, each of them once.
type linker struct {
	stage   *Template
	library map[string]string
	parsed  map[string]*Template
	// open names the files that lead from the stage's template to the current one.
	open   []string
	passed int
}

// link finds the file of each Load in t, and works out t.Needs.
func (l *linker) link(t *Template) {
	for _, s := range t.loads {
		s.File = l.fileOf(s)
		if s.File == nil || !s.WithContext {
			continue
		}
		l.passed += len(s.File.Needs)
		if l.passed > mostPassed {
			fail(s.Pos, "the includes and imports pass on more than the limit of %d variables in all: use macros with parameters", mostPassed)
		}
		t.Needs = append(t.Needs, s.File.Needs...)
		for _, name := range s.File.Needs {
			if local := s.Local(name); local != nil {
				local.Read = true
			}
		}
	}
	slices.Sort(t.Needs)
	t.Needs = slices.Compact(t.Needs)
}

func (l *linker) fileOf(s *Load) *Template {
	i := slices.IndexFunc(s.names, func(name string) bool {
		_, exists := l.library[name]
		return exists
	})
	if i < 0 {
		if !s.ignoreMissing {
			fail(s.Pos, "%s", l.explainMissing(s.names))
		}
		return nil
	}
	name := s.names[i]
	if start := slices.Index(l.open, name); start >= 0 {
		fail(s.Pos, "the library's files load each other in a cycle, %s -> %s: move what they share to another file, or use a macro that calls itself",
			strings.Join(l.open[start:], " -> "), name)
	}
	if file := l.parsed[name]; file != nil {
		return file
	}
	if len(l.open) == limits.RecursionDepth {
		fail(s.Pos, "includes and imports nest deeper than the recursion depth limit of %d", limits.RecursionDepth)
	}
	file := l.stage.addFile(name, l.library[name])
	l.parsed[name] = file
	file.parse()
	l.open = append(l.open, name)
	l.link(file)
	l.open = l.open[:len(l.open)-1]
	return file
}

func (l *linker) explainMissing(names []string) string {
	if len(names) == 0 {
		return "the list of files is empty: name at least one"
	}
	message := "the library has no file " + listNames(names, " or ")
	existing := slices.Sorted(maps.Keys(l.library))
	if len(existing) == 0 {
		return message + ": add it to the Composition's spec.library"
	}
	if hint := value.Suggest(names[0], existing); hint != "" {
		return message + hint
	}
	return message + "; it has " + listNames(existing, ", ")
}

func listNames(names []string, separator string) string {
	var quoted []string
	for _, name := range names[:min(len(names), mostListed)] {
		quoted = append(quoted, value.Quoted(name))
	}
	if len(names) > mostListed {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, separator)
}

// Local returns the variable of this name that the template has set around the tag, or nil.
// As in Python, a loop has the variable "loop" only if its own text needs it.
func (s *Load) Local(name string) *Binding {
	for around := s.scope; around != nil; around = around.parent {
		b := around.names[name]
		if b != nil && (b.Assignments > 0 || b.Origin == Parameter && around.needsLoop) {
			return b
		}
	}
	return nil
}

// Targets returns the variables that the tag assigns.
func (s *Load) Targets() []*Name {
	if s.Module != nil {
		return []*Name{s.Module}
	}
	targets := make([]*Name, len(s.Imports))
	for i, imported := range s.Imports {
		targets[i] = imported.Target
	}
	return targets
}
