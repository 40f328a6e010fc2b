package value

import (
	"math"
	"unicode/utf8"
)

// List is a Python list.
type List struct {
	// source is an input list, until its items are first needed.
	source []any
	items  []any
	// input is the list of the input that the List was made from, or nil.
	input []any
}

// NewList charges for items and makes them a list.
func (rt *Runtime) NewList(items []any) *List {
	rt.Allocate(1, objectSize+len(items)*itemSize)
	return &List{items: items}
}

// ListOf makes a list of items that are already charged for.
func ListOf(items []any) *List { return &List{items: items} }

// Len returns the number of items.
func (l *List) Len() int64 { return int64(len(l.source) + len(l.items)) }

// Items returns the list's own slice, which is never the input's.
func (l *List) Items() []any {
	if l.source != nil {
		l.items = make([]any, len(l.source))
		for i, v := range l.source {
			l.items[i] = FromInput(v)
		}
		l.source = nil
	}
	return l.items
}

// SetItems replaces the items.
func (l *List) SetItems(items []any) {
	l.source = nil
	l.items = items
}

// Tuple is a Python tuple.
type Tuple struct {
	Items []any
	// Group marks a result of groupby, whose items are also .grouper and .list.
	Group bool
}

// NewTuple charges for items and makes them a tuple.
func (rt *Runtime) NewTuple(items ...any) *Tuple {
	rt.Allocate(1, (1+len(items))*itemSize)
	return &Tuple{Items: items}
}

// Len returns the number of items.
func (t *Tuple) Len() int64 { return int64(len(t.Items)) }

// Range is a Python range. It holds no items, so its size costs nothing.
type Range struct{ Start, Stop, Step int64 }

// Len returns the number of items.
func (r Range) Len() int64 {
	var n uint64
	switch {
	case r.Step > 0 && r.Start < r.Stop:
		n = (uint64(r.Stop-r.Start)-1)/uint64(r.Step) + 1
	case r.Step < 0 && r.Start > r.Stop:
		n = (uint64(r.Start-r.Stop)-1)/uint64(-r.Step) + 1
	}
	if n > math.MaxInt64 {
		panic(overflow())
	}
	return int64(n)
}

// Len returns the length of v, in characters for a string.
func (rt *Runtime) Len(v any) int64 {
	if s, ok := AsString(v); ok {
		rt.Scan(s)
		return int64(utf8.RuneCountInString(s))
	}
	switch v := v.(type) {
	case Sized:
		return v.Len()
	case *Undefined:
		v.mayBeEmpty()
		return 0
	default:
		panic(Failf("%s has no length", TypeName(v)))
	}
}

// Item returns v[key] for a dict, or for a sequence and an integer.
func (rt *Runtime) Item(v, key any) (any, bool) {
	if d, ok := v.(*Dict); ok {
		if !hashable(key) {
			return nil, false
		}
		return d.Get(rt, key)
	}
	i, ok := AsInt(key)
	if !ok || !IsSequence(v) {
		return nil, false
	}
	n := rt.Len(v)
	if i < 0 {
		i += n
	}
	if i < 0 || i >= n {
		return nil, false
	}
	switch x := v.(type) {
	case *List:
		return x.Items()[i], true
	case *Tuple:
		return x.Items[i], true
	case Range:
		return x.Start + i*x.Step, true
	default:
		s, _ := AsString(v)
		return Like(v, Substring(s, i, i+1)), true
	}
}

// IsSequence reports whether v can be indexed by position.
func IsSequence(v any) bool {
	switch v.(type) {
	case string, Markup, *List, *Tuple, Range:
		return true
	default:
		return false
	}
}

// Substring returns the characters of s from start up to stop.
func Substring(s string, start, stop int64) string {
	s = s[byteOffset(s, start):]
	return s[:byteOffset(s, stop-start)]
}

func byteOffset(s string, characters int64) int {
	for i := range s {
		if characters <= 0 {
			return i
		}
		characters--
	}
	return len(s)
}

// Slice returns v[start:stop:step], where nil is an omitted bound.
func (rt *Runtime) Slice(v, start, stop, step any) any {
	if !IsSequence(Defined(v)) {
		panic(Failf("cannot slice %s", TypeName(v)))
	}
	span := SliceRange(rt.Len(v), start, stop, step)
	switch x := v.(type) {
	case *List:
		return rt.NewList(pick(x.Items(), span))
	case *Tuple:
		return rt.NewTuple(pick(x.Items, span)...)
	case Range:
		at := func(i int64) int64 { return addInt(x.Start, multiplyInt(i, x.Step)) }
		return Range{at(span.Start), at(span.Stop), multiplyInt(x.Step, span.Step)}
	}
	s, _ := AsString(v)
	if span.Step == 1 {
		return Like(v, Substring(s, span.Start, span.Stop))
	}
	rt.Allocate(int64(len(s)), 2*utf8.UTFMax)
	return Like(v, string(pick([]rune(s), span)))
}

// SliceRange returns the positions that a slice selects from length items.
func SliceRange(length int64, start, stop, step any) Range {
	r := Range{Start: 0, Stop: length, Step: 1}
	if step != nil {
		r.Step = NeedInt(step, "the step of a slice")
	}
	low, high := int64(0), length
	switch {
	case r.Step == 0:
		panic(Failf("the step of a slice cannot be zero"))
	case r.Step < 0:
		low, high = -1, length-1
		r.Start, r.Stop = high, low
	}
	bound := func(v any, omitted int64) int64 {
		if v == nil {
			return omitted
		}
		i := NeedInt(v, "the bound of a slice")
		if i < 0 {
			i += length
		}
		return max(low, min(i, high))
	}
	return Range{bound(start, r.Start), bound(stop, r.Stop), r.Step}
}

func pick[T any](items []T, span Range) []T {
	picked := make([]T, span.Len())
	for i := range picked {
		picked[i] = items[span.Start+int64(i)*span.Step]
	}
	return picked
}
