package expr

import (
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apiserver/pkg/cel/library"
)

// costBudget is the most that one evaluation of one expression may cost, in
// CEL's units: about one for an operation, a list item or ten bytes of text. It
// equals the API server's limit for a validation rule.
const costBudget = 1_000_000

const bytesPerCost = 10

var errOverBudget = fmt.Errorf("the CEL cost budget of %d for one expression is exceeded; work on less data, or nest fewer loops", costBudget)

// costEstimator adds to the API server's costs what they miss when the types
// of the operands are not known before evaluation.
type costEstimator struct {
	kubernetes library.CostEstimator
}

func (c *costEstimator) CallCost(function, overload string, args []ref.Val, result ref.Val) *uint64 {
	if cost, found := kroCallCost(function, args, result); found {
		return new(uint64(cost))
	}
	switch function {
	case jsonUnmarshalName, yamlUnmarshalName:
		return new(uint64(max(weigh(args[0], costBudget), weigh(result, costBudget))))
	case operators.Add, jsonEncodeName, jsonMarshalName, yamlMarshalName, "format", "base64.encode", "base64.decode", "reverse":
		switch text := result.(type) {
		case types.String:
			return new(uint64(1 + len(text)/bytesPerCost))
		case types.Bytes:
			return new(uint64(1 + len(text)/bytesPerCost))
		}
	}
	return c.kubernetes.CallCost(function, overload, args, result)
}

// estimators predict the cost of the functions whose work can be the product of two inputs.
// CEL charges for a call only after it has returned, and by then these may have exhausted the
// memory.
var estimators = map[string]func(args []ref.Val) int{
	"replace":         estimateReplace,
	"join":            estimateJoin,
	"format":          func(args []ref.Val) int { return weigh(args[1], costBudget) },
	"flatten":         estimateFlatten,
	"distinct":        func(args []ref.Val) int { return sizeOf(args[0]) * sizeOf(args[0]) },
	"sets.contains":   estimatePairs,
	"sets.equivalent": estimatePairs,
	"sets.intersects": estimatePairs,

	deepMergeName:         estimateDeepMerge,
	seededStringName:      estimateSeededString,
	"lists.setAtIndex":    estimateListCopy,
	"lists.insertAtIndex": estimateListCopy,
	"lists.removeAtIndex": estimateListCopy,
}

func estimateReplace(args []ref.Val) int {
	text, _ := args[0].(types.String)
	old, _ := args[1].(types.String)
	replacement, _ := args[2].(types.String)
	count := strings.Count(string(text), string(old))
	if len(args) > 3 {
		if most, ok := args[3].(types.Int); ok && most >= 0 {
			count = min(count, int(most))
		}
	}
	return count * len(replacement) / bytesPerCost
}

func estimateJoin(args []ref.Val) int {
	cost := weigh(args[0], costBudget)
	if len(args) > 1 {
		cost += sizeOf(args[0]) * sizeOf(args[1]) / bytesPerCost
	}
	return cost
}

func estimateFlatten(args []ref.Val) int {
	depth := types.IntOne
	if len(args) > 1 {
		depth, _ = args[1].(types.Int)
	}
	return countItems(args[0], int(depth), costBudget)
}

func estimatePairs(args []ref.Val) int { return sizeOf(args[0]) * sizeOf(args[1]) }

// countItems counts the items of nested lists, and stops once past most.
func countItems(value ref.Val, depth, most int) int {
	list, ok := value.(traits.Lister)
	if !ok || depth < 0 {
		return 1
	}
	count := 1
	for it := list.Iterator(); count <= most && it.HasNext() == types.True; {
		count += countItems(it.Next(), depth-1, most-count)
	}
	return count
}

// weigh returns the cost of writing a value as text, and stops once past most.
func weigh(value ref.Val, most int) int {
	cost := 1
	switch value := value.(type) {
	case types.String:
		cost += len(value) / bytesPerCost
	case traits.Iterable:
		fields, isMap := value.(traits.Mapper)
		for it := value.Iterator(); cost <= most && it.HasNext() == types.True; {
			item := it.Next()
			cost += weigh(item, most-cost)
			if isMap {
				cost += weigh(fields.Get(item), most-cost)
			}
		}
	}
	return cost
}

func sizeOf(value ref.Val) int {
	sizer, ok := value.(traits.Sizer)
	if !ok {
		return 0
	}
	size, _ := sizer.Size().(types.Int)
	return int(size)
}

// guardedBindings returns the implementations of the functions that have an estimator, by
// function name. Each dispatches to the right overload.
var guardedBindings = sync.OnceValues(func() (map[string]*functions.Overload, error) {
	env, err := baseEnv()
	if err != nil {
		return nil, err
	}
	declarations := env.Functions()
	byName := map[string]*functions.Overload{}
	for name := range estimators {
		bindings, err := declarations[name].Bindings()
		if err != nil {
			return nil, fmt.Errorf("loading the CEL function %s: %w", name, err)
		}
		for _, binding := range bindings {
			if binding.Operator == name {
				byName[name] = binding
			}
		}
	}
	return byName, nil
})

// guardCalls is a decorator that rejects a call whose estimated cost is over the budget.
func guardCalls(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok {
		return step, nil
	}
	bindings, err := guardedBindings()
	if err != nil {
		return nil, err
	}
	binding, estimate := bindings[call.Function()], estimators[call.Function()]
	if binding == nil {
		return step, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		switch {
		case estimate(args) > costBudget:
			return types.WrapErr(errOverBudget)
		case len(args) == 1 && binding.Unary != nil:
			return binding.Unary(args[0])
		case len(args) == 2 && binding.Binary != nil:
			return binding.Binary(args[0], args[1])
		default:
			return binding.Function(args...)
		}
	}), nil
}
