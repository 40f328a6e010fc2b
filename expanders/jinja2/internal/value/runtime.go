// Package value gives Go values the behaviour of Python's: truth, comparison,
// arithmetic, indexing, iteration, printing and formatting.
//
// A value is nil, bool, int64, float64, string, Markup, Range, *Undefined,
// *List, *Tuple, *Dict, View, *Iterator or an Object. Input lists and maps are
// wrapped as they are reached and never written to.
//
// Whatever takes time, memory or stack in proportion to a value is charged to
// the Runtime first. An operation that fails panics with a Failure, so that each
// reads like its definition; the evaluator recovers it and adds the position.
package value

import (
	"context"
	"fmt"

	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/password"
)

const (
	// maxSteps is the most work that one render may do. A step is about one
	// statement, loop iteration or item visited.
	maxSteps = 10_000_000
	// maxAllocation is the most bytes of values that one render may create. What
	// it has dropped still counts, which keeps the limit independent of the
	// garbage collector.
	maxAllocation = 64 << 20

	stepsPerPoll = 1024
	bytesPerStep = 64
	// itemSize is the cost of a list item: its interface and a small boxed value.
	itemSize = 32
	// objectSize is the cost of a container or iterator, without its items.
	objectSize = 96
)

// Failure is the reason why a render cannot go on.
type Failure struct {
	Message string
	// Cause is the context's error, if that is what ended the render.
	Cause error
	// Missing is set if the render used a variable or field that is not there.
	Missing *cause.Missing
}

// Failf returns a Failure to panic with.
func Failf(format string, args ...any) *Failure {
	return &Failure{Message: fmt.Sprintf(format, args...)}
}

// Runtime meters one render. It is not safe for concurrent use.
type Runtime struct {
	// Autoescape says that the render is inside {% autoescape true %}.
	Autoescape bool
	// Strict makes it an error to print an undefined value.
	Strict bool
	// Passwords makes and remembers the results of password().
	Passwords password.Batch

	ctx       context.Context
	steps     int
	nextPoll  int
	allocated int64
	depth     int
	memo      map[string]any
}

// NewRuntime returns a Runtime that stops once ctx is done.
func NewRuntime(ctx context.Context) *Runtime { return &Runtime{ctx: ctx} }

// Step charges for n steps of work.
func (rt *Runtime) Step(n int) {
	rt.steps += n
	if rt.steps >= rt.nextPoll {
		rt.poll()
	}
}

func (rt *Runtime) poll() {
	if rt.ctx.Err() != nil {
		panic(&Failure{Message: "the render was stopped", Cause: context.Cause(rt.ctx)})
	}
	if rt.steps > maxSteps {
		panic(Failf("the render exceeds the limit of %d steps: loop over fewer items", maxSteps))
	}
	rt.nextPoll = rt.steps + stepsPerPoll
}

// Scan charges for reading a string once.
func (rt *Runtime) Scan(s string) { rt.Step(1 + len(s)/bytesPerStep) }

// Allocate charges for count things of size bytes each, before they are made.
func (rt *Runtime) Allocate(count int64, size int) {
	if count <= 0 || size == 0 {
		return
	}
	if count > maxAllocation || count*int64(size) > maxAllocation-rt.allocated {
		panic(Failf("the render exceeds the allocation limit of %d MiB: build smaller strings and lists",
			maxAllocation>>20))
	}
	rt.allocated += count * int64(size)
	rt.Step(int(count) * size / bytesPerStep)
}

// AllocateItems charges for n items of a list.
func (rt *Runtime) AllocateItems(n int) { rt.Allocate(int64(n), itemSize) }

// AllocateText charges for n bytes of a string.
func (rt *Runtime) AllocateText(n int) { rt.Allocate(int64(n), 1) }

// Keep charges for a string after it was made. It suits only operations whose
// result is at most a small multiple of their operand.
func (rt *Runtime) Keep(s string) string {
	rt.AllocateText(len(s))
	return s
}

// Enter starts one level of recursion, and Leave ends it.
func (rt *Runtime) Enter() {
	rt.Step(1)
	rt.depth++
	if rt.depth > limits.RecursionDepth {
		panic(Failf("calls or values nest deeper than the recursion depth limit of %d: "+
			"look for a macro that never stops calling itself, or a value that contains itself", limits.RecursionDepth))
	}
}

// Leave ends the level that Enter started.
func (rt *Runtime) Leave() { rt.depth-- }

// Memo returns what build returns, calling it once in a render for each key.
func (rt *Runtime) Memo(key string, build func() any) any {
	v, ok := rt.memo[key]
	if !ok {
		if rt.memo == nil {
			rt.memo = map[string]any{}
		}
		v = build()
		rt.memo[key] = v
	}
	return v
}
