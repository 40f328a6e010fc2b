package builtin

import (
	"slices"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

var sequenceMethods = tableOf(map[string]Function{
	"count": define(countItems, "value", required),
	"index": define(indexOfItem, "value", required, "start", nil, "stop", nil),
})

var listMethods = tableOf(map[string]Function{
	"count":   *sequenceMethods["count"],
	"index":   *sequenceMethods["index"],
	"copy":    define(toList),
	"pop":     define(popItem, "index", int64(-1)),
	"append":  define(edit(appendItem), "object", required),
	"clear":   define(edit(func(*value.Runtime, []any, bound) []any { return nil })),
	"extend":  define(edit(extendItems), "iterable", required),
	"insert":  define(edit(insertItem), "index", required, "object", required),
	"remove":  define(edit(removeItem), "value", required),
	"reverse": define(edit(reverseItems)),
	"sort":    define(edit(sortItems), "key", nil, "reverse", false),
})

var dictMethods = tableOf(map[string]Function{
	"keys":       define(view(value.Keys)),
	"values":     define(view(value.Values)),
	"items":      define(view(value.Items)),
	"get":        define(getKey, "key", required, "default", nil),
	"pop":        define(popKey, "key", required, "default", absent),
	"popitem":    define(popEntry),
	"setdefault": define(setDefault, "key", required, "default", nil),
	"update":     variadic(update),
	"copy":       define(copyDict),
	"clear":      define(clearDict),
	"fromkeys":   define(fromKeys, "iterable", required, "value", nil),
})

func countItems(rt *value.Runtime, v any, args bound) any {
	var n int64
	for item := range rt.All(v) {
		if rt.Equal(item, args[0]) {
			n++
		}
	}
	return n
}

func indexOfItem(rt *value.Runtime, v any, args bound) any {
	span := value.SliceRange(rt.Len(v), args[1], args[2], nil)
	for i := span.Start; i < span.Stop; i++ {
		rt.Step(1)
		if item, _ := rt.Item(v, i); rt.Equal(item, args[0]) {
			return i
		}
	}
	panic(notInList())
}

func notInList() *value.Failure {
	return value.Failf(`the value is not in the list: test for it with "in" first`)
}

// edit returns a method that changes a list in place and returns None.
func edit(change func(rt *value.Runtime, items []any, args bound) []any) func(*value.Runtime, any, bound) any {
	return func(rt *value.Runtime, v any, args bound) any {
		list := v.(*value.List)
		list.SetItems(change(rt, list.Items(), args))
		return nil
	}
}

func appendItem(rt *value.Runtime, items []any, args bound) []any {
	rt.AllocateItems(2)
	return append(items, args[0])
}

func extendItems(rt *value.Runtime, items []any, args bound) []any {
	return append(items, rt.Collect(args[0])...)
}

func insertItem(rt *value.Runtime, items []any, args bound) []any {
	at := int(value.SliceRange(int64(len(items)), value.NeedInt(args[0], "the index"), nil, nil).Start)
	rt.AllocateItems(2)
	rt.Step((len(items) - at) / itemsMovedPerStep)
	return slices.Insert(items, at, args[1])
}

const itemsMovedPerStep = 16

func removeItem(rt *value.Runtime, items []any, args bound) []any {
	rt.Step(len(items))
	i := slices.IndexFunc(items, func(item any) bool { return rt.Equal(item, args[0]) })
	if i < 0 {
		panic(notInList())
	}
	return slices.Delete(items, i, i+1)
}

func reverseItems(rt *value.Runtime, items []any, _ bound) []any {
	rt.Step(len(items) / itemsMovedPerStep)
	slices.Reverse(items)
	return items
}

func sortItems(rt *value.Runtime, items []any, args bound) []any {
	if args[0] != nil {
		panic(value.Failf("a key for sort is not supported: use | sort(attribute=...)"))
	}
	rt.Sort(items, identity, flag(args[1], "reverse"))
	return items
}

func popItem(rt *value.Runtime, v any, args bound) any {
	list, i := v.(*value.List), value.NeedInt(args[0], "the index")
	item, ok := rt.Item(list, i)
	if !ok {
		panic(value.Failf("cannot pop index %d from a list of %d items", i, list.Len()))
	}
	if i < 0 {
		i += list.Len()
	}
	rt.Step(int(list.Len()-i) / itemsMovedPerStep)
	list.SetItems(slices.Delete(list.Items(), int(i), int(i)+1))
	return item
}

func needDict(v any, user string) *value.Dict {
	d, ok := value.Defined(v).(*value.Dict)
	if !ok {
		panic(value.Failf("%s needs a dict, not %s", user, value.TypeName(v)))
	}
	return d
}

func view(kind value.ViewKind) func(*value.Runtime, any, bound) any {
	return func(_ *value.Runtime, v any, _ bound) any { return value.View{Dict: v.(*value.Dict), Kind: kind} }
}

func getKey(rt *value.Runtime, v any, args bound) any {
	if found, ok := v.(*value.Dict).Get(rt, args[0]); ok {
		return found
	}
	return args[1]
}

func popKey(rt *value.Runtime, v any, args bound) any {
	if found, ok := v.(*value.Dict).Delete(rt, args[0]); ok {
		return found
	}
	if is[marker](args[1]) {
		panic(value.Failf("the dict has no key %s: give pop a default", value.Quoted(rt.Str(args[0]))))
	}
	return args[1]
}

func popEntry(rt *value.Runtime, v any, _ bound) any {
	d := v.(*value.Dict)
	if d.Len() == 0 {
		panic(value.Failf("cannot pop an item from an empty dict"))
	}
	e := d.Entries()[d.Len()-1]
	d.Delete(rt, e.Key)
	return rt.NewTuple(e.Key, e.Value)
}

func setDefault(rt *value.Runtime, v any, args bound) any {
	d := v.(*value.Dict)
	if found, ok := d.Get(rt, args[0]); ok {
		return found
	}
	d.Set(rt, args[0], args[1])
	return args[1]
}

func update(rt *value.Runtime, v any, args value.Args) any {
	d := v.(*value.Dict)
	if len(args.Positional) > 1 {
		panic(value.Failf("a dict is built or updated from one dict or list of pairs: pass a second dict with **"))
	}
	for _, source := range args.Positional {
		if other, ok := value.Defined(source).(*value.Dict); ok {
			for _, e := range other.Entries() {
				rt.Step(1)
				d.Set(rt, e.Key, e.Value)
			}
			continue
		}
		for item := range rt.All(source) {
			pair := rt.Unpack(item, 2)
			d.Set(rt, pair[0], pair[1])
		}
	}
	for i, name := range args.Names {
		d.Set(rt, name, args.Named[i])
	}
	return nil
}

func newDict(rt *value.Runtime, args value.Args) *value.Dict {
	d := rt.NewDict()
	update(rt, d, args)
	return d
}

func copyDict(rt *value.Runtime, v any, _ bound) any {
	return newDict(rt, value.Args{Positional: []any{v}})
}

func clearDict(_ *value.Runtime, v any, _ bound) any {
	v.(*value.Dict).Clear()
	return nil
}

func fromKeys(rt *value.Runtime, _ any, args bound) any {
	d := rt.NewDict()
	for key := range rt.All(args[0]) {
		d.Set(rt, key, args[1])
	}
	return d
}
