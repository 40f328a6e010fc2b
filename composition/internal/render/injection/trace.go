package injection

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// reach is how many letters of a neighbouring word are compared.
	reach = 12
	// gap is how much punctuation may stand between a token and such a word.
	gap = 4
)

// neighbours are the words on either side of a token, in lower case. A template
// may have changed their case or cut them.
type neighbours struct{ left, right string }

// maskInContext masks a string's risky characters in result, which is a copy of output. It
// finds them where the output has the whole string, or has the character between the same
// words as in the string. It does not find a character that the template has removed by
// splitting on it.
func maskInContext(result, output []byte, text string, which class) {
	maskVerbatim(result, output, text, mask(text, which))
	contexts := map[string]map[neighbours]bool{}
	for _, t := range tokens(text) {
		if t.class&which == 0 || t.end == len(text) && t.class == separators && text[t.start] != ',' {
			continue // a final line break cannot be told from the template's own
		}
		for _, mark := range spellings(text[t.start:t.end]) {
			if contexts[mark] == nil {
				contexts[mark] = map[neighbours]bool{}
			}
			for _, n := range evidence(mark, around(text, t.start, t.end)) {
				contexts[mark][n] = true
			}
		}
	}
	rendered := string(output)
	for mark, known := range contexts {
		index := indexOf(known)
		for from := 0; ; {
			at := strings.Index(rendered[from:], mark)
			if at < 0 {
				break
			}
			start, end := from+at, from+at+len(mark)
			if index.matches(around(rendered, start, end)) {
				fill(result[start:end])
			}
			from = end
		}
	}
}

// maskVerbatim masks, in a copy of the output, a string wherever the output has it
// whole, in any case of ASCII letters.
func maskVerbatim(result, output []byte, text, masked string) {
	if len(skeleton(text)) == 0 {
		return // without letters it could match the template's own punctuation
	}
	haystack, needle := lowerASCII(output), lowerASCII([]byte(text))
	for from := 0; ; from += len(needle) {
		at := bytes.Index(haystack[from:], needle)
		if at < 0 {
			return
		}
		from += at
		for i := range len(masked) {
			if masked[i] != text[i] {
				result[from+i] = filler
			}
		}
	}
}

func lowerASCII(text []byte) []byte {
	lower := slices.Clone(text)
	for i, char := range lower {
		if 'A' <= char && char <= 'Z' {
			lower[i] = char - 'A' + 'a'
		}
	}
	return lower
}

// spellings returns a token as it is, and as it is left when white space is tidied.
func spellings(mark string) []string {
	switch {
	case mark[0] == ',':
		return []string{mark, ","}
	case strings.Contains(mark, "\n"):
		return []string{mark, strings.ReplaceAll(mark, "\r", ""), "\n"}
	}
	return []string{mark}
}

// evidence returns the neighbouring words that identify a token in the output as coming
// from the input. A template that splits on a separator prints the same words beside its
// own punctuation, so separators must match on both sides. Truncation may leave only the
// start of the word on the right.
func evidence(mark string, n neighbours) []neighbours {
	switch {
	case mark[0] == ',':
		return []neighbours{{n.left, initial(n.right)}}
	case mark == ":" && n.left == "":
		return []neighbours{{right: initial(n.right)}}
	case isBreak([]rune(mark)[0]), n.left == "", n.right == "":
		return []neighbours{n}
	case mark == ":":
		return []neighbours{{left: n.left}}
	default:
		return []neighbours{{left: n.left}, {right: n.right}}
	}
}

// around returns the nearest word on each side of a token. For a separator it stops at
// white space and quotes, which is what a template puts between the parts of a split.
func around(text string, start, end int) neighbours {
	stops := "\n"
	first, _ := utf8.DecodeRuneInString(text[start:])
	if first == ',' || isBreak(first) {
		stops = "\n \"'"
	}
	left := []rune(text[max(0, start-reach-gap):start])
	slices.Reverse(left)
	return neighbours{word(string(left), stops), word(text[end:min(len(text), end+reach+gap)], stops)}
}

// word returns the first letters and digits of a text, or "" if they are far off.
func word(text, stops string) string {
	var letters []rune
	for at, char := range text {
		switch {
		case unicode.IsLetter(char) || unicode.IsDigit(char):
			letters = append(letters, unicode.ToLower(char))
		case len(letters) > 0 || at >= gap || strings.ContainsRune(stops, char):
			return string(letters[:min(len(letters), reach)])
		}
	}
	return string(letters[:min(len(letters), reach)])
}

// index holds a token's contexts by the first letters of their words.
type index map[neighbours][]neighbours

func indexOf(known map[neighbours]bool) index {
	i := index{}
	for n := range known {
		key := neighbours{initial(n.left), initial(n.right)}
		i[key] = append(i[key], n)
	}
	return i
}

func initial(word string) string { return word[:min(len(word), 1)] }

// matches says whether a token of the output has the same neighbours as a token of the
// input. If the input's token has no word on one side, anything matches there.
func (i index) matches(found neighbours) bool {
	left, right := initial(found.left), initial(found.right)
	for _, key := range []neighbours{{left, right}, {left, ""}, {"", right}, {}} {
		if slices.ContainsFunc(i[key], func(n neighbours) bool { return alike(n.left, found.left) && alike(n.right, found.right) }) {
			return true
		}
	}
	return false
}

func alike(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }
