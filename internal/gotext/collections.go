package gotext

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/mitchellh/copystructure"
)

// keys and values are sorted by key, so that renders repeat.
func keys(dicts ...map[string]any) []string {
	all := []string{}
	for _, dict := range dicts {
		all = append(all, slices.Sorted(maps.Keys(dict))...)
	}
	return all
}

func values(dict map[string]any) []any {
	all := make([]any, 0, len(dict))
	for _, key := range keys(dict) {
		all = append(all, dict[key])
	}
	return all
}

// sortCopy keeps sprig from sorting a list of strings in place.
func sortCopy(sort func(any) []string) func(any) []string {
	return func(list any) []string {
		if texts, ok := list.([]string); ok {
			list = slices.Clone(texts)
		}
		return sort(list)
	}
}

// set may make a dict contain itself, as some charts do. That is an error only when something
// walks the dict.
func set(g *Guard, dict map[string]any, key string, value any) (map[string]any, error) {
	if dict == nil {
		return nil, errors.New("the dict is missing or null: give it a default")
	}
	dict[key] = value
	return dict, g.spend(entryBytes)
}

// guardMerge merges one source at a time. Where a map occurs twice, a merge can
// close a cycle and then follow it for ever, so it gets a copy of the source.
func guardMerge(merge any) any {
	return func(g *Guard, target map[string]any, sources ...map[string]any) (any, error) {
		for _, source := range sources {
			size := extent{maps: map[uintptr]bool{}}
			if err := size.add(source); err != nil {
				return nil, g.stop(err)
			}
			if err := errors.Join(g.spend(size.nodes*entryBytes/2), g.check()); err != nil {
				return nil, g.Err()
			}
			if err := size.add(target); err != nil {
				return nil, g.stop(err)
			}
			if size.shared && source != nil {
				source = copystructure.Must(copystructure.Copy(source)).(map[string]any)
			}
			out := reflect.ValueOf(merge).Call([]reflect.Value{reflect.ValueOf(target), reflect.ValueOf(source)})
			if len(out) == 2 && !out[1].IsNil() {
				return nil, out[1].Interface().(error)
			}
			merged, ok := out[0].Interface().(map[string]any)
			if !ok {
				return out[0].Interface(), nil
			}
			target = merged
		}
		return target, nil
	}
}

// uniq and without take quadratic time, so they check the deadline as they go.
func uniq(g *Guard, list any) ([]any, error) {
	return filter(g, list, func(kept []any) []any { return kept })
}

func without(g *Guard, list any, omitted ...any) ([]any, error) {
	return filter(g, list, func([]any) []any { return omitted })
}

func filter(g *Guard, list any, unwanted func(kept []any) []any) ([]any, error) {
	v := reflect.ValueOf(list)
	if v.Kind() != reflect.Slice && v.Kind() != reflect.Array {
		return nil, fmt.Errorf("want a list, got %T", list)
	}
	kept := []any{}
	for i := range v.Len() {
		if err := g.check(); err != nil {
			return nil, err
		}
		item := v.Index(i).Interface()
		if !slices.ContainsFunc(unwanted(kept), func(other any) bool { return same(item, other) }) {
			kept = append(kept, item)
		}
	}
	return kept, nil
}

func has(wanted, list any) (bool, error) {
	if list == nil {
		return false, nil
	}
	v := reflect.ValueOf(list)
	if v.Kind() != reflect.Slice && v.Kind() != reflect.Array {
		return false, fmt.Errorf("want a list, got %T", list)
	}
	for i := range v.Len() {
		if same(wanted, v.Index(i).Interface()) {
			return true, nil
		}
	}
	return false, nil
}

// same reports whether two values are equal. It lets a template's 80, an int, match the
// input's 80, an int64.
func same(a, b any) bool {
	if x, y := reflect.ValueOf(a), reflect.ValueOf(b); x.CanInt() && y.CanInt() {
		return x.Int() == y.Int()
	}
	return reflect.DeepEqual(a, b)
}

// equal replaces text/template's eq, whose error message would never finish printing a dict
// that contains itself.
func equal(first any, others ...any) (bool, error) {
	if len(others) == 0 {
		return false, errors.New("missing argument for comparison")
	}
	for _, other := range others {
		if found, err := equalPair(reflect.ValueOf(first), reflect.ValueOf(other)); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func notEqual(a, b any) (bool, error) {
	found, err := equal(a, b)
	return !found, err
}

func equalPair(a, b reflect.Value) (bool, error) {
	switch {
	case !a.IsValid() || !b.IsValid():
		return isNil(a) && isNil(b), nil
	case a.CanInt() && b.CanInt():
		return a.Int() == b.Int(), nil
	case a.CanUint() && b.CanUint():
		return a.Uint() == b.Uint(), nil
	case a.CanInt() && b.CanUint():
		return a.Int() >= 0 && uint64(a.Int()) == b.Uint(), nil
	case a.CanUint() && b.CanInt():
		return equalPair(b, a)
	case a.CanFloat() && b.CanFloat():
		return a.Float() == b.Float(), nil
	case a.Kind() != b.Kind():
		return false, fmt.Errorf("incompatible types for comparison: %s and %s", a.Type(), b.Type())
	case a.Kind() == reflect.String:
		return a.String() == b.String(), nil
	case isNil(a) || isNil(b):
		return isNil(a) == isNil(b), nil
	case !a.Comparable() || !b.Comparable():
		return false, fmt.Errorf("values of type %s cannot be compared: use deepEqual", b.Type())
	}
	return a.Equal(b), nil
}

func isNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Map, reflect.Slice, reflect.Pointer:
		return v.IsNil()
	default:
		return !v.IsValid()
	}
}
