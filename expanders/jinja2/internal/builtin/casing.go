package builtin

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// Python uses Unicode's full case mappings, in which "ß" becomes "SS". The
// standard library has only those from one character to one.

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

func lower(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return cases.Lower(language.Und).String(s)
}

func upper(s string) string {
	if isASCII(s) {
		return strings.ToUpper(s)
	}
	return cases.Upper(language.Und).String(s)
}

func fold(s string) string { return cases.Fold().String(s) }

func capitalize(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	head := s[:size]
	// The whole string is lowered, since a final sigma depends on what precedes it.
	tail := lower(s)[len(lower(head)):]
	if isASCII(head) {
		return strings.ToUpper(head) + tail
	}
	return cases.Title(language.Und).String(head) + tail
}

func isLowerRune(r rune) bool { return unicode.IsLower(r) || unicode.Is(unicode.Other_Lowercase, r) }
func isUpperRune(r rune) bool { return unicode.IsUpper(r) || unicode.Is(unicode.Other_Uppercase, r) }
func isCapital(r rune) bool   { return isUpperRune(r) || unicode.IsTitle(r) }
func isCased(r rune) bool     { return isLowerRune(r) || isCapital(r) }

func isLower(s string) bool {
	return strings.ContainsFunc(s, isLowerRune) && !strings.ContainsFunc(s, isCapital)
}

func isUpper(s string) bool {
	return strings.ContainsFunc(s, isUpperRune) &&
		!strings.ContainsFunc(s, func(r rune) bool { return isLowerRune(r) || unicode.IsTitle(r) })
}

func isTitle(s string) bool {
	inWord := false
	for _, r := range s {
		if inWord && isCapital(r) || !inWord && isLowerRune(r) {
			return false
		}
		inWord = isCased(r)
	}
	return strings.ContainsFunc(s, isCased)
}

// cutRun splits off the longest start of s whose characters all get the same
// answer from class, and returns that answer too.
func cutRun(s string, class func(rune) bool) (run, rest string, in bool) {
	r, _ := utf8.DecodeRuneInString(s)
	in = class(r)
	rest = strings.TrimLeftFunc(s, func(r rune) bool { return class(r) == in })
	return s[:len(s)-len(rest)], rest, in
}

// mapRuns converts each run that cutRun finds.
func mapRuns(rt *value.Runtime, s string, class func(rune) bool, convert func(run string, in bool) string) string {
	b := rt.NewBuilder()
	for s != "" {
		run, rest, in := cutRun(s, class)
		b.Add(convert(run, in))
		s = rest
	}
	return b.String()
}

func titleMethod(rt *value.Runtime, v any, _ bound) any {
	return value.Like(v, mapRuns(rt, rt.Str(v), isCased, func(run string, _ bool) string { return capitalize(run) }))
}

// titleFilter differs from the method: an apostrophe or a digit starts no word.
func titleFilter(rt *value.Runtime, v any, _ bound) any {
	separates := func(r rune) bool { return value.IsSpace(r) || strings.ContainsRune("-({[<", r) }
	return mapRuns(rt, rt.Str(v), separates, func(run string, _ bool) string {
		_, size := utf8.DecodeRuneInString(run)
		return upper(run[:size]) + lower(run[size:])
	})
}

func swapCase(rt *value.Runtime, v any, _ bound) any {
	return value.Like(v, mapRuns(rt, rt.Str(v), isLowerRune, func(run string, in bool) string {
		if in {
			return upper(run)
		}
		return lower(run)
	}))
}

func mapText(convert func(string) string) func(*value.Runtime, any, bound) any {
	return func(rt *value.Runtime, v any, _ bound) any {
		return value.Like(v, convert(rt.Keep(rt.Str(v))))
	}
}

func textTest(holds func(string) bool) func(*value.Runtime, any, bound) any {
	return func(rt *value.Runtime, v any, _ bound) any { return holds(scanned(rt, v)) }
}
