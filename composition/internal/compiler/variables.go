package compiler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
)

// variables are the compiled spec.variables. A variable reads only the facade, the Context and
// earlier variables. So it is evaluated from whatever input a render is given, and a check
// that alters the facade alters the variables with it.
type variables struct {
	resource string
	all      []variable
}

type variable struct {
	name       string
	expression *expr.Expression
}

// VariableError is an error in the expression of a variable.
type VariableError struct {
	Name string
	// Index is the variable's place in spec.variables.
	Index int
	Err   error
}

// Error names the variable.
func (e *VariableError) Error() string { return fmt.Sprintf("variables.%s: %v", e.Name, e.Err) }

// Unwrap returns the expression's error.
func (e *VariableError) Unwrap() error { return e.Err }

// Path returns the field of the spec that holds the expression.
func (e *VariableError) Path() fieldpath.Path {
	return specField("variables").Index(e.Index).Key("expression")
}

func variableNames(declared []v1alpha1.Variable) (names []string) {
	for _, v := range declared {
		names = append(names, v.Name)
	}
	return names
}

// compileVariables leaves out each variable that has a problem.
func compileVariables(env *expr.Env, scope expr.Scope, resource string, declared []v1alpha1.Variable) (variables, diag.List) {
	compiled := variables{resource: resource}
	var problems diag.List
	for i, v := range declared {
		expression, err := env.Expression(v.Expression)
		if err == nil {
			err = checkVariable(expression, scope, declared, i)
		}
		if err != nil {
			failure := &VariableError{Name: v.Name, Index: i, Err: err}
			problems = append(problems, invalid(diag.VariableFailed, failure.Path(), failure))
			continue
		}
		compiled.all = append(compiled.all, variable{v.Name, expression})
	}
	return compiled, problems
}

func checkVariable(expression *expr.Expression, scope expr.Scope, declared []v1alpha1.Variable, index int) error {
	names := variableNames(declared)
	if slices.Index(names, names[index]) < index {
		return errors.New("an earlier variable has the same name: give each its own")
	}
	if len(expression.Reads()) > 0 {
		return errors.New("a variable is evaluated before any stage has run: read only facade, context and earlier variables")
	}
	for _, path := range expression.Paths() {
		if len(path) > 1 && path[0] == expr.VariablesVar && slices.Index(names, path[1]) >= index {
			return fmt.Errorf("it reads variables.%s, which is not defined before it: a variable can read only earlier ones, so reorder them or break the cycle", path[1])
		}
	}
	return firstMismatch(slices.Concat(expression.Mismatches(scope), expression.Mismatches(expr.UnknownVariables())))
}

// readBy says, for each variable, whether some paths lead to it, directly or through later ones.
func (v variables) readBy(paths [][]string) []bool {
	read := make([]bool, len(v.all))
	mark := func(paths [][]string, before int) {
		for _, path := range paths {
			if len(path) > 0 && path[0] != expr.VariablesVar {
				continue
			}
			for i := range before {
				read[i] = read[i] || len(path) < 2 || path[1] == v.all[i].name
			}
		}
	}
	mark(paths, len(v.all))
	for i, variable := range slices.Backward(v.all) {
		if read[i] {
			mark(variable.expression.Paths(), i)
		}
	}
	return read
}

// expand returns some paths, followed by those of the variables that they read.
func (v variables) expand(paths [][]string) [][]string {
	for i, isRead := range v.readBy(paths) {
		if isRead {
			paths = slices.Concat(paths, v.all[i].expression.Paths())
		}
	}
	return paths
}

// evaluate returns the input with the variables that some paths read. The others are not
// evaluated, so they cannot fail it.
func (v variables) evaluate(ctx context.Context, input expanders.Input, paths [][]string) (expanders.Input, error) {
	if len(v.all) == 0 {
		return input, nil
	}
	input.Variables = map[string]any{}
	vars := expr.StageVars(v.resource, input)
	for i, isRead := range v.readBy(paths) {
		if !isRead {
			continue
		}
		value, present, err := v.all[i].expression.Eval(ctx, vars)
		if err != nil {
			return input, &VariableError{Name: v.all[i].name, Index: i, Err: err}
		}
		if present {
			input.Variables[v.all[i].name] = value
		}
	}
	return input, nil
}
