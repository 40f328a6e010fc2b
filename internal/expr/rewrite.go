package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// stableName is a function that authors cannot spell; only rewrite calls it.
const stableName = "@stable"

// rewriter changes a checked expression where cel-go would evaluate it in a way
// that is not repeatable, not right, or needlessly slow. Existing nodes keep
// their IDs, and so their types and positions.
type rewriter struct {
	ast.ExprFactory
	lastID int64
}

func rewrite(checked *ast.AST) {
	r := &rewriter{ExprFactory: ast.NewExprFactory(), lastID: ast.MaxID(checked)}
	var loops, sums []ast.Expr
	binds := false
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		switch {
		case node.Kind() == ast.ComprehensionKind && node.AsComprehension().IterVar() == "#unused":
			binds = true
		case node.Kind() == ast.ComprehensionKind:
			loops = append(loops, node)
		case node.AsCall().FunctionName() == operators.Add:
			sums = append(sums, node)
		}
	}))
	for _, node := range loops {
		r.rewriteLoop(node)
	}
	if binds {
		for _, node := range sums {
			r.rewriteSum(node)
		}
	}
}

// rewriteLoop sorts the range. Doing it here covers every map, wherever it was
// made, and costs nothing for those that are only indexed.
//
// It also turns the loop's condition c into `true ? c : false`. The cost tracker
// keeps values from every iteration on a stack that it searches at every step,
// which takes quadratic time. After a conditional it cuts that stack back to the
// last value with a branch's ID; here that is the previous iteration's.
func (r *rewriter) rewriteLoop(node ast.Expr) {
	loop := node.AsComprehension()
	id := r.newID()
	condition := r.NewCall(id, operators.Conditional,
		r.NewLiteral(r.newID(), types.True), loop.LoopCondition(), r.NewLiteral(id, types.False))
	node.SetKindCase(r.NewComprehensionTwoVar(node.ID(), r.stable(loop.IterRange()),
		loop.IterVar(), loop.IterVar2(), loop.AccuVar(), loop.AccuInit(), condition, loop.LoopStep(), loop.Result()))
}

// rewriteSum protects the left operand of +. cel.bind holds an empty list as a
// loop's accumulator, to which + would append in place.
func (r *rewriter) rewriteSum(node ast.Expr) {
	operands := node.AsCall().Args()
	if accumulator := strings.HasPrefix(operands[0].AsIdent(), "@"); !accumulator {
		node.SetKindCase(r.NewCall(node.ID(), operators.Add, r.stable(operands[0]), operands[1]))
	}
}

func (r *rewriter) stable(operand ast.Expr) ast.Expr {
	return r.NewCall(r.newID(), stableName, operand)
}

func (r *rewriter) newID() int64 {
	r.lastID++
	return r.lastID
}

func stableFunction() cel.EnvOption {
	return cel.Function(stableName, cel.Overload("stable_dyn", []*cel.Type{cel.DynType}, cel.DynType,
		cel.UnaryBinding(func(value ref.Val) ref.Val {
			switch value := value.(type) {
			case traits.Mapper:
				return sortedMap{value}
			case traits.MutableLister:
				return value.ToImmutableList()
			default:
				return value
			}
		})))
}

// sortedMap iterates in the order of its keys. It hides the Fold method of the
// map inside, so that loops with two variables use Iterator too.
type sortedMap struct {
	traits.Mapper
}

func (m sortedMap) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, sortedKeys(m.Mapper)).Iterator()
}

// sortedKeys orders keys by type, then by value.
func sortedKeys(m traits.Mapper) []ref.Val {
	keys := make([]ref.Val, 0, sizeOf(m))
	for it := m.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if byType := cmp.Compare(a.Type().TypeName(), b.Type().TypeName()); byType != 0 {
			return byType
		}
		if comparer, ok := a.(traits.Comparer); ok {
			order, _ := comparer.Compare(b).(types.Int)
			return int(order)
		}
		return cmp.Compare(types.Format(a), types.Format(b))
	})
	return keys
}
