package expr

import (
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/segue-project/segue/internal/fieldpath"
)

// access is one of a.b, a.?b, has(a.b), a[b] and a[?b].
type access struct {
	operand ast.Expr
	// step is known only if constant is set.
	step     fieldpath.Step
	constant bool
	// optional says that the result is not simply the value at the step.
	optional bool
}

func asAccess(node ast.Expr) (access, bool) {
	if node.Kind() == ast.SelectKind {
		selection := node.AsSelect()
		step := fieldpath.Step{Key: selection.FieldName()}
		return access{operand: selection.Operand(), step: step, constant: true, optional: selection.IsTestOnly()}, true
	}
	call := node.AsCall()
	name := call.FunctionName()
	if name != operators.Index && name != operators.OptIndex && name != operators.OptSelect {
		return access{}, false
	}
	result := access{operand: call.Args()[0], optional: name != operators.Index}
	switch key := call.Args()[1].AsLiteral().(type) {
	case types.String:
		result.step = fieldpath.Step{Key: string(key)}
		result.constant = true
	case types.Int:
		result.step = fieldpath.Step{Index: int(key), InList: true}
		result.constant = true
	}
	return result, true
}

// constantPath returns the path that node spells, starting with its variable,
// or nil if it is anything more. It also says whether any step is optional.
func constantPath(node ast.Expr) (path fieldpath.Path, optional bool) {
	if node.Kind() == ast.IdentKind {
		return fieldpath.Path{{Key: variableName(node)}}, false
	}
	access, ok := asAccess(node)
	if !ok || !access.constant {
		return nil, false
	}
	path, optional = constantPath(access.operand)
	if path == nil {
		return nil, false
	}
	return append(path, access.step), optional || access.optional
}

// variableName drops the dot with which CEL reaches past a local variable.
func variableName(ident ast.Expr) string {
	return strings.TrimPrefix(ident.AsIdent(), ".")
}

// findNode returns the node with an ID, or nil.
func findNode(root ast.Expr, id int64) ast.Expr {
	var found ast.Expr
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(node ast.Expr) {
		if node.ID() == id {
			found = node
		}
	}))
	return found
}

// findCall returns the first call of a function, or nil.
func findCall(root ast.Expr, function string) ast.Expr {
	var found ast.Expr
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(node ast.Expr) {
		if found == nil && node.AsCall().FunctionName() == function {
			found = node
		}
	}))
	return found
}
