package usage

import (
	"slices"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
)

var (
	// showArguments are the filters and methods whose result may hold their arguments.
	showArguments = []string{"default", "d", "format", "join", "replace", "get"}
	// extend are the methods that add to their receiver.
	extend = []string{"update", "setdefault", "append", "extend", "insert"}
)

// roleOf returns what becomes of a value that is assigned to target. A variable
// that some condition tests may be meant to be undefined.
func (w *walker) roleOf(target syntax.Expr) role {
	name, ok := target.(*syntax.Name)
	return role{printed: ok && w.printed[name.Binding] && !w.tested[name.Binding]}
}

func (w *walker) filter(f *syntax.Filter, r role) {
	w.report.Random = w.report.Random || mayBeRandom(f)
	w.expression(f.X, r)
	for _, argument := range syntax.Operands(f)[1:] {
		w.expression(argument, role{printed: r.printed && slices.Contains(showArguments, f.Name)})
	}
	if i := slices.Index(f.Args.Names, "attribute"); i >= 0 && r.printed && (f.Name == "map" || f.Name == "join") {
		w.attribute(f.X, f.Args.Named[i])
	}
}

// attribute records that a filter prints this attribute of each item of a list.
func (w *walker) attribute(list, name syntax.Expr) {
	for {
		inner, ok := list.(*syntax.Filter)
		if !ok || !slices.Contains(keepElements, inner.Name) {
			break
		}
		list = inner.X
	}
	keys, constant := syntax.ConstString(name)
	if !constant {
		return
	}
	path := w.pathOf(list).then(Step{Kind: Element})
	for key := range strings.SplitSeq(keys, ".") {
		if strings.Trim(key, "0123456789") == "" {
			path = path.then(Step{Kind: Dynamic})
		} else {
			path = path.then(Step{Name: key, Pos: name.Position()})
		}
	}
	w.use(path, name.Position(), role{printed: true})
}

func (w *walker) call(c *syntax.Call, r role) {
	arguments := syntax.Operands(c)[1:]
	method, isMethod := c.Func.(*syntax.Attr)
	if !isMethod || w.macroOf(method) != nil {
		w.expression(c.Func, role{})
		for i, argument := range arguments {
			w.expression(argument, w.roleOf(w.parameter(c, i)))
		}
		return
	}
	w.expression(method.X, r)
	if receiver := w.pathOf(method.X); receiver != nil {
		if slices.Contains(extend, method.Name) {
			w.report.Extended = append(w.report.Extended, receiver)
		} else if _, key, isGet := keyTest(c); isGet && r.printed {
			pos := arguments[0].Position()
			w.use(receiver.then(Step{Name: key, Pos: pos}), pos, r)
		}
	}
	for _, argument := range arguments {
		w.expression(argument, role{printed: r.printed && slices.Contains(showArguments, method.Name)})
	}
}

// parameter returns the parameter of a macro that gets a call's argument, or nil.
func (w *walker) parameter(c *syntax.Call, argument int) syntax.Expr {
	macro := w.macroOf(c.Func)
	if macro == nil {
		return nil
	}
	named := argument - len(c.Args.Positional)
	for i, param := range macro.Params {
		if named < 0 && i == argument || named >= 0 && named < len(c.Args.Names) && c.Args.Names[named] == param.Name {
			return param
		}
	}
	return nil
}

// mayBeRandom reports whether a filter may give random results. For map, that depends on the
// filter that its first argument names.
func mayBeRandom(f *syntax.Filter) bool {
	name := f.Name
	for args := f.Args.Positional; name == "map"; args = args[1:] {
		if len(args) == 0 {
			return f.Args.Star != nil
		}
		var known bool
		name, known = syntax.ConstString(args[0])
		if !known {
			return true
		}
	}
	return name == "random"
}
