package eval

import (
	"fmt"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// This file runs the files of the library, for include, import and from.

// load is a compiled syntax.Load.
type load struct {
	node *syntax.Load
	file *Program
	// context gives the value of each of file.free. It is empty without context.
	context expressions
}

func (c *compiler) load(s *syntax.Load) statement {
	if s.File == nil {
		return func(*frame) flow { return proceed }
	}
	l := &load{node: s, file: c.file(s.File)}
	if s.WithContext {
		for _, missing := range l.file.free {
			l.context = append(l.context, c.passed(missing.What, s.Local(missing.What)))
		}
	}
	switch {
	case s.Include:
		return l.include
	case s.Module != nil:
		return assign(c.importTarget(s.Module), func(f *frame) any { return l.module(f) })
	default:
		return c.from(l)
	}
}

// file compiles a file of the library, once for all the tags that name it.
func (c *compiler) file(template *syntax.Template) *Program {
	if c.files[template] == nil {
		program, err := compile(template, c.files)
		c.files[template] = program
		if c.err == nil {
			c.err = err
		}
	}
	return c.files[template]
}

// passed compiles what a file that is loaded with context finds under a name. local may be nil.
func (c *compiler) passed(name string, local *syntax.Binding) expression {
	if local != nil && local.Origin == syntax.Parameter {
		return c.variable(local)
	}
	outside := c.freeVariable(name)
	if local == nil {
		return outside
	}
	inside := c.variable(local)
	return func(f *frame) any {
		if v := inside(f); !isUnassigned(v, name) {
			return v
		}
		return outside(f)
	}
}

// isUnassigned reports whether v is what a variable of this name holds before its first assignment.
func isUnassigned(v any, name string) bool {
	unset, ok := v.(*value.Undefined)
	return ok && unset.What == name
}

func (c *compiler) from(l *load) statement {
	targets := make([]assigner, len(l.node.Imports))
	for i, imported := range l.node.Imports {
		targets[i] = c.importTarget(imported.Target)
	}
	return func(f *frame) flow {
		module := l.module(f)
		for i, imported := range l.node.Imports {
			v, ok := module.Exports[imported.Name]
			if !ok {
				// The suggestion compares the name with every export.
				f.rt.AllocateItems(8 + len(module.Exports))
				v = &value.Undefined{What: "the import " + imported.Name, Advice: module.Lacks(imported.Name)}
			}
			targets[i](f, v)
		}
		return proceed
	}
}

// importTarget assigns what an import gives. A file does not export that in its turn.
func (c *compiler) importTarget(name *syntax.Name) assigner {
	target := c.target(name)
	if !name.Binding.TopLevel {
		return target
	}
	return func(f *frame, v any) {
		target(f, v)
		delete(f.public, name.Name)
	}
}

func (l *load) include(f *frame) flow {
	if l.node.WithContext {
		l.run(f)
	} else {
		f.write(l.module(f).Text)
	}
	return proceed
}

// module runs the file and returns its output and exports. As in Python, a file without context
// runs only once, and all that import it share its variables.
func (l *load) module(f *frame) *value.Module {
	if shared := f.modules[l.file]; shared != nil && !l.node.WithContext {
		return shared
	}
	start := len(f.out)
	exports := l.run(f)
	module := &value.Module{Name: l.node.File.Name, Text: f.takeOutput(start), Exports: exports}
	if !l.node.WithContext {
		if f.modules == nil {
			f.modules = map[*Program]*value.Module{}
		}
		f.modules[l.file] = module
	}
	return module
}

// run writes the file's output, and returns what it exports.
func (l *load) run(f *frame) map[string]any {
	f.rt.Enter()
	defer f.rt.Leave()
	// A macro of the file can keep all of this alive. A variable may be in the frame and in two maps.
	f.rt.AllocateItems(4 + len(l.file.free) + 3*l.file.template.Func.Slots)
	in := &instance{program: l.file, free: make([]any, len(l.file.free))}
	if !l.node.Include || !l.node.WithContext {
		in.public = map[string]any{}
	}
	for i, missing := range l.file.free {
		switch {
		case missing.What == "self":
			in.free[i] = &self{f.render, in}
		case l.node.WithContext:
			in.free[i] = l.context[i](f)
		default:
			in.free[i] = l.withoutContext(f, missing)
		}
	}
	outer := f.switchTo(in)
	l.file.body(f.topFrame(&l.file.template.Func, in))
	f.switchTo(outer)
	f.pos = l.node.Pos
	return in.public
}

// withoutContext returns what a file that sees only the globals finds under a name.
func (l *load) withoutContext(f *frame, missing *value.Undefined) any {
	name := missing.What
	if v, ok := builtin.Global(name); ok {
		return v
	}
	_, isInput := f.variables(name)
	if !isInput && l.node.Local(name) == nil {
		return missing
	}
	return &value.Undefined{What: name, Advice: ContextAdvice(l.node)}
}

// ContextAdvice says how to let the file of a tag without context see the variables around the tag.
func ContextAdvice(s *syntax.Load) string {
	if s.Include {
		return fmt.Sprintf(`write "with context" in place of "without context" in the include of %s`, value.Quoted(s.File.Name))
	}
	return fmt.Sprintf(`add "with context" to the import of %s`, value.Quoted(s.File.Name))
}
