package expr

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	"github.com/segue-project/segue/internal/fieldpath"
)

// missError is a failed lookup. CEL's own error has only the key; this one also
// has what is needed to work out the whole path, should the miss turn out to be
// the result of the expression.
type missError struct {
	node      int64
	container any
	step      fieldpath.Step
}

func (m *missError) Error() string { return fieldpath.Path{m.step}.String() + " is not set" }

// recordMisses returns a decorator, for one program, that makes failed lookups
// return a *missError.
func recordMisses() interpreter.InterpretableDecoratorV2 {
	// The planner offers an attribute again after each qualifier that it adds.
	seen := map[interpreter.Attribute]bool{}
	return func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		attribute, ok := step.(interpreter.InterpretableAttribute)
		if !ok || seen[attribute.Attr()] {
			return step, nil
		}
		seen[attribute.Attr()] = true
		return &recordingAttribute{attribute}, nil
	}
}

type recordingAttribute struct {
	interpreter.InterpretableAttribute
}

func (a *recordingAttribute) AddQualifier(qualifier interpreter.Qualifier) (interpreter.Attribute, error) {
	return a.InterpretableAttribute.AddQualifier(&recordingQualifier{qualifier})
}

type recordingQualifier struct {
	interpreter.Qualifier
}

func (q *recordingQualifier) Qualify(vars interpreter.Activation, container any) (any, error) {
	value, err := q.Qualifier.Qualify(vars, container)
	if err == nil {
		return value, nil
	}
	if _, recorded := errors.AsType[*missError](err); recorded {
		return nil, err
	}
	if key, found := strings.CutPrefix(err.Error(), "no such key: "); found {
		return nil, &missError{node: q.ID(), container: container, step: fieldpath.Step{Key: key}}
	}
	if digits, found := strings.CutPrefix(err.Error(), "index out of bounds: "); found {
		if index, notNumber := strconv.Atoi(digits); notNumber == nil {
			return nil, &missError{node: q.ID(), container: container, step: fieldpath.Step{Index: index, InList: true}}
		}
	}
	return nil, err
}

// missingPath returns the path of a failed lookup. That is the path as written if it is a
// plain one, and otherwise the place of the lookup's container in the variables.
func (p *program) missingPath(miss *missError, vars map[string]any) fieldpath.Path {
	root := p.checked.NativeRep().Expr()
	var operand ast.Expr
	if node := findNode(root, miss.node); node != nil {
		if access, ok := asAccess(node); ok {
			operand = access.operand
		}
	}
	var path fieldpath.Path
	if operand != nil {
		path, _ = constantPath(operand)
	}
	if _, inVars := path.Get(vars); path == nil || !inVars {
		if found := locate(miss.container, mentioned(root), vars); found != nil {
			path = found
		} else if operand != nil {
			path = sketch(operand)
		}
	}
	return append(path, miss.step)
}

// stepsAfter returns the constant steps that an expression takes from the value of the node with an ID.
func stepsAfter(root ast.Expr, id int64) fieldpath.Path {
	var steps fieldpath.Path
	// In post-order, a node comes after its operand.
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(node ast.Expr) {
		if access, ok := asAccess(node); ok && access.constant && !access.optional && access.operand.ID() == id {
			steps = append(steps, access.step)
			id = node.ID()
		}
	}))
	return steps
}

// mentioned returns the variables that an expression names, in order.
func mentioned(root ast.Expr) []string {
	var names []string
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() == ast.IdentKind && !slices.Contains(names, variableName(node)) {
			names = append(names, variableName(node))
		}
	}))
	return names
}

// native returns the Go value that CEL has wrapped, if it has.
func native(value any) any {
	// cel.bind holds an empty list in a type of its own.
	if list, ok := value.(traits.Lister); ok && list.Size() == types.IntZero {
		return []any{}
	}
	if val, ok := value.(ref.Val); ok {
		return val.Value()
	}
	return value
}

// locate finds a map, by identity, below one of the named variables.
func locate(container any, names []string, vars map[string]any) fieldpath.Path {
	target, _ := native(container).(map[string]any)
	if target == nil {
		return nil
	}
	for _, name := range names {
		if path := search(vars[name], target, fieldpath.Path{{Key: name}}); path != nil {
			return path
		}
	}
	return nil
}

func search(value any, target map[string]any, at fieldpath.Path) fieldpath.Path {
	switch value := value.(type) {
	case map[string]any:
		if reflect.ValueOf(value).Pointer() == reflect.ValueOf(target).Pointer() {
			return at
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if path := search(value[key], target, append(at, fieldpath.Step{Key: key})); path != nil {
				return path
			}
		}
	case []any:
		for i, item := range value {
			if path := search(item, target, append(at, fieldpath.Step{Index: i, InList: true})); path != nil {
				return path
			}
		}
	}
	return nil
}

// sketch returns the constant steps at the end of an expression.
func sketch(node ast.Expr) fieldpath.Path {
	if node.Kind() == ast.IdentKind {
		return fieldpath.Path{{Key: variableName(node)}}
	}
	if access, ok := asAccess(node); ok && access.constant {
		return append(sketch(access.operand), access.step)
	}
	return nil
}
