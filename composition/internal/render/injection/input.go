package injection

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/parsedtext"
)

// suspect is a token, in all the places where one string of the input has it.
type suspect struct {
	text, token string
	// field is the first path at which the string occurs, as a value or a key.
	field fieldpath.Path
}

// source is the input of a stage, as far as the stage may read it.
type source struct {
	input expanders.Input
	reads [][]string
	// endings are those of the original render.
	endings keyEndings
	// parsed holds the decoded value of the strings that are treated as documents, not as text.
	parsed map[string]any
	// run holds the strings whose actions are known to print only text, and are left alone.
	run map[string]bool
}

// replacement returns what is to stand for a string of the input.
type replacement func(text string, at fieldpath.Path) string

// suspects lists each token of each string once, starting with the facade's.
func (s source) suspects() []suspect {
	var suspects []suspect
	seen := map[string]bool{}
	s.rewrite(func(text string, at fieldpath.Path) string {
		if !seen[text] {
			seen[text] = true
			field := slices.Clone(at)
			for _, token := range distinctTokens(text, s.endings) {
				suspects = append(suspects, suspect{text: text, token: token, field: field})
			}
		}
		return text
	})
	return suspects
}

// alterStrings maps each suspect's string to its altered form.
func alterStrings(suspects []suspect, alter alteration) map[string]string {
	chosen := map[string]tokenSet{}
	for _, s := range suspects {
		if chosen[s.text] == nil {
			chosen[s.text] = tokenSet{}
		}
		chosen[s.text][s.token] = true
	}
	altered := map[string]string{}
	for text, tokens := range chosen {
		altered[text] = alter(text, tokens)
	}
	return altered
}

// substitute returns an input with strings replaced. Equal strings stay equal, so
// one that is a key elsewhere still finds its value.
func (s source) substitute(altered map[string]string) expanders.Input {
	return s.rewrite(func(text string, _ fieldpath.Path) string {
		if other, ok := altered[text]; ok {
			return other
		}
		return text
	})
}

// parsedStrings decodes the suspects' strings that a render has parsed as they are.
func parsedStrings(suspects []suspect, texts parsedtext.Texts) map[string]any {
	trimmed := map[string]bool{}
	for text := range texts {
		trimmed[strings.TrimSpace(text)] = true
	}
	parsed := map[string]any{}
	for i, s := range suspects {
		if i > 0 && s.text == suspects[i-1].text || !trimmed[strings.TrimSpace(s.text)] {
			continue
		}
		var value any
		if kjson.UnmarshalCaseSensitivePreserveInts([]byte(s.text), &value) == nil || yaml.Unmarshal([]byte(s.text), &value) == nil {
			parsed[s.text] = value
		}
	}
	return parsed
}

// inside passes a string through replace if it has tokens. If it is base64, as in a Secret, or a
// parsed document, what it holds is passed instead, and encoded again. If it is run as a
// template, the text around its actions is.
func (s source) inside(text string, at fieldpath.Path, replace replacement) string {
	if document, ok := s.parsed[text]; ok {
		// The path stops at the document, whose keys may be part of a Secret's value.
		w := walker{replace: func(text string, _ fieldpath.Path) string { return source{run: s.run}.inside(text, at, replace) }}
		if altered, changed := w.walk(document, nil, true); changed {
			encoded, _ := json.Marshal(altered) // Decoded JSON always encodes.
			return string(encoded)
		}
		return text
	}
	if s.run[text] {
		before, actions, after := cutActions(text)
		return s.inside(before, at, replace) + actions + s.inside(after, at, replace)
	}
	for range tokensOf(text) {
		return replace(text, at)
	}
	decoded, ok := decodeBase64(text)
	if !ok {
		return text
	}
	if altered := s.inside(decoded, at, replace); altered != decoded {
		return base64.StdEncoding.EncodeToString([]byte(altered))
	}
	return text
}

// decodeBase64 returns the text that a string encodes.
func decodeBase64(encoded string) (string, bool) {
	if encoded == "" || len(encoded)%4 != 0 {
		return "", false
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), err == nil && utf8.Valid(decoded)
}

// isBase64ByChance says whether a key, such as expr, decodes to something other than printable
// text. Altering such a key would reorder its map or hide its field, which takes many probes
// to explain.
func isBase64ByChance(key string) bool {
	text, ok := decodeBase64(key)
	return ok && strings.ContainsFunc(text, func(char rune) bool { return unicode.IsControl(char) && !isSpace(char) })
}

// rewrite passes each string and key that has tokens through replace. It
// copies only what changes.
func (s source) rewrite(replace replacement) expanders.Input {
	input := s.input
	w := walker{
		reads:   append([][]string{{"facade"}, {"context"}}, s.reads...),
		replace: func(text string, at fieldpath.Path) string { return s.inside(text, at, replace) },
	}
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
	replace replacement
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
		if covered && !isBase64ByChance(key) {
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
