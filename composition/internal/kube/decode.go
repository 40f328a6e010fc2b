package kube

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	jsoniter "github.com/json-iterator/go"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
)

// client-go scans the JSON of each watch event seven times, so this file decodes the API
// server's replies itself. docs/internals/architecture.md has what that saves.

// Decoder turns the JSON of one object into the type that a cache stores.
type Decoder func(encoded []byte) (runtime.Object, error)

// Decode is the Decoder that returns an *Object.
func Decode(encoded []byte) (runtime.Object, error) { return decodeObject(encoded) }

// DecodeInto decodes JSON into a Kubernetes API type.
func DecodeInto(encoded []byte, object any) error {
	if err := json.Unmarshal(encoded, object); err != nil {
		return fmt.Errorf("decoding the API server's reply: %w", err)
	}
	return nil
}

func decodeObject(encoded []byte) (*Object, error) {
	content, err := decodeWith(readObject, encoded)
	if err != nil {
		return nil, err
	}
	return NewObject(content), nil
}

// rawFields is the fieldsV1 of an entry of managedFields, as the server has sent it.
type rawFields string

// readObject is readValue, except that it leaves each fieldsV1 of the object's own managedFields
// as rawFields.
var readObject = readMapWith("metadata", readMapWith("managedFields", func(in *jsoniter.Iterator) any {
	if in.WhatIsNext() != jsoniter.ArrayValue {
		return readValue(in)
	}
	return readList(in, readManager)
}))

var readManager = readMapWith("fieldsV1", func(in *jsoniter.Iterator) any { return rawFields(in.SkipAndReturnBytes()) })

type valueReader func(*jsoniter.Iterator) any

// readMapWith returns a readValue that has another reader for one key of a map.
func readMapWith(special string, read valueReader) valueReader {
	return func(in *jsoniter.Iterator) any {
		if in.WhatIsNext() != jsoniter.ObjectValue {
			return readValue(in)
		}
		return readMap(in, special, read)
	}
}

func readMap(in *jsoniter.Iterator, special string, read valueReader) map[string]any {
	fields := map[string]any{}
	in.ReadMapCB(func(in *jsoniter.Iterator, key string) bool {
		if key == special {
			fields[special] = read(in)
		} else {
			fields[intern(key)] = readValue(in)
		}
		return in.Error == nil
	})
	return fields
}

func readList(in *jsoniter.Iterator, read valueReader) []any {
	items := []any{}
	in.ReadArrayCB(func(in *jsoniter.Iterator) bool {
		items = append(items, read(in))
		return in.Error == nil
	})
	return items
}

// identityOf reads the name and the resource version of an object, and stops there.
func identityOf(encoded []byte) (key types.NamespacedName, version string) {
	in := jsoniter.ConfigDefault.BorrowIterator(encoded)
	defer jsoniter.ConfigDefault.ReturnIterator(in)
	in.ReadMapCB(func(in *jsoniter.Iterator, field string) bool {
		if field != "metadata" {
			in.Skip()
			return true
		}
		in.ReadMapCB(func(in *jsoniter.Iterator, field string) bool {
			switch field {
			case "name":
				key.Name = in.ReadString()
			case "namespace":
				key.Namespace = in.ReadString()
			case "resourceVersion":
				version = in.ReadString()
			default:
				in.Skip()
			}
			return key.Name == "" || key.Namespace == "" || version == ""
		})
		return false
	})
	return key, version
}

// decodeContent gives the same values as apimachinery's json.Unmarshal.
func decodeContent(encoded []byte) (map[string]any, error) { return decodeWith(readValue, encoded) }

func decodeWith(read valueReader, encoded []byte) (map[string]any, error) {
	in := jsoniter.ConfigDefault.BorrowIterator(encoded)
	defer jsoniter.ConfigDefault.ReturnIterator(in)
	content, ok := read(in).(map[string]any)
	if in.Error != nil || !ok {
		// The library's message quotes the text, which may be a Secret's.
		return nil, errNotAnObject
	}
	return content, nil
}

var errNotAnObject = errors.New("decoding the API server's reply: it is not a whole JSON object")

func readValue(in *jsoniter.Iterator) any {
	switch in.WhatIsNext() {
	case jsoniter.ObjectValue:
		return readMap(in, "", readValue)
	case jsoniter.ArrayValue:
		return readList(in, readValue)
	case jsoniter.NumberValue:
		number := in.ReadNumber()
		if integer, err := number.Int64(); err == nil {
			return integer
		}
		float, err := number.Float64()
		if err != nil {
			in.Error = err
		}
		return float
	case jsoniter.InvalidValue:
		in.Error = io.ErrUnexpectedEOF
		return nil
	default:
		return in.Read()
	}
}

// keys interns field names, so that cached objects share the strings. It stops growing at
// a fixed size.
var keys struct {
	known sync.Map
	count atomic.Int32
}

func intern(key string) string {
	const maxKeys, maxKeyLength = 4096, 64
	if known, ok := keys.known.Load(key); ok {
		key, _ = known.(string)
	} else if len(key) <= maxKeyLength && keys.count.Load() < maxKeys {
		keys.count.Add(1)
		keys.known.Store(key, key)
	}
	return key
}
