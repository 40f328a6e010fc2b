package crdschema

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubernetes-sigs/kro/pkg/simpleschema"
	simpletypes "github.com/kubernetes-sigs/kro/pkg/simpleschema/types"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/segue-project/segue/internal/fieldpath"
)

// maxFields bounds a schema with its types written out. A few types that each use
// the next twice would otherwise fill the memory.
const maxFields = 10000

var typesPath = keys("schema", "types")

// customTypes holds the named types of a SimpleSchema, as they were written.
type customTypes map[string]any

// readTypes returns types that are all valid, finite and of a limited size.
func readTypes(raw *apiextensionsv1.JSON) (customTypes, error) {
	declared, err := decodeFields(typesPath, raw)
	if err != nil {
		return nil, err
	}
	types := customTypes(declared)
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if parsed, err := simpleschema.ParseTypeString(name); err != nil || parsed != simpletypes.Custom(name) {
			return nil, fieldErrorf(typesPath, ": %q is a built-in type, or no name: choose another", name)
		}
	}
	return types, types.check(typesPath, declared)
}

// check finds the first error of some fields, or of a type that they use.
func (types customTypes) check(path fieldpath.Path, fields map[string]any) error {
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
func (c *typeChecker) fields(path fieldpath.Path, declared any) (int, error) {
	total := 0
	err := eachField(path, declared, func(fieldPath fieldpath.Path, text string) error {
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
			return fieldErrorf(path, " has more than %d fields with its types written out: use object for parts of it", maxFields)
		}
		return checkField(fieldPath, text, used)
	})
	return total, err
}

func (c *typeChecker) named(user fieldpath.Path, name string) (int, error) {
	if size, ok := c.sizes[name]; ok {
		return size, nil
	}
	declared, ok := c.types[name]
	if !ok {
		known := append([]string{"string", "integer", "float", "boolean", "object"}, slices.Sorted(maps.Keys(c.types))...)
		return 0, fieldErrorf(user, ": unknown type: %s; write one of %s, or []T or map[string]T of one", name, strings.Join(known, ", "))
	}
	start := slices.Index(c.open, name)
	if start >= 0 {
		return 0, fieldErrorf(user, ": the type %s contains itself (%s -> %s), which a CRD cannot describe: use object there", name, strings.Join(c.open[start:], " -> "), name)
	}
	c.open = append(c.open, name)
	size, err := c.fields(typesPath.Key(name), declared)
	c.open = c.open[:len(c.open)-1]
	c.sizes[name] = size
	return size, err
}

// outline returns a simple type of the same kind as a valid custom one. The kind alone decides
// which markers a field of that type may have.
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
