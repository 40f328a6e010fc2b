// Package cause gives the errors and waits of the built-in expanders structured details, so that no caller has to
// read a message to learn what it is about.
//
//   - Missing says which value of the input was read and is not there.
//   - Details.Operands says which values a Go template's failed action may have used.
//   - Details.Field says which field of the stage's configuration an error is about.
//   - ChartPosition says which file and line of a chart an error is about.
//   - Wait says which object and field a getter waits for.
//
// The details travel beside an error, because expanders.Error is public API: callers assert its type, compare it,
// and receive it by value in Description.Mismatches. A caller that wants them passes the context from Collect to
// Compile and Evaluate, and then asks the Recorder:
//
//	ctx, recorder := cause.Collect(ctx)
//	_, err := program.Evaluate(ctx, input)
//	details := recorder.Of(err)
//
// Inside an expander, an error with details is an *Error, and Compile and Evaluate return it through Publish.
// Details never change an expander's message, and nothing that is applied or pruned depends on them.
// An expander that is called over gRPC has none.
package cause

import (
	"errors"
	"fmt"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
)

// Details is what is known of an error besides its message. Any field may be nil.
type Details struct {
	// Missing is the value of the input whose absence caused the error.
	Missing *Missing
	// Field is the part of the configuration that the error is about, as a path below its spec. It may lead to a
	// field that is required and absent.
	Field fieldpath.Path
	// Chart is the place in a chart's templates that the error is about.
	Chart *ChartPosition
	// Operands lists the parts of the input that the failed action of a Go template may have used. text/template
	// does not say which of them is missing, if any is. A path starts with values, with stages or, if the way to an
	// object could not be followed, with ComputedKey and status. It is a function because it analyzes the template.
	Operands func() []fieldpath.Path
}

// ComputedKey is the key of a step in a Missing path that a template computes, as in values[name].
const ComputedKey = "\x00"

// Missing is a value that an expression or template read, and that the input does not have.
//
// Its paths start with the variable as the author wrote it, which may be an alias, such as fetched or the facade's
// plural, or a variable of the template's own. CEL and Jinja report every such error. A gotemplate stage reports
// reading a field of a missing value, but not printing one. A chart's templates report neither.
type Missing struct {
	// Path ends with the first step that is missing.
	Path fieldpath.Path
	// Whole is Path followed by the constant steps that the expression goes on to read. For Jinja it equals Path.
	Whole fieldpath.Path
	// Lookup is the read that found nothing, where that is known. In Jinja, Path may then be nil.
	Lookup *Lookup
}

// Lookup is a read that found nothing. It does not depend on the variables and keys by which a template got there.
type Lookup struct {
	// In is the map[string]any or []any that lacks the first step. It is a part of the input, or a copy of one.
	In any
	// Steps is the missing step, followed by the constant steps that the expression goes on to read.
	Steps fieldpath.Path
}

// Error names the path.
func (m *Missing) Error() string { return m.Path.String() + " is not set" }

// ChartPosition is a line of a chart's template. It has no column, because Helm's columns count the calls that
// Segue inserts to bound a render.
type ChartPosition struct {
	// File starts with the chart's name, as in app/templates/service.yaml.
	File string
	// Line counts from 1.
	Line int
}

// String returns the position as file:line.
func (p ChartPosition) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Wait is what a getter waits for.
type Wait struct {
	// Object selects the object that has to exist or to have Field. Its Name is empty if a selector has too few
	// matches. It is the zero Query if Missing is set.
	Object expanders.Query
	// Field is the field that the object lacks, or nil if the getter needs none in particular.
	Field fieldpath.Path
	// Missing is set if the getter cannot name the object until the input has this value.
	Missing *Missing
}

// Error is an expanders.Error with its details.
type Error struct {
	// Public is the error as the expander's callers see it.
	Public expanders.Error
	// Details is what Recorder.Of returns for it.
	Details Details
	// Err, if set, stays reachable through errors.Is and errors.As, even after Publish.
	Err error
}

// Error returns the message of the public error.
func (e *Error) Error() string { return e.Public.Error() }

// Unwrap returns the public error, and Err if it is set.
func (e *Error) Unwrap() []error {
	if e.Err == nil {
		return []error{&e.Public}
	}
	return []error{&e.Public, e.Err}
}

// Of returns the details that err itself holds. That is enough for an error of package expr or an entry of
// inspect.Report. For what an expander returns, use Recorder.Of.
func Of(err error) Details {
	if detailed, ok := errors.AsType[*Error](err); ok {
		return detailed.Details
	}
	missing, _ := errors.AsType[*Missing](err)
	return Details{Missing: missing}
}
