package value

import (
	"iter"
	"unicode/utf8"
)

// Next returns the next item of an iteration, or false at its end.
type Next func() (any, bool)

// Iterator is a Python generator, as filters such as map and select return: it
// computes items on demand, can be read once, has no length and is always true.
type Iterator struct {
	start func() Next
	next  Next
}

// NewIterator returns an Iterator that calls start when its first item is needed.
func (rt *Runtime) NewIterator(start func() Next) *Iterator {
	rt.Allocate(2, objectSize)
	return &Iterator{start: start}
}

func (it *Iterator) advance(rt *Runtime) (any, bool) {
	// A loop can stack any number of iterators on one another.
	rt.Enter()
	defer rt.Leave()
	if it.next == nil {
		it.next = it.start()
	}
	v, ok := it.next()
	if !ok {
		it.next = exhausted
	}
	return v, ok
}

func exhausted() (any, bool) { return nil, false }

// IsIterable reports whether Iterate accepts v.
func IsIterable(v any) bool {
	switch v.(type) {
	case *Dict, View, *Iterator, *Undefined:
		return true
	default:
		return IsSequence(v)
	}
}

// Iterate starts an iteration over v. Each item costs a step.
func (rt *Runtime) Iterate(v any) Next {
	switch v := v.(type) {
	case *List:
		return rt.counted(v.Len, func(i int64) any { return v.Items()[i] })
	case *Tuple:
		return rt.counted(v.Len, func(i int64) any { return v.Items[i] })
	case Range:
		n := v.Len()
		return rt.counted(func() int64 { return n }, func(i int64) any { return v.Start + i*v.Step })
	case *Dict:
		return rt.entries(View{v, Keys})
	case View:
		return rt.entries(v)
	case string:
		return rt.characters(v)
	case Markup:
		return rt.characters(string(v))
	case *Iterator:
		return func() (any, bool) { return v.advance(rt) }
	case *Undefined:
		v.mayBeEmpty()
		return exhausted
	default:
		panic(Failf("cannot loop over %s: a list, a dict, a string or a range is needed", TypeName(v)))
	}
}

// counted asks for the length at each iteration, since a list may change meanwhile.
func (rt *Runtime) counted(length func() int64, at func(int64) any) Next {
	var i int64
	return func() (any, bool) {
		if i >= length() {
			return nil, false
		}
		rt.Step(1)
		i++
		return at(i - 1), true
	}
}

func (rt *Runtime) entries(v View) Next {
	n, i := v.Len(), 0
	return func() (any, bool) {
		if v.Len() != n {
			panic(Failf("a dict changed its size during a loop over it: loop over a copy, made with | list"))
		}
		if int64(i) >= n {
			return nil, false
		}
		rt.Step(1)
		i++
		return v.at(rt, i-1), true
	}
}

func (rt *Runtime) characters(s string) Next {
	return func() (any, bool) {
		if s == "" {
			return nil, false
		}
		rt.Step(1)
		_, size := utf8.DecodeRuneInString(s)
		c := s[:size]
		s = s[size:]
		return c, true
	}
}

// All is Iterate for a range loop.
func (rt *Runtime) All(v any) iter.Seq[any] {
	return func(yield func(any) bool) {
		next := rt.Iterate(v)
		for item, ok := next(); ok && yield(item); {
			item, ok = next()
		}
	}
}

// Collect returns the items of v in a new slice, and charges for them.
func (rt *Runtime) Collect(v any) []any {
	next := rt.Iterate(v)
	if _, lazy := v.(*Iterator); lazy {
		return rt.AppendRest(next, nil)
	}
	n := rt.Len(v)
	rt.Allocate(n, itemSize)
	items := make([]any, n)
	for i := range items {
		items[i], _ = next()
	}
	return items
}

// AppendRest appends the rest of an iteration to items, and charges for it.
func (rt *Runtime) AppendRest(next Next, items []any) []any {
	for item, ok := next(); ok; item, ok = next() {
		rt.AllocateItems(1)
		items = append(items, item)
	}
	return items
}

// Unpack returns the items of v, of which there must be n. The caller must not
// change them.
func (rt *Runtime) Unpack(v any, n int) []any {
	if t, ok := v.(*Tuple); ok && len(t.Items) == n {
		return t.Items
	}
	const hint = "; to loop over a dict's keys and values, use .items()"
	if !IsIterable(v) {
		panic(Failf("cannot unpack %s into %d values", TypeName(v), n))
	}
	items := make([]any, 0, n)
	for item := range rt.All(v) {
		if len(items) == n {
			panic(Failf("cannot unpack %s into %d values: it has more%s", TypeName(v), n, hint))
		}
		items = append(items, item)
	}
	if len(items) < n {
		panic(Failf("cannot unpack %s into %d values: it has %d", TypeName(v), n, len(items)))
	}
	return items
}
