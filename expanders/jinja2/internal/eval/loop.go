package eval

import (
	"fmt"
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// forLoop is a compiled for statement.
type forLoop struct {
	node            *syntax.For
	target          assigner
	body, otherwise statement
	// accepts is the loop's filter, or nil.
	accepts func(*frame, any) bool
	// steps is the cost of assigning and filtering one item.
	steps    int
	escaping escaping
}

func (c *compiler) loop(s *syntax.For) statement {
	items := c.expression(s.Iter)
	defer c.enter()()
	if s.Func != nil {
		c.level = s.Func.Level
	}
	before := c.nodes
	l := &forLoop{node: s, target: c.target(s.Target), escaping: c.escaping}
	if s.Test != nil {
		enter, target, test := c.scope(&s.TestScope), c.target(s.TestTarget), c.expression(s.Test)
		l.accepts = func(f *frame, item any) bool {
			enter(f)
			target(f, item)
			return value.Truth(test(f))
		}
	}
	l.steps = (c.nodes - before) / nodesPerStep
	l.body = c.body(&s.Body)
	l.otherwise = c.body(&s.Else)
	return func(f *frame) flow { return l.run(f, items(f), 0) }
}

// run loops over items. outer is the frame in which the statement stands.
func (l *forLoop) run(outer *frame, items any, depth int64) flow {
	f, pos := outer, l.node.Iter.Position()
	if l.node.Func != nil {
		f = outer.innerFrame(l.node.Func)
	}
	f.pos = pos
	next := l.filtered(f, f.rt.Iterate(items))
	if l.node.Loop.Read {
		f.retain()
		state := &loopState{loop: l, outer: outer, source: next, depth: depth, index: -1}
		if l.accepts == nil {
			state.sized, _ = items.(value.Sized)
		}
		f.slots[l.node.Loop.Slot] = state
		next = state.advance
	}
	// As in Python, the else runs unless some iteration reaches the end of the body.
	completed := false
	for {
		f.pos = pos
		item, ok := next()
		if !ok {
			break
		}
		f.rt.Step(l.steps)
		l.target(f, item)
		ended := l.body(f)
		if ended == breakLoop {
			break
		}
		completed = completed || ended == proceed
	}
	if completed {
		return proceed
	}
	return l.otherwise(f)
}

func (l *forLoop) filtered(f *frame, next value.Next) value.Next {
	if l.accepts == nil {
		return next
	}
	return func() (any, bool) {
		// The filter can reach its own loop through a namespace, and so itself.
		f.rt.Enter()
		defer f.rt.Leave()
		for {
			f.rt.Step(l.steps)
			if item, ok := next(); !ok || l.accepts(f, item) {
				return item, ok
			}
		}
	}
}

var (
	noPreviousItem = &value.Undefined{What: "loop.previtem in the first iteration"}
	noNextItem     = &value.Undefined{What: "loop.nextitem in the last iteration"}
)

// loopState is the variable "loop". It reads ahead only as far as it is asked to.
type loopState struct {
	loop   *forLoop
	outer  *frame
	source value.Next
	// sized is what the loop runs over, if that knows the loop's length.
	sized             value.Sized
	ahead             []any
	index, depth      int64
	previous, current any
	lastChanged       *value.Tuple
}

func (s *loopState) advance() (any, bool) {
	var item any
	if len(s.ahead) > 0 {
		item = s.ahead[0]
		s.ahead = s.ahead[1:]
	} else if next, ok := s.source(); ok {
		item = next
	} else {
		return nil, false
	}
	s.index++
	s.previous = s.current
	s.current = item
	return item, true
}

func (s *loopState) hasNext() bool {
	if len(s.ahead) == 0 {
		if item, ok := s.source(); ok {
			s.ahead = append(s.ahead, item)
		}
	}
	return len(s.ahead) > 0
}

func (s *loopState) Len() int64 {
	if s.sized != nil {
		return s.sized.Len()
	}
	s.ahead = s.outer.rt.AppendRest(s.source, s.ahead)
	return s.index + 1 + int64(len(s.ahead))
}

func (*loopState) TypeName() string { return `the variable "loop"` }

func (s *loopState) Repr(*value.Runtime) string {
	return fmt.Sprintf("<LoopContext %d/%d>", s.index+1, s.Len())
}

func (s *loopState) Attr(rt *value.Runtime, name string) (any, bool) {
	switch name {
	case "index":
		return s.index + 1, true
	case "index0":
		return s.index, true
	case "revindex":
		return s.Len() - s.index, true
	case "revindex0":
		return s.Len() - s.index - 1, true
	case "length":
		return s.Len(), true
	case "first":
		return s.index == 0, true
	case "last":
		return !s.hasNext(), true
	case "depth":
		return s.depth + 1, true
	case "depth0":
		return s.depth, true
	case "previtem":
		if s.index == 0 {
			return noPreviousItem, true
		}
		return s.previous, true
	case "nextitem":
		if !s.hasNext() {
			return noNextItem, true
		}
		return s.ahead[0], true
	case "cycle":
		rt.AllocateItems(2)
		return &builtin.Func{Name: "loop.cycle", Run: s.cycle}, true
	case "changed":
		rt.AllocateItems(2)
		return &builtin.Func{Name: "loop.changed", Run: s.changed}, true
	default:
		return nil, false
	}
}

func (s *loopState) cycle(_ *value.Runtime, args value.Args) any {
	if len(args.Positional) == 0 || len(args.Names) > 0 {
		panic(value.Failf("loop.cycle needs one or more values, without names"))
	}
	return args.Positional[s.index%int64(len(args.Positional))]
}

func (s *loopState) changed(rt *value.Runtime, args value.Args) any {
	if len(args.Names) > 0 {
		panic(value.Failf("loop.changed takes values without names"))
	}
	now := rt.NewTuple(slices.Clone(args.Positional)...)
	if s.lastChanged != nil && rt.Equal(s.lastChanged, now) {
		return false
	}
	s.lastChanged = now
	return true
}

// Call runs a recursive loop over more items, and returns its output.
func (s *loopState) Call(rt *value.Runtime, args value.Args) any {
	if s.loop.node.Func == nil || len(args.Positional) != 1 || len(args.Names) > 0 {
		panic(value.Failf(`loop(items) takes one argument, and needs "recursive" at the end of the for tag`))
	}
	rt.Enter()
	defer rt.Leave()
	start := len(s.outer.out)
	s.loop.run(s.outer, args.Positional[0], s.depth+1)
	return builtin.Rendered(s.outer.takeOutput(start), s.loop.escaping.active(s.outer))
}
