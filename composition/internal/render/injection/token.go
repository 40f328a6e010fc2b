package injection

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// filler replaces each byte of a masked token. The length stays, so that a template which
	// truncates cuts at the same place.
	filler = "_"
	// hole is a filler that YAML does not allow. Quoting escapes it, so a render has it only where
	// a string is printed bare.
	hole = "\x01"
)

// tokenSet holds tokens by their text.
type tokenSet map[string]bool

// alteration returns the string that a probe has in place of text, to test these of its tokens.
type alteration func(text string, tokens tokenSet) string

var escapeSequence = regexp.MustCompile(`^\\(?:[\\nrt]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})?`)

// tokensOf yields, with its offset, each piece of a text that could end a YAML scalar or start
// other syntax. A separator includes the white space after it.
func tokensOf(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at := 0; at < len(text); {
			length := tokenLength(text, at)
			if length > 0 && !yield(at, text[at:at+length]) {
				return
			}
			at += max(length, 1)
		}
	}
}

// tokenLength returns the length of the token that starts at an offset, or 0.
func tokenLength(text string, at int) int {
	rest := text[at:]
	char, _ := utf8.DecodeRuneInString(rest)
	startsWord := at == 0 || isSpace(rune(text[at-1])) || text[at-1] == ','
	switch {
	case isBreak(char):
		return len(rest) - len(strings.TrimLeftFunc(rest, isSpace))
	case char == '\\':
		return len(escapeSequence.FindString(rest))
	case strings.HasPrefix(rest, "---"), startsWord && strings.HasPrefix(rest, "..."):
		return len("---")
	case char == ',', char == '?', char == ':', char == '-' && endsWord(rest[1:]):
		return len(rest) - len(strings.TrimLeft(rest[1:], " "))
	case strings.ContainsRune("\"'[]{}#&*\t", char), char == ' ' && at == 0,
		startsWord && (strings.ContainsRune("!|>%@`", char) || strings.HasPrefix(rest, "<<")):
		return 1
	}
	return 0
}

func endsWord(rest string) bool {
	char, size := utf8.DecodeRuneInString(rest)
	return size == 0 || isSpace(char) || char == ','
}

func isBreak(char rune) bool {
	return char == '\n' || char == '\r' || char == '\u0085' || char == '\u2028' || char == '\u2029'
}

func isSpace(char rune) bool { return char == ' ' || char == '\t' || isBreak(char) }

// keyEndings holds, in lower case, the last bytes before each colon that ends a word in a render.
type keyEndings map[string]bool

const endingLength = 3

func keyEndingsOf(texts []string) keyEndings {
	endings := keyEndings{}
	for _, text := range texts {
		for before, after, found := strings.Cut(text, ":"); found; before, after, found = strings.Cut(after, ":") {
			for length := 0; endsWord(after) && length <= min(len(before), endingLength); length++ {
				endings[strings.ToLower(before[len(before)-length:])] = true
			}
		}
	}
	return endings
}

// isInert says whether a token is a colon inside a word, as in a URL or a time, at which the
// template cannot have cut the string. Nearly every input has one, and it is not worth a probe.
func (endings keyEndings) isInert(text string, at int) bool {
	if text[at] != ':' || endsWord(text[at+1:]) {
		return false
	}
	before := text[max(0, at-endingLength):at]
	word := before[len(strings.TrimRightFunc(before, func(char rune) bool { return unicode.IsLetter(char) || unicode.IsDigit(char) })):]
	return !endings[strings.ToLower(word)]
}

// distinctTokens lists each token of a text once.
func distinctTokens(text string, endings keyEndings) []string {
	var tokens []string
	seen := tokenSet{}
	for at, token := range tokensOf(text) {
		if !seen[token] && !endings.isInert(text, at) {
			seen[token] = true
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// replaceTokens passes each occurrence of these tokens through replace.
func replaceTokens(text string, tokens tokenSet, replace func(token string) string) string {
	var result strings.Builder
	done := 0
	for at, token := range tokensOf(text) {
		if tokens[token] {
			result.WriteString(text[done:at])
			result.WriteString(replace(token))
			done = at + len(token)
		}
	}
	return result.String() + text[done:]
}

func maskWith(fill string) alteration {
	return func(text string, tokens tokenSet) string {
		return replaceTokens(text, tokens, func(token string) string { return strings.Repeat(fill, len(token)) })
	}
}

// spellings returns a token as it is, and as it is left when a template tidies white space or
// decodes an escape sequence.
func spellings(token string) []string {
	all := []string{token, strings.ReplaceAll(token, " ", ""), strings.ReplaceAll(token, "\r", "")}
	if strings.Contains(token, "\n") {
		all = append(all, "\n")
	}
	if decoded, err := strconv.Unquote(`"` + token + `"`); err == nil {
		all = append(all, decoded)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(spelling string) bool { return spelling == "" })
}
