package gotext

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/segue-project/segue/internal/limits"
)

const (
	// memoryBytes bounds the sum of all values that a render makes. It is well
	// above the output's limit, because text is copied on its way there.
	memoryBytes = 8 * limits.RenderBytes
	// maxNesting bounds the blocks and parentheses that are open across all
	// running templates, and with them the stack.
	maxNesting = 20 * limits.RecursionDepth
	// parsedBytes is the memory that a byte of template takes once it is parsed.
	parsedBytes = 64
)

var (
	errTime   = fmt.Errorf("the render exceeds the time limit of %s", limits.RenderTime)
	errValue  = fmt.Errorf("a value exceeds the limit of %d MiB", limits.RenderBytes>>20)
	errMemory = fmt.Errorf("the values that the render makes exceed the memory limit of %d MiB", memoryBytes>>20)
	errDepth  = fmt.Errorf("templates nest deeper than the recursion limit of %d", limits.RecursionDepth)
	errNested = fmt.Errorf("a value contains itself, or nests deeper than the recursion limit of %d", limits.RecursionDepth)
)

// Guard holds one render to the limits. It is not safe for concurrent use.
type Guard struct {
	// IsForeign, if set, says whether a text that tpl is given has actions from the input.
	IsForeign func(text string) bool

	ctx      context.Context
	deadline time.Time
	err      error

	memory, output, nesting int
	frames                  []frame
	// inline says that the next template to start was called by a template action.
	inline bool
	// foreign says that the next template to start is a text for which IsForeign holds.
	foreign bool
	// guarded maps each text that tpl was given to that text with the guard's calls inserted.
	guarded map[string]string
}

// frame is a running template.
type frame struct {
	output, nesting int
	// captured says that its output becomes a string, as with include.
	captured bool
	foreign  bool
}

// NewGuard starts the clock of a render, which also stops when ctx ends.
func NewGuard(ctx context.Context) *Guard {
	deadline := time.Now().Add(limits.RenderTime)
	if callers, ok := ctx.Deadline(); ok && !callers.After(deadline) {
		// The context's timer may fire late. The guard's own deadline is moved back, so that
		// the caller sees the context end first.
		deadline = deadline.Add(limits.RenderTime)
	}
	return &Guard{ctx: ctx, deadline: deadline, guarded: map[string]string{}}
}

// Err returns the limit that stopped the render, the context's error if that
// did, or nil. It is shorter than the error of the template, which repeats
// every call on the way.
func (g *Guard) Err() error { return g.err }

// Funcs returns the functions that Source.Guarded needs, sprig's without env,
// expandenv and getHostByName, and Helm's conversions, such as toYaml. Those
// that read numbers from text give integers as int64. The caller adds include,
// tpl, required and fail. The functions set, unset and merge change their
// argument, so see Linked.Mutates.
func (g *Guard) Funcs() template.FuncMap {
	funcs := g.FuncsFor(nil)
	for name, f := range library() {
		funcs[name] = g.bind(f)
	}
	return funcs
}

// FuncsFor returns the part of Funcs that is enough for these Source.Calls.
func (g *Guard) FuncsFor(calls map[string]int) template.FuncMap {
	if _, anything := calls["tpl"]; anything {
		return g.Funcs()
	}
	funcs := template.FuncMap{
		enterFunc: g.enter, leaveFunc: g.leave, stepFunc: g.step, inlineFunc: g.markInline,
		sourceFunc: g.source, foreignFunc: g.markForeign, PrintFunc: Func(g.print),
	}
	for name := range calls {
		if f, ok := library()[name]; ok {
			funcs[name] = g.bind(f)
		}
	}
	return funcs
}

// Charge counts bytes that a function of the caller's is about to allocate.
func (g *Guard) Charge(bytes int) error {
	if bytes > limits.RenderBytes {
		return g.stop(errValue)
	}
	return g.spend(max(bytes, 0))
}

func (g *Guard) spend(bytes int) error {
	g.memory += bytes
	if g.memory > memoryBytes {
		return g.stop(errMemory)
	}
	return nil
}

func (g *Guard) stop(err error) error {
	if g.err == nil {
		g.err = err
	}
	return g.err
}

func (g *Guard) check() error {
	if time.Until(g.deadline) < 0 {
		return g.stop(errTime)
	}
	if g.ctx.Err() != nil {
		return g.stop(context.Cause(g.ctx))
	}
	return nil
}

func (g *Guard) step(text int) (string, error) {
	g.output += text
	if g.output > limits.RenderBytes {
		return "", g.stop(limits.ErrOutput)
	}
	return "", g.check()
}

// enter records the start of a template. Its leave need not be deferred, because any error
// ends the whole render.
func (g *Guard) enter(nesting, text int) (string, error) {
	g.frames = append(g.frames, frame{output: g.output, nesting: g.nesting, captured: len(g.frames) > 0 && !g.inline, foreign: g.foreign})
	g.inline, g.foreign = false, false
	g.nesting += nesting
	if g.nesting > maxNesting || len(g.frames)-1 > limits.RecursionDepth {
		return "", g.stop(errDepth)
	}
	return g.step(text)
}

func (g *Guard) leave() (string, error) {
	f := g.frames[len(g.frames)-1]
	g.frames = g.frames[:len(g.frames)-1]
	g.nesting = f.nesting
	if !f.captured {
		return "", nil
	}
	// The string counts as output again if it is printed.
	captured := g.output - f.output
	g.output = f.output
	return "", g.spend(captured)
}

// markInline records that a template action is about to start a template. It also charges for
// a blank template, which has no inserted calls of its own.
func (g *Guard) markInline() (string, error) {
	g.inline = true
	return "", g.spend(blankBytes)
}

func (g *Guard) markForeign() string {
	g.foreign = true
	return ""
}

// InForeignText says whether the running template, or one of its callers, is a text for which
// IsForeign holds.
func (g *Guard) InForeignText() bool {
	return g.foreign || slices.ContainsFunc(g.frames, func(f frame) bool { return f.foreign })
}

func (g *Guard) print(args ...any) (any, error) {
	var size extent
	if err := size.add(args[0]); err != nil {
		return nil, g.stop(err)
	}
	_, err := g.step(size.bytes)
	return args[0], err
}

func (g *Guard) source(text string) (string, error) {
	cost := len(text)
	if strings.Contains(text, "{{") {
		cost *= parsedBytes
	}
	if guarded, ok := g.guarded[text]; ok {
		// The text is parsed again, but only the running templates are kept.
		if cost*len(g.frames) > memoryBytes {
			return "", g.stop(errMemory)
		}
		return guarded, g.check()
	}
	if err := g.spend(cost); err != nil {
		return "", err
	}
	source, err := Parse("tpl", text)
	if err != nil {
		// The error is not wrapped: its position is in the text given to tpl, and must not be
		// taken for one in the template.
		return "", fmt.Errorf("in the text given to tpl: %s", err.Error())
	}
	g.guarded[text] = source.Guarded
	if g.IsForeign != nil && g.IsForeign(text) {
		g.guarded[text] = "{{" + foreignFunc + "}}" + source.Guarded
	}
	return g.guarded[text], g.check()
}
