package kro

import (
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
	krocel "github.com/kubernetes-sigs/kro/pkg/cel"
)

// This file answers questions about the syntax of CEL. Macros are not expanded, so has(a.b) and
// a.map(x, y) are calls, and each node has a place in the text.

// expression is parsed CEL.
type expression struct {
	// text is in runes, which are what the parser's offsets count.
	text []rune
	root ast.Expr
	info *ast.SourceInfo
}

func parse(text string) (expression, error) {
	celParser, err := parser.NewParser(parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(true))
	if err != nil {
		return expression{}, err
	}
	parsed, issues := celParser.Parse(common.NewTextSource(text))
	if len(issues.GetErrors()) > 0 {
		return expression{}, errors.New(issues.GetErrors()[0].Message)
	}
	return expression{text: []rune(text), root: parsed.Expr(), info: parsed.SourceInfo()}, nil
}

func isIdentifier(name string) bool {
	parsed, err := parse(name)
	return err == nil && name[0] != '.' && parsed.root.AsIdent() == name
}

// start returns the offset of an identifier, or of the operator of an access.
func (x expression) start(node ast.Expr) int {
	offsets, _ := x.info.GetOffsetRange(node.ID())
	return int(offsets.Start)
}

// span returns where the field's name is in a.b or a.?b, or the brackets are in a['b'].
func (x expression) span(s step) (from, to int) {
	from = x.start(s.node)
	if s.index != nil {
		return from, from + slices.Index(x.text[from:], ']') + 1
	}
	from += slices.IndexFunc(x.text[from:], func(r rune) bool { return r != '.' && r != '?' && !unicode.IsSpace(r) })
	if x.text[from] == '`' {
		return from, from + len(s.key) + 2
	}
	return from, from + len(s.key)
}

// print returns the text of a node, on one line.
func (x expression) print(node ast.Expr) string {
	text, _ := parser.Unparse(node, x.info, parser.WrapOnColumn(math.MaxInt32)) // what was parsed can be printed
	return text
}

// step is one of .b, .?b, [b] and [?b].
type step struct {
	node ast.Expr
	// key is the field's name or a constant string in brackets, and otherwise empty.
	key string
	// index is what stands in the brackets, or nil.
	index    ast.Expr
	optional bool
}

// chainOf splits a.b[c].d into a and its steps. Any other node is a root without steps.
func chainOf(node ast.Expr) (root ast.Expr, steps []step) {
	call := node.AsCall()
	var operand ast.Expr
	last := step{node: node}
	switch function := call.FunctionName(); {
	case node.Kind() == ast.SelectKind:
		operand = node.AsSelect().Operand()
		last.key = node.AsSelect().FieldName()
	case function == operators.Index || function == operators.OptIndex || function == operators.OptSelect:
		operand = call.Args()[0]
		key, _ := call.Args()[1].AsLiteral().(types.String)
		last.key = string(key)
		last.optional = function != operators.Index
		if function != operators.OptSelect {
			last.index = call.Args()[1]
		}
	default:
		return node, nil
	}
	root, steps = chainOf(operand)
	return root, append(steps, last)
}

func isOptional(s step) bool { return s.optional }

// startsWith says whether the steps begin with these keys.
func startsWith(steps []step, keys ...string) bool {
	return len(steps) >= len(keys) && slices.EqualFunc(steps[:len(keys)], keys, func(s step, key string) bool { return s.key == key })
}

// givesOptional says whether a node's syntax shows that its value is an optional.
func givesOptional(node ast.Expr) bool {
	root, steps := chainOf(node)
	functions := []string{"first", "last", "or", "of", "ofNonZeroValue", "none", "optMap", "optFlatMap"}
	return slices.ContainsFunc(steps, isOptional) || slices.Contains(functions, root.AsCall().FunctionName())
}

// binding is a call of a macro that declares variables.
type binding struct {
	// variables are identifiers. They take their values from over, and are visible in body.
	variables, body []ast.Expr
	over            ast.Expr
}

// bindingOf returns the parts of a call, if it is one that declares variables.
func bindingOf(call ast.CallExpr) (binding, bool) {
	args := call.Args()
	count := 0
	switch call.FunctionName() {
	case "bind":
		if len(args) == 3 && call.Target().AsIdent() == "cel" {
			return binding{variables: args[:1], over: args[1], body: args[2:]}, true
		}
	case "map", "filter", "sortBy", "optMap", "optFlatMap":
		count = 1
	case "all", "exists", "exists_one", "existsOne":
		count = len(args) - 1
	case "transformList", "transformMap", "transformMapEntry":
		count = 2
	}
	if !call.IsMemberFunction() || count < 1 || count >= len(args) {
		return binding{}, false
	}
	return binding{variables: args[:count], over: call.Target(), body: args[count:]}, true
}

// within returns the local variables of the body, given those around the call.
func (b binding) within(locals []string) []string {
	locals = slices.Clone(locals)
	for _, variable := range b.variables {
		locals = append(locals, variable.AsIdent())
	}
	return locals
}

// kroEnv has kro's functions and types.
var kroEnv = sync.OnceValue(func() *cel.Env {
	env, _ := krocel.DefaultEnvironment() // without options, it does not depend on any input
	return env
})

func isTypeName(name string) bool {
	_, found := kroEnv().CELTypeProvider().FindIdent(name)
	return found
}

// operandsOf returns the nodes directly below one that is neither an access nor a binding. The
// json of json.marshal(a) is part of the function's name, and no operand.
func operandsOf(node ast.Expr) (operands []ast.Expr) {
	switch node.Kind() {
	case ast.CallKind:
		call := node.AsCall()
		if call.IsMemberFunction() && !kroEnv().HasFunction(call.Target().AsIdent()+"."+call.FunctionName()) {
			operands = append(operands, call.Target())
		}
		return append(operands, call.Args()...)
	case ast.ListKind:
		return node.AsList().Elements()
	case ast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			operands = append(operands, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		return operands
	default:
		return nil
	}
}

// enclose puts parentheses around code if its outermost operator binds more loosely than the
// given one. Pass operators.Index for code that a dot or a bracket follows.
func enclose(code, operator string) string {
	parsed, err := parse(code)
	if err != nil || operators.Precedence(parsed.root.AsCall().FunctionName()) > operators.Precedence(operator) {
		return "(" + code + ")"
	}
	return code
}

// allOf joins conditions with &&, and leaves out those that are empty or repeated.
func allOf(conditions ...string) string {
	distinct := slices.DeleteFunc(appendNew(nil, conditions), func(condition string) bool { return condition == "" })
	if len(distinct) > 1 {
		for i, condition := range distinct {
			distinct[i] = enclose(condition, operators.LogicalAnd)
		}
	}
	return strings.Join(distinct, " && ")
}

func not(condition string) string { return "!" + enclose(condition, operators.Index) }
