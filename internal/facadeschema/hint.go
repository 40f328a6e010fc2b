package facadeschema

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/internal/spelling"
)

// mostListed is how many fields a hint names when none is near.
const mostListed = 8

// hint says what an author may have meant by a key that the field lacks.
func (f Field) hint(key string) string {
	if f.Type() != Object {
		return f.describe()
	}
	names := slices.Sorted(maps.Keys(f.schema.Properties))
	if len(names) == 0 {
		return f.name() + " has no fields"
	}
	if name, found := Nearest(key, names); found {
		return "did you mean " + join(f.path, name) + "?"
	}
	// A level may have been left out, as in facade.image.
	for _, name := range names {
		if below := f.schema.Properties[name]; below != nil && below.Properties[key] != nil {
			return "did you mean " + join(join(f.path, name), key) + "?"
		}
	}
	if len(names) > mostListed {
		slices.SortStableFunc(names, func(a, b string) int { return spelling.Distance(key, a) - spelling.Distance(key, b) })
		names = append(names[:mostListed], "...")
	}
	return f.name() + " has " + strings.Join(names, ", ")
}

func (f Field) name() string { return cmp.Or(f.path, f.label, "the facade") }

func (f Field) describe() string {
	switch kind := f.Type(); kind {
	case Array:
		return f.name() + " is a list"
	case IntOrString:
		return f.name() + " is an integer or a string"
	case Object, Integer:
		return f.name() + " is an " + string(kind)
	default:
		return f.name() + " is a " + string(kind)
	}
}

// Nearest returns the first of the names that differ least from key, if they
// differ in no more than a third of their letters or one begins the other.
// names must not be empty.
func Nearest(key string, names []string) (string, bool) {
	best := slices.MinFunc(names, func(a, b string) int { return spelling.Distance(key, a) - spelling.Distance(key, b) })
	if spelling.Distance(key, best) <= max(1, max(len(key), len(best))/3) {
		return best, true
	}
	for _, name := range names {
		if min(len(key), len(name)) >= 3 && (strings.HasPrefix(name, key) || strings.HasPrefix(key, name)) {
			return name, true
		}
	}
	return "", false
}
