package builtin

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf16"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// jsonWriter writes JSON as Jinja does: keys sorted, only ASCII, and no
// character that means something in HTML.
type jsonWriter struct {
	rt  *value.Runtime
	out *value.Builder
	// indented says that each item has a line of its own, indented by unit.
	indented bool
	unit     string
}

func toJSON(rt *value.Runtime, v any, args bound) any {
	w := jsonWriter{rt: rt, out: rt.NewBuilder(), indented: args[0] != nil}
	if w.indented {
		w.unit = indentation(rt, args[0])
		if strings.ContainsAny(w.unit, `<>&'`) {
			panic(value.Failf("the indent of tojson must be a number or white space"))
		}
	}
	w.write(v, 0)
	return value.Markup(w.out.String())
}

func (w jsonWriter) write(v any, depth int) {
	w.rt.Enter()
	defer w.rt.Leave()
	switch v := value.Defined(v).(type) {
	case string, value.Markup:
		w.text(w.rt.Str(v))
	case *value.List:
		w.items("[", v.Items(), "]", depth, w.write)
	case *value.Tuple:
		w.items("[", v.Items, "]", depth, w.write)
	case *value.Dict:
		w.items("{", sortedEntries(w.rt, v), "}", depth, w.member)
	default:
		w.out.Add(w.scalar(v))
	}
}

func (w jsonWriter) scalar(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool, int64:
		return strings.ToLower(w.rt.Str(v))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			panic(value.Failf("%s cannot be part of a manifest", value.FormatFloat(v)))
		}
		return value.FormatFloat(v)
	default:
		panic(value.Failf("cannot write %s as JSON or YAML", value.TypeName(value.Defined(v))))
	}
}

// key returns the text of a dict's key, since a manifest has only string keys.
func (w jsonWriter) key(v any) string {
	if s, ok := value.AsString(v); ok {
		return s
	}
	return w.scalar(v)
}

func (w jsonWriter) member(entry any, depth int) {
	pair := w.rt.Unpack(entry, 2)
	w.text(w.key(pair[0]))
	w.out.Add(": ")
	w.write(pair[1], depth)
}

func (w jsonWriter) items(opening string, items []any, closing string, depth int, write func(any, int)) {
	w.out.Add(opening)
	for i, item := range items {
		switch {
		case i > 0 && w.indented:
			w.out.Add(",")
		case i > 0:
			w.out.Add(", ")
		}
		w.newLine(depth + 1)
		write(item, depth+1)
	}
	if len(items) > 0 {
		w.newLine(depth)
	}
	w.out.Add(closing)
}

func (w jsonWriter) newLine(depth int) {
	if w.indented {
		w.out.Add("\n", w.rt.Repeat(w.unit, int64(depth)))
	}
}

// shortEscape returns the escapes that JSON and YAML share, or "".
func shortEscape(r rune) string {
	escapes := [...]string{'\b': `\b`, '\t': `\t`, '\n': `\n`, '\f': `\f`, '\r': `\r`}
	switch {
	case r == '"' || r == '\\':
		return `\` + string(r)
	case int(r) < len(escapes):
		return escapes[r]
	default:
		return ""
	}
}

func (w jsonWriter) text(s string) {
	w.out.Add(`"`)
	w.out.AddEscaped(s, func(r rune) string {
		switch short := shortEscape(r); {
		case short != "":
			return short
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			return fmt.Sprintf(`\u%04x\u%04x`, high, low)
		case r < ' ' || r > '~' || r == '<' || r == '>' || r == '&' || r == '\'':
			return fmt.Sprintf(`\u%04x`, r)
		default:
			return ""
		}
	})
	w.out.Add(`"`)
}
