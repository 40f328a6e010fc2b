package value

import "fmt"

// Markup is a string that is safe in HTML. Text that is joined to it gets escaped.
type Markup string

// Object is a value whose behaviour is defined elsewhere. It must be a pointer,
// since it is compared by identity.
type Object interface {
	// TypeName names the kind of object in messages, with its article.
	TypeName() string
	// Attr returns an attribute.
	Attr(rt *Runtime, name string) (any, bool)
}

// Callable is an Object that can be called.
type Callable interface {
	Object
	// Call calls it. It must not change the slices in args.
	Call(rt *Runtime, args Args) any
}

// Printable is an Object that has a repr. Python prints other objects with
// their address, which is never what an author wants, so they do not print.
type Printable interface {
	Repr(rt *Runtime) string
}

// Sized is a container or an Object that has a length.
type Sized interface {
	Len() int64
}

// Args are the arguments of a call. Names and Named run in parallel.
type Args struct {
	Positional []any
	Names      []string
	Named      []any
}

// FromInput returns the value for a piece of decoded JSON, in constant time.
func FromInput(v any) any {
	switch x := v.(type) {
	case nil, bool, int64, float64, string:
		return v
	case map[string]any:
		return &Dict{source: x, input: x}
	case []any:
		return &List{source: x, input: x}
	case int:
		return int64(x)
	default:
		panic(Failf("the input holds a Go value of type %T, which is not decoded JSON", v))
	}
}

// TypeName names the type of v in messages, with its article.
func TypeName(v any) string {
	switch v := v.(type) {
	case nil:
		return "none"
	case bool:
		return "a boolean"
	case int64:
		return "an integer"
	case float64:
		return "a float"
	case string, Markup:
		return "a string"
	case *Undefined:
		if v.Advice != "" {
			return "an undefined value (" + v.What + ": " + v.Advice + ")"
		}
		return "an undefined value (" + v.What + ")"
	case *List:
		return "a list"
	case *Tuple:
		return "a tuple"
	case *Dict:
		return "a dict"
	case Range:
		return "a range"
	case View:
		return "a view of a dict (add | list)"
	case *Iterator:
		return "a lazy sequence (add | list)"
	case Object:
		return v.TypeName()
	default:
		return fmt.Sprintf("a %T", v)
	}
}

// Truth reports whether v counts as true.
func Truth(v any) bool {
	switch v := v.(type) {
	case bool:
		return v
	case nil, *Undefined:
		return false
	case int64:
		return v != 0
	case float64:
		return v != 0
	case string:
		return v != ""
	case Markup:
		return v != ""
	case Sized:
		return v.Len() > 0
	default:
		return true
	}
}

// AsString returns the text of a string or Markup.
func AsString(v any) (string, bool) {
	if m, ok := v.(Markup); ok {
		return string(m), true
	}
	s, ok := v.(string)
	return s, ok
}

// AsInt returns the value of an integer or a boolean.
func AsInt(v any) (int64, bool) {
	if b, ok := v.(bool); ok {
		if b {
			return 1, true
		}
		return 0, true
	}
	n, ok := v.(int64)
	return n, ok
}

// AsFloat returns the value of any number.
func AsFloat(v any) (float64, bool) {
	if n, ok := AsInt(v); ok {
		return float64(n), true
	}
	f, ok := v.(float64)
	return f, ok
}

// NeedString is AsString for a value, named by what, that must be a string.
func NeedString(v any, what string) string {
	s, ok := AsString(v)
	if !ok {
		panic(Failf("%s must be a string, not %s", what, TypeName(v)))
	}
	return s
}

// NeedInt is AsInt for a value, named by what, that must be an integer.
func NeedInt(v any, what string) int64 {
	n, ok := AsInt(v)
	if !ok {
		panic(Failf("%s must be an integer, not %s", what, TypeName(v)))
	}
	return n
}

// NeedFloat is AsFloat for a value, named by what, that must be a number.
func NeedFloat(v any, what string) float64 {
	f, ok := AsFloat(v)
	if !ok {
		panic(Failf("%s must be a number, not %s", what, TypeName(v)))
	}
	return f
}

// IsMarkup reports whether v is Markup.
func IsMarkup(v any) bool {
	_, ok := v.(Markup)
	return ok
}

// Like returns s as Markup if model is Markup.
func Like(model any, s string) any {
	if IsMarkup(model) {
		return Markup(s)
	}
	return s
}
