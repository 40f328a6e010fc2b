package render

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"text/template"

	"github.com/segue-project/segue/internal/gotext"
)

// exponentFrom is the least float64 that a template prints with an exponent.
const exponentFrom = 1_000_000

// adaptNumbers reconciles two worlds. Charts expect the float64 that Helm makes of
// every number in YAML, and write "gt .Values.replicas 1.0". The input has int64,
// which prints as it should.
func adaptNumbers(funcs template.FuncMap) {
	for name, holds := range map[string]func(int) bool{
		"lt": func(order int) bool { return order < 0 },
		"le": func(order int) bool { return order <= 0 },
		"gt": func(order int) bool { return order > 0 },
		"ge": func(order int) bool { return order >= 0 },
	} {
		funcs[name] = func(a, b any) (bool, error) {
			order, err := compare(a, b)
			return holds(order), err
		}
	}
	for name, whenEqual := range map[string]bool{"eq": true, "ne": false} {
		if plain, used := funcs[name].(gotext.Func); used {
			funcs[name] = func(args ...any) (any, error) {
				if len(args) < 2 || slices.ContainsFunc(args, func(arg any) bool { return number(arg) == nil }) {
					return plain(args...)
				}
				first := number(args[0])
				return slices.ContainsFunc(args[1:], func(arg any) bool { return first.Cmp(number(arg)) == 0 }) == whenEqual, nil
			}
		}
	}
	for _, name := range []string{"fromYaml", "fromYamlArray", "fromJson", "fromJsonArray", "mustFromJson"} {
		if decode, used := funcs[name].(gotext.Func); used {
			funcs[name] = func(args ...any) (any, error) {
				value, err := decode(args...)
				return smallAsFloat(value), err
			}
		}
	}
}

// number returns the exact value of a number of any type, or nil.
func number(value any) *big.Float {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return new(big.Float).SetInt64(v.Int())
	case v.CanUint():
		return new(big.Float).SetUint64(v.Uint())
	case v.CanFloat() && !math.IsNaN(v.Float()):
		return big.NewFloat(v.Float())
	default:
		return nil
	}
}

func compare(a, b any) (int, error) {
	if x, y := number(a), number(b); x != nil && y != nil {
		return x.Cmp(y), nil
	}
	if x, y := reflect.ValueOf(a), reflect.ValueOf(b); x.Kind() == reflect.String && y.Kind() == reflect.String {
		return cmp.Compare(x.String(), y.String()), nil
	}
	return 0, fmt.Errorf("incompatible types for comparison: %T and %T", a, b)
}

// smallAsFloat gives decoded numbers Helm's type, where that does not change how
// they print. It changes its argument.
func smallAsFloat(value any) any {
	switch value := value.(type) {
	case int64:
		if -exponentFrom < value && value < exponentFrom {
			return float64(value)
		}
	case []any:
		for i, item := range value {
			value[i] = smallAsFloat(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = smallAsFloat(item)
		}
	}
	return value
}
