package builtin

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

var stringMethods = tableOf(map[string]Function{
	"capitalize": define(mapText(capitalize)),
	"casefold":   define(mapText(fold)),
	"lower":      define(mapText(lower)),
	"swapcase":   define(swapCase),
	"title":      define(titleMethod),
	"upper":      define(mapText(upper)),

	"center":     define(justify('^'), "width", required, "fillchar", " "),
	"ljust":      define(justify('<'), "width", required, "fillchar", " "),
	"rjust":      define(justify('>'), "width", required, "fillchar", " "),
	"zfill":      define(zeroFill, "width", required),
	"expandtabs": define(expandTabs, "tabsize", int64(8)),

	"lstrip":       define(strip(true, false), "chars", nil),
	"rstrip":       define(strip(false, true), "chars", nil),
	"strip":        define(strip(true, true), "chars", nil),
	"removeprefix": define(removeAffix(strings.TrimPrefix), "prefix", required),
	"removesuffix": define(removeAffix(strings.TrimSuffix), "suffix", required),
	"replace":      define(replaceMethod, "old", required, "new", required, "count", int64(-1)),

	"count":      define(countText, "sub", required, "start", nil, "end", nil),
	"find":       define(find(strings.Index, false), "sub", required, "start", nil, "end", nil),
	"index":      define(find(strings.Index, true), "sub", required, "start", nil, "end", nil),
	"rfind":      define(find(strings.LastIndex, false), "sub", required, "start", nil, "end", nil),
	"rindex":     define(find(strings.LastIndex, true), "sub", required, "start", nil, "end", nil),
	"startswith": define(hasAffix(strings.HasPrefix), "prefix", required, "start", nil, "end", nil),
	"endswith":   define(hasAffix(strings.HasSuffix), "suffix", required, "start", nil, "end", nil),

	"join":       define(joinMethod, "iterable", required),
	"partition":  define(partition(false), "sep", required),
	"rpartition": define(partition(true), "sep", required),
	"rsplit":     define(splitFromRight, "sep", nil, "maxsplit", int64(-1)),
	"split":      define(split, "sep", nil, "maxsplit", int64(-1)),
	"splitlines": define(splitLines, "keepends", false),

	"format":     variadic(formatMethod),
	"format_map": define(formatMap, "mapping", required),

	"isalnum":      define(textTest(consistsOf(isAlphanumeric))),
	"isalpha":      define(textTest(consistsOf(unicode.IsLetter))),
	"isascii":      define(textTest(isASCII)),
	"isdecimal":    define(textTest(consistsOf(unicode.IsDigit))),
	"isdigit":      define(textTest(consistsOf(isDigitLike))),
	"isidentifier": define(textTest(isIdentifier)),
	"islower":      define(textTest(isLower)),
	"isnumeric":    define(textTest(consistsOf(isNumeric))),
	"isprintable":  define(textTest(func(s string) bool { return strings.TrimFunc(s, unicode.IsPrint) == "" })),
	"isspace":      define(textTest(consistsOf(value.IsSpace))),
	"istitle":      define(textTest(isTitle)),
	"isupper":      define(textTest(isUpper)),
})

func consistsOf(class func(rune) bool) func(string) bool {
	return func(s string) bool { return s != "" && strings.TrimLeftFunc(s, class) == "" }
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }
func isWordRune(r rune) bool     { return r == '_' || isAlphanumeric(r) }

// isDigitLike and isNumeric rest on Unicode's numeric types, which Go lacks.
// They refuse the characters for which the general category does not decide.
func isDigitLike(r rune) bool {
	if unicode.Is(unicode.No, r) {
		panic(value.Failf("isdigit is not supported for %q: use isdecimal", r))
	}
	return unicode.IsDigit(r)
}

func isNumeric(r rune) bool {
	if unicode.IsLetter(r) && unicode.Is(unicode.Han, r) {
		panic(value.Failf("isnumeric is not supported for %q: use isdecimal", r))
	}
	return unicode.IsNumber(r)
}

func isIdentifier(s string) bool {
	r, _ := utf8.DecodeRuneInString(s)
	return (r == '_' || unicode.In(r, unicode.L, unicode.Nl)) && strings.TrimFunc(s, func(r rune) bool {
		return unicode.In(r, unicode.L, unicode.Nl, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Pc)
	}) == ""
}

// scanned returns the text of v, and charges for reading it.
func scanned(rt *value.Runtime, v any) string {
	s := rt.Str(v)
	rt.Scan(s)
	return s
}

// insertion returns the text of v, to go into target: Markup escapes it.
func insertion(rt *value.Runtime, target, v any, what string) string {
	if value.IsMarkup(target) {
		return string(rt.Escape(v))
	}
	return value.NeedString(v, what)
}

func justify(align byte) func(*value.Runtime, any, bound) any {
	return func(rt *value.Runtime, v any, args bound) any {
		s, width := rt.Str(v), max(value.NeedInt(args[0], "the width"), 0)
		fill := insertion(rt, v, args[1], "the fill")
		if rt.Len(fill) != 1 {
			panic(value.Failf("the fill must be one character"))
		}
		if n := rt.Len(s); align == '^' && width > n && width%2 == 1 && n%2 == 0 {
			// In an odd width, the odd character of padding goes on the left.
			s = fill + s
		}
		return value.Like(v, rt.Pad(s, width, fill, align))
	}
}

