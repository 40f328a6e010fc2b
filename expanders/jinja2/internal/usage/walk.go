package usage

import (
	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
)

// analysis is what the walkers of all files share.
type analysis struct {
	report Report
	// assigned holds the sources of aliases, which are not uses in themselves.
	assigned []Use
	// printed and tested hold the variables that are printed or tested anywhere in their file.
	printed, tested map[*syntax.Binding]bool
	// macros and modules say what a variable is defined or imported as.
	macros  map[*syntax.Binding]*syntax.Macro
	modules map[*syntax.Binding]*syntax.Template
	// members holds the top-level macros of the library's files.
	members map[member]*syntax.Macro
	// mentions lists the macros that each of those names. All other text is under nil.
	mentions map[*syntax.Macro][]*syntax.Macro
	// learned holds the files whose macros are known.
	learned map[*syntax.Template]bool
	visited map[visit]bool
	visits  map[*syntax.Template]int
}

// walker walks one file in one set of surroundings.
type walker struct {
	*analysis
	surroundings
	file           *syntax.Template
	followsAliases bool
	aliases        map[*syntax.Binding]*alias
	// set holds the variables that the file sets in any scope.
	set       map[string]bool
	reporting bool
	// guards holds the paths that the conditions around the current place test.
	guards []Path
	// within is the top-level macro of a library file that holds the current place, or nil.
	within *syntax.Macro
}

// role is what becomes of an expression's value.
type role struct{ printed bool }

func (w *walker) body(b *syntax.Body) {
	for _, binding := range b.Bindings {
		w.initial(binding)
		if binding.Assignments > 0 {
			w.set[binding.Name] = true
		}
	}
	w.statements(b.Stmts)
}

// initial reports the first value of a variable that is later assigned another.
func (w *walker) initial(b *syntax.Binding) {
	switch {
	case b.Origin == syntax.Free && (b.Name == "lipsum" || b.Name == "password"):
		w.report.Random = true
	case !b.Read:
	case b.Origin == syntax.Free && b.Assignments > 0:
		w.use(w.root(b.Name), b.Pos, role{})
	case b.Origin == syntax.Inherited:
		w.use(w.pathOfVariable(b.Outer), b.Pos, role{})
	}
}

func (w *walker) statements(stmts []syntax.Stmt) {
	for _, stmt := range stmts {
		switch s := stmt.(type) {
		case *syntax.Print:
			w.expression(s.X, role{printed: true})
		case *syntax.Do:
			w.expression(s.X, role{})
		case *syntax.Set:
			w.assign(s.Target, s.Value)
		case *syntax.If:
			w.branches(s)
		case *syntax.For:
			w.loop(s)
		case *syntax.Capture:
			w.body(&s.Body)
			w.expression(s.Value, role{})
		case *syntax.Macro:
			w.definition(s)
		case *syntax.CallBlock:
			w.expression(s.Call, role{})
			w.macro(s.Caller)
		case *syntax.With:
			for i, target := range s.Targets {
				w.assign(target, s.Values[i])
			}
			w.body(&s.Body)
		case *syntax.Autoescape:
			w.expression(s.On, role{})
			w.body(&s.Body)
		case *syntax.Block:
			w.body(&s.Body)
		case *syntax.Load:
			w.load(s)
		}
	}
}

func (w *walker) branches(s *syntax.If) {
	outer := w.guards
	for _, branch := range s.Branches {
		w.condition(branch.Test, role{})
		w.statements(branch.Stmts)
	}
	w.statements(s.Else)
	w.guards = outer
}

func (w *walker) loop(s *syntax.For) {
	outer := w.guards
	w.expression(s.Iter, role{printed: true})
	// A recursive loop also runs over whatever its body passes to loop().
	if s.Func == nil {
		w.followLoop(s.Target, s.Iter)
		w.followLoop(s.TestTarget, s.Iter)
	}
	if s.Test != nil {
		w.body(&s.TestScope)
		w.condition(s.Test, role{})
	}
	w.body(&s.Body)
	w.guards = outer
	w.body(&s.Else)
}

func (w *walker) definition(s *syntax.Macro) {
	w.macros[s.Target.Binding] = s
	outer := w.within
	if w.file.Name != "" && s.Target.Binding.TopLevel {
		w.members[member{w.file, s.Target.Name}] = s
		w.within = s
	}
	w.macro(s)
	w.within = outer
}

func (w *walker) macro(s *syntax.Macro) {
	for i, fallback := range s.Defaults {
		w.expression(fallback, w.roleOf(s.Params[i]))
	}
	w.body(&s.Body)
}

