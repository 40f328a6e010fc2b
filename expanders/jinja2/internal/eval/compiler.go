package eval

import (
	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
	"github.com/segue-project/segue/internal/fieldpath"
)

// flow says how a statement ended.
type flow int

const (
	proceed flow = iota
	breakLoop
	continueLoop
)

type (
	expression func(*frame) any
	statement  func(*frame) flow
	assigner   func(*frame, any)
)

// escaping is what the compiler knows of {% autoescape %} at a place.
type escaping int

const (
	escapeNever escaping = iota
	escapeAlways
	// escapeDynamic is for an argument that is known only while rendering.
	escapeDynamic
)

func (e escaping) active(f *frame) bool {
	return e == escapeAlways || e == escapeDynamic && f.rt.Autoescape
}

// nodesPerStep is how many nodes of an expression cost as much as a statement.
const nodesPerStep = 4

// place is the part of the compiler's state that depends on where it is.
type place struct {
	level    int
	escaping escaping
	inBlock  bool
	// probed says that a condition around here asks whether a filter or test exists.
	probed bool
}

type compiler struct {
	// further holds, for the owner of each attribute or subscript, the constant steps that are taken from it.
	further map[syntax.Expr]fieldpath.Path

	place
	program   *Program
	freeIndex map[string]int
	// files holds the library files that are compiled so far, for all compilers of a stage.
	files map[*syntax.Template]*Program
	// nodes counts the expression nodes of the current statement.
	nodes int
	// probes counts the uses of "is filter" and "is test" so far.
	probes int
	// printed is the expression of the current {{ }}, then each subject of its filters.
	printed syntax.Expr
	err     error
}

// enter returns a function that restores the place. Defer it, then change the place.
func (c *compiler) enter() (restore func()) {
	outer := c.place
	return func() { c.place = outer }
}

// function finds a filter or test. An unknown one fails the compilation, unless
// the template checks for it first: then it fails only if it is reached.
func (c *compiler) function(pos syntax.Pos, name string,
	find func(string) (*builtin.Function, *value.Failure),
) func(*value.Runtime, any, value.Args) any {
	fn, failure := find(name)
	if failure == nil {
		return fn.Call
	}
	if !c.probed && c.err == nil {
		c.err = c.program.template.ErrorAt(pos, failure.Message)
	}
	return func(*value.Runtime, any, value.Args) any { panic(failure) }
}

// condition compiles a test, and records whether it probes for a filter or test.
func (c *compiler) condition(e syntax.Expr) expression {
	before := c.probes
	test := c.expression(e)
	c.probed = c.probed || c.probes > before
	return test
}

// body compiles a Body. Its parameters must be assigned before it runs.
func (c *compiler) body(b *syntax.Body) statement {
	enter, run := c.scope(b), c.statements(b.Stmts)
	return func(f *frame) flow {
		enter(f)
		return run(f)
	}
}

// scope returns what gives the variables of a Body their first values.
func (c *compiler) scope(b *syntax.Body) func(*frame) {
	var slots []int
	var initial []expression
	for _, binding := range b.Bindings {
		switch {
		case binding.Origin == syntax.Parameter || readsThrough(binding):
			continue
		case binding.Origin == syntax.Inherited:
			initial = append(initial, c.variable(binding.Outer))
		case binding.Origin == syntax.Free:
			initial = append(initial, c.freeVariable(binding.Name))
		default:
			initial = append(initial, constant(&value.Undefined{What: binding.Name}))
		}
		slots = append(slots, binding.Slot)
	}
	return func(f *frame) {
		f.rt.Step(len(slots) / nodesPerStep)
		for i, slot := range slots {
			f.slots[slot] = initial[i](f)
		}
	}
}

// readsThrough reports whether a variable can be read from where its first value comes from,
// without a copy in its own slot.
func readsThrough(b *syntax.Binding) bool {
	return b.Origin == syntax.Free && b.Assignments == 0
}

func (c *compiler) variable(b *syntax.Binding) expression {
	if readsThrough(b) {
		return c.freeVariable(b.Name)
	}
	hops, slot := c.level-b.Level, b.Slot
	if hops == 0 {
		return func(f *frame) any { return f.slots[slot] }
	}
	return func(f *frame) any {
		for range hops {
			f = f.parent
		}
		return f.slots[slot]
	}
}

func (c *compiler) freeVariable(name string) expression {
	i, known := c.freeIndex[name]
	if !known {
		i = len(c.program.free)
		c.freeIndex[name] = i
		c.program.free = append(c.program.free, &value.Undefined{What: name, Path: fieldpath.Path{{Key: name}}})
	}
	if !c.inBlock {
		return func(f *frame) any { return f.free[i] }
	}
	return func(f *frame) any {
		if v, ok := f.visible[name]; ok {
			return v
		}
		if v, ok := f.exported[name]; ok {
			return v
		}
		return f.free[i]
	}
}

func (c *compiler) target(e syntax.Expr) assigner {
	c.nodes++
	switch t := e.(type) {
	case *syntax.Tuple:
		parts := make([]assigner, len(t.Items))
		for i, item := range t.Items {
			parts[i] = c.target(item)
		}
		return func(f *frame, v any) {
			f.pos = t.Pos
			for i, item := range f.rt.Unpack(v, len(parts)) {
				parts[i](f, item)
			}
		}
	case *syntax.Attr:
		return c.attributeTarget(t)
	default:
		return c.nameTarget(e.(*syntax.Name).Binding)
	}
}

func (c *compiler) nameTarget(b *syntax.Binding) assigner {
	hasBlocks, public := len(c.program.template.Blocks) > 0, !syntax.Private(b.Name)
	if !b.TopLevel {
		return func(f *frame, v any) { f.slots[b.Slot] = v }
	}
	return func(f *frame, v any) {
		f.slots[b.Slot] = v
		if public && f.public != nil {
			f.public[b.Name] = v
		}
		if !hasBlocks {
			return
		}
		if f.exported == nil {
			f.exported = map[string]any{}
		}
		f.exported[b.Name] = v
	}
}

func (c *compiler) attributeTarget(t *syntax.Attr) assigner {
	owner, name := c.expression(t.X), any(t.Name)
	return func(f *frame, v any) {
		f.pos = t.X.Position()
		namespace, ok := owner(f).(*builtin.Namespace)
		if !ok {
			panic(value.Failf("cannot set an attribute of %s: make it with namespace(), or use update on a dict",
				value.TypeName(owner(f))))
		}
		namespace.Attributes.Set(f.rt, name, v)
	}
}
