package value

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

const (
	// smallDict is the most entries that are searched without an index.
	smallDict = 8
	entrySize = 128
)

// Entry is a key of a Dict with its value.
type Entry struct {
	Key, Value any
	hash       any
}

// Dict is a Python dict: it keeps insertion order. One that wraps an input map
// answers lookups from that map, and copies it, in sorted order, only when it is
// iterated or changed.
type Dict struct {
	// While source is set, entries holds only the lists and maps that were
	// looked up, so that each keeps its identity and thus its changes.
	source  map[string]any
	entries []Entry
	index   map[any]int
	// input is the map of the input that the Dict was made from, or nil.
	input map[string]any
}

// NewDict returns an empty Dict.
func (rt *Runtime) NewDict() *Dict {
	rt.Allocate(1, objectSize)
	return &Dict{}
}

// Len returns the number of entries.
func (d *Dict) Len() int64 {
	if d.source != nil {
		return int64(len(d.source))
	}
	return int64(len(d.entries))
}

func (d *Dict) find(hash any) int {
	if d.index == nil {
		for i := range d.entries {
			if d.entries[i].hash == hash {
				return i
			}
		}
	} else if i, ok := d.index[hash]; ok {
		return i
	}
	return -1
}

func (d *Dict) add(e Entry) {
	d.entries = append(d.entries, e)
	if d.index != nil {
		d.index[e.hash] = len(d.entries) - 1
	} else {
		d.reindex()
	}
}

func (d *Dict) reindex() {
	d.index = nil
	if len(d.entries) > smallDict {
		d.index = make(map[any]int, len(d.entries))
		for i, e := range d.entries {
			d.index[e.hash] = i
		}
	}
}

// Get returns the value of a key.
func (d *Dict) Get(rt *Runtime, key any) (any, bool) {
	hash := rt.hash(key)
	if i := d.find(hash); i >= 0 {
		return d.entries[i].Value, true
	}
	name, ok := hash.(string)
	if !ok {
		return nil, false
	}
	raw, ok := d.source[name]
	v := FromInput(raw)
	switch v.(type) {
	case *Dict, *List:
		d.add(Entry{hash, v, hash})
	}
	return v, ok
}

// Entries returns the entries in order. The caller must not change them.
func (d *Dict) Entries() []Entry {
	if d.source == nil {
		return d.entries
	}
	all := make([]Entry, len(d.source))
	for i, name := range slices.Sorted(maps.Keys(d.source)) {
		var key any = name
		if seen := d.find(key); seen >= 0 {
			all[i] = d.entries[seen]
		} else {
			all[i] = Entry{key, FromInput(d.source[name]), key}
		}
	}
	d.source = nil
	d.entries = all
	d.reindex()
	return all
}

// Set gives a key a value. A key that exists keeps its place.
func (d *Dict) Set(rt *Runtime, key, v any) {
	entries, hash := d.Entries(), rt.hash(key)
	if i := d.find(hash); i >= 0 {
		entries[i].Value = v
		return
	}
	rt.Allocate(1, entrySize)
	d.add(Entry{key, v, hash})
}

// Delete removes a key and returns its value.
func (d *Dict) Delete(rt *Runtime, key any) (any, bool) {
	entries := d.Entries()
	i := d.find(rt.hash(key))
	if i < 0 {
		return nil, false
	}
	removed := entries[i]
	rt.Step(len(entries) - i)
	d.entries = slices.Delete(entries, i, i+1)
	if d.index != nil {
		delete(d.index, removed.hash)
		for ; i < len(d.entries); i++ {
			d.index[d.entries[i].hash] = i
		}
	}
	return removed.Value, true
}

// Clear removes every entry.
func (d *Dict) Clear() { *d = Dict{} }

type (
	tupleHash     string
	undefinedHash struct{}
)

func hashable(key any) bool {
	switch key.(type) {
	case *List, *Dict, View:
		return false
	default:
		return true
	}
}

// hash returns a comparable Go value that is the same for keys which Python
// finds equal, such as 1, 1.0 and true.
func (rt *Runtime) hash(key any) any {
	switch k := key.(type) {
	case string:
		rt.Scan(k)
	case Markup:
		return rt.hash(string(k))
	case bool:
		n, _ := AsInt(k)
		return n
	case float64:
		if k == math.Trunc(k) && fitsInt(k) {
			return int64(k)
		}
	case *Undefined:
		return undefinedHash{}
	case *Tuple:
		return rt.hashTuple(k)
	case *List, *Dict, View:
		panic(Failf("%s cannot be a key: use a string, a number or a tuple", TypeName(key)))
	}
	return key
}

func (rt *Runtime) hashTuple(t *Tuple) any {
	rt.Enter()
	defer rt.Leave()
	var all strings.Builder
	for _, item := range t.Items {
		format := "%T%v"
		switch item.(type) {
		case Object, *Iterator:
			format = "%T%p"
		}
		hash := rt.hash(item)
		part := rt.Keep(fmt.Sprintf(format, hash, hash))
		fmt.Fprintf(&all, "%d:%s", len(part), part)
	}
	return tupleHash(all.String())
}

// ViewKind says which side of a Dict a View shows.
type ViewKind string

// The kinds of View, by the name of the method that returns each.
const (
	Keys   ViewKind = "keys"
	Values ViewKind = "values"
	Items  ViewKind = "items"
)

// View is the keys, values or items of a Dict. It follows changes to the Dict.
type View struct {
	Dict *Dict
	Kind ViewKind
}

// Len returns the number of entries.
func (v View) Len() int64 { return v.Dict.Len() }

func (v View) at(rt *Runtime, i int) any {
	e := v.Dict.Entries()[i]
	switch v.Kind {
	case Keys:
		return e.Key
	case Values:
		return e.Value
	default:
		return rt.NewTuple(e.Key, e.Value)
	}
}
