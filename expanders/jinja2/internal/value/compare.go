package value

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// unordered is the order of NaN and any number.
const unordered = 2

// compareNumbers orders two numbers exactly, also beyond 2^53.
func compareNumbers(a, b any) (order int, ok bool) {
	x, xInt := AsInt(a)
	y, yInt := AsInt(b)
	if xInt && yInt {
		return cmp.Compare(x, y), true
	}
	f, fOK := AsFloat(a)
	g, gOK := AsFloat(b)
	switch {
	case !fOK || !gOK:
		return 0, false
	case math.IsNaN(f) || math.IsNaN(g):
		return unordered, true
	case f != g || xInt == yInt:
		return cmp.Compare(f, g), true
	case xInt && fitsInt(g):
		return cmp.Compare(x, int64(g)), true
	case xInt:
		return -1, true
	case fitsInt(f):
		return cmp.Compare(int64(f), y), true
	default:
		return 1, true
	}
}

// Equal reports whether a == b.
func (rt *Runtime) Equal(a, b any) bool {
	if s, ok := AsString(a); ok {
		t, ok := AsString(b)
		rt.Scan(s[:min(len(s), len(t))])
		return ok && s == t
	}
	if order, ok := compareNumbers(a, b); ok {
		return order == 0
	}
	if a == b {
		return true
	}
	if x, y, ok := sameKindSequences(a, b); ok {
		return len(x) == len(y) && rt.firstDifference(x, y) == len(x)
	}
	switch x := a.(type) {
	case *Undefined:
		return IsUndefined(b)
	case *Dict:
		y, ok := b.(*Dict)
		return ok && rt.equalDicts(x, y)
	case Range:
		y, ok := b.(Range)
		n := x.Len()
		return ok && n == y.Len() && (n == 0 || x.Start == y.Start && (n == 1 || x.Step == y.Step))
	case View:
		y, ok := b.(View)
		return ok && x.Kind != Values && y.Kind != Values && x.Len() == y.Len() &&
			!slices.ContainsFunc(rt.Collect(x), func(item any) bool { return !rt.Contains(y, item) })
	default:
		return false
	}
}

func sameKindSequences(a, b any) (x, y []any, ok bool) {
	switch a := a.(type) {
	case *List:
		if b, ok := b.(*List); ok {
			return a.Items(), b.Items(), true
		}
	case *Tuple:
		if b, ok := b.(*Tuple); ok {
			return a.Items, b.Items, true
		}
	}
	return nil, nil, false
}

func (rt *Runtime) firstDifference(x, y []any) int {
	rt.Enter()
	defer rt.Leave()
	i := 0
	for i < len(x) && i < len(y) && rt.Equal(x[i], y[i]) {
		rt.Step(1)
		i++
	}
	return i
}

func (rt *Runtime) equalDicts(x, y *Dict) bool {
	rt.Enter()
	defer rt.Leave()
	if x.Len() != y.Len() {
		return false
	}
	for _, e := range x.Entries() {
		rt.Step(1)
		if v, ok := y.Get(rt, e.Key); !ok || !rt.Equal(e.Value, v) {
			return false
		}
	}
	return true
}

// order returns -1, 0, 1 or unordered.
func (rt *Runtime) order(a, b any) int {
	if order, ok := compareNumbers(a, b); ok {
		return order
	}
	if s, ok := AsString(a); ok {
		if t, ok := AsString(b); ok {
			rt.Scan(s[:min(len(s), len(t))])
			return strings.Compare(s, t)
		}
	}
	x, y, ok := sameKindSequences(Defined(a), Defined(b))
	if !ok {
		panic(Failf("cannot order %s and %s: convert one, with | int or | string", TypeName(a), TypeName(b)))
	}
	i := rt.firstDifference(x, y)
	if i == len(x) || i == len(y) {
		return cmp.Compare(len(x), len(y))
	}
	rt.Enter()
	defer rt.Leave()
	return rt.order(x[i], y[i])
}

// less reports whether a < b.
func (rt *Runtime) less(a, b any) bool { return rt.order(a, b) == -1 }

// Comparison returns the function for a comparison operator, "in" or "not in".
func Comparison(op string) func(rt *Runtime, a, b any) bool {
	switch op {
	case "==":
		return (*Runtime).Equal
	case "!=":
		return func(rt *Runtime, a, b any) bool { return !rt.Equal(a, b) }
	case "<":
		return (*Runtime).less
	case "<=":
		return func(rt *Runtime, a, b any) bool { return rt.order(a, b) <= 0 }
	case ">":
		return func(rt *Runtime, a, b any) bool { return rt.order(a, b) == 1 }
	case ">=":
		return func(rt *Runtime, a, b any) bool {
			order := rt.order(a, b)
			return order == 0 || order == 1
		}
	case "in":
		return func(rt *Runtime, a, b any) bool { return rt.Contains(b, a) }
	default:
		return func(rt *Runtime, a, b any) bool { return !rt.Contains(b, a) }
	}
}

// Contains reports whether item is in container.
func (rt *Runtime) Contains(container, item any) bool {
	if s, ok := AsString(container); ok {
		rt.Scan(s)
		return strings.Contains(s, NeedString(item, "what is looked for in a string"))
	}
	switch c := container.(type) {
	case *Dict:
		_, ok := c.Get(rt, item)
		return ok
	case View:
		if c.Kind == Keys {
			return rt.Contains(c.Dict, item)
		}
	case Range:
		if n, ok := AsInt(item); ok {
			// n is an item if the range that stops at n is shorter and ends just before it.
			i := Range{c.Start, n, c.Step}.Len()
			return i < c.Len() && c.Start+i*c.Step == n
		}
	}
	if !IsIterable(container) {
		panic(Failf(`"in" needs a list, a dict or a string on its right, not %s`, TypeName(container)))
	}
	for candidate := range rt.All(container) {
		if rt.Equal(candidate, item) {
			return true
		}
	}
	return false
}

// Sort sorts items by key, and keeps the order of equal ones.
func (rt *Runtime) Sort(items []any, key func(any) any, reverse bool) {
	type keyed struct {
		key, item any
		place     int
	}
	rt.AllocateItems(len(items))
	all := make([]keyed, len(items))
	for i, item := range items {
		all[i] = keyed{key(item), item, i}
	}
	slices.SortFunc(all, func(a, b keyed) int {
		rt.Step(1)
		switch order := rt.order(a.key, b.key); {
		case order == unordered:
			panic(Failf("cannot sort NaN"))
		case order == 0:
			return a.place - b.place
		case reverse:
			return -order
		default:
			return order
		}
	})
	for i, k := range all {
		items[i] = k.item
	}
}
