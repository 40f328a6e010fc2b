package builtin

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// Func is a callable value that is written in Go.
type Func struct {
	Name string
	Run  func(rt *value.Runtime, args value.Args) any
}

// TypeName implements value.Object.
func (f *Func) TypeName() string { return "the function " + f.Name + " (add parentheses to call it)" }

// Attr implements value.Object.
func (f *Func) Attr(_ *value.Runtime, name string) (any, bool) {
	if m := dictMethods[name]; f.Name == "dict" && name == "fromkeys" {
		return &boundMethod{method: m}, true
	}
	return nil, false
}

// Call implements value.Callable.
func (f *Func) Call(rt *value.Runtime, args value.Args) any { return f.Run(rt, args) }

var globals = globalsOf(map[string]Function{
	"range":     define(newRange, "start", required, "stop", absent, "step", int64(1)),
	"joiner":    define(newJoiner, "sep", ", "),
	"lipsum":    define(lipsum, "n", int64(5), "html", true, "min", int64(20), "max", int64(100)),
	"password":  define(newPassword, "length", required),
	"cycler":    variadic(newCycler),
	"dict":      variadic(func(rt *value.Runtime, _ any, args value.Args) any { return newDict(rt, args) }),
	"namespace": variadic(func(rt *value.Runtime, _ any, args value.Args) any { return &Namespace{newDict(rt, args)} }),
})

func globalsOf(functions map[string]Function) map[string]any {
	all := map[string]any{}
	for name, f := range tableOf(functions) {
		all[name] = &Func{name, func(rt *value.Runtime, args value.Args) any { return f.Call(rt, nil, args) }}
	}
	return all
}

// Global returns a function that every template has.
func Global(name string) (any, bool) {
	v, ok := globals[name]
	return v, ok
}

func newRange(_ *value.Runtime, _ any, args bound) any {
	const what = "each argument of range"
	r := value.Range{Stop: value.NeedInt(args[0], what), Step: value.NeedInt(args[2], what)}
	if !is[marker](args[1]) {
		r.Start = r.Stop
		r.Stop = value.NeedInt(args[1], what)
	}
	if r.Step == 0 {
		panic(value.Failf("the step of a range cannot be zero"))
	}
	return r
}

func newPassword(rt *value.Runtime, _ any, args bound) any {
	password, err := rt.Passwords.New(value.NeedInt(args[0], "the length of a password"))
	if err != nil {
		panic(value.Failf("%v", err))
	}
	return rt.Keep(password)
}

func newJoiner(rt *value.Runtime, _ any, args bound) any {
	rt.AllocateItems(4)
	var next any = ""
	separator := args[0]
	return &Func{"joiner", func(*value.Runtime, value.Args) any {
		current := next
		next = separator
		return current
	}}
}

// Namespace is what namespace() returns: the one thing whose attributes a
// template can assign, and so the way to carry a value out of a loop.
type Namespace struct{ Attributes *value.Dict }

// TypeName implements value.Object.
func (*Namespace) TypeName() string { return "a namespace" }

// Attr implements value.Object.
func (n *Namespace) Attr(rt *value.Runtime, name string) (any, bool) {
	return n.Attributes.Get(rt, name)
}

// Repr implements value.Printable.
func (n *Namespace) Repr(rt *value.Runtime) string {
	return "<Namespace " + rt.Repr(n.Attributes) + ">"
}

type cycler struct {
	items []any
	at    int
}

func newCycler(rt *value.Runtime, _ any, args value.Args) any {
	if len(args.Positional) == 0 || len(args.Names) > 0 {
		panic(value.Failf("cycler needs one or more items, without names"))
	}
	rt.AllocateItems(1 + len(args.Positional))
	return &cycler{items: slices.Clone(args.Positional)}
}

func (*cycler) TypeName() string { return "a cycler (use .next() or .current)" }

func (c *cycler) Attr(rt *value.Runtime, name string) (any, bool) {
	switch name {
	case "current":
		return c.items[c.at], true
	case "items":
		return &value.Tuple{Items: c.items}, true
	case "pos":
		return int64(c.at), true
	case "next", "reset":
		rt.AllocateItems(2)
		return &Func{name, func(*value.Runtime, value.Args) any {
			if name == "reset" {
				c.at = 0
				return nil
			}
			current := c.items[c.at]
			c.at = (c.at + 1) % len(c.items)
			return current
		}}, true
	default:
		return nil, false
	}
}

var fillerWords = strings.Fields("lorem ipsum dolor sit amet aqua terra ventus ignis via porta navis " +
	"caelum stella luna flumen silva mons urbs tempus verbum liber lux nox semper cum et sed non")

func lipsum(rt *value.Runtime, _ any, args bound) any {
	fewest, most := value.NeedInt(args[2], "min"), value.NeedInt(args[3], "max")
	if fewest < 0 || most <= fewest {
		panic(value.Failf("lipsum needs 0 <= min < max"))
	}
	html := value.Truth(args[1])
	opening, closing, between := "", ".", "\n\n"
	if html {
		opening = "<p>"
		closing = ".</p>"
		between = "\n"
	}
	b := rt.NewBuilder()
	for paragraph := range value.NeedInt(args[0], "n") {
		if paragraph > 0 {
			b.Add(between)
		}
		b.Add(opening)
		for i := range fewest + rand.Int64N(most-fewest) {
			if word := fillerWords[rand.IntN(len(fillerWords))]; i == 0 {
				b.Add(capitalize(word))
			} else {
				b.Add(" ", word)
			}
		}
		b.Add(closing)
	}
	if html {
		return value.Markup(b.String())
	}
	return b.String()
}
