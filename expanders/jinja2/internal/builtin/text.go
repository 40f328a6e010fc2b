package builtin

import (
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

func toString(rt *value.Runtime, v any, _ bound) any {
	if isString(v) {
		return v
	}
	return rt.Str(v)
}

func centerFilter(rt *value.Runtime, v any, args bound) any {
	return justify('^')(rt, v, bound{args[0], " "})
}

func formatFilter(rt *value.Runtime, v any, args value.Args) any {
	format := toString(rt, v, bound{})
	switch {
	case len(args.Names) == 0:
		return rt.Modulo(format, &value.Tuple{Items: args.Positional})
	case len(args.Positional) == 0:
		return rt.Modulo(format, named(rt, args))
	default:
		panic(value.Failf("format takes positional or named arguments, not both"))
	}
}

// indentation returns the text for a width that is a number or the text itself.
func indentation(rt *value.Runtime, width any) string {
	if s, ok := value.AsString(width); ok {
		return s
	}
	return rt.Repeat(" ", value.NeedInt(width, "the width of an indent"))
}

func indent(rt *value.Runtime, v any, args bound) any {
	s := value.NeedString(value.Defined(v), "the value to indent (add | toyaml or | string)")
	if value.IsMarkup(args[0]) && !value.IsMarkup(v) {
		panic(value.Failf("indenting plain text with escaped text is not supported: give a number"))
	}
	prefix, blank := indentation(rt, args[0]), value.Truth(args[2])
	b, isFirst := rt.NewBuilder(), true
	// With one more line ending, a last line that is empty counts too.
	for line := range lines(rt.Concat(s, "\n")) {
		if !isFirst {
			b.Add("\n")
		}
		if isFirst && value.Truth(args[1]) || !isFirst && (blank || line != "") {
			b.Add(prefix)
		}
		b.Add(line)
		isFirst = false
	}
	return value.Like(v, b.String())
}

func replaceFilter(rt *value.Runtime, v any, args bound) any {
	if args[2] == nil {
		args[2] = int64(-1)
	}
	switch {
	case !rt.Autoescape:
		v = rt.Str(v)
		args[1] = rt.Str(args[1])
	case value.IsMarkup(args[0]) || value.IsMarkup(args[1]):
		v = rt.Escape(v)
	}
	return replaceMethod(rt, toString(rt, v, bound{}), bound{rt.Str(args[0]), toString(rt, args[1], bound{}), args[2]})
}

func truncate(rt *value.Runtime, v any, args bound) any {
	most, end, leeway := value.NeedInt(args[0], "the length"), args[2], int64(5)
	if args[3] != nil {
		leeway = value.NeedInt(args[3], "the leeway")
	}
	if most < rt.Len(end) || leeway < 0 {
		panic(value.Failf("truncate needs a length of at least %d, and a leeway that is not negative", rt.Len(end)))
	}
	if rt.Len(v)-most <= leeway {
		return v
	}
	s := value.Substring(value.NeedString(v, "the value to truncate"), 0, most-rt.Len(end))
	if i := strings.LastIndexByte(s, ' '); i >= 0 && !value.Truth(args[1]) {
		s = s[:i]
	}
	return rt.Add(value.Like(v, s), end)
}

func wordCount(rt *value.Runtime, v any, _ bound) any {
	var n int64
	for range strings.FieldsFuncSeq(scanned(rt, v), func(r rune) bool { return !isWordRune(r) }) {
		rt.Step(1)
		n++
	}
	return n
}
