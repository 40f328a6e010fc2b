package eval

import (
	"fmt"
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

func constant(v any) expression { return func(*frame) any { return v } }

func (c *compiler) expression(expr syntax.Expr) expression {
	c.nodes++
	switch e := expr.(type) {
	case *syntax.Const:
		return constant(e.Value)
	case *syntax.Name:
		return c.variable(e.Binding)
	case *syntax.Captured:
		return func(f *frame) any { return f.captured }
	case *syntax.List:
		items := c.expressions(e.Items)
		return func(f *frame) any { return f.rt.NewList(items.evaluate(f)) }
	case *syntax.Tuple:
		items := c.expressions(e.Items)
		return func(f *frame) any { return f.rt.NewTuple(items.evaluate(f)...) }
	case *syntax.Dict:
		return c.dict(e)
	case *syntax.Attr:
		return c.lookup(e, e.X, constant(e.Name))
	case *syntax.Index:
		return c.lookup(e, e.X, c.expression(e.Key))
	case *syntax.Slice:
		return c.slice(e)
	case *syntax.Unary:
		return c.unary(e)
	case *syntax.Binary:
		return c.binary(e)
	case *syntax.Concat:
		return c.concat(e)
	case *syntax.Compare:
		return c.compare(e)
	case *syntax.Cond:
		return c.conditional(e)
	case *syntax.Call:
		return c.call(e, nil)
	case *syntax.Filter:
		subject, filter := c.subject(e), c.function(e.Pos, e.Name, builtin.Filter)
		if e.Name == "first" || e.Name == "last" {
			filter = locatingItem(filter)
		}
		return c.apply(e.Pos, subject, filter, e.Args)
	case *syntax.Test:
		if e.Name == "filter" || e.Name == "test" {
			c.probes++
		}
		return c.apply(e.Pos, c.expression(e.X), c.function(e.Pos, e.Name, builtin.Test), e.Args)
	default:
		panic(fmt.Sprintf("unknown expression %T", expr))
	}
}

// subject compiles what a filter is applied to. Filters such as join take an
// undefined value for an empty list, which a strict render must not print.
func (c *compiler) subject(e *syntax.Filter) expression {
	if c.printed != syntax.Expr(e) || e.Name == "default" || e.Name == "d" {
		return c.expression(e.X)
	}
	c.printed = e.X
	x, pos := c.expression(e.X), e.X.Position()
	return func(f *frame) any {
		v := x(f)
		f.pos = pos
		f.rt.CheckPrintable(v)
		return v
	}
}

type expressions []expression

func (c *compiler) expressions(exprs []syntax.Expr) expressions {
	all := make(expressions, len(exprs))
	for i, e := range exprs {
		all[i] = c.expression(e)
	}
	return all
}

func (all expressions) evaluate(f *frame) []any {
	values := make([]any, len(all))
	for i, e := range all {
		values[i] = e(f)
	}
	return values
}

func (c *compiler) dict(e *syntax.Dict) expression {
	keys, values := c.expressions(e.Keys), c.expressions(e.Values)
	return func(f *frame) any {
		d := f.rt.NewDict()
		for i, key := range keys {
			k, v := key(f), values[i](f)
			f.pos = e.Keys[i].Position()
			d.Set(f.rt, k, v)
		}
		return d
	}
}

// describe names an expression in a message, by at most its last few steps.
func describe(expr syntax.Expr, steps int) string {
	if steps == 0 {
		return "(...)"
	}
	switch e := expr.(type) {
	case *syntax.Name:
		return e.Name
	case *syntax.Attr:
		return describe(e.X, steps-1) + "." + e.Name
	case *syntax.Index:
		return describe(e.X, steps-1) + "[" + describe(e.Key, steps/2) + "]"
	case *syntax.Call:
		return describe(e.Func, steps-1) + "(...)"
	case *syntax.Const:
		if s, ok := e.Value.(string); ok {
			return value.Quoted(s)
		}
		return fmt.Sprint(e.Value)
	default:
		return "(...)"
	}
}

func undefined(e syntax.Expr) *value.Undefined {
	const describedSteps = 12
	return &value.Undefined{What: describe(e, describedSteps), Path: pathOf(e, describedSteps)}
}

// pathOf returns the path that an expression reads, or nil unless it starts with a variable and has at most
// the given number of steps.
func pathOf(expr syntax.Expr, steps int) fieldpath.Path {
	if steps == 0 {
		return nil
	}
	var owner syntax.Expr
	step := fieldpath.Step{Key: cause.ComputedKey}
	switch e := expr.(type) {
	case *syntax.Name:
		return fieldpath.Path{{Key: e.Name}}
	case *syntax.Attr:
		owner = e.X
		step.Key = e.Name
	case *syntax.Call:
		owner = e.Func
	case *syntax.Index:
		owner = e.X
		if literal, ok := e.Key.(*syntax.Const); ok {
			switch key := literal.Value.(type) {
			case string:
				step.Key = key
			case int64:
				step = fieldpath.Step{Index: int(key), InList: true}
			}
		}
	default:
		return nil
	}
	path := pathOf(owner, steps-1)
	if path == nil {
		return nil
	}
	return append(path, step)
}

func (c *compiler) lookup(e, ownerExpr syntax.Expr, key expression) expression {
	further := c.stepsAfter(e, ownerExpr)
	owner, missing, pos := c.expression(ownerExpr), undefined(e), ownerExpr.Position()
	return func(f *frame) any {
		o, k := owner(f), key(f)
		f.pos = pos
		if v, ok := builtin.Lookup(f.rt, o, k); ok {
			return v
		}
		return f.remember(builtin.Absent(f.rt, o, k, missing.At(o, k, further)))
	}
}

func (c *compiler) slice(e *syntax.Slice) expression {
	parts := c.expressions(syntax.Operands(e))
	return func(f *frame) any {
		v, start, stop, step := parts[0](f), parts[1](f), parts[2](f), parts[3](f)
		f.pos = e.Pos
		return f.rt.Slice(v, start, stop, step)
	}
}

func (c *compiler) unary(e *syntax.Unary) expression {
	x := c.expression(e.X)
	if e.Op == "not" {
		return func(f *frame) any { return !value.Truth(x(f)) }
	}
	return func(f *frame) any {
		v := x(f)
		f.pos = e.Pos
		return value.Signed(v, e.Op == "-")
	}
}

func (c *compiler) binary(e *syntax.Binary) expression {
	defer c.enter()()
	x := c.condition(e.X)
	y := c.expression(e.Y)
	if e.Op == "and" || e.Op == "or" {
		decisive := e.Op == "or"
		return func(f *frame) any {
			if v := x(f); value.Truth(v) == decisive {
				return v
			}
			return y(f)
		}
	}
	operate := value.Operator(e.Op)
	return func(f *frame) any {
		a, b := x(f), y(f)
		f.pos = e.Pos
		return operate(f.rt, a, b)
	}
}

func (c *compiler) concat(e *syntax.Concat) expression {
	items, escapes := c.expressions(e.Items), c.escaping == escapeAlways
	return func(f *frame) any {
		values := make([]any, 0, 8)
		for _, item := range items {
			values = append(values, item(f))
		}
		f.pos = e.Pos
		markup := escapes && slices.ContainsFunc(values, value.IsMarkup)
		b := f.rt.NewBuilder()
		for _, v := range values {
			if markup {
				v = f.rt.Escape(v)
			}
			b.Add(f.rt.Str(v))
		}
		return builtin.Rendered(b.String(), markup)
	}
}

func (c *compiler) compare(e *syntax.Compare) expression {
	items := c.expressions(e.Items)
	comparisons := make([]func(*value.Runtime, any, any) bool, len(e.Ops))
	for i, op := range e.Ops {
		comparisons[i] = value.Comparison(op)
	}
	return func(f *frame) any {
		left := items[0](f)
		for i, holds := range comparisons {
			right := items[i+1](f)
			f.pos = e.Pos
			if !holds(f.rt, left, right) {
				return false
			}
			left = right
		}
		return true
	}
}

func (c *compiler) conditional(e *syntax.Cond) expression {
	defer c.enter()()
	test := c.condition(e.Test)
	then, otherwise := c.expression(e.Then), constant(&value.Undefined{What: `the result of an "if" without "else"`, Deliberate: true})
	if e.Else != nil {
		otherwise = c.expression(e.Else)
	}
	return func(f *frame) any {
		if value.Truth(test(f)) {
			return then(f)
		}
		return otherwise(f)
	}
}
