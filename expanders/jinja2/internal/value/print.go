package value

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

const smallestBuffer = 32

// Builder builds a string and charges for it as it grows.
type Builder struct {
	rt   *Runtime
	text strings.Builder
}

// NewBuilder returns an empty Builder.
func (rt *Runtime) NewBuilder() *Builder { return &Builder{rt: rt} }

// Add appends strings.
func (b *Builder) Add(parts ...string) {
	for _, s := range parts {
		b.rt.Scan(s)
		if len(s) > b.text.Cap()-b.text.Len() {
			// Grow doubles the capacity and adds to that, which leaves less garbage
			// than a plain write does.
			more := max(len(s), smallestBuffer)
			b.rt.AllocateText(b.text.Cap() + more)
			b.text.Grow(more)
		}
		b.text.WriteString(s)
	}
}

// AddEscaped appends s, with each character for which escape returns something
// replaced by that.
func (b *Builder) AddEscaped(s string, escape func(rune) string) {
	start := 0
	for i, r := range s {
		if replacement := escape(r); replacement != "" {
			b.Add(s[start:i], replacement)
			start = i + runeSize(s[i:])
		}
	}
	b.Add(s[start:])
}

// String returns the text so far.
func (b *Builder) String() string { return b.text.String() }

// CheckPrintable fails if v is undefined and the render is strict.
func (rt *Runtime) CheckPrintable(v any) {
	if u, ok := v.(*Undefined); ok && rt.Strict && !u.Deliberate {
		panic(u.Failure())
	}
}

// Str returns v as {{ v }} prints it.
func (rt *Runtime) Str(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case Markup:
		return string(v)
	case *Undefined:
		rt.CheckPrintable(v)
		return ""
	case *Module:
		return v.Text
	default:
		return rt.Repr(v)
	}
}

// Repr returns v as it prints inside a list.
func (rt *Runtime) Repr(v any) string {
	switch v := v.(type) {
	case nil:
		return "None"
	case bool:
		if v {
			return "True"
		}
		return "False"
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return FormatFloat(v)
	default:
		b := rt.NewBuilder()
		b.addRepr(v)
		return b.String()
	}
}

func (b *Builder) addRepr(v any) {
	b.rt.Enter()
	defer b.rt.Leave()
	switch v := v.(type) {
	case nil, bool, int64, float64:
		b.Add(b.rt.Repr(v))
	case string:
		b.addQuoted(v)
	case Markup:
		b.addItems("Markup(", []any{string(v)}, ")")
	case *Undefined:
		b.rt.CheckPrintable(v)
		b.Add("Undefined")
	case *List:
		b.addItems("[", v.Items(), "]")
	case *Tuple:
		if len(v.Items) == 1 {
			b.addItems("(", v.Items, ",)")
		} else {
			b.addItems("(", v.Items, ")")
		}
	case *Dict:
		b.addEntries(v.Entries())
	case View:
		b.addItems("dict_"+string(v.Kind)+"([", b.rt.Collect(v), "])")
	case Range:
		bounds := []any{v.Start, v.Stop, v.Step}
		if v.Step == 1 {
			bounds = bounds[:2]
		}
		b.addItems("range(", bounds, ")")
	case Printable:
		b.Add(v.Repr(b.rt))
	default:
		panic(Failf("cannot print %s", TypeName(v)))
	}
}

func (b *Builder) addItems(opening string, items []any, closing string) {
	b.Add(opening)
	for i, item := range items {
		if i > 0 {
			b.Add(", ")
		}
		b.addRepr(item)
	}
	b.Add(closing)
}

func (b *Builder) addEntries(entries []Entry) {
	b.Add("{")
	for i, e := range entries {
		if i > 0 {
			b.Add(", ")
		}
		b.addRepr(e.Key)
		b.Add(": ")
		b.addRepr(e.Value)
	}
	b.Add("}")
}

func (b *Builder) addQuoted(s string) {
	quote := "'"
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		quote = `"`
	}
	b.Add(quote)
	b.AddEscaped(s, func(r rune) string {
		switch {
		case r == '\\' || r == rune(quote[0]):
			return `\` + string(r)
		case r == '\n':
			return `\n`
		case r == '\r':
			return `\r`
		case r == '\t':
			return `\t`
		case unicode.IsPrint(r):
			return ""
		default:
			return HexEscape(r)
		}
	})
	b.Add(quote)
}

// HexEscape returns the shortest of \xXX, \uXXXX and \UXXXXXXXX for r. Python
// and YAML read these alike.
func HexEscape(r rune) string {
	switch {
	case r <= 0xff:
		return fmt.Sprintf(`\x%02x`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04x`, r)
	default:
		return fmt.Sprintf(`\U%08x`, r)
	}
}

func (rt *Runtime) asciiRepr(v any) string {
	b := rt.NewBuilder()
	b.AddEscaped(rt.Repr(v), func(r rune) string {
		if r > unicode.MaxASCII {
			return HexEscape(r)
		}
		return ""
	})
	return b.String()
}

// FormatFloat returns the shortest text that reads back as f, in Python's style.
func FormatFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size >= 1e16 || size < 1e-4 && size != 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', -1, 64) + ".0"
	default:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
}

var htmlEscapes = [...]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&#34;", '\'': "&#39;"}

// Escape returns v as text that is safe in HTML. Markup is so already.
func (rt *Runtime) Escape(v any) Markup {
	if m, ok := v.(Markup); ok {
		return m
	}
	if module, ok := v.(*Module); ok {
		return Markup(module.Text)
	}
	b := rt.NewBuilder()
	b.AddEscaped(rt.Str(v), func(r rune) string {
		if int(r) < len(htmlEscapes) {
			return htmlEscapes[r]
		}
		return ""
	})
	return Markup(b.String())
}
