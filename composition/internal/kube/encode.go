package kube

import (
	"encoding/json"
	"slices"
	"strconv"
	"sync"
)

// Encode returns what encoding/json would, byte for byte, since stored digests depend on that. It
// is several times as fast for decoded JSON, which the library walks by reflection.
func Encode(value any) (encoded []byte, err error) {
	withEncoded(value, func(text []byte, failure error) { encoded, err = slices.Clone(text), failure })
	return encoded, err
}

// encoders holds *encoder, so that their buffers are used again.
var encoders = sync.Pool{New: func() any { return &encoder{} }}

// withEncoded lends the JSON of a value to a function.
func withEncoded(value any, use func(text []byte, err error)) {
	e, _ := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.text, e.err = e.text[:0], nil
	e.value(value)
	use(e.text, e.err)
}

type encoder struct {
	text []byte
	// keys is a stack of the sorted keys of the maps that are being written.
	keys []string
	err  error
}

func (e *encoder) value(value any) {
	switch value := value.(type) {
	case string:
		e.string(value)
	case int64:
		e.text = strconv.AppendInt(e.text, value, 10)
	case bool:
		e.text = strconv.AppendBool(e.text, value)
	case map[string]any:
		e.object(value)
	case []any:
		e.list(value)
	default:
		e.byLibrary(value)
	}
}

func (e *encoder) byLibrary(value any) {
	text, err := json.Marshal(value)
	if err != nil {
		e.err = err
	}
	e.text = append(e.text, text...)
}

func (e *encoder) string(text string) {
	for i := range len(text) {
		switch c := text[i]; {
		case c < ' ', c > '~', c == '"', c == '\\', c == '<', c == '>', c == '&':
			e.byLibrary(text)
			return
		}
	}
	e.text = append(append(append(e.text, '"'), text...), '"')
}

func (e *encoder) list(items []any) {
	if items == nil {
		e.byLibrary(nil)
		return
	}
	e.text = append(e.text, '[')
	for i, item := range items {
		if i > 0 {
			e.text = append(e.text, ',')
		}
		e.value(item)
	}
	e.text = append(e.text, ']')
}

func (e *encoder) object(fields map[string]any) {
	if fields == nil {
		e.byLibrary(nil)
		return
	}
	start := len(e.keys)
	for key := range fields {
		e.keys = append(e.keys, key)
	}
	keys := e.keys[start:]
	slices.Sort(keys)
	e.text = append(e.text, '{')
	for i, key := range keys {
		if i > 0 {
			e.text = append(e.text, ',')
		}
		e.string(key)
		e.text = append(e.text, ':')
		e.value(fields[key])
	}
	e.text = append(e.text, '}')
	e.keys = e.keys[:start]
}
