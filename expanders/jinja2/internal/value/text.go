package value

import (
	"unicode"
	"unicode/utf8"
)

// IsSpace reports whether Python counts r as white space.
func IsSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

func runeSize(s string) int {
	_, size := utf8.DecodeRuneInString(s)
	return size
}

// Pad fills s up to a width. With align '<' s comes first, with '^' it is in
// the middle, and otherwise it comes last.
func (rt *Runtime) Pad(s string, width int64, fill string, align byte) string {
	missing := max(width, 0) - rt.Len(s)
	if missing <= 0 {
		return s
	}
	left := missing
	switch align {
	case '<':
		left = 0
	case '^':
		left = missing / 2
	}
	rt.Allocate(missing, len(fill))
	rt.AllocateText(len(s))
	return rt.Repeat(fill, left) + s + rt.Repeat(fill, missing-left)
}
