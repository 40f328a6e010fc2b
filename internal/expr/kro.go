package expr

import (
	"errors"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/kubernetes-sigs/kro/pkg/cel/library"
	"github.com/kubernetes-sigs/kro/pkg/cel/sentinels"
)

const (
	omitName         = "omit"
	deepMergeName    = "deepMerge"
	seededStringName = "random.seededString"
)

var errMisplacedOmit = errors.New("omit() leaves out a field or list item of an object, so it must be the whole value of one; " +
	"here, use an empty or default value")

// kroFunctions are the libraries of kro that Segue uses as they are. kro's JSON library is not
// among them, because it decodes integers as doubles and bounds nothing.
func kroFunctions() cel.EnvOption {
	return together(library.Hash(), library.Random(), library.Maps(), library.Lists(), library.Omit())
}

// together joins several options into one.
func together(options ...cel.EnvOption) cel.EnvOption {
	return func(env *cel.Env) (*cel.Env, error) {
		for _, option := range options {
			var err error
			env, err = option(env)
			if err != nil {
				return nil, err
			}
		}
		return env, nil
	}
}

// isOmit says whether a value is the result of omit().
func isOmit(value ref.Val) bool { return sentinels.IsOmit(value.Value()) }

// refuseOmit returns an error if the expression calls omit(), which only a Template may.
func (p *program) refuseOmit() *Error {
	if call := findCall(p.checked.NativeRep().Expr(), omitName); call != nil {
		return p.errorAt(call, errMisplacedOmit)
	}
	return nil
}

// kroCallCost returns the cost of a call to one of kroFunctions, which declare none.
func kroCallCost(function string, args []ref.Val, result ref.Val) (cost int, found bool) {
	switch function {
	case "hash.fnv64a", "hash.sha256", "hash.md5":
		return weigh(args[0], costBudget), true
	case "random.seededInt":
		return weigh(args[2], costBudget), true
	case seededStringName:
		return weigh(args[1], costBudget) + weigh(result, costBudget), true
	case "merge", "lists.setAtIndex", "lists.insertAtIndex", "lists.removeAtIndex":
		return 1 + sizeOf(result), true
	case deepMergeName:
		return estimateDeepMerge(args), true
	default:
		return 0, false
	}
}

func estimateSeededString(args []ref.Val) int {
	length, _ := args[0].(types.Int)
	return int(length / bytesPerCost)
}

// estimateListCopy guards against a list that is long without having cost much: + only links
// its operands.
func estimateListCopy(args []ref.Val) int { return sizeOf(args[0]) }

func estimateDeepMerge(args []ref.Val) int { return countMerged(args[0], args[1], costBudget) }

// countMerged counts the entries that a deep merge copies, and stops once past most.
func countMerged(left, right ref.Val, most int) int {
	base, baseIsMap := left.(traits.Mapper)
	over, overIsMap := right.(traits.Mapper)
	if !baseIsMap || !overIsMap {
		return 0
	}
	count := 1 + sizeOf(base) + sizeOf(over)
	for it := over.Iterator(); count <= most && it.HasNext() == types.True; {
		key := it.Next()
		if inBase, found := base.Find(key); found {
			count += countMerged(inBase, over.Get(key), most-count)
		}
	}
	return count
}
