package kro

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
)

// includedFunction asks whether a resource is included. Only a presence writes calls of it, and
// the rewriter replaces them.
const includedFunction = "__included"

// presence finds the condition under which an expression reads nothing that is absent. CEL cannot
// catch that error, so the condition follows the expression's own order of evaluation. Conditions
// are in kro's names, and the empty one always holds.
type presence struct {
	expression

	definition *definition
	// objects names the local variables that hold an object of a collection.
	objects []string
}

// of returns the condition for a node.
func (p presence) of(node ast.Expr, locals []string) string {
	return allOf(p.conditions(node, locals)...)
}

// conditions returns the parts of a node's condition, all of which must hold.
func (p presence) conditions(node ast.Expr, locals []string) []string {
	root, steps := chainOf(node)
	if len(steps) > 0 || root.Kind() == ast.IdentKind {
		return p.ofChain(root, steps, locals)
	}
	call := node.AsCall()
	bound, binds := bindingOf(call)
	if binds {
		return append(p.conditions(bound.over, locals), p.ofBody(call.FunctionName(), bound, locals))
	}
	switch call.FunctionName() {
	case "has":
		if len(call.Args()) == 1 && call.Args()[0].Kind() == ast.SelectKind {
			return p.conditions(call.Args()[0].AsSelect().Operand(), locals)
		}
	case operators.Conditional:
		test, then, otherwise := call.Args()[0], p.of(call.Args()[1], locals), p.of(call.Args()[2], locals)
		return append(p.conditions(test, locals), choose(p.print(test), then, otherwise))
	case operators.LogicalAnd, operators.LogicalOr:
		return []string{p.ofLogic(node, locals)}
	}
	var conditions []string
	for _, operand := range operandsOf(node) {
		conditions = append(conditions, p.conditions(operand, locals)...)
	}
	return conditions
}

func choose(test, then, otherwise string) string {
	if then == otherwise {
		return then
	}
	const loosest = operators.LogicalOr
	return enclose(test, loosest) + " ? " + enclose(cmp.Or(then, "true"), loosest) + " : " + cmp.Or(otherwise, "true")
}

func (p presence) ofChain(root ast.Expr, steps []step, locals []string) (conditions []string) {
	read := p.resourceAt(root, locals)
	if read != nil && len(read.when) > 0 {
		conditions = []string{includedFunction + "(" + read.ID + ")"}
	} else if root.Kind() != ast.IdentKind {
		conditions = p.conditions(root, locals)
	}
	for _, s := range steps {
		if s.index != nil {
			conditions = append(conditions, p.conditions(s.index, locals)...)
		}
	}
	// No step fails after one that is optional.
	firstOptional := slices.IndexFunc(steps, isOptional)
	if firstOptional >= 0 {
		steps = steps[:firstOptional]
	}
	certain := p.certain(root, steps, locals)
	if certain == len(steps) || givesOptional(root) {
		return conditions
	}
	return append(conditions, p.printOptional(root, steps, certain)+".hasValue()")
}

// ofLogic returns the condition for && or ||. One operand that decides the result is enough,
// whichever it is.
func (p presence) ofLogic(node ast.Expr, locals []string) string {
	function := node.AsCall().FunctionName()
	var all, deciding []string
	for _, operand := range flatten(node, function) {
		conditions := p.conditions(operand, locals)
		all = append(all, conditions...)
		decides := p.print(operand)
		if function == operators.LogicalAnd {
			decides = not(decides)
		}
		deciding = append(deciding, enclose(allOf(append(conditions, decides)...), operators.LogicalOr))
	}
	if allOf(all...) == "" {
		return ""
	}
	return enclose(allOf(all...), operators.LogicalOr) + " || " + strings.Join(deciding, " || ")
}

// flatten returns the operands of nested calls of one operator.
func flatten(node ast.Expr, operator string) []ast.Expr {
	call := node.AsCall()
	if call.FunctionName() != operator {
		return []ast.Expr{node}
	}
	return slices.Concat(flatten(call.Args()[0], operator), flatten(call.Args()[1], operator))
}

