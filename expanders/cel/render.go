package cel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/limits"
)

var (
	errTooMany     = fmt.Errorf("the stage renders more than the limit of %d objects a facade", limits.Objects)
	errNotIterable = errors.New("expected a list or a map; to count, use lists.range(n)")
)

type program struct {
	plural    string
	resources []*resource
	about     expanders.Description
}

func (p *program) Describe() expanders.Description { return p.about }

func (p *program) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	vars := expr.StageVars(p.plural, input)
	passwords := expr.Passwords(vars)
	out := &stream{}
	for _, r := range p.resources {
		var err error
		if r.in == nil {
			err = r.render(ctx, vars, nil, out)
		} else {
			err = r.renderEach(ctx, maps.Clone(vars), out)
		}
		if err != nil {
			return expanders.Result{Secrets: passwords.Made()}, cause.Publish(ctx, err)
		}
	}
	return expanders.Result{Manifests: out.text, Secrets: passwords.Made()}, nil
}

// renderEach renders the resource once for each item of its forEach. It adds the loop's
// variables to vars.
func (r *resource) renderEach(ctx context.Context, vars map[string]any, out *stream) error {
	collection, _, err := r.in.Eval(ctx, vars)
	if err != nil {
		return r.errorAt(inField, nil, err)
	}
	items, err := itemsOf(collection)
	if err != nil {
		return r.errorAt(inField, nil, err)
	}
	if r.when == nil && out.documents+len(items) > limits.Objects {
		return r.errorAt(inField, nil, errTooMany)
	}
	for _, item := range items {
		vars[r.as] = item.value
		if r.keyAs != "" {
			vars[r.keyAs] = item.key
		}
		if err := r.render(ctx, vars, item.key, out); err != nil {
			return err
		}
	}
	return nil
}

type item struct {
	key, value any
}

func itemsOf(collection any) ([]item, error) {
	var items []item
	switch collection := collection.(type) {
	case nil:
	case []any:
		for i, value := range collection {
			items = append(items, item{key: int64(i), value: value})
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(collection)) {
			items = append(items, item{key: key, value: collection[key]})
		}
	default:
		return nil, errNotIterable
	}
	return items, nil
}

// render writes one object, if its condition holds. key is for messages.
func (r *resource) render(ctx context.Context, vars map[string]any, key any, out *stream) error {
	if ctx.Err() != nil {
		return r.errorAt(nil, key, context.Cause(ctx))
	}
	if r.when != nil {
		holds, err := r.when.Eval(ctx, vars)
		if err != nil {
			return r.errorAt(whenField, key, err)
		}
		if !holds {
			return nil
		}
	}
	if out.documents == limits.Objects {
		return r.errorAt(nil, key, errTooMany)
	}
	object, _, err := r.definition.Eval(ctx, vars)
	if err != nil {
		return r.errorAt(definitionField, key, err)
	}
	if err := out.writeDocument(object); err != nil {
		return r.errorAt(nil, key, err)
	}
	return nil
}
