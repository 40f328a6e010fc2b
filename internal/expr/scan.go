package expr

import (
	"errors"
	"strings"
)

var errUnclosed = errors.New(`"${" has no closing "}"; write "$${" for a literal "${"`)

// part is a stretch of a string: literal text, or the code inside ${...}.
type part struct {
	text   string
	isCode bool
}

// scan splits a string into parts. No literal part is empty or follows another.
func scan(text string) ([]part, *Error) {
	var parts []part
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			parts = append(parts, part{text: literal.String()})
			literal.Reset()
		}
	}
	for {
		before, after, found := strings.Cut(text, "${")
		literal.WriteString(before)
		switch {
		case !found:
			flush()
			return parts, nil
		case strings.HasSuffix(before, "$"):
			literal.WriteByte('{')
			text = after
		default:
			end := closingBrace(after)
			if end < 0 {
				return nil, &Error{Source: "${" + after, Err: errUnclosed}
			}
			flush()
			parts = append(parts, part{text: after[:end], isCode: true})
			text = after[end+1:]
		}
	}
}

// closingBrace returns the offset of the brace that ends the code, or -1.
func closingBrace(code string) int {
	depth := 0
	for i := 0; i < len(code); i++ {
		switch code[i] {
		case '{':
			depth++
		case '}':
			if depth == 0 {
				return i
			}
			depth--
		case '"', '\'', '`':
			i = endOfQuoted(code, i)
		case '/':
			if strings.HasPrefix(code[i:], "//") {
				comment, _, _ := strings.Cut(code[i:], "\n")
				i += len(comment)
			}
		}
	}
	return -1
}

// endOfQuoted returns the offset of the last byte of the string literal or
// escaped field name that opens at start, or the end of the code.
func endOfQuoted(code string, start int) int {
	quote := code[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(code[start:], triple) {
		quote = triple
	}
	prefix := strings.ToLower(code[max(start-2, 0):start])
	raw := strings.HasSuffix(prefix, "r") || prefix == "rb"
	for i := start + len(quote); i < len(code); i++ {
		if strings.HasPrefix(code[i:], quote) {
			return i + len(quote) - 1
		}
		if code[i] == '\\' && !raw {
			i++
		}
	}
	return len(code)
}
