package builtin

import (
	"slices"
	"strings"
	"unicode"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// longestSimpleKey is safely under the 1,024 characters within which a YAML
// parser must find a key's colon.
const longestSimpleKey = 1000

// yamlKeywords are the words that YAML 1.1 does not read as strings.
var yamlKeywords = strings.Fields("y n yes no on off true false null")

// yamlWriter writes block YAML. Every scalar stays on one line, so that the
// indent filter cannot change its value.
type yamlWriter struct {
	rt  *value.Runtime
	out *value.Builder
}

func toYAML(rt *value.Runtime, v any, _ bound) any {
	w := yamlWriter{rt, rt.NewBuilder()}
	w.write(v, "\n")
	return w.out.String()
}

func quote(rt *value.Runtime, v any, _ bound) any {
	return doubleQuoted(rt, rt.Str(value.Defined(v)))
}

// write writes v from the current column. Further lines start with newLine.
func (w yamlWriter) write(v any, newLine string) {
	w.rt.Enter()
	defer w.rt.Leave()
	switch v := v.(type) {
	case string, value.Markup:
		w.out.Add(w.text(w.rt.Str(v)))
	case *value.List:
		w.sequence(v.Items(), newLine)
	case *value.Tuple:
		w.sequence(v.Items, newLine)
	case *value.Dict:
		w.mapping(v.Entries(), newLine)
	default:
		s := jsonWriter{rt: w.rt}.scalar(v)
		if is[float64](v) && !strings.Contains(s, ".") {
			// In YAML 1.1 a float has a point.
			s = strings.Replace(s, "e", ".0e", 1)
		}
		w.out.Add(s)
	}
}

func (w yamlWriter) sequence(items []any, newLine string) {
	if len(items) == 0 {
		w.out.Add("[]")
	}
	inner := newLine + "  "
	for i, item := range items {
		if i > 0 {
			w.out.Add(newLine)
		}
		w.out.Add("- ")
		w.write(item, inner)
	}
}

func (w yamlWriter) mapping(entries []value.Entry, newLine string) {
	if len(entries) == 0 {
		w.out.Add("{}")
	}
	inner := newLine + "  "
	for i, e := range entries {
		if i > 0 {
			w.out.Add(newLine)
		}
		if key := w.text(jsonWriter{rt: w.rt}.key(e.Key)); len(key) > longestSimpleKey {
			w.out.Add("? ", key, newLine, ":")
		} else {
			w.out.Add(key, ":")
		}
		switch {
		case !is[value.Sized](e.Value) || !value.Truth(e.Value):
			w.out.Add(" ")
			w.write(e.Value, inner)
		case is[*value.Dict](e.Value):
			w.out.Add(inner)
			w.write(e.Value, inner)
		default:
			w.out.Add(newLine)
			w.write(e.Value, newLine)
		}
	}
}

// text leaves a string bare only if it is plainly a string wherever it stands.
func (w yamlWriter) text(s string) string {
	const punctuation = "./-_@"
	letter := func(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }
	rest := strings.TrimLeftFunc(s, func(r rune) bool {
		return letter(r) || r >= '0' && r <= '9' || strings.ContainsRune(punctuation, r)
	})
	keyword := slices.ContainsFunc(yamlKeywords, func(k string) bool { return strings.EqualFold(k, s) })
	if s == "" || rest != "" || keyword || !letter(rune(s[0])) && s[0] != '/' {
		return doubleQuoted(w.rt, s)
	}
	return s
}

func doubleQuoted(rt *value.Runtime, s string) string {
	b := rt.NewBuilder()
	b.Add(`"`)
	b.AddEscaped(s, func(r rune) string {
		if short := shortEscape(r); short != "" || unicode.IsPrint(r) && r != unicode.ReplacementChar {
			return short
		}
		return value.HexEscape(r)
	})
	b.Add(`"`)
	return b.String()
}
