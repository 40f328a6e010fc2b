package eval

import (
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

var noCaller = &value.Undefined{What: "caller, outside a {% call %} block,"}

// macroCode is a compiled macro, or the body of a call block.
type macroCode struct {
	node   *syntax.Macro
	name   string
	params []string
	// missing holds what each parameter is until it has an argument.
	missing []*value.Undefined
	// defaults holds nil for a parameter that has none.
	defaults []expression
	steps    int
	enter    func(*frame)
	body     statement
}

// macro is a macroCode with the variables around its definition.
type macro struct {
	*macroCode
	outer *frame
}

func (c *compiler) macro(s *syntax.Macro) expression {
	defer c.enter()()
	c.level = s.Func.Level
	code := &macroCode{node: s, name: "caller", defaults: make([]expression, len(s.Params))}
	if s.Target != nil {
		code.name = s.Target.Name
	}
	before := c.nodes
	for i, param := range s.Params {
		code.params = append(code.params, param.Name)
		code.missing = append(code.missing, &value.Undefined{What: "the parameter " + param.Name})
		if s.Defaults[i] != nil {
			code.defaults[i] = c.expression(s.Defaults[i])
		}
	}
	code.steps = (c.nodes - before) / nodesPerStep
	code.enter = c.scope(&s.Body)
	code.body = c.statements(s.Body.Stmts)
	return func(f *frame) any {
		f.retain()
		return &macro{code, f}
	}
}

func (m *macro) TypeName() string { return "the macro " + m.name }

func (m *macro) Repr(rt *value.Runtime) string {
	if m.node.Target == nil {
		return "<Macro anonymous>"
	}
	return "<Macro " + rt.Repr(m.name) + ">"
}

func (m *macro) Attr(rt *value.Runtime, name string) (any, bool) {
	switch name {
	case "name":
		if m.node.Target == nil {
			return nil, true
		}
		return m.name, true
	case "arguments":
		names := make([]any, len(m.params))
		for i, param := range m.params {
			names[i] = param
		}
		return rt.NewTuple(names...), true
	case "catch_varargs":
		return m.node.Varargs != nil, true
	case "catch_kwargs":
		return m.node.Kwargs != nil, true
	case "caller":
		return m.node.Caller != nil || slices.Contains(m.params, "caller"), true
	default:
		return nil, false
	}
}

func (m *macro) Call(rt *value.Runtime, args value.Args) any {
	rt.Enter()
	defer rt.Leave()
	rt.Step(m.steps)
	f := m.outer.innerFrame(&m.node.Func)
	calling := f.switchTo(f.instance)
	m.bindPositional(f, args.Positional)
	m.bindNamed(f, args)
	m.enter(f)
	for i := len(args.Positional); i < len(m.params); i++ {
		rt.Step(len(args.Names) / nodesPerStep)
		if fallback := m.defaults[i]; fallback != nil && !slices.Contains(args.Names, m.params[i]) {
			f.slots[i] = fallback(f)
		}
	}
	start := len(f.out)
	m.body(f)
	f.switchTo(calling)
	return builtin.Rendered(f.takeOutput(start), rt.Autoescape)
}

// bindPositional fills the parameters, which are the first slots of the frame.
func (m *macro) bindPositional(f *frame, args []any) {
	n := copy(f.slots[:len(m.params)], args)
	for i := n; i < len(m.params); i++ {
		f.slots[i] = m.missing[i]
	}
	if m.node.Varargs != nil {
		f.slots[m.node.Varargs.Slot] = f.rt.NewTuple(slices.Clone(args[n:])...)
	} else if len(args) > n {
		panic(value.Failf("%s takes at most %d arguments, but got %d", m.TypeName(), n, len(args)))
	}
}

func (m *macro) bindNamed(f *frame, args value.Args) {
	var extra *value.Dict
	if m.node.Kwargs != nil {
		extra = f.rt.NewDict()
		f.slots[m.node.Kwargs.Slot] = extra
	}
	if m.node.Caller != nil {
		f.slots[m.node.Caller.Slot] = noCaller
	}
	for i, name := range args.Names {
		f.rt.Step(1 + len(m.params)/nodesPerStep)
		switch at := slices.Index(m.params, name); {
		case at >= len(args.Positional):
			f.slots[at] = args.Named[i]
		case name == "caller" && m.node.Caller != nil:
			if args.Named[i] != nil {
				f.slots[m.node.Caller.Slot] = args.Named[i]
			}
		case extra != nil:
			extra.Set(f.rt, name, args.Named[i])
		case at >= 0:
			panic(value.Failf("%s got %q twice", m.TypeName(), name))
		case name == "caller":
			panic(value.Failf("%s cannot serve a call block, since it never uses caller()", m.TypeName()))
		default:
			panic(value.Failf("%s has no parameter %s%s", m.TypeName(), value.Quoted(name), value.Suggest(name, m.params)))
		}
	}
}
