package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

// interruptEvery is how many loop iterations pass between looks at the context.
const interruptEvery = 16

// program is one compiled CEL expression.
type program struct {
	env *Env
	// checked keeps the types and positions.
	checked *cel.Ast
	cel     cel.Program
	// direct is set if the expression is only a path, as most are.
	direct fieldpath.Path
	// paths holds all that the expression may read, and reads the part under values and stages.
	paths, reads [][]string
	// random says that the expression calls password().
	random bool
	// unknown holds the variables that the Env lacks.
	unknown []string
}

// compile compiles one expression. The caller sets the Field and Source of the error.
func (e *Env) compile(source string) (_ *program, exprErr *Error) {
	// cel-go evaluates constants while it compiles, and recovers from panics only in later
	// evaluations.
	defer func() {
		if cause := recover(); cause != nil {
			exprErr = &Error{Err: explainCrash(fmt.Errorf("CEL cannot compile it: %v", cause))}
		}
	}()
	if strings.TrimSpace(source) == "" {
		return nil, &Error{Err: errors.New("the expression is empty")}
	}
	env := e.cel
	checked, issues := env.Compile(source)
	unknown := e.unknownVariables(source, issues)
	var putOff []string
	if len(unknown) > 0 && e.lenient {
		extended, err := e.With(unknown...)
		if err != nil {
			return nil, &Error{Err: err}
		}
		env = extended.cel
		checked, issues = env.Compile(source)
		putOff = unknown
		unknown = nil
	}
	if issues.Err() != nil {
		return nil, e.describeIssue(issues.Errors()[0], unknown)
	}

	root := checked.NativeRep().Expr()
	paths := pathsOf(root)
	p := &program{env: e, checked: checked, paths: paths, reads: readsAmong(paths), unknown: putOff}
	if call := findCall(root, passwordName); call != nil {
		if !e.passwords {
			return nil, p.errorAt(call, errNoPasswords)
		}
		p.random = true
	}
	if path, optional := constantPath(root); !optional {
		p.direct = path
	}
	rewrite(checked.NativeRep())
	var err error
	p.cel, err = env.Program(checked,
		cel.EvalOptions(cel.OptOptimize),
		cel.InterruptCheckFrequency(interruptEvery),
		cel.CostTracking(&costEstimator{}),
		cel.CostLimit(costBudget),
		cel.CustomDecoratorV2(guardCalls),
		cel.CustomDecoratorV2(recordMisses()),
	)
	if err != nil {
		return nil, &Error{Err: err}
	}
	return p, nil
}

// errorAt returns err with the position of a node. The caller sets the Field and Source of the
// error.
func (p *program) errorAt(node ast.Expr, err error) *Error {
	at := p.checked.NativeRep().SourceInfo().GetStartLocation(node.ID())
	return &Error{Line: max(at.Line(), 0), Column: max(at.Column(), 0) + 1, Err: err}
}

// unknownVariables returns the identifiers that the type checker objected to.
func (e *Env) unknownVariables(source string, issues *cel.Issues) []string {
	if issues.Err() == nil {
		return nil
	}
	parsed, syntax := e.cel.Parse(source)
	if syntax.Err() != nil {
		return nil
	}
	var names []string
	for _, issue := range issues.Errors() {
		node := findNode(parsed.NativeRep().Expr(), issue.ExprID)
		if node != nil && node.Kind() == ast.IdentKind && undeclaredName(issue) != "" {
			names = append(names, variableName(node))
		}
	}
	return names
}

// undeclaredName returns the variable or function that an issue calls undeclared, if any.
func undeclaredName(issue *cel.Error) string {
	rest, found := strings.CutPrefix(issue.Message, "undeclared reference to '")
	if !found {
		return ""
	}
	name, _, _ := strings.Cut(rest, "'")
	return strings.TrimPrefix(name, ".")
}

func (e *Env) describeIssue(issue *cel.Error, unknownVariables []string) *Error {
	exprErr := &Error{Line: max(issue.Location.Line(), 0), Column: max(issue.Location.Column(), 0) + 1}
	switch name := undeclaredName(issue); {
	case name == "":
		// The parser's list of the tokens it expected helps nobody.
		message, _, _ := strings.Cut(issue.Message, " expecting {")
		exprErr.Err = errors.New(strings.Replace(message, "Syntax error", "syntax error", 1))
	case slices.Contains(unknownVariables, name):
		exprErr.Err = e.unknownVariable(name)
	default:
		exprErr.Err = fmt.Errorf("unknown function %q", name)
	}
	return exprErr
}

func (e *Env) unknownVariable(name string) error {
	return fmt.Errorf("unknown variable %q; the variables are %s", name, strings.Join(e.variables, ", "))
}

// eval returns a ref.Val or a part of vars.
func (p *program) eval(ctx context.Context, vars map[string]any) (any, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if p.direct != nil {
		if value, found := p.direct.Get(vars); found {
			return value, nil
		}
	}
	value, _, err := p.cel.ContextEval(ctx, vars)
	// CEL can swallow an interruption, as in `slow || true`.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, p.explain(err, vars)
	}
	return value, nil
}

// explain puts an error of the CEL interpreter in an author's terms.
func (p *program) explain(err error, vars map[string]any) error {
	if miss, ok := errors.AsType[*missError](err); ok {
		path := p.missingPath(miss, vars)
		whole := slices.Concat(path, stepsAfter(p.checked.NativeRep().Expr(), miss.node))
		lookup := &cause.Lookup{In: native(miss.container), Steps: whole[len(path)-1:]}
		return &MissingError{Path: path.String(), missing: cause.Missing{Path: path, Whole: whole, Lookup: lookup}}
	}
	if stop, ok := errors.AsType[interpreter.EvalCancelledError](err); ok && stop.Cause == interpreter.CostLimitExceeded {
		return errOverBudget
	}
	if name, found := strings.CutPrefix(err.Error(), "no such attribute(s): "); found {
		return p.env.unknownVariable(name)
	}
	if strings.HasPrefix(err.Error(), "no such overload") {
		return fmt.Errorf("%w: an operand has the wrong type; convert it with string(), int() or double() (a float field whose value is whole is an int)", err)
	}
	if strings.HasPrefix(err.Error(), "URL parse error") {
		// The library goes on to quote parts of the text, which may be a password.
		return errors.New("the text is not a URL: give an absolute URL or path, with special characters percent-encoded")
	}
	return explainCrash(err)
}

// explainCrash names the one known cause of a panic in the library.
func explainCrash(err error) error {
	if strings.Contains(err.Error(), "unhashable type") {
		return errors.New("a map's key must be a string, an integer or a bool: convert it with string()")
	}
	return err
}

// typeName returns CEL's name for the type of a result of eval.
func typeName(value any) string {
	val, ok := value.(ref.Val)
	if !ok {
		val = types.DefaultTypeAdapter.NativeToValue(value)
	}
	return strings.TrimSuffix(val.Type().TypeName(), "_type")
}
