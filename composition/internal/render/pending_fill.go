package render

import (
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
)

// fill returns a copy of the input's values and stages in which the fields have a placeholder.
func fill(input expanders.Input, fields []absentField, placeholder any) expanders.Input {
	byOwner := map[uintptr][]fieldpath.Path{}
	for _, absent := range fields {
		owner, steps := absent.owner()
		byOwner[address(owner)] = append(byOwner[address(owner)], steps)
	}
	input.Values, _ = copyFilled(input.Values, byOwner, placeholder).(map[string]any)
	input.Stages, _ = copyFilled(input.Stages, byOwner, placeholder).(map[string]any)
	return input
}

// copyFilled copies a value. byOwner has, for the address of a map, the paths to fill in below it.
func copyFilled(value any, byOwner map[uintptr][]fieldpath.Path, placeholder any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, field := range value {
			copied[key] = copyFilled(field, byOwner, placeholder)
		}
		for _, steps := range byOwner[address(value)] {
			grow(copied, steps, placeholder)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = copyFilled(item, byOwner, placeholder)
		}
		return copied
	default:
		return value
	}
}

// grow adds to a value, which it may change, whatever it lacks on the way to a placeholder.
func grow(value any, steps fieldpath.Path, placeholder any) any {
	if len(steps) == 0 {
		if value == nil {
			return copyFilled(placeholder, nil, nil)
		}
		return value
	}
	step := steps[0]
	if !step.InList {
		fields, isMap := value.(map[string]any)
		if !isMap {
			fields = map[string]any{}
		}
		fields[step.Key] = grow(fields[step.Key], steps[1:], placeholder)
		return fields
	}
	items, _ := value.([]any)
	for len(items) <= step.Index || len(items) < -step.Index {
		items = append(items, grow(nil, steps[1:], placeholder))
	}
	index := (step.Index + len(items)) % len(items)
	items[index] = grow(items[index], steps[1:], placeholder)
	return items
}
