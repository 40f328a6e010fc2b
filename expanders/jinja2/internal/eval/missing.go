package eval

import (
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

// This file traces a failure back to the read of the input that found nothing.

// mostFurtherSteps keeps a long chain of attributes from costing quadratic memory.
const mostFurtherSteps = 16

// stepsAfter returns the constant steps that the template takes from the value of e, which is
// an attribute or subscript of owner. It must be called before owner is compiled.
func (c *compiler) stepsAfter(e, owner syntax.Expr) fieldpath.Path {
	var key any
	switch e := e.(type) {
	case *syntax.Attr:
		key = e.Name
	case *syntax.Index:
		if literal, ok := e.Key.(*syntax.Const); ok {
			key = literal.Value
		}
	}
	further := c.further[e]
	if step, ok := value.StepOf(key); ok {
		c.further[owner] = append(fieldpath.Path{step}, further[:min(len(further), mostFurtherSteps)]...)
	}
	return further
}

type filterFunc = func(*value.Runtime, any, value.Args) any

// locatingItem wraps a filter that picks an item of a list. If there is none, the undefined
// result tells which list is empty or missing.
func locatingItem(pick filterFunc) filterFunc {
	return func(rt *value.Runtime, list any, args value.Args) any {
		item := pick(rt, list, args)
		absent, ok := item.(*value.Undefined)
		if !ok || absent.Missing() != nil {
			return item
		}
		if missingList, ok := list.(*value.Undefined); ok {
			located := *absent
			located.Lookup = missingList.Lookup
			return &located
		}
		return absent.At(list, int64(0), nil)
	}
}

// remember records an undefined value for missingIn, and returns it.
func (r *render) remember(absent *value.Undefined) *value.Undefined {
	if r.absent == nil {
		r.absent = map[string]*value.Undefined{}
	}
	r.absent[absent.What] = absent
	return absent
}

// missingIn returns the missing value that a failure is about, or nil. An operation that refuses
// the type of an operand gives only a message, in which the type of an undefined value has its name.
func (r *render) missingIn(failure *value.Failure) *cause.Missing {
	if failure.Missing != nil {
		return failure.Missing
	}
	var missing *cause.Missing
	first := len(failure.Message)
	for _, absent := range r.absent {
		at := strings.Index(failure.Message, value.TypeName(absent))
		if at >= 0 && at < first {
			first = at
			missing = absent.Missing()
		}
	}
	return missing
}
