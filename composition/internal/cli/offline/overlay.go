package offline

import (
	"encoding/base64"
	"maps"
	"slices"
)

// overlay returns what an apply of rendered would leave of an observed value: its
// own fields, and all others. It changes neither.
func overlay(observed, rendered any) any {
	switch rendered := rendered.(type) {
	case map[string]any:
		before, _ := observed.(map[string]any)
		merged := make(map[string]any, len(before)+len(rendered))
		maps.Copy(merged, before)
		for key, value := range rendered {
			if value != nil {
				merged[key] = overlay(before[key], value)
			}
		}
		return merged
	case []any:
		before, _ := observed.([]any)
		merged := make([]any, len(rendered))
		for i, item := range rendered {
			merged[i] = overlay(counterpart(before, i, item), item)
		}
		return merged
	default:
		return rendered
	}
}

// counterpart returns the observed item that a rendered one updates: the one of
// its name, or else the one in its position.
func counterpart(observed []any, index int, item any) any {
	nameOf := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	name := nameOf(item)
	i := slices.IndexFunc(observed, func(other any) bool { return nameOf(other) == name })
	if name != "" && i >= 0 {
		return observed[i]
	}
	if index < len(observed) && nameOf(observed[index]) == "" {
		return observed[index]
	}
	return nil
}

// withLiveValues returns the fields of rendered, with the values that live has for them.
func withLiveValues(live, rendered any) any {
	switch rendered := rendered.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		kept := make(map[string]any, len(rendered))
		for key, value := range rendered {
			kept[key] = withLiveValues(fields[key], value)
		}
		return kept
	case []any:
		items, _ := live.([]any)
		kept := make([]any, len(rendered))
		for i, item := range rendered {
			kept[i] = withLiveValues(counterpart(items, i, item), item)
		}
		return kept
	}
	if live == nil {
		return rendered
	}
	return live
}

// encodeStringData moves a Secret's stringData into its data, as the API server does.
func encodeStringData(secret map[string]any) {
	plain, _ := secret["stringData"].(map[string]any)
	encoded := make(map[string]any, len(plain))
	for key, value := range plain {
		if text, ok := value.(string); ok {
			encoded[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
	}
	delete(secret, "stringData")
	if len(encoded) > 0 {
		secret["data"] = overlay(secret["data"], encoded)
	}
}
