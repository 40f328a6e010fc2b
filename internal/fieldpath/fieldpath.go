// Package fieldpath names one place in a decoded JSON object, in the notation
// of getters: .status.email, .spec.ports[0].port, .metadata.labels["a.b/c"].
//
// A path has no wildcards, so it selects at most one value. Parsing what String
// returns gives the same path again.
package fieldpath

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Path leads from the top of an object to one of its values.
type Path []Step

// Step goes down one level, into a map or a list.
type Step struct {
	// Key is the key in a map, unless InList is set.
	Key string
	// Index is the position in a list, from 0, if InList is set.
	Index int
	// InList says that the step goes into a list.
	InList bool
}

// Parse reads a path. The leading dot is optional.
func Parse(text string) (Path, error) {
	rest := strings.TrimPrefix(text, ".")
	if rest == "" {
		return nil, fmt.Errorf("path %q names no field; write one such as .status.email", text)
	}
	var path Path
	for rest != "" {
		step, after, err := cutStep(rest, len(path) == 0)
		if err != nil {
			return nil, fmt.Errorf("path %q, column %d: %w", text, len(text)-len(rest)+1, err)
		}
		path = append(path, step)
		rest = after
	}
	return path, nil
}

func cutStep(text string, first bool) (Step, string, error) {
	switch {
	case text[0] == '[':
		return cutBracket(text[1:])
	case first:
		return cutName(text)
	case text[0] == '.':
		return cutName(text[1:])
	default:
		return Step{}, "", errors.New(`expected "." or "["; write a key with special characters as ["key"]`)
	}
}

func cutName(text string) (Step, string, error) {
	end := strings.IndexFunc(text, needsQuotes)
	if end < 0 {
		end = len(text)
	}
	if end == 0 {
		return Step{}, "", errors.New(`expected a field name; write a key with special characters as ["key"]`)
	}
	return Step{Key: text[:end]}, text[end:], nil
}

// cutBracket reads what follows an opening bracket.
func cutBracket(text string) (Step, string, error) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' {
		key, err := strconv.Unquote(quoted)
		if rest, closed := strings.CutPrefix(text[len(quoted):], "]"); err == nil && closed {
			return Step{Key: key}, rest, nil
		}
	}
	if body, quoted := strings.CutPrefix(text, "'"); quoted {
		if key, rest, closed := strings.Cut(body, "']"); closed && !strings.Contains(key, "'") {
			return Step{Key: key}, rest, nil
		}
	}
	if digits, rest, closed := strings.Cut(text, "]"); closed {
		if index, err := strconv.ParseUint(digits, 10, 31); err == nil {
			return Step{Index: int(index), InList: true}, rest, nil
		}
	}
	return Step{}, "", errors.New(`expected an index such as [0] or a quoted key such as ["a.b/c"]`)
}

// needsQuotes reports whether a key with this character must be quoted. That includes
// JSONPath's punctuation, so that {.a} or a.* is an error instead of a wait for a field that
// never appears.
func needsQuotes(r rune) bool {
	return strings.ContainsRune(`.[]{}"'\*$,`, r) || unicode.IsSpace(r) || !unicode.IsPrint(r)
}

// Get returns the value at the path, without copying it, and whether it is there.
func (p Path) Get(object map[string]any) (any, bool) {
	var value any = object
	for _, step := range p {
		if step.InList {
			list, _ := value.([]any)
			if step.Index < 0 || step.Index >= len(list) {
				return nil, false
			}
			value = list[step.Index]
			continue
		}
		fields, _ := value.(map[string]any)
		var found bool
		value, found = fields[step.Key]
		if !found {
			return nil, false
		}
	}
	return value, true
}

// Key returns a new path that goes on into a map.
func (p Path) Key(key string) Path {
	return append(slices.Clip(p), Step{Key: key})
}

// Index returns a new path that goes on into a list.
func (p Path) Index(index int) Path {
	return append(slices.Clip(p), Step{Index: index, InList: true})
}

// String returns the path on one line, without a leading dot.
func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		switch {
		case step.InList:
			text.WriteString("[" + strconv.Itoa(step.Index) + "]")
		case step.Key == "" || strings.ContainsFunc(step.Key, needsQuotes):
			text.WriteString("[" + strconv.Quote(step.Key) + "]")
		case i > 0:
			text.WriteString("." + step.Key)
		default:
			text.WriteString(step.Key)
		}
	}
	return text.String()
}
