package gotext

import (
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/segue-project/segue/internal/limits"
)

const (
	// itemBytes and entryBytes are the memory of one place in a list and in a dict.
	itemBytes  = 16
	entryBytes = 64
	// foldDepth is where YAML's indentation nears the line width, so that each space may start a line.
	foldDepth = 16
)

// extent measures values as they are when written out. A value that is in a
// list twice counts twice, so whatever walks a measured value ends soon.
type extent struct {
	bytes, nodes int
	// maps, if not nil, collects the maps, and shared says that one was met twice.
	maps   map[uintptr]bool
	shared bool
	// escaping says that strings count with the escapes that they may need.
	escaping bool
}

func (e *extent) add(value any) error {
	if text, ok := value.(string); ok && !e.escaping {
		e.nodes++
		return e.grow(len(text))
	}
	return e.walk(reflect.ValueOf(value), 0)
}

func (e *extent) grow(bytes int) error {
	e.bytes += bytes
	if e.bytes > limits.RenderBytes {
		return errValue
	}
	return nil
}

func (e *extent) walk(v reflect.Value, depth int) error {
	if depth > limits.RecursionDepth {
		return errNested
	}
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	e.nodes++
	indent := 2 * depth
	if depth > 0 {
		if err := e.grow(itemBytes + indent); err != nil {
			return err
		}
	}
	switch v.Kind() {
	case reflect.String:
		lines := strings.Count(v.String(), "\n")
		if depth > foldDepth {
			lines += strings.Count(v.String(), " ")
		}
		if e.escaping {
			e.bytes += escapeBytes(v.String())
		}
		return e.grow(v.Len() + lines*indent)
	case reflect.Slice, reflect.Array:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return e.grow(v.Len())
		}
		return e.each(v.Len(), v.Index, depth)
	case reflect.Struct:
		return e.each(v.NumField(), v.Field, depth)
	case reflect.Pointer:
		return e.walk(v.Elem(), depth+1)
	case reflect.Map:
		return e.entries(v, depth)
	default:
		return e.grow(8)
	}
}

func (e *extent) each(count int, at func(int) reflect.Value, depth int) error {
	for i := range count {
		if err := e.walk(at(i), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (e *extent) entries(v reflect.Value, depth int) error {
	if e.maps != nil {
		e.shared = e.shared || e.maps[v.Pointer()]
		e.maps[v.Pointer()] = true
	}
	for entry := v.MapRange(); entry.Next(); {
		if err := e.walk(entry.Key(), depth+1); err != nil {
			return err
		}
		if err := e.walk(entry.Value(), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// escapeBytes is what writing characters as \u003c and the like adds to a text.
func escapeBytes(text string) (bytes int) {
	for _, c := range text {
		if c < ' ' && c != '\n' || c == '<' || c == '>' || c == '&' || c == utf8.RuneError {
			bytes += len(`u003c`)
		}
	}
	return bytes
}

// ownBytes is the memory of a value without the values that it holds.
func ownBytes(value any) int {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Slice:
		return itemBytes + v.Len()*int(v.Type().Elem().Size())
	case reflect.Map:
		return (4 + v.Len()) * entryBytes
	default:
		return 0
	}
}
