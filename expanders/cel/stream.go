package cel

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/segue-project/segue/internal/limits"
)

// maxImplicitKey is the longest key, as written, that needs no "? " before it.
// YAML parsers look 1,024 characters ahead for the colon.
const maxImplicitKey = 1000

// stream writes JSON values as YAML documents in block style, with sorted keys.
//
// It is used in place of a YAML library so that it can stop at the size limit,
// and so that its one rule is easy to check: a scalar stays on one line, and a
// string is quoted unless no version of YAML could take it for anything else.
type stream struct {
	text      []byte
	documents int
}

func (s *stream) writeDocument(value any) error {
	if s.documents > 0 {
		s.text = append(s.text, "---\n"...)
	}
	s.documents++
	return s.write(value, 0)
}

// write appends a value and a line break. If the value is a map or list, the output must
// already be at the column indent.
func (s *stream) write(value any, indent int) error {
	switch value := value.(type) {
	case map[string]any:
		if len(value) > 0 {
			return s.writeMap(value, indent)
		}
		s.text = append(s.text, "{}"...)
	case []any:
		if len(value) > 0 {
			return s.writeList(value, indent)
		}
		s.text = append(s.text, "[]"...)
	case string:
		s.writeString(value)
	case int64:
		s.text = strconv.AppendInt(s.text, value, 10)
	case float64:
		s.writeFloat(value)
	case bool:
		s.text = strconv.AppendBool(s.text, value)
	case nil:
		s.text = append(s.text, "null"...)
	default:
		return fmt.Errorf("a %T is not a JSON value", value)
	}
	s.text = append(s.text, '\n')
	if len(s.text) > limits.RenderBytes {
		return limits.ErrOutput
	}
	return nil
}

func (s *stream) writeMap(fields map[string]any, indent int) error {
	keys := slices.AppendSeq(make([]string, 0, len(fields)), maps.Keys(fields))
	slices.Sort(keys)
	for i, key := range keys {
		if i > 0 {
			s.pad(indent)
		}
		s.writeKey(key, indent)
		inner := indent + 2
		block, _ := fields[key].(map[string]any)
		list, _ := fields[key].([]any)
		if len(list) > 0 {
			inner = indent
		}
		if len(block)+len(list) > 0 {
			s.text = append(s.text, '\n')
			s.pad(inner)
		} else {
			s.text = append(s.text, ' ')
		}
		if err := s.write(fields[key], inner); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) writeKey(key string, indent int) {
	start := len(s.text)
	s.writeString(key)
	if len(s.text)-start > maxImplicitKey {
		s.text = append(slices.Insert(s.text, start, '?', ' '), '\n')
		s.pad(indent)
	}
	s.text = append(s.text, ':')
}

func (s *stream) writeList(items []any, indent int) error {
	for i, item := range items {
		if i > 0 {
			s.pad(indent)
		}
		s.text = append(s.text, "- "...)
		if err := s.write(item, indent+2); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) pad(indent int) {
	for range indent {
		s.text = append(s.text, ' ')
	}
}

func (s *stream) writeFloat(number float64) {
	format := byte('f')
	if size := math.Abs(number); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	text := strconv.FormatFloat(number, format, -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	s.text = append(s.text, text...)
}

// writeString quotes with Go's rules where needed. That is valid YAML: its double quotes have
// all of Go's escapes, and Go escapes everything that is not printable, including Unicode's
// line breaks.
func (s *stream) writeString(text string) {
	if isPlain(text) {
		s.text = append(s.text, text...)
		return
	}
	s.text = strconv.AppendQuote(s.text, strings.ToValidUTF8(text, "\uFFFD"))
}

// isPlain reports whether a string can be written without quotes, as names, paths and image
// references can.
func isPlain(text string) bool {
	for i := range len(text) {
		switch c := text[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', c == '/':
		case i > 0 && ('0' <= c && c <= '9' || c == '-' || c == '_' || c == '.'):
		case i > 0 && i < len(text)-1 && c == ':':
		default:
			return false
		}
	}
	if len(text) > len("false") {
		return true
	}
	switch strings.ToLower(text) {
	case "", "y", "n", "yes", "no", "on", "off", "true", "false", "null":
		return false
	default:
		return true
	}
}