// condition walks a test, and adds what it mentions to the guards.
func (w *walker) condition(test syntax.Expr, r role) {
	w.expression(test, r)
	w.guard(test)
}

// mostGuards bounds the work for each use. More guards than this are ignored.
const mostGuards = 256

func (w *walker) guard(test syntax.Expr) {
	if name, ok := test.(*syntax.Name); ok {
		w.tested[name.Binding] = true
	}
	path := w.pathOf(test)
	if owner, key, ok := keyTest(test); ok {
		path = w.pathOf(owner).then(Step{Name: key})
	}
	switch {
	case len(w.guards) >= mostGuards:
	case path != nil:
		w.guards = append(w.guards, path)
	default:
		for _, operand := range syntax.Operands(test) {
			w.guard(operand)
		}
	}
}

// keyTest recognises 'key' in owner and owner.get('key').
func keyTest(test syntax.Expr) (owner syntax.Expr, key string, ok bool) {
	switch e := test.(type) {
	case *syntax.Compare:
		if len(e.Ops) == 1 && (e.Ops[0] == "in" || e.Ops[0] == "not in") {
			key, ok = syntax.ConstString(e.Items[0])
			return e.Items[1], key, ok
		}
	case *syntax.Call:
		if method, isAttr := e.Func.(*syntax.Attr); isAttr && method.Name == "get" && len(e.Args.Positional) > 0 {
			key, ok = syntax.ConstString(e.Args.Positional[0])
			return method.X, key, ok
		}
	}
	return nil, "", false
}

func (w *walker) use(path Path, pos syntax.Pos, r role) {
	if path == nil || !w.reporting {
		return
	}
	use := Use{Path: path, Pos: pos, Printed: r.printed}
	for _, guard := range w.guards {
		use.Guarded = max(use.Guarded, path.shared(guard))
	}
	w.report.Uses = append(w.report.Uses, use)
	// A last step such as "items" may be a method, which can be called later and
	// then reads all of its receiver.
	if n := len(path) - 1; n > 0 && builtin.IsMethodName(path[n].Name) {
		w.report.Uses = append(w.report.Uses, Use{Path: path[:n], Pos: pos})
	}
}

// subscripts walks the computed subscripts along a path.
func (w *walker) subscripts(expr syntax.Expr) {
	switch e := expr.(type) {
	case *syntax.Attr:
		w.subscripts(e.X)
	case *syntax.Index:
		w.subscripts(e.X)
		w.expression(e.Key, role{})
	case *syntax.Filter:
		w.subscripts(e.X)
	}
}

// recordOptional records the variable that an expression expects to be missing, if there is one.
func (w *walker) recordOptional(expr syntax.Expr) {
	var subject syntax.Expr
	if test, ok := expr.(*syntax.Test); ok && (test.Name == "defined" || test.Name == "undefined") {
		subject = test.X
	}
	if filter, ok := expr.(*syntax.Filter); ok && isDefault(filter) {
		subject = filter.X
	}
	if name, ok := subject.(*syntax.Name); ok && w.reporting {
		w.report.Optional = append(w.report.Optional, name.Binding.Name)
	}
}

func (w *walker) expression(expr syntax.Expr, r role) {
	w.recordOptional(expr)
	w.mention(w.macroOf(expr))
	if path := w.pathOf(expr); path != nil {
		w.subscripts(expr)
		w.use(path, expr.Position(), r)
		return
	}
	outer := w.guards
	defer func() { w.guards = outer }()
	operands, rest := syntax.Operands(expr), role{}
	switch e := expr.(type) {
	case *syntax.Name:
		if r.printed {
			w.printed[e.Binding] = true
		}
	case *syntax.Cond:
		w.condition(e.Test, role{})
		operands = []syntax.Expr{e.Then, e.Else}
		rest = r
	case *syntax.Binary:
		rest = r
		if e.Op == "and" || e.Op == "or" {
			w.condition(e.X, role{printed: r.printed && e.Op == "or"})
			operands = operands[1:]
		}
	case *syntax.Concat, *syntax.List, *syntax.Tuple, *syntax.Dict:
		rest = r
	case *syntax.Slice, *syntax.Index, *syntax.Attr:
		w.expression(operands[0], r)
		operands = operands[1:]
	case *syntax.Filter:
		w.filter(e, r)
		return
	case *syntax.Call:
		w.call(e, r)
		return
	}
	for _, operand := range operands {
		w.expression(operand, rest)
	}
}
