package conversion

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
)

// Path is a field of the spec or the status, by its keys.
type Path []string

func (p Path) String() string {
	var path fieldpath.Path
	for _, key := range p {
		path = path.Key(key)
	}
	return path.String()
}

// mapping is one direction between a previous version and the current one.
type mapping struct {
	from, to *version
	// named lists the fields that the rules name, in both versions. No such field carries over by itself.
	named []Path
	// dropped lists the fields of the source that the target does not have.
	dropped []Path
	// moves has the outer fields of the target first.
	moves []move
}

// move is one direction of a rule.
type move struct {
	from, to Path
	// expression is nil if the value moves as it is.
	expression *expr.Expression
}

// Failure says that a rule has failed on the value of one field.
type Failure struct {
	field    Path
	from, to string
	err      error
}

// Version returns the version that has the value.
func (f *Failure) Version() string { return f.from }

// Field returns the field whose value does not convert.
func (f *Failure) Field() string { return f.field.String() }

// What completes a sentence that begins with the field.
func (f *Failure) What() string { return fmt.Sprintf("does not convert to %s (%v)", f.to, f.err) }

func (f *Failure) Error() string { return f.Field() + " " + f.What() }

// apply returns a new object with the spec and the status that the rules give.
func (m *mapping) apply(source map[string]any) (object map[string]any, failures []*Failure) {
	object = make(map[string]any, 5)
	for _, part := range []string{"spec", "status"} {
		if value := source[part]; value != nil {
			object[part] = runtime.DeepCopyJSONValue(value)
		}
	}
	for _, path := range m.named {
		unstructured.RemoveNestedField(object, path...)
	}
	for _, path := range m.named {
		m.removeEmptyParents(object, path)
	}
	for _, move := range m.moves {
		value, present, err := m.result(move, source)
		if present {
			err = unstructured.SetNestedField(object, value, move.to...)
		}
		if err != nil && move.from[0] == "spec" {
			failures = append(failures, &Failure{field: move.from, from: m.from.name, to: m.to.name, err: err})
		}
	}
	return object, failures
}

// removeEmptyParents removes the objects that have held a field, where the target has no object.
func (m *mapping) removeEmptyParents(object map[string]any, path Path) {
	for parent := path[:len(path)-1]; len(parent) > 1; parent = parent[:len(parent)-1] {
		value, _, _ := unstructured.NestedFieldNoCopy(object, parent...)
		if fields, ok := value.(map[string]any); ok && len(fields) == 0 {
			if schema := SchemaAt(m.to.root, parent); schema == nil || schema.Type != "object" {
				unstructured.RemoveNestedField(object, parent...)
			}
		}
	}
}

// result returns the value that a move gives its field. An unset field gives none.
func (m *mapping) result(move move, source map[string]any) (value any, present bool, err error) {
	value, present, _ = unstructured.NestedFieldNoCopy(source, move.from...)
	if value == nil || move.expression == nil {
		return value, present, nil
	}
	// The cost budget bounds the time, and unlike a deadline it gives every reader the same result.
	value, present, err = move.expression.Eval(context.Background(), map[string]any{"self": value})
	if inRule, ok := errors.AsType[*expr.Error](err); ok {
		return nil, false, inRule.Err
	}
	if present {
		err = checkFit(move.to.String(), value, SchemaAt(m.to.root, move.to))
	}
	return value, present && err == nil, err
}

// withResults returns an object of the target in which some fields of the source have their results.
// Their rules have failed before, and what that has left unset must not be saved as if it were meant.
func (m *mapping) withResults(object, results map[string]any, failed []Path) map[string]any {
	for _, move := range m.moves {
		result, isSet, _ := unstructured.NestedFieldNoCopy(results, move.to...)
		if !isSet || !slices.ContainsFunc(failed, func(path Path) bool { return slices.Equal(path, move.from) }) {
			continue
		}
		object = runtime.DeepCopyJSON(object)
		if present, _, _ := unstructured.NestedMap(object, move.to...); present != nil {
			if fields, ok := result.(map[string]any); ok {
				result = kube.Merge(present, fields)
			}
		}
		_ = unstructured.SetNestedField(object, result, move.to...) // a value of another type in the way stays
	}
	return object
}

// Move says where a field of a previous version is in the current one.
type Move struct {
	From Path
	// To is nil for a field that is dropped.
	To Path
	// Computed says that the value does not move as it is.
	Computed bool
}

// Moves lists the fields of a previous version that do not carry over by themselves.
func (c *Converter) Moves(previous string) (moves []Move) {
	up := c.versions[previous].up
	for _, move := range up.moves {
		moves = append(moves, Move{From: move.from, To: move.to, Computed: move.expression != nil})
	}
	for _, path := range up.dropped {
		moves = append(moves, Move{From: path})
	}
	return moves
}

// Authored returns a facade in the current version, as its author would write it: it has the
// same meaning, and no default that it does not need.
func (c *Converter) Authored(object map[string]any) (map[string]any, error) {
	from, err := c.versionOf(object)
	if err != nil || from == c.current {
		return object, err
	}
	result, err := c.Convert(from.withDefaults(object), c.current.name)
	if err != nil {
		return nil, err
	} else if len(result.Failures) > 0 {
		return nil, result.Failures[0]
	}
	written, _ := from.up.apply(object)
	authored := c.current.withDefaults(result.Object)
	removeDefaults(authored, written, c.current.root)
	authored["metadata"], err = withSaved(object["metadata"], nil)
	return authored, err
}
