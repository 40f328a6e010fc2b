package crdschema

import (
	"fmt"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// place is where a value is in an object.
type place struct {
	// path is its place in the schema, such as spec.ports[*].name.
	path string
	// dotted and keyed are how the server's libraries name it. They differ in the
	// keys of maps: spec.labels.app and spec.labels[app].
	dotted, keyed string
}

func (p place) field(name string) place {
	return place{join(p.path, name), join(p.dotted, name), join(p.keyed, name)}
}

// walk visits the parts of a value that a schema describes.
func walk(at place, value any, s *structuralschema.Structural, visit func(place, any, *structuralschema.Structural)) {
	if s == nil {
		return
	}
	visit(at, value, s)
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			index := fmt.Sprintf("[%d]", i)
			walk(place{at.path + each, at.dotted + index, at.keyed + index}, item, s.Items, visit)
		}
	case map[string]any:
		for name, item := range value {
			if property, ok := s.Properties[name]; ok {
				walk(at.field(name), item, &property, visit)
			} else if s.AdditionalProperties != nil {
				walk(place{at.path + each, join(at.dotted, name), at.keyed + "[" + name + "]"}, item, s.AdditionalProperties.Structural, visit)
			}
		}
	}
}

// locator turns the libraries' names for the parts of one object into paths of
// the schema. It is a table because a key may itself hold dots and brackets.
type locator map[string]string

func (l locator) learn(object map[string]any, root *structuralschema.Structural) {
	record := func(at place) { l[at.dotted], l[at.keyed] = at.path, at.path }
	walk(place{}, object, root, func(at place, _ any, s *structuralschema.Structural) {
		record(at)
		for name := range s.Properties {
			record(at.field(name)) // the error may be that it is absent
		}
	})
}

// path returns the path of a part, or else of the nearest known one around it.
func (l locator) path(name string) string {
	for name != "" {
		if path, ok := l[name]; ok {
			return path
		}
		name = name[:max(strings.LastIndexAny(name, ".["), 0)]
	}
	return "."
}
