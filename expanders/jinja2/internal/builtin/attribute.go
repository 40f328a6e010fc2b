package builtin

import (
	"slices"
	"strconv"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// boundMethod is a method that was read but not called at once.
type boundMethod struct {
	method   *Function
	receiver any
}

func (m *boundMethod) TypeName() string {
	return "the method " + m.method.name + " (add parentheses to call it)"
}

func (*boundMethod) Attr(*value.Runtime, string) (any, bool) { return nil, false }

func (m *boundMethod) Call(rt *value.Runtime, args value.Args) any {
	return m.method.Call(rt, m.receiver, args)
}

// Method returns the method of v with a name, or nil.
func Method(v any, name string) *Function { return methodsOf(v)[name] }

// SuggestMethod returns a hint that names a similar method of v, or "".
func SuggestMethod(v any, name string) string { return methodsOf(v).suggest(name) }

func methodsOf(v any) table {
	switch v.(type) {
	case string, value.Markup:
		return stringMethods
	case *value.Dict:
		return dictMethods
	case *value.List:
		return listMethods
	case *value.Tuple, value.Range:
		return sequenceMethods
	default:
		return nil
	}
}

// IsMethodName reports whether some type has a method with this name.
func IsMethodName(name string) bool {
	return stringMethods[name] != nil || dictMethods[name] != nil || listMethods[name] != nil
}

// Attributes that Python has and this package lacks. Reading one is an error,
// since an undefined value would quietly print as nothing.
var (
	unsupportedOnStrings = strings.Fields("encode maketrans translate")
	unsupportedOnMarkup  = strings.Fields("encode maketrans translate escape unescape striptags")
	unsupportedOnInts    = strings.Fields("real imag numerator denominator conjugate bit_length bit_count " +
		"to_bytes from_bytes as_integer_ratio")
	unsupportedOnFloats = strings.Fields("real imag conjugate is_integer hex fromhex as_integer_ratio")
	unsupportedOnViews  = strings.Fields("isdisjoint mapping")
)

// attribute returns an attribute in Python's sense, which a dict's key is not.
func attribute(rt *value.Runtime, v any, name string) (any, bool) {
	if m := Method(v, name); m != nil {
		rt.AllocateItems(1)
		return &boundMethod{m, v}, true
	}
	var unsupported []string
	switch v := v.(type) {
	case value.Object:
		return v.Attr(rt, name)
	case value.Range:
		if i := slices.Index([]string{"start", "stop", "step"}, name); i >= 0 {
			return []int64{v.Start, v.Stop, v.Step}[i], true
		}
	case *value.Tuple:
		if i := slices.Index([]string{"grouper", "list"}, name); i >= 0 && v.Group {
			return v.Items[i], true
		}
	case string:
		unsupported = unsupportedOnStrings
	case value.Markup:
		unsupported = unsupportedOnMarkup
	case int64, bool:
		unsupported = unsupportedOnInts
	case float64:
		unsupported = unsupportedOnFloats
	case value.View:
		unsupported = unsupportedOnViews
	}
	if slices.Contains(unsupported, name) || strings.HasPrefix(name, "__") && strings.HasSuffix(name, "__") {
		panic(value.Failf("Python's attribute %s of %s is not supported: use a filter",
			value.Quoted(name), value.TypeName(v)))
	}
	return nil, false
}

// Lookup returns v[key], or v.key, where that is not called at once.
//
// For v.key Python prefers a method to a key. Here a dict has only its keys:
// Kubernetes objects have optional fields named values, items and update, and a
// method in place of one that is absent would be true.
func Lookup(rt *value.Runtime, v, key any) (any, bool) {
	if found, ok := rt.Item(value.Defined(v), key); ok {
		return found, true
	}
	_, isDict := v.(*value.Dict)
	if name, ok := value.AsString(key); ok && (!isDict || dictMethods[name] == nil) {
		return attribute(rt, v, name)
	}
	return nil, false
}

// Absent returns the undefined value for a key that Lookup has not found.
func Absent(rt *value.Runtime, v, key any, missing *value.Undefined) *value.Undefined {
	name, _ := value.AsString(key)
	method := Method(v, name)
	if method == nil {
		return missing
	}
	rt.AllocateItems(2)
	return &value.Undefined{What: missing.What, Path: missing.Path, Lookup: missing.Lookup, Method: &boundMethod{method, v}}
}

func missingAttribute(rt *value.Runtime, key any) *value.Undefined {
	rt.AllocateItems(2)
	return &value.Undefined{What: "the attribute " + value.Quoted(rt.Str(key))}
}

// getter reads the "attribute" argument of a filter, such as "ports.0.name",
// from an item. A fallback other than nil stands in for what is undefined.
func getter(rt *value.Runtime, path, fallback any) func(any) any {
	if path == nil {
		return identity
	}
	steps := []any{path}
	if s, ok := value.AsString(path); ok {
		steps = split(rt, s, bound{".", int64(-1)}).(*value.List).Items()
		for i, step := range steps {
			if n, err := strconv.ParseUint(rt.Str(step), 10, 63); err == nil {
				steps[i] = int64(n)
			}
		}
	}
	return func(v any) any {
		for _, step := range steps {
			rt.Step(1)
			found, ok := Lookup(rt, v, step)
			if !ok {
				found = missingAttribute(rt, step).At(v, step, nil)
			}
			v = found
			if fallback != nil && value.IsUndefined(v) {
				v = fallback
			}
		}
		return v
	}
}

func identity(v any) any { return v }

// sortKey is getter for comparisons, which ignore case unless told otherwise.
func sortKey(rt *value.Runtime, path, fallback, caseSensitive any) func(any) any {
	get := getter(rt, path, fallback)
	if value.Truth(caseSensitive) {
		return get
	}
	return func(item any) any {
		key := get(item)
		if s, ok := value.AsString(key); ok {
			return rt.Keep(lower(s))
		}
		return key
	}
}
