package expr

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/decls"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"

	"github.com/segue-project/segue/internal/facadeschema"
)

// checker follows the facade's schema through one expression.
//
// CEL's own checker would refuse much that evaluates, given the schema's types:
// an object indexed like a map, a number compared with an int, two branches of
// different types. This one objects only where no value of the schema can work.
type checker struct {
	program *program
	// testsTypes says that the expression calls type(), and so may have branches
	// for types that this schema rules out.
	testsTypes bool
	mismatches []*Error
}

// check returns the shape of the expression's result and its mismatches with the schema. The
// caller sets the Field and Source of the errors.
func (p *program) check(scope Scope) (shape, []*Error) {
	if scope.onlyUnknown {
		var unknown []*Error
		for _, name := range p.unknown {
			unknown = append(unknown, &Error{Err: p.env.unknownVariable(name)})
		}
		return shape{}, unknown
	}
	root := p.checked.NativeRep().Expr()
	c := &checker{program: p, testsTypes: findCall(root, overloads.TypeConvertType) != nil}
	result := c.visit(root, scope)
	return result, c.mismatches
}

// report records a mismatch. It returns the unknown shape, so that one mistake gives only one
// message.
func (c *checker) report(node ast.Expr, err error) shape {
	// Macros copy their operands, so the same mismatch can be found twice.
	if !slices.ContainsFunc(c.mismatches, func(e *Error) bool { return e.Err.Error() == err.Error() }) {
		c.mismatches = append(c.mismatches, c.program.errorAt(node, err))
	}
	return shape{}
}

func (c *checker) visit(node ast.Expr, scope Scope) shape {
	if step, ok := asAccess(node); ok {
		return c.access(node, step, scope)
	}
	switch node.Kind() {
	case ast.IdentKind:
		return scope.variables[node.AsIdent()]
	case ast.LiteralKind:
		literal, _ := node.AsLiteral().Type().(*types.Type)
		return shape{kinds: kindsOf(literal)}
	case ast.CallKind:
		return c.call(node, scope)
	case ast.ComprehensionKind:
		return c.comprehension(node.AsComprehension(), scope)
	case ast.ListKind:
		list := shape{kinds: listKind, empty: true}
		for i, element := range node.AsList().Elements() {
			item := c.visit(element, scope)
			if node.AsList().IsOptional(int32(i)) {
				item = item.content()
			}
			list = list.or(wrap(listKind, item))
		}
		return list
	case ast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			c.visit(entry.AsMapEntry().Key(), scope)
			c.visit(entry.AsMapEntry().Value(), scope)
		}
		return shape{kinds: mapKind, empty: node.AsMap().Size() == 0}
	default:
		return shape{}
	}
}

func (c *checker) access(node ast.Expr, step access, scope Scope) shape {
	operand := c.visit(step.operand, scope)
	if !step.constant {
		c.visit(node.AsCall().Args()[1], scope)
	}
	container := operand.present()
	result := container.content()
	if step.constant && !step.step.InList {
		field, err := container.field.Follow(facadeschema.Key(step.step.Key))
		result = shapeOf(field)
		if err != nil {
			result = c.report(node, err)
		}
	}
	switch {
	case node.AsSelect().IsTestOnly():
		return shape{kinds: boolKind}
	case step.optional || operand.kinds == optionalKind:
		return wrap(optionalKind, result)
	default:
		return result
	}
}

func (c *checker) comprehension(loop ast.ComprehensionExpr, scope Scope) shape {
	collection := c.visit(loop.IterRange(), scope)
	if !collection.kinds.mayBe(listKind|mapKind) && !c.testsTypes {
		// The call that rewrite has put around the range has no position.
		c.report(loop.IterRange().AsCall().Args()[0], notIterable(collection))
	}
	accumulator := c.visit(loop.AccuInit(), scope)
	inside := scope.with(loop.AccuVar(), accumulator)
	switch key, value := collection.entry(); {
	case loop.HasIterVar2():
		inside = inside.with(loop.IterVar(), key).with(loop.IterVar2(), value)
	case collection.kinds == listKind:
		inside = inside.with(loop.IterVar(), value)
	default:
		inside = inside.with(loop.IterVar(), key)
	}
	accumulator = accumulator.or(c.visit(loop.LoopStep(), inside))
	return c.visit(loop.Result(), scope.with(loop.AccuVar(), accumulator))
}

func (c *checker) call(node ast.Expr, scope Scope) shape {
	call := node.AsCall()
	var args []shape
	if call.IsMemberFunction() {
		args = append(args, c.visit(call.Target(), scope))
	}
	for _, arg := range call.Args() {
		args = append(args, c.visit(arg, scope))
	}
	result, fits := resultKinds(call, args)
	switch {
	case !fits && c.testsTypes:
		return shape{}
	case !fits:
		return c.report(node, noOverload(call.FunctionName(), args))
	}
	if passed, ok := passedOn(call.FunctionName(), args); ok {
		return passed
	}
	return shape{kinds: result}
}

// passedOn returns the result's shape for the functions that return parts of their arguments.
func passedOn(function string, args []shape) (shape, bool) {
	switch function {
	case stableName:
		return args[0], true
	case operators.Conditional:
		return args[1].or(args[2]), true
	case operators.Add:
		return args[0].or(args[1]), args[0].kinds == listKind && args[1].kinds == listKind
	case "reverse", "slice", "distinct", "@sortByAssociatedKeys":
		return args[0], args[0].kinds == listKind
	case "first", "last":
		return wrap(optionalKind, args[0].content()), args[0].kinds == listKind
	case "optional.none":
		return shape{kinds: optionalKind, empty: true}, true
	case "optional.of", "optional.ofNonZeroValue":
		return wrap(optionalKind, args[0]), true
	case "value":
		return args[0].content(), args[0].kinds == optionalKind
	case "or":
		return args[0].or(args[1]), args[0].kinds == optionalKind
	case "orValue":
		return args[0].content().or(args[1]), args[0].kinds == optionalKind
	default:
		return shape{}, false
	}
}

var declaredFunctions = sync.OnceValue(func() map[string]*decls.FunctionDecl {
	env, _ := baseEnv() // it has loaded, or nothing would have compiled
	return env.Functions()
})

// resultKinds joins the results of the overloads that the arguments may fit.
func resultKinds(call ast.CallExpr, args []shape) (result kinds, fits bool) {
	for _, overload := range declaredFunctions()[call.FunctionName()].OverloadDecls() {
		accepts := slices.EqualFunc(overload.ArgTypes(), args, func(want *types.Type, arg shape) bool {
			return arg.kinds.mayBe(kindsOf(want))
		})
		switch {
		case !accepts || overload.IsMemberFunction() != call.IsMemberFunction():
		case fits:
			result = result.or(kindsOf(overload.ResultType()))
		default:
			result = kindsOf(overload.ResultType())
			fits = true
		}
	}
	return result, fits
}

func noOverload(function string, args []shape) error {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.kinds.String()
	}
	switch function {
	case operators.Conditional:
		return errNotBool(names[0])
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot:
		return errNotBool(names[slices.IndexFunc(args, func(arg shape) bool { return !arg.kinds.mayBe(boolKind) })])
	}
	if symbol, isOperator := operators.FindReverse(function); isOperator {
		function = symbol
	}
	return fmt.Errorf("%q cannot be applied to (%s); convert an operand with string(), int() or double()",
		strings.ReplaceAll(function, "@", ""), strings.Join(names, ", "))
}
