package redact

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// anchorLength is how much of the words on either side of a hidden value finds its place again.
const anchorLength = 12

// childDigest matches the annotation by which a guess at a child's values could be tested.
var childDigest = regexp.MustCompile(`\b[0-9a-f]{8}-[0-9a-f]{32}\b`)

// Hide returns a message without the known values, the outgoing ones, and what has been found
// to be quoted from a child. Values that overlap are hidden as one.
func (s *Secrets) Hide(message string) string {
	if len(message) < shortestSearched || s.Empty() && len(s.outgoing) == 0 && len(s.quoted) == 0 {
		return message
	}
	if s.inMessages == nil {
		s.inMessages = append(formsOf(withBase64(s.outgoing)), s.cachedForms()...)
	}
	hidden := make([]bool, len(message))
	for _, form := range s.inMessages {
		markAll(hidden, message, form)
	}
	for text := range s.quoted {
		markAll(hidden, message, text)
	}
	return withoutMarked(message, hidden)
}

// LearnQuoted records what a message quotes of objects that may hold a Secret's value which is
// no longer known. That is any of their strings, whole or in part, that the redacted manifests
// in open do not show. Hide then hides it.
func (s *Secrets) LearnQuoted(message string, objects, open []any) {
	public := appendStrings(nil, open, func(string) bool { return true })
	suspects := suspectsIn(objects, public)
	if len(suspects) == 0 {
		return
	}
	whole := slices.Clone(suspects)
	for _, suspect := range suspects {
		whole = append(whole, words(suspect)...)
	}
	hidden := make([]bool, len(message))
	for _, form := range formsOf(append(whole, childDigest.FindAllString(message, -1)...)) {
		if strings.Contains(message, form) && !slices.ContainsFunc(public, func(text string) bool { return strings.Contains(text, form) }) {
			markAll(hidden, message, form)
		}
	}
	markFragments(hidden, message, formsOf(suspects), public)

	for start := 0; start < len(message); start++ {
		end := start
		for end < len(message) && hidden[end] {
			end++
		}
		s.addQuoted(message[start:end])
		start = end
	}
}

// LearnHiddenBefore records what a message has between the words that surround a hidden value
// in an earlier one. So a value that a child goes on quoting stays hidden after a restart,
// although no object holds it any more.
func (s *Secrets) LearnHiddenBefore(message, earlier string) {
	literals := strings.Split(earlier, Redacted)
	for i := range len(literals) - 1 {
		before := literals[i][max(0, len(literals[i])-anchorLength):]
		after := literals[i+1][:min(len(literals[i+1]), anchorLength)]
		_, rest, foundBefore := strings.Cut(oneLine(message), before)
		value, _, foundAfter := strings.Cut(rest, after)
		if after == "" {
			value = rest
		}
		// With words on only one side, a value cannot be told from another sentence.
		isDelimited := before != "" && after != "" || !strings.Contains(value, " ")
		if foundBefore && foundAfter && isDelimited {
			s.addQuoted(value)
		}
	}
}

func (s *Secrets) addQuoted(text string) {
	if len(text) < shortestSearched {
		return
	}
	if s.quoted == nil {
		s.quoted = map[string]bool{}
	}
	s.quoted[text] = true
}

// suspectsIn returns the strings of the objects that are not public, also decoded from base64.
// Of a string that a public one shows in part, it returns only the redacted parts.
func suspectsIn(objects []any, public []string) []string {
	isPublic := map[string]bool{}
	var patterns []string
	for _, text := range public {
		isPublic[text] = true
		if text != Redacted && strings.Contains(text, Redacted) {
			patterns = append(patterns, text)
		}
	}
	// A key that is all letters is taken for the name of a field.
	mayBeValue := func(key string) bool {
		return strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) })
	}
	suspects := map[string]bool{}
	for _, text := range appendStrings(nil, objects, mayBeValue) {
		if isPublic[text] {
			continue
		}
		for _, value := range redactedParts(text, patterns) {
			suspects[value] = true
			decoded, err := base64.StdEncoding.DecodeString(value)
			if err == nil {
				suspects[string(decoded)] = true
			}
		}
	}
	return withBase64(slices.Collect(maps.Keys(suspects)))
}

// redactedParts returns the parts of a text that the first pattern to match it has redacted,
// or else the whole text.
func redactedParts(text string, patterns []string) []string {
	for _, pattern := range patterns {
		values := fill(pattern, text)
		if values != nil {
			return values
		}
	}
	return []string{text}
}

// appendStrings appends the strings and the integers of a decoded JSON value that are long
// enough to be searched for, and those of its keys that withKey accepts.
func appendStrings(all []string, value any, withKey func(string) bool) []string {
	switch value := value.(type) {
	case string:
		if len(value) >= shortestSearched {
			all = append(all, value)
		}
	case int64:
		all = appendStrings(all, strconv.FormatInt(value, 10), withKey)
	case []any:
		for _, item := range value {
			all = appendStrings(all, item, withKey)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if withKey(key) {
				all = appendStrings(all, key, withKey)
			}
			all = appendStrings(all, value[key], withKey)
		}
	}
	return all
}

func withBase64(values []string) []string {
	all := slices.Clone(values)
	for _, value := range values {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	return all
}

// markAll marks as hidden each place at which a message has a text.
func markAll(hidden []bool, message, text string) {
	for from := 0; ; {
		at := strings.Index(message[from:], text)
		if at < 0 {
			return
		}
		from += at
		for range len(text) {
			hidden[from] = true
			from++
		}
	}
}
