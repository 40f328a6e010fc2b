package usage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
)

// This file follows include, import and from into the files of the library.

// mostVisits bounds how often one file is walked with different variables, which can double
// with each file in a chain. After that, all that the file is given counts as used.
const mostVisits = 32

// surroundings is what a file gets from outside.
type surroundings struct {
	// roots holds the path of each variable that is known to hold a part of the input.
	roots map[string]Path
	// given holds the variables that the templates around the file may have set.
	given map[string]bool
	// isolatedBy is the nearest tag without context on the way to the file, or nil.
	isolatedBy *syntax.Load
}

// visit identifies a walk of a file. Another with the same identity would find nothing new.
type visit struct {
	file                 *syntax.Template
	imported, isolated   bool
	variables, condition string
}

// unconditional returns the identity that all walks share which differ only in their conditions.
func (v visit) unconditional() visit {
	v.condition = ""
	return v
}

// member is a top-level name of a file.
type member struct {
	file *syntax.Template
	name string
}

func (w *walker) load(s *syntax.Load) {
	if s.File == nil {
		return
	}
	if !w.reporting {
		w.learn(s)
		return
	}
	around, guards := w.surroundingsOf(s), w.guards
	v := visitOf(s, around, guards)
	if w.visits[s.File] >= mostVisits {
		// Other conditions alone do not change what the file reads.
		if w.visited[v.unconditional()] {
			return
		}
		for _, name := range s.File.Needs {
			w.use(around.roots[name], s.Pos, role{})
			around.given[name] = true
		}
		around.roots, guards = nil, nil
		v = visit{file: s.File, imported: !s.Include}
	}
	if w.visited[v] {
		return
	}
	w.visited[v] = true
	w.visited[v.unconditional()] = true
	w.visits[s.File]++
	inner := w.newWalker(s.File, around)
	inner.walk(slices.Clip(guards))
	if !s.Include {
		inner.useExports()
	}
}

func visitOf(s *syntax.Load, around surroundings, guards []Path) visit {
	var variables strings.Builder
	for _, name := range s.File.Needs {
		fmt.Fprintf(&variables, "%q %t,", around.roots[name], around.given[name])
	}
	return visit{
		file: s.File, imported: !s.Include, isolated: around.isolatedBy != nil,
		variables: variables.String(), condition: fmt.Sprintf("%q", guards),
	}
}

// learn finds out what the macros of a tag's file print, and which variables stand for them.
func (w *walker) learn(s *syntax.Load) {
	if !w.learned[s.File] {
		w.learned[s.File] = true
		w.newWalker(s.File, surroundings{}).prepare()
	}
	if s.Module != nil {
		w.modules[s.Module.Binding] = s.File
	}
	for _, imported := range s.Imports {
		w.macros[imported.Target.Binding] = w.members[member{s.File, imported.Name}]
	}
}

func (w *walker) surroundingsOf(s *syntax.Load) surroundings {
	around := surroundings{roots: map[string]Path{}, given: map[string]bool{}, isolatedBy: s}
	if !s.WithContext {
		return around
	}
	around.isolatedBy = w.isolatedBy
	for _, name := range s.File.Needs {
		local := s.Local(name)
		around.given[name] = local != nil || w.mayBeGiven(name)
		if local == nil {
			around.roots[name] = w.root(name)
			continue
		}
		around.roots[name] = w.pathOfVariable(local)
		w.mention(w.macros[local])
		// Until a variable is assigned, the file sees the one that it hides.
		if local.Origin != syntax.Parameter {
			w.use(w.root(name), s.Pos, role{})
		}
	}
	return around
}

// mayBeGiven reports whether a variable may have a value that no binding shows. A block finds
// by name the variables of the top level and, if it is scoped, those around it.
func (w *walker) mayBeGiven(name string) bool {
	return w.given[name] || len(w.file.Blocks) > 0 && (name == "loop" || w.set[name])
}

// useExports counts all that an imported file exports as used, since it is not followed further.
func (w *walker) useExports() {
	for _, b := range w.file.Body.Bindings {
		if w.aliases[b] != nil && !syntax.Private(b.Name) {
			w.use(w.pathOfVariable(b), b.Pos, role{})
		}
	}
}

// macroOf returns the macro that an expression names, such as labels or lib.labels, or nil.
func (w *walker) macroOf(expr syntax.Expr) *syntax.Macro {
	switch e := expr.(type) {
	case *syntax.Name:
		if e.Binding.Assignments == 1 {
			return w.macros[e.Binding]
		}
	case *syntax.Attr:
		if name, ok := e.X.(*syntax.Name); ok && name.Binding.Assignments == 1 {
			return w.members[member{w.modules[name.Binding], e.Name}]
		}
	}
	return nil
}

// mention records that the current place may call a macro, which may be nil.
func (w *walker) mention(macro *syntax.Macro) {
	if macro != nil && w.reporting {
		w.mentions[w.within] = append(w.mentions[w.within], macro)
	}
}

// dropUncalled forgets the free variables of the library's macros that nothing calls. Such a
// macro may be meant for another stage, which imports it with context.
func (a *analysis) dropUncalled() {
	called := map[*syntax.Macro]bool{}
	for queue := []*syntax.Macro{nil}; len(queue) > 0; queue = queue[1:] {
		if !called[queue[0]] {
			called[queue[0]] = true
			queue = append(queue, a.mentions[queue[0]]...)
		}
	}
	a.report.Free = slices.DeleteFunc(a.report.Free, func(f Free) bool { return !called[f.within] })
}
