package redact

import (
	"slices"
	"strings"
)

// A value that has left its Secret lives on in the children that copied it, and in what their
// controllers say. This file finds such outgoing values, and carries them between reconciles.

// memoryBytes bounds each of the two parts of a Memory: the present values and the outgoing.
const memoryBytes = 32 << 10

// Memory holds the values that a facade's Secrets have and have had, the latest first. It must
// never be stored.
type Memory []string

// Recall returns Secrets that hide the values of a Memory in messages.
func Recall(memory Memory) *Secrets { return &Secrets{outgoing: slices.Clone(memory)} }

// Memory returns what the next reconcile is to recall.
func (s *Secrets) Memory() Memory {
	var memory Memory
	seen := map[string]bool{}
	for _, values := range [][]string{s.stored, s.outgoing} {
		room := memoryBytes
		for _, value := range values {
			if !seen[value] && len(value) >= shortestSearched && len(value) <= room {
				seen[value] = true
				room -= len(value)
				memory = append(memory, value)
			}
		}
	}
	return memory
}

// LearnReplaced records what a live object has in the places where its manifest has a Secret's
// value, and is about to lose. That is hidden in messages.
func (s *Secrets) LearnReplaced(rendered, live map[string]any) {
	s.outgoing = append(s.counterparts(rendered, live), s.outgoing...)
	s.inMessages = nil
}

// LearnKept is LearnReplaced for an object that keeps its live values. Later stages and outputs
// can read those, so they are hidden everywhere.
func (s *Secrets) LearnKept(rendered, live map[string]any) {
	for _, value := range s.counterparts(rendered, live) {
		s.Add(value)
	}
}

// counterparts returns the values that live has where rendered has other, known ones.
func (s *Secrets) counterparts(rendered, live any) []string {
	if s.Empty() {
		return nil
	}
	var values []string
	switch rendered := rendered.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range rendered {
			values = append(values, s.counterparts(value, fields[key])...)
		}
	case []any:
		items, _ := live.([]any)
		for i, item := range rendered {
			values = append(values, s.counterparts(item, sameItem(rendered, i, items))...)
		}
	case string:
		text, _ := live.(string)
		if len(text) < shortestSearched || text == rendered {
			return nil
		}
		pattern := s.Text(rendered)
		if pattern == rendered {
			return nil
		}
		values = fill(pattern, text)
		if values == nil {
			isOpen := func(word string) bool { return strings.Contains(pattern, word) }
			values = append(slices.DeleteFunc(words(text), isOpen), text)
		}
	}
	return values
}

// sameItem returns the live item that has a rendered item's name, or else its place.
func sameItem(rendered []any, index int, live []any) any {
	nameOf := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	name := nameOf(rendered[index])
	at := slices.IndexFunc(live, func(item any) bool { return nameOf(item) == name })
	switch {
	case name != "" && at >= 0:
		return live[at]
	case index < len(live):
		return live[index]
	default:
		return nil
	}
}

// fill returns what a text has where a pattern is redacted. It returns nil if the two differ
// elsewhere, or if a value is too short to be searched for.
func fill(pattern, text string) []string {
	literals := strings.Split(pattern, Redacted)
	last := len(literals) - 1
	text, sameStart := strings.CutPrefix(text, literals[0])
	text, sameEnd := strings.CutSuffix(text, literals[last])
	if last == 0 || !sameStart || !sameEnd {
		return nil
	}
	var values []string
	for _, literal := range literals[1:last] {
		value, rest, found := strings.Cut(text, literal)
		if !found || len(value) < shortestSearched {
			return nil
		}
		values = append(values, value)
		text = rest
	}
	if len(text) < shortestSearched {
		return nil
	}
	return append(values, text)
}

// words returns the parts of a text that may each be a value, as in a URL or a command line.
func words(text string) []string {
	all := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`:@=,;&?()[]{}<>", r) })
	return slices.DeleteFunc(all, func(word string) bool { return len(word) < shortestSearched })
}
