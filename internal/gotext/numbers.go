package gotext

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"text/template"
)

// MixNumbers lets a Guard's functions take an integer for a float. The input has an
// int64 wherever a number is whole, also in a float field, and charts write
// "gt .Values.replicas 1.0".
func MixNumbers(funcs template.FuncMap) {
	if plain, used := funcs["printf"].(Func); used {
		funcs["printf"] = Func(func(args ...any) (any, error) { return plain(floatsForVerbs(args)...) })
	}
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
		if plain, used := funcs[name].(Func); used {
			funcs[name] = func(args ...any) (any, error) {
				if len(args) < 2 || slices.ContainsFunc(args, func(arg any) bool { return exactNumber(arg) == nil }) {
					return plain(args...)
				}
				first := exactNumber(args[0])
				return slices.ContainsFunc(args[1:], func(arg any) bool { return first.Cmp(exactNumber(arg)) == 0 }) == whenEqual, nil
			}
		}
	}
}

// exactNumber returns the exact value of a number of any type, or nil.
func exactNumber(value any) *big.Float {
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
	if x, y := exactNumber(a), exactNumber(b); x != nil && y != nil {
		return x.Cmp(y), nil
	}
	if x, y := reflect.ValueOf(a), reflect.ValueOf(b); x.Kind() == reflect.String && y.Kind() == reflect.String {
		return cmp.Compare(x.String(), y.String()), nil
	}
	return 0, fmt.Errorf("incompatible types for comparison: %T and %T", a, b)
}

var verb = regexp.MustCompile(`%[-+# 0-9.]*.`)

// floatsForVerbs converts, in place, the int64 arguments of printf that its format prints as floats.
func floatsForVerbs(args []any) []any {
	if len(args) < 2 {
		return args
	}
	format, _ := args[0].(string)
	for i := 1; i < len(args); {
		at := verb.FindStringIndex(format)
		if at == nil {
			break
		}
		letter := format[at[1]-1]
		format = format[at[1]:]
		switch letter {
		case '%':
			continue
		case '*', '[':
			return args // the verbs no longer take one argument each
		case 'e', 'E', 'f', 'F', 'g', 'G':
			if whole, ok := args[i].(int64); ok {
				args[i] = float64(whole)
			}
		}
		i++
	}
	return args
}
