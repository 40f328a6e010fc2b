package injection

import (
	"encoding/base64"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
)

// taintedString is a string of the input that has characters with a meaning in YAML.
type taintedString struct {
	value string
	// text is the value, or what it decodes to if that is base64, as in a Secret.
	text string
	// field is the first path at which the value occurs, as a value or a key.
	field fieldpath.Path
}

func (s taintedString) masked(which class) string {
	if s.text != s.value {
		return base64.StdEncoding.EncodeToString([]byte(mask(s.text, which)))
	}
	return mask(s.text, which)
}

// riskyText returns the text of a value, if it has risky characters.
func riskyText(value string) (string, bool) {
	if len(tokens(value)) > 0 {
		return value, true
	}
	if len(value)%4 != 0 {
		return "", false
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	return string(decoded), err == nil && utf8.Valid(decoded) && len(tokens(string(decoded))) > 0
}

// findTainted lists each tainted string once, starting with the facade's.
func findTainted(input expanders.Input, reads [][]string) []taintedString {
	var tainted []taintedString
	seen := map[string]bool{}
	rewrite(input, reads, func(value string, at fieldpath.Path) string {
		if text, ok := riskyText(value); ok && !seen[value] {
			seen[value] = true
			tainted = append(tainted, taintedString{value: value, text: text, field: slices.Clone(at)})
		}
		return value
	})
	return tainted
}

// substitute returns an input with strings replaced. Equal strings stay equal, so
// one that is a key elsewhere still finds its value.
func substitute(input expanders.Input, reads [][]string, masks map[string]string) expanders.Input {
	return rewrite(input, reads, func(value string, _ fieldpath.Path) string {
		if masked, ok := masks[value]; ok {
			return masked
		}
		return value
	})
}

// rewrite passes each string and key that a stage may read through replace. It
// copies only what changes.
func rewrite(input expanders.Input, reads [][]string, replace func(string, fieldpath.Path) string) expanders.Input {
	w := walker{reads: append([][]string{{"facade"}, {"context"}}, reads...), replace: replace}
	for _, variable := range []struct {
		name  string
		value *map[string]any
	}{{"facade", &input.Facade}, {"context", &input.Context}, {"values", &input.Values}, {"stages", &input.Stages}} {
		value, changed := w.walk(*variable.value, append(make(fieldpath.Path, 0, 16), fieldpath.Step{Key: variable.name}), false)
		if changed {
			*variable.value, _ = value.(map[string]any)
		}
	}
	return input
}

type walker struct {
	reads   [][]string
	replace func(string, fieldpath.Path) string
}

// covers says whether the stage reads all of the value at a path, and whether it reads any
// of it.
func (w walker) covers(at fieldpath.Path) (all, some bool) {
	for _, read := range w.reads {
		n := min(len(read), len(at))
		if slices.EqualFunc(read[:n], at[:n], func(key string, step fieldpath.Step) bool { return step.InList || key == step.Key }) {
			all, some = all || len(read) <= len(at), true
		}
	}
	return all, some
}

func (w walker) walk(value any, at fieldpath.Path, covered bool) (result any, changed bool) {
	if !covered {
		var some bool
		covered, some = w.covers(at)
		if !some {
			return value, false
		}
	}
	switch value := value.(type) {
	case string:
		replaced := w.replace(value, at)
		return replaced, replaced != value
	case []any:
		items := value
		for i, item := range value {
			item, itemChanged := w.walk(item, append(at, fieldpath.Step{Index: i, InList: true}), covered)
			if itemChanged {
				if !changed {
					items, changed = slices.Clone(value), true
				}
				items[i] = item
			}
		}
		return items, changed
	case map[string]any:
		return w.walkMap(value, at, covered)
	}
	return value, false
}

func (w walker) walkMap(value map[string]any, at fieldpath.Path, covered bool) (fields map[string]any, changed bool) {
	fields = value
	for _, key := range slices.Sorted(maps.Keys(value)) {
		item, itemChanged := w.walk(value[key], append(at, fieldpath.Step{Key: key}), covered)
		name := key
		if covered {
			name = w.replace(key, at)
		}
		if !itemChanged && name == key {
			continue
		}
		if !changed {
			fields, changed = maps.Clone(value), true
		}
		delete(fields, key)
		fields[name] = item
	}
	return fields, changed
}
