package expr

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/cel-go/common/types"
)

// Expression is one CEL expression that gives a JSON value.
type Expression struct {
	source  string
	program *program
}

// Expression compiles source, which may stand inside one ${...}. Its error is an *Error.
func (e *Env) Expression(source string) (*Expression, error) {
	code := source
	if trimmed := strings.TrimSpace(source); strings.HasPrefix(trimmed, "${") {
		if parts, err := scan(trimmed); err == nil && len(parts) == 1 {
			code = parts[0].text
		}
	}
	compiled, exprErr := e.compile(code)
	if exprErr == nil {
		exprErr = compiled.refuseOmit()
	}
	if exprErr != nil {
		exprErr.Source = source
		return nil, exprErr
	}
	return &Expression{source: source, program: compiled}, nil
}

// Eval returns the value as plain JSON. present is false if the value is an absent optional.
func (x *Expression) Eval(ctx context.Context, vars map[string]any) (value any, present bool, err error) {
	value, err = x.program.eval(ctx, vars)
	if err == nil {
		value, present, err = new(output).convert(value, 0)
	}
	if err != nil {
		return nil, false, &Error{Source: x.source, Err: err}
	}
	return value, present, nil
}

// Reads returns the paths under values and stages that Eval may read, as
// expanders.Description defines them. The caller must not change them.
func (x *Expression) Reads() [][]string { return x.program.reads }

// Condition is one CEL expression that is true or false.
type Condition struct {
	expression *Expression
}

// Condition compiles source, which may stand inside one ${...}. Its error is an *Error.
func (e *Env) Condition(source string) (*Condition, error) {
	expression, err := e.Expression(source)
	if err != nil {
		return nil, err
	}
	if result := expression.program.checked.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, notBool(source, strings.TrimSuffix(result.TypeName(), "_type"))
	}
	return &Condition{expression: expression}, nil
}

// Eval says whether the condition holds.
func (c *Condition) Eval(ctx context.Context, vars map[string]any) (bool, error) {
	value, err := c.expression.program.eval(ctx, vars)
	if err != nil {
		return false, &Error{Source: c.expression.source, Err: err}
	}
	switch holds := value.(type) {
	case bool:
		return holds, nil
	case types.Bool:
		return bool(holds), nil
	default:
		return false, notBool(c.expression.source, typeName(value))
	}
}

// Reads returns the paths under values and stages that Eval may read, as
// expanders.Description defines them. The caller must not change them.
func (c *Condition) Reads() [][]string { return c.expression.Reads() }

func notBool(source, got string) *Error {
	return &Error{Source: source, Err: errNotBool(got)}
}

func errNotBool(got string) error {
	remedy := "compare it with something"
	if got == "optional" {
		remedy = "end it with .orValue(false) or .hasValue()"
	}
	return fmt.Errorf("a condition must be true or false, but this has type %s; %s", got, remedy)
}
