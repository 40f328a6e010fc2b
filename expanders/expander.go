// Package expanders defines how a stage's configuration and a facade become
// manifests or values.
//
// An Expander compiles a configuration once. The resulting Program is then
// evaluated many times, concurrently, and never changes its input. Expanders
// know nothing of Plans and write nothing to a cluster.
package expanders

import (
	"context"
	"fmt"
)

// Expander implements one stage type, such as jinja2.
type Expander interface {
	// Compile checks a stage's configuration and prepares it for evaluation.
	// It reports an error with a known position as an *Error.
	Compile(ctx context.Context, config Config) (Program, error)
}

// Config is the configuration of one stage.
type Config struct {
	// Template is the stage's inline text. It is empty when Object is set.
	Template string
	// Object is the configuration object that the stage refers to, as JSON.
	Object []byte
	// Resource is the plural of the facade's kind, under which templates also
	// see the facade.
	Resource string
	// Schema is the OpenAPI v3 schema of the whole facade, as JSON. It is empty
	// if it is not known.
	Schema []byte
	// Strict asks that printing an undefined value be an error.
	Strict bool
	// Library holds, by name, the templates that the stage's own may import or include.
	Library map[string]string `json:",omitempty"`
	// Variables names the Composition's variables. If there are none, a template has no
	// name "variables".
	Variables []string `json:",omitempty"`
	// Pin, if set, is the Description.Pin of an earlier compilation. Compile
	// then fetches the same content, or fails.
	Pin string
	// Reader reads the objects that the configuration names. It may be nil, and
	// is not to be used after Compile has returned.
	Reader Reader `json:"-"`
}

// Program is a compiled stage. It is safe for concurrent use.
type Program interface {
	// Evaluate expands the stage for one facade. It returns promptly once ctx
	// is done. Waiting is a Result, not an error.
	Evaluate(ctx context.Context, input Input) (Result, error)
}

// Input is what a stage sees. Its values are those of decoded JSON, with
// integers as int64: nil, bool, int64, float64, string, []any and
// map[string]any. They are shared between evaluations and must not be changed.
type Input struct {
	// Facade is the object being expanded.
	Facade map[string]any
	// Context is the Context object of the facade's namespace, or nil.
	Context map[string]any
	// Values holds what earlier stages fetched, and the objects they applied
	// under their lower-case kind and name.
	Values map[string]any
	// Stages maps the name of each earlier stage to the list of its live objects.
	Stages map[string]any
	// Variables holds the values of the Composition's variables, or at least of those that
	// the stage reads. It is nil if the Composition has none.
	Variables map[string]any
	// Reader reads other objects. It is nil where there is nothing to read from.
	Reader Reader
	// Cluster describes the cluster. It is nil where there is none.
	Cluster Cluster
	// TakenOver says that KCC Compositions first expanded this facade, so the
	// names that it gave must stay.
	TakenOver bool
}

// Result is the outcome of an evaluation that did not fail.
type Result struct {
	// Manifests is a stream of YAML documents, each an object to apply.
	Manifests []byte
	// Values are passed to later stages under these keys.
	Values map[string]any
	// Wait, if not empty, says what the stage is waiting for. The other fields
	// are then ignored.
	Wait string
	// Poll says that no change to an object will end the wait, so the stage is
	// to be evaluated again after a while.
	Poll bool
	// Secrets lists values that were generated for this result and must be shown
	// nowhere, such as passwords.
	Secrets []string
}

// Cluster describes the cluster that a stage's objects go to. Each method returns a complete
// answer or an error, never a partial one. The stage is evaluated again when the answer to
// APIs changes.
type Cluster interface {
	// Version returns the API server's version, such as v1.34.3.
	Version(ctx context.Context) (string, error)
	// APIs lists, sorted, each group and version that is served, such as apps/v1,
	// and each kind, such as apps/v1/Deployment. The caller must not change it.
	APIs(ctx context.Context) ([]string, error)
}

// Reader reads objects on behalf of a stage. The stage is evaluated again when
// the answer to one of its queries changes.
type Reader interface {
	// Read returns the objects that match, sorted by name. There are none if the
	// object or its kind does not exist. The caller must not change them.
	Read(ctx context.Context, query Query) ([]map[string]any, error)
}

// Query selects objects of one kind.
type Query struct {
	// Group is the API group, empty for the core group.
	Group string
	// Version is the API version, empty for the one the server prefers.
	Version string
	// Kind is the kind of the objects.
	Kind string
	// Namespace is where to look. It is ignored for a cluster-scoped kind.
	Namespace string
	// Name is the name of the object. If it is empty, Selector applies.
	Name string
	// Selector is a label selector, in kubectl's syntax. An empty one matches all.
	Selector string
	// Protect asks that the deletion of the objects, which must be facades, wait for this facade.
	Protect bool
}

// Describer is a Program that knows some of its behaviour before it runs. For any other
// Program, Segue assumes the zero Description.
type Describer interface {
	Describe() Description
}

// Description is what a Program promises about every evaluation. The zero
// value promises nothing.
type Description struct {
	// ReadsKnown says that Reads is complete.
	ReadsKnown bool
	// Reads lists the parts of Input.Values and Input.Stages that the Program may read, as
	// paths that start with "values" or "stages". A path covers everything below it. Segue
	// uses them to tell whether a stage can be rendered before the earlier stages are ready,
	// so a missing path can cause a wrong prune.
	Reads [][]string
	// ValuesOnly says that the Program never returns manifests.
	ValuesOnly bool
	// Repeatable says that the same input always gives the same result.
	Repeatable bool
	// Structured says that the Program builds objects as values, so no string of
	// the input can change their shape.
	Structured bool
	// Mismatches lists the places where the configuration does not fit
	// Config.Schema, such as a printed field that the facade cannot have. Segue
	// decides whether they are errors or warnings.
	Mismatches []Error
	// Pin identifies the content that Compile fetched, if it fetched any.
	Pin string
}

// Error is an error in a stage, with its position in the configuration.
type Error struct {
	// Line and Column count from 1. Zero means unknown.
	Line, Column int
	// Message says what is wrong and, where possible, what to do.
	Message string
	// Temporary says that the cause lies outside the configuration and the input,
	// as with a server that is down, so another try may succeed.
	Temporary bool
	// File is the name in Config.Library of the template that the position is in. It is
	// empty for the stage's own.
	File string
}

// Error returns the message after its position.
func (e *Error) Error() string {
	if e.File != "" {
		inFile := *e
		inFile.File = ""
		return e.File + ": " + inFile.Error()
	}
	switch {
	case e.Line > 0 && e.Column > 0:
		return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
	case e.Line > 0:
		return fmt.Sprintf("line %d: %s", e.Line, e.Message)
	default:
		return e.Message
	}
}