// ofBody returns the condition for the body of a macro, over all the values of its variables.
func (p presence) ofBody(macro string, bound binding, locals []string) string {
	declared := bound.within(nil)
	inner := presence{expression: p.expression, definition: p.definition}
	inner.objects = slices.DeleteFunc(slices.Clone(p.objects), func(name string) bool { return slices.Contains(declared, name) })
	collection := p.resourceAt(bound.over, locals)
	if collection != nil && collection.isCollection() {
		inner.objects = append(inner.objects, declared[len(declared)-1])
	}
	first := bound.body[0]
	each := inner.of(first, bound.within(locals))
	if len(bound.body) > 1 {
		// The first argument is a filter for the second.
		each = allOf(each, choose(p.print(first), inner.of(bound.body[1], bound.within(locals)), ""))
	}
	if each == "" {
		return ""
	}
	over, variables := enclose(p.print(bound.over), operators.Index), strings.Join(declared, ", ")
	every := fmt.Sprintf("%s.all(%s, %s)", over, variables, each)
	switch macro {
	case "bind":
		return fmt.Sprintf("cel.bind(%s, %s, %s)", variables, over, each)
	case "optMap", "optFlatMap":
		return fmt.Sprintf("%s.optMap(%s, %s).orValue(true)", over, variables, each)
	case "exists":
		return fmt.Sprintf("%s || %s.exists(%s, %s)", every, over, variables, allOf(each, p.print(first)))
	case "all":
		return fmt.Sprintf("%s || %s.exists(%s, %s)", every, over, variables, allOf(each, not(p.print(first))))
	default:
		return every
	}
}

// asOptional returns the whole expression with an optional step, if it is only a constant path
// into one object. That needs no condition.
func (p presence) asOptional() (string, bool) {
	root, steps := chainOf(p.root)
	read := p.resourceAt(root, nil)
	computed := slices.ContainsFunc(steps, func(s step) bool { return s.index != nil && s.index.Kind() != ast.LiteralKind })
	if root.Kind() != ast.IdentKind || computed || read != nil && read.isCollection() {
		return "", false
	}
	if read != nil && len(read.when) > 0 {
		// The object itself is read as an optional.
		return p.print(p.root), true
	}
	return p.printOptional(root, steps, p.certain(root, steps, nil)), true
}

// printOptional prints a chain with one step made optional, which then holds for all that follow.
func (p presence) printOptional(root ast.Expr, steps []step, optional int) string {
	var text strings.Builder
	text.WriteString(enclose(p.print(root), operators.Index))
	for i, s := range steps {
		mark := ""
		if i == optional || s.optional {
			mark = "?"
		}
		switch {
		case s.index != nil:
			text.WriteString("[" + mark + p.print(s.index) + "]")
		case strings.ContainsAny(s.key, "-./ "):
			text.WriteString("." + mark + "`" + s.key + "`")
		default:
			text.WriteString("." + mark + s.key)
		}
	}
	return text.String()
}

// resourceAt returns the resource that a node names, or nil.
func (p presence) resourceAt(node ast.Expr, locals []string) *resource {
	if slices.Contains(locals, node.AsIdent()) {
		return nil
	}
	return p.definition.resource(node.AsIdent())
}

// certain counts the leading steps that always find a value.
func (p presence) certain(root ast.Expr, steps []step, locals []string) int {
	switch {
	case root.AsIdent() == instanceVariable && !slices.Contains(locals, instanceVariable):
		return p.definition.certainInInstance(steps)
	case p.resourceAt(root, locals) != nil || slices.Contains(p.objects, root.AsIdent()):
		return certainInObject(steps)
	default:
		return 0
	}
}

// certainInObject counts the leading steps that find a value in every object.
func certainInObject(steps []step) int {
	switch {
	case startsWith(steps, "metadata", "name"):
		return 2
	case startsWith(steps, "metadata"):
		return 1
	default:
		return 0
	}
}
