package fieldpath

import (
	"maps"
	"slices"
)

// With returns an object that has the value at the path. It copies only the maps
// and lists along the path, and makes the maps that are missing. If the path
// leads past the end of a list or through a value of another type, it returns
// the object as it is, and false.
func (p Path) With(object map[string]any, value any) (map[string]any, bool) {
	changed, ok := p.with(object, value)
	if fields, isMap := changed.(map[string]any); ok && isMap {
		return fields, true
	}
	return object, false
}

func (p Path) with(container, value any) (any, bool) {
	if len(p) == 0 {
		return value, true
	}
	step, rest := p[0], p[1:]
	if step.InList {
		list, _ := container.([]any)
		if step.Index < 0 || step.Index >= len(list) {
			return nil, false
		}
		item, ok := rest.with(list[step.Index], value)
		list = slices.Clone(list)
		list[step.Index] = item
		return list, ok
	}
	fields, isMap := container.(map[string]any)
	if !isMap && container != nil {
		return nil, false
	}
	field, ok := rest.with(fields[step.Key], value)
	copied := make(map[string]any, len(fields)+1)
	maps.Copy(copied, fields)
	copied[step.Key] = field
	return copied, ok
}

// Without returns an object that lacks the value at the path. It copies only the
// maps and lists along the path. The items after a removed one move up, and a
// map that becomes empty stays. If there is no such value, it returns the object
// as it is, and false.
func (p Path) Without(object map[string]any) (map[string]any, bool) {
	if _, found := p.Get(object); !found || len(p) == 0 {
		return object, false
	}
	parent, last := p[:len(p)-1], p[len(p)-1]
	container, _ := parent.Get(object)
	if list, isList := container.([]any); isList {
		return parent.With(object, slices.Delete(slices.Clone(list), last.Index, last.Index+1))
	}
	fields, _ := container.(map[string]any)
	fields = maps.Clone(fields)
	delete(fields, last.Key)
	return parent.With(object, fields)
}
