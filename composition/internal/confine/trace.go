package confine

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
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

// neutralise returns the output with a string's risky characters masked wherever
// they stand as they came: in the whole string, or between the same words. One
// that the template has consumed, by splitting there, is not found.
func neutralise(output []byte, text string, which class) []byte {
	result := slices.Clone(output)
	if len(skeleton(text)) > 0 {
		result = bytes.ReplaceAll(result, []byte(text), []byte(mask(text, which)))
	}
	contexts := map[string]map[neighbours]bool{}
	for _, t := range tokens(text) {
		if t.class&which == 0 || t.end == len(text) && isSpace(rune(text[t.end-1])) {
			continue // a template's own line break would pass for one at the end
		}
		mark := text[t.start:t.end]
		if contexts[mark] == nil {
			contexts[mark] = map[neighbours]bool{}
		}
		contexts[mark][around(text, t.start, t.end)] = true
	}
	rendered := string(output)
	for mark, known := range contexts {
		index := indexOf(known, bothSides(mark))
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
	return result
}

// bothSides says whether templates split by a token, and so print its neighbours
// beside their own.
func bothSides(mark string) bool { return mark == "," || mark == ":" || isSpace([]rune(mark)[0]) }

// around returns the nearest words. For a separator it looks across no white space
// and no other token, which is what a template puts between the parts of a split.
func around(text string, start, end int) neighbours {
	stops := "\n"
	if mark := text[start:end]; mark == "," || isBreak([]rune(mark)[0]) {
		stops = "\n \"'"
	}
	left := []rune(text[max(0, start-reach-gap):start])
	slices.Reverse(left)
	right := text[end:min(len(text), end+reach+gap)]
	if text[start] == ',' {
		right = strings.TrimLeft(right, " ")
	}
	return neighbours{word(string(left), stops), word(right, stops)}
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
type index struct {
	byLetter map[neighbours][]neighbours
}

func indexOf(known map[neighbours]bool, both bool) index {
	i := index{byLetter: map[neighbours][]neighbours{}}
	add := func(n neighbours) {
		key := neighbours{initial(n.left), initial(n.right)}
		i.byLetter[key] = append(i.byLetter[key], n)
	}
	for n := range known {
		if both || n.left == "" || n.right == "" {
			add(n)
		} else {
			add(neighbours{left: n.left})
			add(neighbours{right: n.right})
		}
	}
	return i
}

func initial(word string) string { return word[:min(len(word), 1)] }

// matches says whether a token of the output has the neighbours of one of the
// input's. A side on which that has no word asks for nothing.
func (i index) matches(found neighbours) bool {
	left, right := initial(found.left), initial(found.right)
	for _, key := range []neighbours{{left, right}, {left, ""}, {"", right}, {}} {
		if slices.ContainsFunc(i.byLetter[key], func(n neighbours) bool { return alike(n.left, found.left) && alike(n.right, found.right) }) {
			return true
		}
	}
	return false
}

func alike(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }
