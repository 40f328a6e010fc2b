package getter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/expr"
)

type program struct {
	plural  string
	sources []source
	texts   []*text
	about   expanders.Description
}

func (p *program) Describe() expanders.Description { return p.about }

// Evaluate waits at the first object or field that is missing. The Reader triggers another
// evaluation when that object changes, so the remaining sources need not be read yet.
func (p *program) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	if input.Reader == nil && len(p.sources) > 0 {
		return expanders.Result{}, errors.New("a getter needs objects to read from, and there are none here")
	}
	// Each source sees those before it among the values.
	visible := make(map[string]any, len(input.Values)+len(p.sources))
	maps.Copy(visible, input.Values)
	input.Values = visible
	vars := expr.StageVars(p.plural, input)

	values := make(map[string]any, len(p.sources))
	for _, source := range p.sources {
		if ctx.Err() != nil {
			return expanders.Result{}, context.Cause(ctx)
		}
		query, err := source.target.query(ctx, vars, metadata(input.Facade, "namespace"))
		if missing, ok := errors.AsType[*expr.MissingError](err); ok {
			message := fmt.Sprintf("waiting for %s, which the source %q needs", missing.Path, source.name)
			return cause.PublishWait(ctx, message, cause.Wait{Missing: cause.Of(missing).Missing}), nil
		}
		if err != nil {
			return expanders.Result{}, cause.Publish(ctx, err)
		}
		value, wait, err := source.read(ctx, input.Reader, query)
		if err != nil {
			return expanders.Result{}, err
		}
		if wait != nil {
			return cause.PublishWait(ctx, wait.message, wait.details), nil
		}
		values[source.name] = value
		visible[source.name] = value
	}
	return expanders.Result{Values: values}, nil
}

// waiting says why a source has no value yet.
type waiting struct {
	message string
	details cause.Wait
}

var errNoNamespace = errors.New("the kind is namespaced and the facade is not; set resourceRef.namespace")

func (s source) read(ctx context.Context, reader expanders.Reader, query expanders.Query) (value any, wait *waiting, err error) {
	objects, err := reader.Read(ctx, query)
	// Only the Reader knows whether the kind is namespaced. A query without a namespace must
	// never return objects from all namespaces.
	if err == nil && query.Namespace == "" && len(objects) > 0 && metadata(objects[0], "namespace") != "" {
		err = errNoNamespace
	}
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("reading %s: %w", s.target.describe(query, query.Name), err)
	case query.Name == "":
		value, wait = s.takeEach(query, objects)
	case len(objects) > 0:
		value, wait = s.take(query, query.Name, objects[0])
	default:
		value, wait = s.takeDefaults(query)
	}
	return value, wait, nil
}

// takeEach returns the fields of every object that a selector matched. It waits if any object
// lacks a field, because leaving that object out would prune whatever a later stage has
// rendered for it.
func (s source) takeEach(query expanders.Query, objects []map[string]any) (list []any, wait *waiting) {
	if least := int(s.target.ref.MinMatches); len(objects) < least {
		message := fmt.Sprintf("waiting for %s: found %d of at least %d", s.target.describe(query, ""), len(objects), least)
		return nil, &waiting{message: message, details: cause.Wait{Object: query}}
	}
	list = make([]any, len(objects))
	for i, object := range objects {
		list[i], wait = s.take(query, metadata(object, "name"), object)
		if wait != nil {
			return nil, wait
		}
	}
	return list, nil
}

func (s source) take(query expanders.Query, name string, object map[string]any) (taken map[string]any, wait *waiting) {
	taken = make(map[string]any, len(s.fields))
	for _, field := range s.fields {
		// In Kubernetes APIs, null means not set.
		value, _ := field.parsed.Get(object)
		if value == nil {
			value = field.fallback
		}
		if value == nil {
			message := fmt.Sprintf("waiting for %s to have %s", s.target.describe(query, name), field.Path)
			query.Name = name
			query.Selector = ""
			return nil, &waiting{message: message, details: cause.Wait{Object: query, Field: field.parsed}}
		}
		taken[field.As] = value
	}
	return taken, nil
}

// takeDefaults handles an object that does not exist. It returns the defaults if every field
// has one, and otherwise waits.
func (s source) takeDefaults(query expanders.Query) (taken map[string]any, wait *waiting) {
	needed := slices.IndexFunc(s.fields, func(f field) bool { return f.fallback == nil })
	if needed < 0 && len(s.fields) > 0 {
		return s.take(query, query.Name, nil)
	}
	wait = &waiting{message: fmt.Sprintf("waiting for %s to exist", s.target.describe(query, query.Name)), details: cause.Wait{Object: query}}
	if needed >= 0 && len(s.fields[needed].parsed) > 0 {
		wait.message += " and have " + s.fields[needed].Path
		wait.details.Field = s.fields[needed].parsed
	}
	return nil, wait
}

func metadata(object map[string]any, field string) string {
	fields, _ := object["metadata"].(map[string]any)
	value, _ := fields[field].(string)
	return value
}
