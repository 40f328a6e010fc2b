package expr

import (
	"strings"

	"github.com/google/cel-go/common/types"

	"github.com/segue-project/segue/internal/facadeschema"
)

// kinds is a set of CEL's kinds of value. The empty set stands for all of them.
type kinds uint32

const (
	anyKind      kinds = 0
	boolKind     kinds = 1 << types.BoolKind
	intKind      kinds = 1 << types.IntKind
	doubleKind   kinds = 1 << types.DoubleKind
	stringKind   kinds = 1 << types.StringKind
	listKind     kinds = 1 << types.ListKind
	mapKind      kinds = 1 << types.MapKind
	optionalKind kinds = 1 << types.OpaqueKind
)

var kindNames = []struct {
	kinds kinds
	name  string
}{
	{boolKind, "bool"}, {intKind, "int"}, {1 << types.UintKind, "uint"}, {doubleKind, "double"},
	{stringKind, "string"}, {1 << types.BytesKind, "bytes"}, {listKind, "list"}, {mapKind, "map"},
	{1 << types.TimestampKind, "timestamp"}, {1 << types.DurationKind, "duration"}, {optionalKind, "optional"},
}

var schemaKinds = map[facadeschema.Type]kinds{
	facadeschema.Object: mapKind, facadeschema.Array: listKind, facadeschema.String: stringKind,
	facadeschema.Boolean: boolKind, facadeschema.Integer: intKind,
	facadeschema.Number: intKind | doubleKind, facadeschema.IntOrString: intKind | stringKind,
}

// kindsOf returns the kinds of a CEL type. It returns anyKind for the types of the libraries,
// such as a quantity.
func kindsOf(t *types.Type) kinds {
	for _, known := range kindNames {
		if known.kinds == 1<<t.Kind() && known.kinds != optionalKind {
			return known.kinds
		}
	}
	return anyKind
}

func (k kinds) mayBe(other kinds) bool { return k == anyKind || other == anyKind || k&other != 0 }

func (k kinds) or(other kinds) kinds {
	if k == anyKind || other == anyKind {
		return anyKind
	}
	return k | other
}

func (k kinds) String() string {
	if k == anyKind {
		return "dyn"
	}
	var names []string
	for _, known := range kindNames {
		if k&known.kinds != 0 {
			names = append(names, known.name)
		}
	}
	return strings.Join(names, " or ")
}

// shape is what is certain about a value before evaluation. The zero shape is
// that of any value.
type shape struct {
	kinds kinds
	// field is where in the facade the value comes from, if that is certain.
	field facadeschema.Field
	// inner is the content of an optional, or every item of a computed list.
	inner *shape
	// empty marks [], {} and optional.none(), which add nothing to a union.
	empty bool
}

func shapeOf(field facadeschema.Field) shape {
	return shape{kinds: schemaKinds[field.Type()], field: field}
}

func wrap(kind kinds, inner shape) shape { return shape{kinds: kind, inner: &inner} }

// content returns the shape of a list's items, a map's values or an optional's value.
func (s shape) content() shape {
	if s.inner != nil {
		return *s.inner
	}
	if s.kinds != listKind && s.kinds != mapKind {
		return shape{}
	}
	field, _ := s.field.Follow(facadeschema.Dynamic()) // a dynamic step always fits
	return shapeOf(field)
}

// present returns the shape of the value once any optional around it is opened.
func (s shape) present() shape {
	for s.kinds == optionalKind {
		s = s.content()
	}
	return s
}

// entry returns the shapes of the index or key, and of the value, in a loop over s.
func (s shape) entry() (key, value shape) {
	switch {
	case s.kinds == listKind:
		key.kinds = intKind
	case s.field.Type() == facadeschema.Object:
		key.kinds = stringKind
	}
	return key, s.content()
}

// or returns the shape of a value that has one of two shapes.
func (s shape) or(other shape) shape {
	switch {
	case s.kinds != other.kinds:
		return shape{kinds: s.kinds.or(other.kinds)}
	case s == other || other.empty:
		return s
	case s.empty:
		return other
	case s.kinds == listKind || s.kinds == optionalKind:
		return wrap(s.kinds, s.content().or(other.content()))
	default:
		return shape{kinds: s.kinds}
	}
}