func zeroFill(rt *value.Runtime, v any, args bound) any {
	s, width := rt.Str(v), max(value.NeedInt(args[0], "the width"), 0)
	sign := ""
	if strings.HasPrefix(s, "-") || strings.HasPrefix(s, "+") {
		sign, s = s[:1], s[1:]
	}
	return value.Like(v, rt.Concat(sign, rt.Pad(s, width-int64(len(sign)), "0", '>')))
}

func expandTabs(rt *value.Runtime, v any, args bound) any {
	size, column := value.NeedInt(args[0], "the tab size"), int64(0)
	b := rt.NewBuilder()
	for _, r := range rt.Str(v) {
		switch {
		case r == '\n' || r == '\r':
			b.Add(string(r))
			column = 0
		case r != '\t':
			b.Add(string(r))
			column++
		case size > 0:
			b.Add(rt.Repeat(" ", size-column%size))
			column = 0
		default:
			rt.Step(1)
		}
	}
	return value.Like(v, b.String())
}

func strip(left, right bool) func(*value.Runtime, any, bound) any {
	return func(rt *value.Runtime, v any, args bound) any {
		s, unwanted := scanned(rt, v), value.IsSpace
		if args[0] != nil {
			chars := value.NeedString(args[0], "the characters to strip")
			unwanted = func(r rune) bool {
				rt.Scan(chars)
				return strings.ContainsRune(chars, r)
			}
		}
		if left {
			s = strings.TrimLeftFunc(s, unwanted)
		}
		if right {
			s = strings.TrimRightFunc(s, unwanted)
		}
		return value.Like(v, s)
	}
}

func removeAffix(remove func(s, affix string) string) func(*value.Runtime, any, bound) any {
	return func(rt *value.Runtime, v any, args bound) any {
		return value.Like(v, remove(scanned(rt, v), value.NeedString(args[0], "the text to remove")))
	}
}

func replaceMethod(rt *value.Runtime, v any, args bound) any {
	s, old := scanned(rt, v), value.NeedString(args[0], "the text to replace")
	replacement := insertion(rt, v, args[1], "the replacement")
	n := int64(strings.Count(s, old))
	if most := value.NeedInt(args[2], "the count"); most >= 0 {
		n = min(n, most)
	}
	if n == 0 {
		return v
	}
	rt.Step(int(n))
	rt.AllocateText(len(s))
	rt.Allocate(n, len(replacement))
	return value.Like(v, strings.Replace(s, old, replacement, int(n)))
}

// window applies the start and end of a search, which are args[1] and args[2].
// It is not ok if they cross, when even the empty string is not found.
func window(rt *value.Runtime, v any, args bound) (s string, start int64, ok bool) {
	s = scanned(rt, v)
	if args[1] == nil && args[2] == nil {
		return s, 0, true
	}
	span := value.SliceRange(rt.Len(s), args[1], args[2], nil)
	asked, _ := value.AsInt(args[1])
	return value.Substring(s, span.Start, span.Stop), span.Start, max(asked, span.Start) <= span.Stop
}

func countText(rt *value.Runtime, v any, args bound) any {
	sub := value.NeedString(args[0], "the text to count")
	if s, _, ok := window(rt, v, args); ok {
		return int64(strings.Count(s, sub))
	}
	return int64(0)
}

func find(index func(s, sub string) int, mustExist bool) func(*value.Runtime, any, bound) any {
	return func(rt *value.Runtime, v any, args bound) any {
		s, start, ok := window(rt, v, args)
		if i := index(s, value.NeedString(args[0], "the text to find")); ok && i >= 0 {
			return start + rt.Len(s[:i])
		}
		if mustExist {
			panic(value.Failf("the text is not in the string: use find, which returns -1"))
		}
		return int64(-1)
	}
}

func hasAffix(has func(s, affix string) bool) func(*value.Runtime, any, bound) any {
	return func(rt *value.Runtime, v any, args bound) any {
		s, _, ok := window(rt, v, args)
		choices := []any{args[0]}
		if t, isTuple := args[0].(*value.Tuple); isTuple {
			choices = t.Items
		}
		return slices.ContainsFunc(choices, func(choice any) bool {
			affix := value.NeedString(choice, "a prefix or suffix")
			rt.Scan(affix)
			return ok && has(s, affix)
		})
	}
}

func joinMethod(rt *value.Runtime, v any, args bound) any {
	b, separator := rt.NewBuilder(), ""
	for item := range rt.All(args[0]) {
		b.Add(separator, insertion(rt, v, item, "each item to join"))
		separator = rt.Str(v)
	}
	return value.Like(v, b.String())
}

func formatMethod(rt *value.Runtime, v any, args value.Args) any {
	return rt.Format(v, args.Positional, named(rt, args))
}

func formatMap(rt *value.Runtime, v any, args bound) any {
	return rt.Format(v, nil, needDict(args[0], "format_map"))
}
