package eval

import (
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// values compiles a list of arguments. Constants are laid out once, for every render.
func (c *compiler) values(exprs []syntax.Expr) func(*frame) []any {
	fixed := make([]any, len(exprs))
	for i, e := range exprs {
		literal, ok := e.(*syntax.Const)
		if !ok {
			return c.expressions(exprs).evaluate
		}
		fixed[i] = literal.Value
	}
	c.nodes += len(fixed)
	return func(*frame) []any { return fixed }
}

func (c *compiler) arguments(a syntax.Args) func(*frame) value.Args {
	positional, named := c.values(a.Positional), c.values(a.Named)
	var star, starStar expression
	if a.Star != nil {
		star = c.expression(a.Star)
	}
	if a.StarStar != nil {
		starStar = c.expression(a.StarStar)
	}
	return func(f *frame) value.Args {
		args := value.Args{Positional: positional(f), Names: a.Names}
		if star != nil {
			more := star(f)
			f.pos = a.Star.Position()
			args.Positional = slices.Concat(args.Positional, f.rt.Collect(more))
		}
		args.Named = named(f)
		if starStar != nil {
			more := starStar(f)
			f.pos = a.StarStar.Position()
			args = withDict(f.rt, args, more)
		}
		return args
	}
}

func withDict(rt *value.Runtime, args value.Args, v any) value.Args {
	d, ok := value.Defined(v).(*value.Dict)
	if !ok {
		panic(value.Failf("** needs a dict, not %s", value.TypeName(v)))
	}
	for _, name := range args.Names {
		if _, twice := d.Get(rt, name); twice {
			panic(value.Failf("the argument %q is given twice", name))
		}
	}
	rt.AllocateItems(len(d.Entries()))
	args.Names = slices.Clip(args.Names)
	args.Named = slices.Clip(args.Named)
	for _, e := range d.Entries() {
		args.Names = append(args.Names, value.NeedString(e.Key, "each key of a dict after **"))
		args.Named = append(args.Named, e.Value)
	}
	return args
}

// apply compiles the use of a filter or a test.
func (c *compiler) apply(pos syntax.Pos, subject expression,
	call func(*value.Runtime, any, value.Args) any, a syntax.Args,
) expression {
	arguments := c.arguments(a)
	return func(f *frame) any {
		v, args := subject(f), arguments(f)
		f.pos = pos
		return call(f.rt, v, args)
	}
}

// call compiles a call. A call block passes its body as caller; others pass nil.
func (c *compiler) call(e *syntax.Call, caller expression) expression {
	callee, arguments := c.callee(e.Func), c.arguments(e.Args)
	return func(f *frame) any {
		v, method := callee(f)
		args := arguments(f)
		f.pos = e.Pos
		if caller != nil {
			extra := f.rt.NewDict()
			extra.Set(f.rt, "caller", caller(f))
			args = withDict(f.rt, args, extra)
		}
		if method != nil {
			return method.Call(f.rt, v, args)
		}
		if absent, ok := v.(*value.Undefined); ok && absent.Method != nil {
			return absent.Method.Call(f.rt, args)
		}
		fn, ok := value.Defined(v).(value.Callable)
		if !ok {
			panic(value.Failf("cannot call %s: remove the parentheses", value.TypeName(v)))
		}
		return fn.Call(f.rt, args)
	}
}

// callee compiles what is called: a value, or a method and its receiver.
func (c *compiler) callee(e syntax.Expr) func(*frame) (any, *builtin.Function) {
	attr, ok := e.(*syntax.Attr)
	if !ok {
		fn := c.expression(e)
		return func(f *frame) (any, *builtin.Function) { return fn(f), nil }
	}
	owner, missing, key := c.expression(attr.X), undefined(e), any(attr.Name)
	return func(f *frame) (any, *builtin.Function) {
		o := owner(f)
		if method := builtin.Method(o, attr.Name); method != nil {
			return o, method
		}
		f.pos = attr.X.Position()
		if v, ok := builtin.Lookup(f.rt, o, key); ok {
			return v, nil
		}
		f.pos = attr.Pos
		if module, ok := o.(*value.Module); ok {
			panic(value.Failf("cannot call %s: %s", missing.What, module.Lacks(attr.Name)))
		}
		panic(value.Failf("cannot call %s: %s has no method %q%s", missing.What, value.TypeName(o), attr.Name,
			builtin.SuggestMethod(o, attr.Name)))
	}
}
