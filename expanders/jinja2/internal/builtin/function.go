// Package builtin holds what a template can call: filters, tests, globals and
// the methods of strings, lists and dicts.
//
// Each behaves as in Python or fails; none guesses. None reaches a file, the
// environment or the network, and each charges its work to the value.Runtime.
// The tables never change after the package is initialised.
package builtin

import (
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// bound holds one argument for each parameter. It is an array so that a call
// allocates nothing.
type bound [5]any

type marker int

const (
	// required is the default of a parameter that has none.
	required marker = iota
	// absent is the default of a parameter for which None is a meaningful argument.
	absent
)

// Function is a filter, a test or a method: it has a subject and arguments.
type Function struct {
	name     string
	params   []string
	defaults bound
	run      func(rt *value.Runtime, subject any, args bound) any
	// variadic replaces run for a function that takes any arguments.
	variadic func(rt *value.Runtime, subject any, args value.Args) any
}

// define declares a function. The signature alternates names and defaults.
func define(run func(*value.Runtime, any, bound) any, signature ...any) Function {
	f := Function{run: run}
	for i := 0; i < len(signature); i += 2 {
		f.params = append(f.params, signature[i].(string))
		f.defaults[i/2] = signature[i+1]
	}
	return f
}

func variadic(run func(*value.Runtime, any, value.Args) any) Function {
	return Function{variadic: run}
}

// Call calls f. It does not change the slices in args.
func (f *Function) Call(rt *value.Runtime, subject any, args value.Args) any {
	if f.variadic != nil {
		return f.variadic(rt, subject, args)
	}
	if len(args.Positional) > len(f.params) {
		panic(value.Failf("too many arguments for %s", f.signature()))
	}
	all := f.defaults
	copy(all[:], args.Positional)
	for i, name := range args.Names {
		switch at := slices.Index(f.params, name); {
		case at < 0:
			panic(value.Failf("%s has no parameter %s", f.signature(), value.Quoted(name)))
		case at < len(args.Positional):
			panic(value.Failf("%s got %q twice", f.signature(), name))
		default:
			all[at] = args.Named[i]
		}
	}
	for i, name := range f.params {
		if m, ok := all[i].(marker); ok && m == required {
			panic(value.Failf("%s needs the argument %q", f.signature(), name))
		}
	}
	return f.run(rt, subject, all)
}

func (f *Function) signature() string {
	return f.name + "(" + strings.Join(f.params, ", ") + ")"
}

// table maps names to functions.
type table map[string]*Function

// tableOf builds a table. A key may list several names for one function.
func tableOf(functions map[string]Function) table {
	t := table{}
	for names, f := range functions {
		for name := range strings.FieldsSeq(names) {
			named := f
			named.name = name
			t[name] = &named
		}
	}
	return t
}

func (t table) find(kind, name string) (*Function, *value.Failure) {
	if f := t[name]; f != nil {
		return f, nil
	}
	return nil, value.Failf("unknown %s %s%s", kind, value.Quoted(name), t.suggest(name))
}

func (t table) suggest(name string) string {
	return value.Suggest(name, slices.Collect(maps.Keys(t)))
}

// need finds the function that a template names while it renders.
func (t table) need(kind string, name any) *Function {
	f, failure := t.find(kind, value.NeedString(name, "the name of a filter or test"))
	if failure != nil {
		panic(failure)
	}
	return f
}

// These two are filled in by init, because some of their entries refer back to them.
var filters, tests table

func init() {
	filters = filterTable()
	tests = testTable()
}

// Filter returns a filter, or a failure that suggests a similar name.
func Filter(name string) (*Function, *value.Failure) { return filters.find("filter", name) }

// Test returns a test, or a failure that suggests a similar name.
func Test(name string) (*Function, *value.Failure) { return tests.find("test", name) }

// flag reads an argument for which Python takes only a boolean or an integer.
// That catches sort('name'), which was meant as sort(attribute='name').
func flag(v any, param string) bool {
	n, ok := value.AsInt(v)
	if !ok {
		panic(value.Failf("the argument %q must be true or false, not %s", param, value.TypeName(v)))
	}
	return n != 0
}

// named returns the named arguments as a dict.
func named(rt *value.Runtime, args value.Args) *value.Dict {
	d := rt.NewDict()
	for i, name := range args.Names {
		d.Set(rt, name, args.Named[i])
	}
	return d
}
