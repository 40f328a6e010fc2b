package eval

import (
	"maps"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// block is a compiled block statement.
type block struct {
	node *syntax.Block
	body statement
}

func (c *compiler) block(s *syntax.Block) statement {
	locals := make(expressions, len(s.Visible))
	for i, binding := range s.Visible {
		locals[i] = c.variable(binding)
	}
	defer c.enter()()
	c.place = place{inBlock: true, probed: c.probed}
	b := &block{node: s, body: c.body(&s.Body)}
	c.program.blocks[s.Name] = b
	return func(f *frame) flow {
		visible := f.visible
		if s.Scoped {
			f.rt.AllocateItems(2 * (len(visible) + len(locals)))
			visible = map[string]any{}
			maps.Copy(visible, f.visible)
			for i, local := range locals {
				// A variable that is not assigned yet hides nothing.
				v, name := local(f), s.Visible[i].Name
				if !isUnassigned(v, name) {
					visible[name] = v
				}
			}
		}
		b.run(f.render, f.instance, visible)
		return proceed
	}
}

func (b *block) run(r *render, in *instance, visible map[string]any) {
	r.rt.Enter()
	defer r.rt.Leave()
	f := r.topFrame(&b.node.Func, in)
	f.visible = visible
	b.body(f)
}

// self is the variable "self", whose attributes render the template's blocks.
type self struct {
	render   *render
	instance *instance
}

func (*self) TypeName() string { return `the variable "self"` }

func (s *self) Attr(rt *value.Runtime, name string) (any, bool) {
	b, ok := s.instance.program.blocks[name]
	if !ok {
		return nil, false
	}
	rt.AllocateItems(2)
	return &builtin.Func{Name: "self." + name, Run: func(rt *value.Runtime, args value.Args) any {
		if len(args.Positional)+len(args.Names) > 0 {
			panic(value.Failf("a block takes no arguments: use a macro"))
		}
		start := len(s.render.out)
		b.run(s.render, s.instance, nil)
		return builtin.Rendered(s.render.takeOutput(start), rt.Autoescape)
	}}, true
}
