package expr

import (
	"errors"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/segue-project/segue/internal/password"
)

// A CEL function sees only its arguments, so password(n) is a macro for
// @password(@batch, n). Authors can spell neither name.
const (
	passwordName = "@password"
	batchVar     = "@batch"
)

var errNoPasswords = errors.New("password() gives a new value each time, so it is not allowed here; " +
	"call it in an object that is applied once, such as a Secret, and read the value from there")

// WithPasswords returns an Env in which password(length) compiles. Call Passwords on the
// variables before evaluating such an expression.
func (e *Env) WithPasswords() *Env {
	allowing := *e
	allowing.passwords = true
	return &allowing
}

// Passwords adds to vars what password() needs, and returns the Batch that will
// hold all that it makes.
func Passwords(vars map[string]any) *password.Batch {
	batch := &password.Batch{}
	vars[batchVar] = batchValue{Val: types.NullValue, batch: batch}
	return batch
}

// batchValue carries a Batch through the interpreter.
type batchValue struct {
	ref.Val
	batch *password.Batch
}

func passwordMacro() cel.EnvOption {
	return cel.Macros(cel.GlobalVarArgMacro("password", func(factory cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		call := factory.NewCall(passwordName, append([]ast.Expr{factory.NewIdent(batchVar)}, args...)...)
		if len(args) != 1 {
			return nil, factory.NewError(call.ID(), "password() takes one argument, the length")
		}
		if length, constant := args[0].AsLiteral().(types.Int); constant {
			if err := password.CheckLength(int64(length)); err != nil {
				return nil, factory.NewError(args[0].ID(), err.Error())
			}
		}
		return call, nil
	}))
}

func passwordFunction() cel.EnvOption {
	return cel.Function(passwordName, cel.Overload("password_dyn", []*cel.Type{cel.DynType, cel.DynType}, cel.StringType,
		cel.BinaryBinding(func(source, argument ref.Val) ref.Val {
			carrier, ok := source.(batchValue)
			if !ok {
				return types.WrapErr(errNoPasswords)
			}
			length, ok := argument.(types.Int)
			if !ok {
				return types.NewErr("the length of a password must be an int, not a %s", typeName(argument))
			}
			made, err := carrier.batch.New(int64(length))
			if err != nil {
				return types.WrapErr(err)
			}
			return types.String(made)
		})))
}
