// Package eval compiles a parsed template to closures, and renders it.
//
// The closures hold nothing that a render changes, so a Program is safe for
// concurrent use. A render ends in output or in an error that has a position;
// it never panics, and it stays within the limits of value.Runtime and
// limits.RenderBytes.
package eval

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/segue-project/segue/expanders/jinja2/internal/builtin"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/limits"
)

// largestSizeHint bounds the buffer that a render starts with, so that one huge
// facade does not make the next render expensive.
const largestSizeHint = 64 << 10

// Program is a compiled template, or a compiled file of the library.
type Program struct {
	template *syntax.Template
	body     statement
	// free lists the names that the template expects from outside.
	free   []*value.Undefined
	blocks map[string]*block
	// sizeHint is the size of the last output, which the next is likely to match.
	sizeHint atomic.Int64
}

// Variables looks up a variable by name. It returns a value in the sense of
// package value. A render keeps the first answer for each name.
type Variables func(name string) (any, bool)

// Compile prepares a template for rendering. An error is an *expanders.Error.
func Compile(template *syntax.Template) (*Program, error) {
	p, err := compile(template, map[*syntax.Template]*Program{})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// compile returns a Program even with an error, so that the template that loads it can go on to its end.
func compile(template *syntax.Template, files map[*syntax.Template]*Program) (*Program, error) {
	p := &Program{template: template, blocks: map[string]*block{}}
	c := &compiler{program: p, files: files, freeIndex: map[string]int{}, further: map[syntax.Expr]fieldpath.Path{}}
	p.body = c.body(&template.Body)
	return p, c.err
}

// Render renders the template with a new Runtime. An error is a
// *cause.Error, or wraps the context's error and an *expanders.Error that says where the render was.
func (p *Program) Render(rt *value.Runtime, variables Variables) (output []byte, err error) {
	in := &instance{program: p, free: make([]any, len(p.free))}
	r := &render{stage: p.template, variables: variables, running: in, rt: rt, out: make([]byte, 0, p.sizeHint.Load())}
	defer func() {
		if recovered := recover(); recovered != nil {
			output = nil
			err = r.explain(recovered)
		}
	}()
	r.rt.Step(0)
	for i, missing := range p.free {
		in.free[i] = r.resolve(missing)
	}
	p.body(r.topFrame(&p.template.Func, in))
	p.sizeHint.Store(int64(min(len(r.out), largestSizeHint)))
	return r.out, nil
}

// render is the state of one call of Render.
type render struct {
	stage     *syntax.Template
	variables Variables
	rt        *value.Runtime
	out       []byte
	// pos is the position to blame for a failure. Whatever may fail sets it first.
	pos syntax.Pos
	// running is the instance to which rt.Autoescape belongs.
	running *instance
	// modules holds the files that have run without context.
	modules map[*Program]*value.Module
	// captured is the value of syntax.Captured, which is the first thing that
	// the filters of its block evaluate.
	captured any
	// absent holds the last undefined value that each attribute or subscript has given, by its name.
	absent map[string]*value.Undefined
}

// instance is the state of one run of the stage's template or of a library file.
type instance struct {
	program *Program
	free    []any
	// exported holds the top-level variables assigned so far, for blocks to see.
	exported map[string]any
	// public holds those that an import gets. It is nil if the run is for no import.
	public map[string]any
	// autoescape keeps the value of rt.Autoescape while another instance is running.
	autoescape bool
}

// switchTo makes an instance the running one, and returns the one that was. An
// {% autoescape %} does not reach into other files.
func (r *render) switchTo(in *instance) *instance {
	outer := r.running
	outer.autoescape = r.rt.Autoescape
	r.running = in
	r.rt.Autoescape = in.autoescape
	return outer
}

func (r *render) resolve(missing *value.Undefined) any {
	if v, ok := r.variables(missing.What); ok {
		return v
	}
	if v, ok := builtin.Global(missing.What); ok {
		return v
	}
	if missing.What == "self" {
		return &self{r, r.running}
	}
	return missing
}

func (r *render) explain(recovered any) error {
	failure, ok := recovered.(*value.Failure)
	if !ok {
		// One template must not take the controller down with it.
		failure = value.Failf("internal error, please report it: %v", recovered)
	}
	err := r.stage.ErrorAt(r.pos, failure.Message)
	if failure.Cause != nil {
		return fmt.Errorf("%w: %w", err, failure.Cause)
	}
	return &cause.Error{Public: *err, Details: cause.Details{Missing: r.missingIn(failure)}}
}

func (r *render) write(s string) {
	size := len(r.out) + len(s)
	if size > limits.RenderBytes {
		panic(value.Failf("%v", limits.ErrOutput))
	}
	if size > cap(r.out) {
		// Doubling leaves less garbage than append's growth by a quarter.
		r.out = slices.Grow(r.out, min(2*size, limits.RenderBytes)-len(r.out))
	}
	r.rt.Scan(s)
	r.out = append(r.out, s...)
}

// takeOutput removes and returns what was written since the output had a length.
func (r *render) takeOutput(start int) string {
	r.rt.AllocateText(len(r.out) - start)
	text := string(r.out[start:])
	r.out = r.out[:start]
	return text
}

// frame holds the variables of one call of a syntax.Func.
type frame struct {
	*render
	*instance
	slots  []any
	parent *frame
	// visible holds what a scoped block sees of the place where it stands.
	visible map[string]any
}

// topFrame returns the frame of a file or a block, which has no frame around it.
func (r *render) topFrame(fn *syntax.Func, in *instance) *frame {
	r.rt.Step(1 + fn.Slots/4)
	return &frame{render: r, instance: in, slots: make([]any, fn.Slots)}
}

// innerFrame returns the frame of a macro or a recursive loop that stands in f.
func (f *frame) innerFrame(fn *syntax.Func) *frame {
	inner := f.topFrame(fn, f.instance)
	inner.parent = f
	inner.visible = f.visible
	return inner
}

// retain charges for a frame that a value may keep alive after its call has ended.
func (f *frame) retain() { f.rt.AllocateItems(4 + len(f.slots)) }
