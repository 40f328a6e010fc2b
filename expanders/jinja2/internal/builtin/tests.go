package builtin

import "github.com/segue-project/segue/expanders/jinja2/internal/value"

func testTable() table {
	return tableOf(map[string]Function{
		"defined":   predicate(func(v any) bool { return !value.IsUndefined(v) }),
		"undefined": predicate(value.IsUndefined),
		"none":      predicate(func(v any) bool { return v == nil }),
		"true":      predicate(func(v any) bool { return is[bool](v) && value.Truth(v) }),
		"false":     predicate(func(v any) bool { return is[bool](v) && !value.Truth(v) }),
		"boolean":   predicate(is[bool]),
		"integer":   predicate(is[int64]),
		"float":     predicate(is[float64]),
		"number":    predicate(func(v any) bool { return is[bool](v) || is[int64](v) || is[float64](v) }),
		"string":    predicate(isString),
		"escaped":   predicate(value.IsMarkup),
		"mapping":   predicate(is[*value.Dict]),
		"iterable":  predicate(func(v any) bool { return value.IsIterable(v) || is[value.Sized](v) }),
		"callable":  predicate(func(v any) bool { return is[value.Callable](v) || value.IsUndefined(v) }),
		"sequence": predicate(func(v any) bool {
			return value.IsSequence(v) || is[*value.Dict](v) || value.IsUndefined(v)
		}),

		"filter": define(func(_ *value.Runtime, v any, _ bound) any { return filters.has(v) }),
		"test":   define(func(_ *value.Runtime, v any, _ bound) any { return tests.has(v) }),
		"lower":  define(textTest(isLower)),
		"upper":  define(textTest(isUpper)),
		"sameas": define(sameAs, "other", required),

		"odd":  define(func(rt *value.Runtime, v any, _ bound) any { return leaves(rt, v, int64(2), 1) }),
		"even": define(func(rt *value.Runtime, v any, _ bound) any { return leaves(rt, v, int64(2), 0) }),
		"divisibleby": define(func(rt *value.Runtime, v any, args bound) any { return leaves(rt, v, args[0], 0) },
			"num", required),

		"in":               comparison("in", "seq"),
		"== eq equalto":    comparison("==", "other"),
		"!= ne":            comparison("!=", "other"),
		"> gt greaterthan": comparison(">", "other"),
		">= ge":            comparison(">=", "other"),
		"< lt lessthan":    comparison("<", "other"),
		"<= le":            comparison("<=", "other"),
	})
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func isString(v any) bool { return is[string](v) || value.IsMarkup(v) }

func (t table) has(v any) bool {
	if is[*value.List](v) || is[*value.Dict](v) || is[value.View](v) {
		panic(value.Failf("%s cannot name a filter or a test", value.TypeName(v)))
	}
	name, _ := value.AsString(v)
	return t[name] != nil
}

func predicate(holds func(any) bool) Function {
	return define(func(_ *value.Runtime, v any, _ bound) any { return holds(v) })
}

func comparison(op, param string) Function {
	holds := value.Comparison(op)
	return define(func(rt *value.Runtime, v any, args bound) any { return holds(rt, v, args[0]) }, param, required)
}

func leaves(rt *value.Runtime, v, divisor any, remainder int64) bool {
	return rt.Equal(rt.Modulo(v, divisor), remainder)
}

// sameAs is Python's "is". Whether two equal strings, floats or large integers
// are one object is an accident there, so that question is refused.
func sameAs(_ *value.Runtime, v any, args bound) any {
	if value.Identity(v) != value.Identity(args[0]) {
		return false
	}
	n, isInt := v.(int64)
	if isString(v) || is[float64](v) || is[value.Range](v) || isInt && (n < -5 || n > 256) {
		panic(value.Failf("sameas has no reliable answer for %s: compare with ==", value.TypeName(v)))
	}
	return true
}
