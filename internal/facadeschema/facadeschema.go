// Package facadeschema says which fields a facade can have, so that an expander
// can find a misspelt one before any facade is touched.
//
// It objects only to what no stored facade can hold: wherever the schema leaves
// room, or is not known, every path is allowed. Its messages are stable.
package facadeschema

import (
	"encoding/json"
	"fmt"

	"github.com/segue-project/segue/internal/fieldpath"
)

// Type is the type of a field, in the words of OpenAPI.
type Type string

// The types. A Number is an int64 or a float64, and a String of any format is a string.
const (
	Unknown     Type = ""
	Object      Type = "object"
	Array       Type = "array"
	String      Type = "string"
	Integer     Type = "integer"
	Number      Type = "number"
	Boolean     Type = "boolean"
	IntOrString Type = "int-or-string"
)

// Field is a place in a facade. The zero Field may hold anything. A Field is
// safe for concurrent use.
type Field struct {
	schema *schema
	path   string
	// label is what messages call the top level, if not "the facade".
	label string
}

// Called returns the top-level Field with another name in messages than "the facade", such as "the object".
func (f Field) Called(label string) Field {
	f.label = label
	return f
}

// Parse reads expanders.Config.Schema and returns the whole facade. No schema
// gives the zero Field.
func Parse(openAPI []byte) (Field, error) {
	if len(openAPI) == 0 {
		return Field{}, nil
	}
	root := &schema{}
	if err := json.Unmarshal(openAPI, root); err != nil {
		return Field{}, fmt.Errorf("reading the facade's schema: %w", err)
	}
	root.Embedded = true
	root.complete()
	return Field{schema: root}, nil
}

// WithKeys returns an object with a name that has these keys and no others. Each may hold anything.
func WithKeys(name string, keys []string) Field {
	properties := fields{}
	for _, key := range keys {
		properties[key] = nil
	}
	return Field{schema: &schema{Type: Object, Properties: properties}, path: name}
}

// Step goes down one level.
type Step struct {
	key  string
	kind stepKind
}

type stepKind int

const (
	dynamicStep stepKind = iota
	keyStep
	itemStep
)

// Key is the step to a field of an object or map.
func Key(name string) Step { return Step{key: name, kind: keyStep} }

// Item is the step to any item of a list.
func Item() Step { return Step{kind: itemStep} }

// Dynamic is a step whose key or index is known only at render time, such as to
// each value that a loop visits.
func Dynamic() Step { return Step{kind: dynamicStep} }

// Check returns an error if no facade can have a value at the path.
func (f Field) Check(path ...Step) error {
	_, err := f.Follow(path...)
	return err
}

// Mismatch is the first step of a path that the schema lacks.
type Mismatch struct {
	// Step is its index in the path.
	Step int

	path, hint string
}

// Error reads "spec.imgae is not in the schema (did you mean spec.image?)".
func (m *Mismatch) Error() string { return m.path + " is not in the schema (" + m.hint + ")" }

// In is Error for the schema of a named kind: "status.ipp is not in the schema of Pod (...)".
func (m *Mismatch) In(kind string) string {
	return m.path + " is not in the schema of " + kind + " (" + m.hint + ")"
}

// Follow returns the field at the path. Its error is a *Mismatch.
func (f Field) Follow(path ...Step) (Field, error) {
	for i, step := range path {
		if f.schema == nil {
			break
		}
		if step.kind != keyStep {
			if step.kind == itemStep && f.Type() == Object {
				return Field{}, &Mismatch{Step: i, path: f.path + "[*]", hint: f.describe()}
			}
			f = f.element()
			continue
		}
		next, found := f.key(step.key)
		if !found {
			return Field{}, &Mismatch{Step: i, path: next.path, hint: f.hint(step.key)}
		}
		f = next
	}
	return f, nil
}

func (f Field) key(name string) (next Field, found bool) {
	s := f.schema
	next.path = join(f.path, name)
	next.schema, found = s.Properties[name]
	if found {
		return next, true
	}
	if s.Additional.allowed {
		next.schema = s.Additional.schema
		return next, true
	}
	return next, f.Type() == Unknown || f.Type() == Object && s.Open
}

// element returns what all items of a list, or all values of a map, have in common.
func (f Field) element() Field {
	switch s := f.schema; {
	case f.Type() == Array:
		return Field{schema: s.Items, path: f.path + "[*]"}
	case len(s.Properties) == 0:
		return Field{schema: s.Additional.schema, path: f.path + "[*]"}
	default:
		return Field{}
	}
}

func join(path, key string) string {
	step := fieldpath.Path{{Key: key}}.String()
	if path == "" || step[0] == '[' {
		return path + step
	}
	return path + "." + step
}

// Type returns the type of the field's value, unless that is null.
func (f Field) Type() Type {
	switch {
	case f.schema == nil:
		return Unknown
	case f.schema.IntOrString:
		return IntOrString
	default:
		return f.schema.Type
	}
}
