package usage

import (
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
)

// alias is a variable that only ever holds the value of source, or a part of it.
type alias struct {
	source syntax.Expr
	// within leads from source to the variable's value.
	within []Step
	// path is known once resolved is set. It is nil if source is not a path.
	path     Path
	resolved bool
}

func (w *walker) root(name string) Path { return w.roots[name] }

// pathOf returns the path that an expression denotes, or nil.
func (w *walker) pathOf(expr syntax.Expr) Path {
	switch e := expr.(type) {
	case *syntax.Name:
		if w.reporting && e.Binding.Origin == syntax.Free && e.Binding.Assignments == 0 && !w.mayBeGiven(e.Name) {
			w.report.Free = append(w.report.Free, Free{Name: e, IsolatedBy: w.isolatedBy, within: w.within})
		}
		return w.pathOfVariable(e.Binding)
	case *syntax.Attr:
		return w.pathOf(e.X).then(Step{Name: e.Name, Pos: e.Pos})
	case *syntax.Index:
		if key, ok := syntax.ConstString(e.Key); ok {
			return w.pathOf(e.X).then(Step{Name: key, Pos: e.Pos})
		}
		return w.pathOf(e.X).then(Step{Kind: Dynamic, Pos: e.Pos})
	case *syntax.Filter:
		if isEmptyDefault(e) {
			return w.pathOf(e.X)
		}
	}
	return nil
}

func isDefault(f *syntax.Filter) bool { return f.Name == "default" || f.Name == "d" }

// isEmptyDefault recognises default({}) and default([]), below which there is
// nothing but what lies below their subject.
func isEmptyDefault(f *syntax.Filter) bool {
	if !isDefault(f) || len(f.Args.Positional) != 1 || len(syntax.Operands(f)) != 2 {
		return false
	}
	switch fallback := f.Args.Positional[0].(type) {
	case *syntax.Dict, *syntax.List:
		return len(syntax.Operands(fallback)) == 0
	default:
		return false
	}
}

func (w *walker) pathOfVariable(b *syntax.Binding) Path {
	if !w.reporting {
		return nil
	}
	if b.Origin == syntax.Free && b.Assignments == 0 {
		return w.root(b.Name)
	}
	a := w.aliases[b]
	if a == nil {
		return nil
	}
	if !a.resolved {
		// Set first, so that a variable defined by itself resolves to no path.
		a.resolved = true
		path := w.pathOf(a.source)
		for _, step := range a.within {
			path = path.then(step)
		}
		a.path = path
	}
	return a.path
}

// follow makes target an alias of a part of source, if it can hold nothing else.
func (w *walker) follow(target, source syntax.Expr, within ...Step) bool {
	name, ok := target.(*syntax.Name)
	if !ok || !w.followsAliases {
		return false
	}
	b := name.Binding
	startsWithValue := b.Origin == syntax.Inherited || b.Origin == syntax.Free && w.root(b.Name) != nil
	if b.Assignments != 1 || startsWithValue {
		return false
	}
	if !w.reporting {
		w.aliases[b] = &alias{source: source, within: within}
	}
	return true
}

// assign handles target = source.
func (w *walker) assign(target, source syntax.Expr) {
	if !w.follow(target, source) || w.pathOf(source) == nil {
		w.expression(source, w.roleOf(target))
		return
	}
	w.subscripts(source)
	w.assigned = append(w.assigned, Use{Path: w.pathOf(source), Pos: source.Position()})
}

// reportIdleAliases adds the aliases that nothing uses. Assigning one still
// reads its path, and fails if the start of that path is missing.
func (a *analysis) reportIdleAliases() {
	if len(a.assigned) == 0 {
		return
	}
	used := map[string]bool{}
	for _, use := range a.report.Uses {
		for n := len(use.Path); n > 0 && !used[use.Path[:n].String()]; n-- {
			used[use.Path[:n].String()] = true
		}
	}
	for _, use := range a.assigned {
		if !used[use.Path.String()] {
			a.report.Uses = append(a.report.Uses, use)
		}
	}
}

// keepElements are the filters whose result holds elements of their subject.
var keepElements = []string{"list", "sort", "reverse", "unique", "select", "reject", "selectattr", "rejectattr"}

// followLoop makes aliases of a loop's variables. The loop's source is reported
// whole in any case, so this only adds detail.
func (w *walker) followLoop(target, source syntax.Expr) {
	side := ""
	switch e := source.(type) {
	case *syntax.Filter:
		if slices.Contains(keepElements, e.Name) || isEmptyDefault(e) {
			w.followLoop(target, e.X)
			return
		}
		side = e.Name
		source = e.X
	case *syntax.Call:
		if method, ok := e.Func.(*syntax.Attr); ok {
			side = method.Name
			source = method.X
		}
	}
	pair, isTuple := target.(*syntax.Tuple)
	switch {
	case side == "":
		w.follow(target, source, Step{Kind: Element})
	case side == "values":
		w.follow(target, source, Step{Kind: Dynamic})
	case (side == "items" || side == "dictsort") && isTuple && len(pair.Items) == 2:
		w.follow(pair.Items[1], source, Step{Kind: Dynamic})
	}
}
