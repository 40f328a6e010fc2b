package diff

import (
	"maps"
	"reflect"
	"slices"

	"github.com/segue-project/segue/composition/internal/cli/diff/report"
)

// mask returns shown with report.Unknown wherever guess and other differ. Those are the
// manifests that a run and its probe have rendered for the object.
func mask(shown, guess, other any) any {
	if reflect.DeepEqual(guess, other) {
		return shown
	}
	switch guess := guess.(type) {
	case map[string]any:
		fields, isMap := shown.(map[string]any)
		others, otherIsMap := other.(map[string]any)
		if !isMap || !otherIsMap {
			break
		}
		fields = maps.Clone(fields)
		for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(guess)), maps.Keys(others)) {
			masked := mask(fields[key], guess[key], others[key])
			if masked != nil {
				fields[key] = masked
			}
		}
		return fields
	case []any:
		items, _ := shown.([]any)
		others, _ := other.([]any)
		if len(others) != len(guess) {
			break
		}
		items = slices.Clone(items)
		for i := range guess {
			at := report.Counterpart(guess, i, items)
			if at >= 0 {
				items[at] = mask(items[at], guess[i], others[i])
			}
		}
		return items
	}
	return report.Unknown
}

// unmask returns an object with the values of before wherever it is masked.
func unmask(masked, before any) any {
	switch masked := masked.(type) {
	case map[string]any:
		old, _ := before.(map[string]any)
		fields := make(map[string]any, len(masked))
		for key, value := range masked {
			value = unmask(value, old[key])
			if value != nil {
				fields[key] = value
			}
		}
		return fields
	case []any:
		old, _ := before.([]any)
		items := slices.Clone(masked)
		for i := range min(len(items), len(old)) {
			items[i] = unmask(items[i], old[i])
		}
		return items
	case string:
		if masked == report.Unknown {
			return before
		}
	}
	return masked
}
