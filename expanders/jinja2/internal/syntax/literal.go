package syntax

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const digits = `[0-9](?:_?[0-9])*`

var (
	floatPattern = regexp.MustCompile(`^` + digits + `(?:(?:\.` + digits + `)?[eE][-+]?` + digits + `|\.` + digits + `)`)
	intPattern   = regexp.MustCompile(`^(?i:0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[0-9a-f])+|[1-9](?:_?[0-9])*|0(?:_?0)*)`)
)

// numberLiteral reads a number. After a dot it is an index, as in rows.0.1, and
// so never a float.
func numberLiteral(pos Pos, rest string, afterDot bool) token {
	if text := floatPattern.FindString(rest); text != "" && !afterDot {
		// The only possible error is one of range, for which infinity is the answer.
		f, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
		return token{kind: tokenLiteral, pos: pos, text: text, literal: f}
	}
	text := intPattern.FindString(rest)
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		fail(pos, "integer overflow: this number does not fit in 64 bits; put it in quotes")
	}
	return token{kind: tokenLiteral, pos: pos, text: text, literal: n}
}

func stringLiteral(pos Pos, rest string) token {
	var text strings.Builder
	for i := 1; i < len(rest); {
		switch {
		case rest[i] == rest[0]:
			return token{kind: tokenLiteral, pos: pos, text: rest[:i+1], literal: text.String()}
		case rest[i] == '\\' && i+1 < len(rest):
			i += 1 + unescape(&text, pos+Pos(i), rest[i+1:])
		default:
			text.WriteByte(rest[i])
			i++
		}
	}
	panic(syntaxError{pos, "this string is never closed: add " + rest[:1]})
}

// unescape writes what a backslash before s stands for, and returns how much of
// s it used.
func unescape(out *strings.Builder, pos Pos, s string) int {
	c := s[0]
	if i := strings.IndexByte(`\'"abfnrtv`, c); i >= 0 {
		out.WriteByte("\\'\"\a\b\f\n\r\t\v"[i])
		return 1
	}
	switch {
	case c == '\n':
		return 1
	case c >= '0' && c <= '7':
		n, code := 0, rune(0)
		for ; n < min(3, len(s)) && s[n] >= '0' && s[n] <= '7'; n++ {
			code = code*8 + rune(s[n]-'0')
		}
		out.WriteRune(code)
		return n
	case c == 'x' || c == 'u' || c == 'U':
		width := 2 << strings.IndexByte("xuU", c)
		code, err := strconv.ParseUint(s[1:min(1+width, len(s))], 16, 31)
		if err != nil || len(s) <= width || !utf8.ValidRune(rune(code)) {
			fail(pos, `\%c needs %d hexadecimal digits that name a character; write \\ for a backslash`, c, width)
		}
		out.WriteRune(rune(code))
		return 1 + width
	case c == 'N' || c >= utf8.RuneSelf:
		fail(pos, `this escape is not supported: write the character itself, or \\ for a backslash`)
	}
	out.WriteByte('\\')
	return 0
}
