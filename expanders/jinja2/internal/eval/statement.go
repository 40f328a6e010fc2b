package eval

import (
	"fmt"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

func (c *compiler) statements(stmts []syntax.Stmt) statement {
	type metered struct {
		run   statement
		pos   syntax.Pos
		steps int
	}
	all := make([]metered, len(stmts))
	outer := c.nodes
	for i, stmt := range stmts {
		c.nodes = 0
		run := c.statement(stmt)
		all[i] = metered{run, stmt.Position(), 1 + c.nodes/nodesPerStep}
	}
	c.nodes = outer
	return func(f *frame) flow {
		for _, s := range all {
			f.pos = s.pos
			f.rt.Step(s.steps)
			if next := s.run(f); next != proceed {
				return next
			}
		}
		return proceed
	}
}

func (c *compiler) statement(stmt syntax.Stmt) statement {
	switch s := stmt.(type) {
	case *syntax.Text:
		return func(f *frame) flow {
			f.write(s.Text)
			return proceed
		}
	case *syntax.Print:
		return c.print(s)
	case *syntax.Do:
		return assign(func(*frame, any) {}, c.expression(s.X))
	case *syntax.Set:
		return assign(c.target(s.Target), c.expression(s.Value))
	case *syntax.Macro:
		return assign(c.target(s.Target), c.macro(s))
	case *syntax.CallBlock:
		return assign(writeText(s.Pos), c.call(s.Call, c.macro(s.Caller)))
	case *syntax.Jump:
		if s.Break {
			return func(*frame) flow { return breakLoop }
		}
		return func(*frame) flow { return continueLoop }
	case *syntax.If:
		return c.branches(s)
	case *syntax.For:
		return c.loop(s)
	case *syntax.Capture:
		return c.capture(s)
	case *syntax.With:
		return c.with(s)
	case *syntax.Autoescape:
		return c.autoescape(s)
	case *syntax.Block:
		return c.block(s)
	case *syntax.Load:
		return c.load(s)
	default:
		panic(fmt.Sprintf("unknown statement %T", stmt))
	}
}

func assign(target assigner, source expression) statement {
	return func(f *frame) flow {
		target(f, source(f))
		return proceed
	}
}

// writeText prints the result of a call block or a filter block, as it is.
func writeText(pos syntax.Pos) assigner {
	return func(f *frame, v any) {
		f.pos = pos
		f.write(value.NeedString(v, "the result of this block"))
	}
}

func (c *compiler) print(s *syntax.Print) statement {
	c.printed = s.X
	x, escaping, pos := c.expression(s.X), c.escaping, s.X.Position()
	return func(f *frame) flow {
		v := x(f)
		f.pos = pos
		if escaping.active(f) {
			v = f.rt.Escape(v)
		}
		f.write(f.rt.Str(v))
		return proceed
	}
}

func (c *compiler) branches(s *syntax.If) statement {
	defer c.enter()()
	tests, bodies := make([]expression, len(s.Branches)), make([]statement, len(s.Branches))
	for i, branch := range s.Branches {
		tests[i] = c.condition(branch.Test)
		bodies[i] = c.statements(branch.Stmts)
	}
	otherwise := c.statements(s.Else)
	return func(f *frame) flow {
		for i, test := range tests {
			if value.Truth(test(f)) {
				return bodies[i](f)
			}
		}
		return otherwise(f)
	}
}

func (c *compiler) capture(s *syntax.Capture) statement {
	body, filters, escaping := c.body(&s.Body), c.expression(s.Value), c.escaping
	target := writeText(s.Pos)
	if s.Target != nil {
		target = c.target(s.Target)
	}
	return func(f *frame) flow {
		start := len(f.out)
		next := body(f)
		text := f.takeOutput(start)
		if next != proceed {
			return next
		}
		f.captured = builtin.Rendered(text, escaping.active(f))
		v := filters(f)
		if s.Target != nil && f.rt.Autoescape {
			v = value.Markup(f.rt.Str(v))
		}
		target(f, v)
		return proceed
	}
}

func (c *compiler) with(s *syntax.With) statement {
	steps := make([]statement, len(s.Targets))
	for i, target := range s.Targets {
		steps[i] = assign(c.target(target), c.expression(s.Values[i]))
	}
	body := c.body(&s.Body)
	return func(f *frame) flow {
		for _, step := range steps {
			step(f)
		}
		return body(f)
	}
}

func (c *compiler) autoescape(s *syntax.Autoescape) statement {
	defer c.enter()()
	enter, on := c.scope(&s.Body), c.expression(s.On)
	switch literal, isLiteral := s.On.(*syntax.Const); {
	case !isLiteral || c.escaping == escapeDynamic:
		c.escaping = escapeDynamic
	case value.Truth(literal.Value):
		c.escaping = escapeAlways
	default:
		c.escaping = escapeNever
	}
	body := c.statements(s.Body.Stmts)
	return func(f *frame) flow {
		enter(f)
		outer := f.rt.Autoescape
		f.rt.Autoescape = value.Truth(on(f))
		next := body(f)
		f.rt.Autoescape = outer
		return next
	}
}
