// Package cel is the expander for objects with ${...} in their strings and keys.
//
// It builds each object as a value and only then writes it as YAML, so no input
// can add a document, key or list item that the author did not ask for, and
// every value reads back with the type it had.
package cel

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/fieldpath/specdoc"
	"github.com/segue-project/segue/internal/inspect"
)

// New returns the cel expander.
func New() expanders.Expander { return expander{} }

type expander struct{}

func (expander) Compile(ctx context.Context, config expanders.Config) (_ expanders.Program, err error) {
	defer func() { err = cause.Publish(ctx, err) }()
	var spec v1alpha1.CELConfigurationSpec
	document, err := specdoc.Decode(config, "CELConfiguration", &spec)
	if err != nil {
		return nil, err
	}
	list := fieldpath.Path{{Key: "resources"}}
	// A missing list is an error, because treating it as empty would prune the whole stage.
	if spec.Resources == nil {
		return nil, document.Errorf(list, "required: list the objects to render, or write [] for none")
	}
	env, err := expr.StageEnv(config.Resource, config.Variables...)
	if err != nil {
		return nil, err
	}
	scope, err := expr.StageScope(config.Resource, config.Schema, config.Variables...)
	if err != nil {
		return nil, err
	}
	compiled := &program{plural: config.Resource, about: expanders.Description{ReadsKnown: true, Repeatable: true, Structured: true}}
	var reads [][]string
	for i, entry := range spec.Resources {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		r := &resource{name: entry.Name, document: document, at: list.Index(i)}
		if err := r.compile(env, entry); err != nil {
			return nil, err
		}
		compiled.resources = append(compiled.resources, r)
		reads = append(reads, r.reads...)
		compiled.about.Repeatable = compiled.about.Repeatable && r.definition.Repeatable()
		compiled.about.Mismatches = append(compiled.about.Mismatches, cause.PublishAll(ctx, r.mismatches(scope))...)
	}
	compiled.about.Reads = expr.MergeReads(reads)
	return compiled, nil
}

// Inspect implements inspect.Program.
func (p *program) Inspect() (report inspect.Report) {
	for _, r := range p.resources {
		report.Unknown = append(report.Unknown, r.mismatches(expr.UnknownVariables())...)
	}
	return report
}

// Paths implements inspect.Reader.
func (p *program) Paths() (paths [][]string) {
	for _, r := range p.resources {
		if r.in != nil {
			paths = append(paths, r.in.Paths()...)
		}
		if r.when != nil {
			paths = append(paths, r.when.Paths()...)
		}
		paths = append(paths, r.definition.Paths()...)
	}
	return paths
}

// resource is one compiled entry of spec.resources.
type resource struct {
	name     string
	document *specdoc.Document
	at       fieldpath.Path

	// in is nil without forEach, and when is nil without a condition.
	in         *expr.Expression
	as, keyAs  string
	when       *expr.Condition
	definition *expr.Template
	reads      [][]string
}

// The fields of a resource that hold expressions.
var (
	inField         = fieldpath.Path{{Key: "forEach"}, {Key: "in"}}
	whenField       = fieldpath.Path{{Key: "when"}}
	definitionField = fieldpath.Path{{Key: "definition"}}
)

func (r *resource) compile(env *expr.Env, spec v1alpha1.CELResource) (err error) {
	if spec.Name == "" {
		return r.document.Errorf(r.at.Key("name"), "required: it identifies the resource in messages")
	}
	var definition map[string]any
	if json.Unmarshal(spec.Definition.Raw, &definition) != nil || len(definition) == 0 {
		return r.document.Errorf(r.at.Key("definition"), "expected an object with apiVersion, kind and metadata")
	}
	if spec.ForEach != nil {
		env, err = r.compileLoop(env, spec.ForEach)
		if err != nil {
			return err
		}
	}
	if spec.When != "" {
		r.when, err = env.Condition(spec.When)
		if err != nil {
			return r.errorAt(whenField, nil, err)
		}
		r.reads = append(r.reads, r.when.Reads()...)
	}
	r.definition, err = env.WithPasswords().Template(definition)
	if err != nil {
		return r.errorAt(definitionField, nil, err)
	}
	r.reads = append(r.reads, r.definition.Reads()...)
	return nil
}

// compileLoop returns the Env inside the loop.
func (r *resource) compileLoop(env *expr.Env, loop *v1alpha1.CELForEach) (_ *expr.Env, err error) {
	r.in, err = env.Expression(loop.In)
	if err != nil {
		return nil, r.errorAt(inField, nil, err)
	}
	r.reads = append(r.reads, r.in.Reads()...)
	r.as, r.keyAs = loop.As, loop.KeyAs
	if r.as == "" {
		r.as = "item"
	}
	env, err = r.declare(env, "as", r.as)
	if err != nil || r.keyAs == "" {
		return env, err
	}
	return r.declare(env, "keyAs", r.keyAs)
}

func (r *resource) declare(env *expr.Env, field, variable string) (*expr.Env, error) {
	if err := env.CheckNewVariable(variable); err != nil {
		return nil, r.errorAt(fieldpath.Path{{Key: "forEach"}, {Key: field}}, nil, err)
	}
	return env.With(variable)
}

// mismatches lists where the resource does not fit the facade's schema.
func (r *resource) mismatches(scope expr.Scope) []cause.Error {
	var all []cause.Error
	add := func(field fieldpath.Path, mismatches []*expr.Error) {
		for _, mismatch := range mismatches {
			all = append(all, *r.errorAt(field, nil, mismatch))
		}
	}
	if r.in != nil {
		var mismatches []*expr.Error
		scope, mismatches = scope.Loop(r.in, r.as, r.keyAs)
		add(inField, mismatches)
	}
	if r.when != nil {
		add(whenField, r.when.Mismatches(scope))
	}
	add(definitionField, r.definition.Mismatches(scope))
	return all
}

// errorAt returns err with the position of a field of the resource. key is the loop's index or
// key, or nil outside a loop.
func (r *resource) errorAt(field fieldpath.Path, key any, err error) *cause.Error {
	where := fmt.Sprintf("resource %q", r.name)
	if key != nil {
		where += fmt.Sprintf(", item %#v", key)
	}
	if inner, ok := errors.AsType[*expr.Error](err); ok {
		outer := *inner
		outer.Field = slices.Concat(field, inner.Field)
		field = outer.Field
		err = &outer
	} else if len(field) > 0 {
		where += ": " + field.String()
	}
	field = slices.Concat(r.at, field)
	return &cause.Error{
		Public:  expanders.Error{Line: r.document.Line(field), Message: where + ": " + err.Error()},
		Details: cause.Details{Field: field, Missing: cause.Of(err).Missing},
		Err:     err,
	}
}
