package injection

import (
	"strings"
	"unicode/utf8"
)

// filler replaces each byte of a masked character.
const filler = '_'

// class is a set of kinds of risky character: those with a meaning in YAML.
type class int

const (
	// separators are commas and line breaks, by which templates split strings.
	separators class = 1 << iota
	// backslashes and openers, which are "{{", begin what a template may decode or run.
	backslashes
	openers
	others
	notSeparators = backslashes | openers | others
	everything    = separators | notSeparators
)

// token is the span of one risky character. That of a separator includes the white space
// after it.
type token struct {
	start, end int
	class      class
}

// tokens finds the characters that could end a YAML scalar or start other YAML syntax.
func tokens(text string) []token {
	var found []token
	for at := 0; at < len(text); {
		char, size := utf8.DecodeRuneInString(text[at:])
		next := at + size
		switch {
		case isBreak(char):
			next = len(text) - len(strings.TrimLeftFunc(text[at:], isSpace))
			found = append(found, token{at, next, separators})
		case char == ',':
			next = len(text) - len(strings.TrimLeft(text[next:], " "))
			found = append(found, token{at, next, separators})
		case char == '\\':
			found = append(found, token{at, next, backslashes})
		case char == '{' && (strings.HasPrefix(text[next:], "{") || strings.HasSuffix(text[:at], "{")):
			found = append(found, token{at, next, openers})
		case risky(text, at):
			found = append(found, token{at, next, others})
		}
		at = next
	}
	return found
}

func risky(text string, at int) bool {
	first := at == 0 || isSpace(rune(text[at-1])) || text[at-1] == ','
	switch text[at] {
	case '"', '\'', '[', ']', '{', '}', '?', '#', '&', '*', '\t':
		return true
	case ':':
		return at == 0 || endsWord(text, at+1)
	case '-':
		return endsWord(text, at+1) || strings.HasPrefix(text[at:], "---")
	case '.':
		return first && strings.HasPrefix(text[at:], "...")
	case '!', '|', '>', '%', '@', '`':
		return first
	case '<':
		return first && strings.HasPrefix(text[at:], "<<")
	case ' ':
		return at == 0
	}
	return false
}

func endsWord(text string, at int) bool {
	char, size := utf8.DecodeRuneInString(text[at:])
	return size == 0 || isSpace(char) || char == ','
}

func isBreak(char rune) bool {
	return char == '\n' || char == '\r' || char == '\u0085' || char == '\u2028' || char == '\u2029'
}

func isSpace(char rune) bool { return char == ' ' || char == '\t' || isBreak(char) }

// mask replaces the risky characters of a class. The length stays, so that a
// template which truncates cuts at the same place.
func mask(text string, which class) string {
	masked := []byte(text)
	for _, t := range tokens(text) {
		if t.class&which != 0 {
			fill(masked[t.start:t.end])
		}
	}
	return string(masked)
}

func fill(text []byte) {
	for i := range text {
		text[i] = filler
	}
}
