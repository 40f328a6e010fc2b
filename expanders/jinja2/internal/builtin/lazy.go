package builtin

import (
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// The filters in this file return a value.Iterator. As in Python, they look at
// their subject and arguments only when the first item is needed.

// itemsOrNothing iterates over v, where anything false counts as empty.
func itemsOrNothing(rt *value.Runtime, v any) value.Next {
	if !value.Truth(v) {
		v = ""
	}
	return rt.Iterate(v)
}

func where(next value.Next, keep func(any) bool) value.Next {
	return func() (any, bool) {
		for {
			if item, ok := next(); !ok || keep(item) {
				return item, ok
			}
		}
	}
}

// retain charges for arguments that outlive their call.
func retain(rt *value.Runtime, args value.Args) {
	rt.AllocateItems(len(args.Positional) + len(args.Named))
}

func mapFilter(rt *value.Runtime, v any, args value.Args) any {
	retain(rt, args)
	return rt.NewIterator(func() value.Next {
		next := itemsOrNothing(rt, v)
		if !value.Truth(v) {
			return next
		}
		convert := mapper(rt, args)
		return func() (any, bool) {
			item, ok := next()
			if !ok {
				return nil, false
			}
			return convert(item), true
		}
	})
}

var mapByAttribute = tableOf(map[string]Function{
	"map": define(func(rt *value.Runtime, _ any, args bound) any { return getter(rt, args[0], args[1]) },
		"attribute", required, "default", nil),
})["map"]

func mapper(rt *value.Runtime, args value.Args) func(any) any {
	if len(args.Positional) == 0 {
		return mapByAttribute.Call(rt, nil, args).(func(any) any)
	}
	name := args.Positional[0]
	args.Positional = args.Positional[1:]
	return func(item any) any { return filters.need("filter", name).Call(rt, item, args) }
}

// selection is select, reject, selectattr or rejectattr.
type selection struct{ keep, byAttribute bool }

func (s selection) run(rt *value.Runtime, v any, args value.Args) any {
	retain(rt, args)
	return rt.NewIterator(func() value.Next {
		next, get := itemsOrNothing(rt, v), identity
		if s.byAttribute && value.Truth(v) {
			if len(args.Positional) == 0 {
				panic(value.Failf("selectattr and rejectattr need the name of an attribute"))
			}
			get = getter(rt, args.Positional[0], nil)
			args.Positional = args.Positional[1:]
		}
		if len(args.Positional) == 0 {
			return where(next, func(item any) bool { return value.Truth(get(item)) == s.keep })
		}
		name := args.Positional[0]
		args.Positional = args.Positional[1:]
		return where(next, func(item any) bool {
			return value.Truth(tests.need("test", name).Call(rt, get(item), args)) == s.keep
		})
	})
}

func unique(rt *value.Runtime, v any, args bound) any {
	return rt.NewIterator(func() value.Next {
		key, seen := sortKey(rt, args[1], nil, args[0]), rt.NewDict()
		return where(rt.Iterate(v), func(item any) bool {
			before := seen.Len()
			seen.Set(rt, key(item), nil)
			return seen.Len() > before
		})
	})
}

func itemsFilter(rt *value.Runtime, v any, _ bound) any {
	return rt.NewIterator(func() value.Next {
		if value.IsUndefined(v) {
			return rt.Iterate(v)
		}
		return rt.Iterate(value.View{Dict: needDict(v, "items"), Kind: value.Items})
	})
}

func batch(rt *value.Runtime, v any, args bound) any {
	return rt.NewIterator(func() value.Next {
		size, next := value.NeedInt(args[0], "the size of a batch"), rt.Iterate(v)
		if size <= 0 {
			panic(value.Failf("the size of a batch must be positive"))
		}
		return func() (any, bool) {
			var row []any
			for int64(len(row)) < size {
				item, ok := next()
				if !ok && (row == nil || args[1] == nil) {
					break
				}
				if !ok {
					item = args[1]
				}
				rt.AllocateItems(1)
				row = append(row, item)
			}
			return rt.NewList(row), row != nil
		}
	})
}

func sliceFilter(rt *value.Runtime, v any, args bound) any {
	return rt.NewIterator(func() value.Next {
		count, items := int(value.NeedInt(args[0], "the number of slices")), rt.Collect(v)
		if count == 0 {
			panic(value.Failf("the number of slices cannot be zero"))
		}
		size, longer, i := len(items)/count, len(items)%count, 0
		return func() (any, bool) {
			i++
			if i > count {
				return nil, false
			}
			n := size
			if i <= longer {
				n++
			}
			column := slices.Clone(items[:n])
			items = items[n:]
			if i > longer && args[1] != nil {
				column = append(column, args[1])
			}
			return rt.NewList(column), true
		}
	})
}
