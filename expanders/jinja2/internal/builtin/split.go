package builtin

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

func needSeparator(v any) string {
	s := value.NeedString(v, "the separator")
	if s == "" {
		panic(value.Failf("the separator cannot be empty: use | list for the characters"))
	}
	return s
}

// cutter takes the next piece off one end of a string. It is not ok if no
// separator is left.
type cutter func(s string) (piece, rest string, ok bool)

func cutLast(s, separator string) (after, before string, ok bool) {
	i := strings.LastIndex(s, separator)
	if i < 0 {
		return s, "", false
	}
	return s[i+len(separator):], s[:i], true
}

// pieces cuts s at most limit times. A negative limit means no limit.
func pieces(rt *value.Runtime, model any, s string, cut cutter, limit any) []any {
	var all []any
	for n, more := value.NeedInt(limit, "maxsplit"), true; more; n-- {
		piece := s
		more = n != 0
		if more {
			piece, s, more = cut(s)
		}
		rt.AllocateItems(1)
		all = append(all, value.Like(model, piece))
	}
	return all
}

func split(rt *value.Runtime, v any, args bound) any {
	s := scanned(rt, v)
	var cut cutter
	if args[0] != nil {
		separator := needSeparator(args[0])
		cut = func(s string) (string, string, bool) { return strings.Cut(s, separator) }
	} else {
		s = strings.TrimLeftFunc(s, value.IsSpace)
		if s == "" {
			return rt.NewList(nil)
		}
		cut = cutFirstWord
	}
	return value.ListOf(pieces(rt, v, s, cut, args[1]))
}

func splitFromRight(rt *value.Runtime, v any, args bound) any {
	s := scanned(rt, v)
	var cut cutter
	if args[0] != nil {
		separator := needSeparator(args[0])
		cut = func(s string) (string, string, bool) { return cutLast(s, separator) }
	} else {
		s = strings.TrimRightFunc(s, value.IsSpace)
		if s == "" {
			return rt.NewList(nil)
		}
		cut = cutLastWord
	}
	all := pieces(rt, v, s, cut, args[1])
	slices.Reverse(all)
	return value.ListOf(all)
}

func cutFirstWord(s string) (word, rest string, more bool) {
	word, rest, _ = cutRun(s, value.IsSpace)
	rest = strings.TrimLeftFunc(rest, value.IsSpace)
	return word, rest, rest != ""
}

func cutLastWord(s string) (word, rest string, more bool) {
	rest = strings.TrimRightFunc(s, func(r rune) bool { return !value.IsSpace(r) })
	word = s[len(rest):]
	rest = strings.TrimRightFunc(rest, value.IsSpace)
	return word, rest, rest != ""
}

func partition(fromRight bool) func(*value.Runtime, any, bound) any {
	return func(rt *value.Runtime, v any, args bound) any {
		s, separator := scanned(rt, v), needSeparator(args[0])
		before, after, found := strings.Cut(s, separator)
		if fromRight {
			after, before, found = cutLast(s, separator)
		}
		if !found {
			separator = ""
		}
		return rt.NewTuple(value.Like(v, before), value.Like(v, separator), value.Like(v, after))
	}
}

func endsLine(r rune) bool {
	return r >= '\n' && r <= '\r' || r >= 0x1c && r <= 0x1e || r == 0x85 || r == 0x2028 || r == 0x2029
}

// lines yields each line of s with its ending, as Python's splitlines sees them.
func lines(s string) iter.Seq2[string, string] {
	return func(yield func(line, ending string) bool) {
		for s != "" {
			i := strings.IndexFunc(s, endsLine)
			if i < 0 {
				i = len(s)
			}
			_, size := utf8.DecodeRuneInString(s[i:])
			if strings.HasPrefix(s[i:], "\r\n") {
				size = 2
			}
			if !yield(s[:i], s[i:i+size]) {
				return
			}
			s = s[i+size:]
		}
	}
}

func splitLines(rt *value.Runtime, v any, args bound) any {
	var all []any
	keepEnds := flag(args[0], "keepends")
	for line, ending := range lines(scanned(rt, v)) {
		if keepEnds {
			line = rt.Concat(line, ending)
		}
		rt.AllocateItems(1)
		all = append(all, value.Like(v, line))
	}
	return value.ListOf(all)
}
