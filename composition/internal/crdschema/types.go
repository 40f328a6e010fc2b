package crdschema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubernetes-sigs/kro/pkg/simpleschema"
	simpletypes "github.com/kubernetes-sigs/kro/pkg/simpleschema/types"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// maxFields bounds a schema with its types written out. A few types that each use
// the next twice would otherwise fill the memory.
const maxFields = 10000

const typesPath = "schema.types"

// customTypes holds the named types of a SimpleSchema, as they were written.
type customTypes map[string]any

// readTypes returns types that are all valid, finite and of a bearable size.
func readTypes(raw *apiextensionsv1.JSON) (customTypes, error) {
	declared, err := decodeFields(typesPath, raw)
	if err != nil {
		return nil, err
	}
	types := customTypes(declared)
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if parsed, err := simpleschema.ParseTypeString(name); err != nil || parsed != simpletypes.Custom(name) {
			return nil, fmt.Errorf("%s: %q is a built-in type, or no name: choose another", typesPath, name)
		}
	}
	return types, types.check(typesPath, declared)
}

// check finds the first fault of some fields, or of a type that they use.
func (types customTypes) check(path string, fields map[string]any) error {
	_, err := (&typeChecker{types: types, sizes: map[string]int{}}).fields(path, fields)
	return err
}

type typeChecker struct {
	types customTypes
	// sizes holds the number of fields in each type that was found valid.
	sizes map[string]int
	// open lists the types that are being checked, the outermost first.
	open []string
}

// fields returns how many fields a declaration has, with its types written out.
func (c *typeChecker) fields(path string, declared any) (int, error) {
	total := 0
	err := eachField(path, declared, func(fieldPath, text string) error {
		parsed, err := simpleschema.ParseTypeString(text)
		if err != nil || strings.HasPrefix(text, "${") {
			return invalidField(fieldPath, text, err)
		}
		total++
		used := customTypes{}
		for _, name := range parsed.Deps() {
			size, err := c.named(fieldPath, name)
			if err != nil {
				return err
			}
			total += size
			used[name] = c.types.outline(name)
		}
		if total > maxFields {
			return fmt.Errorf("%s has more than %d fields with its types written out: use object for parts of it", path, maxFields)
		}
		return checkField(fieldPath, text, used)
	})
	return total, err
}

func (c *typeChecker) named(user, name string) (int, error) {
	if size, checked := c.sizes[name]; checked {
		return size, nil
	}
	declared, ok := c.types[name]
	if !ok {
		known := append([]string{"string", "integer", "float", "boolean", "object"}, slices.Sorted(maps.Keys(c.types))...)
		return 0, fmt.Errorf("%s: unknown type: %s; write one of %s, or []T or map[string]T of one", user, name, strings.Join(known, ", "))
	}
	if start := slices.Index(c.open, name); start >= 0 {
		return 0, fmt.Errorf("%s: the type %s contains itself (%s -> %s), which a CRD cannot describe: use object there",
			user, name, strings.Join(c.open[start:], " -> "), name)
	}
	c.open = append(c.open, name)
	size, err := c.fields(typesPath+"."+name, declared)
	c.open, c.sizes[name] = c.open[:len(c.open)-1], size
	return size, err
}

// outline stands in for a valid type where only its kind matters: that decides
// which markers a field of it may have.
func (types customTypes) outline(name string) string {
	text, _ := types[name].(string)
	parsed, _ := simpleschema.ParseTypeString(text) // nil for a map of fields
	switch parsed := parsed.(type) {
	case simpletypes.Atomic:
		return string(parsed)
	case simpletypes.Slice:
		return "[]object"
	case simpletypes.Custom:
		return types.outline(string(parsed))
	default:
		return "object"
	}
}
