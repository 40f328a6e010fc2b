package builtin

import (
	"math/rand/v2"
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

func noItem(filter string) any {
	return &value.Undefined{What: "the result of " + filter + " for an empty sequence"}
}

func length(rt *value.Runtime, v any, _ bound) any { return rt.Len(v) }

func toList(rt *value.Runtime, v any, _ bound) any {
	rt.AllocateItems(2)
	return value.ListOf(rt.Collect(v))
}

func first(rt *value.Runtime, v any, _ bound) any {
	if item, ok := rt.Iterate(v)(); ok {
		return item
	}
	return noItem("first")
}

func last(rt *value.Runtime, v any, _ bound) any {
	if is[*value.Iterator](v) {
		panic(value.Failf("last cannot read %s", value.TypeName(v)))
	}
	if !value.IsSequence(v) {
		v = toList(rt, v, bound{})
	}
	if item, ok := rt.Item(v, int64(-1)); ok {
		return item
	}
	return noItem("last")
}

func random(rt *value.Runtime, v any, _ bound) any {
	n := rt.Len(v)
	if n == 0 {
		return noItem("random")
	}
	item, ok := rt.Item(v, rand.Int64N(n))
	if !ok {
		panic(value.Failf("random needs a list or a string, not %s", value.TypeName(v)))
	}
	return item
}

func reverse(rt *value.Runtime, v any, _ bound) any {
	if isString(v) {
		return rt.Slice(v, nil, nil, int64(-1))
	}
	items := rt.Collect(v)
	slices.Reverse(items)
	if is[*value.Iterator](v) {
		return value.ListOf(items)
	}
	return rt.NewIterator(func() value.Next { return rt.Iterate(value.ListOf(items)) })
}

func joinFilter(rt *value.Runtime, v any, args bound) any {
	get, separator := getter(rt, args[1], nil), toString(rt, args[0], bound{})
	if rt.Autoescape {
		items := rt.Collect(v)
		for i, item := range items {
			items[i] = get(item)
		}
		if value.IsMarkup(separator) || slices.ContainsFunc(items, value.IsMarkup) {
			return joinMethod(rt, rt.Escape(separator), bound{value.ListOf(items)})
		}
		v = value.ListOf(items)
		get = identity
	}
	b, between := rt.NewBuilder(), ""
	for item := range rt.All(v) {
		b.Add(between, rt.Str(get(item)))
		between = rt.Str(separator)
	}
	return b.String()
}

func sum(rt *value.Runtime, v any, args bound) any {
	get, total := getter(rt, args[0], nil), args[1]
	if isString(total) {
		panic(value.Failf("sum cannot add strings: use join"))
	}
	for item := range rt.All(v) {
		total = rt.Add(total, get(item))
	}
	return total
}

func extreme(op string) func(*value.Runtime, any, bound) any {
	beats := value.Comparison(op)
	return func(rt *value.Runtime, v any, args bound) any {
		key, next := sortKey(rt, args[1], nil, args[0]), rt.Iterate(v)
		best, ok := next()
		if !ok {
			return noItem("min or max")
		}
		bestKey := key(best)
		for item, ok := next(); ok; item, ok = next() {
			if k := key(item); beats(rt, k, bestKey) {
				best, bestKey = item, k
			}
		}
		return best
	}
}

func sortFilter(rt *value.Runtime, v any, args bound) any {
	paths := []any{args[2]}
	if isString(args[2]) {
		paths = rt.Collect(split(rt, args[2], bound{",", int64(-1)}))
	}
	keys := make([]func(any) any, len(paths))
	for i, path := range paths {
		keys[i] = sortKey(rt, path, nil, args[1])
	}
	items := rt.Collect(v)
	// Even a single key goes in a tuple: equal keys then need no order, as in Python.
	rt.Sort(items, func(item any) any {
		key := rt.NewTuple(make([]any, len(keys))...)
		for i, get := range keys {
			key.Items[i] = get(item)
		}
		return key
	}, flag(args[0], "reverse"))
	return value.ListOf(items)
}

func dictSort(rt *value.Runtime, v any, args bound) any {
	side := slices.Index([]string{"key", "value"}, rt.Str(args[1]))
	if side < 0 {
		panic(value.Failf(`dictsort sorts by "key" or by "value"`))
	}
	pairs := rt.Collect(value.View{Dict: needDict(v, "dictsort"), Kind: value.Items})
	rt.Sort(pairs, sortKey(rt, int64(side), nil, args[0]), flag(args[2], "reverse"))
	return value.ListOf(pairs)
}

func groupBy(rt *value.Runtime, v any, args bound) any {
	key, label := sortKey(rt, args[0], args[1], args[2]), getter(rt, args[0], args[1])
	items := rt.Collect(v)
	rt.Sort(items, key, false)
	var groups []any
	for len(items) > 0 {
		n, shared := 1, key(items[0])
		for n < len(items) && rt.Equal(shared, key(items[n])) {
			n++
		}
		group := rt.NewTuple(label(items[0]), rt.NewList(items[:n:n]))
		group.Group = true
		groups = append(groups, group)
		items = items[n:]
	}
	return rt.NewList(groups)
}
