package gotext

import (
	"maps"
	"slices"
	"text/template/parse"

	"github.com/segue-project/segue/internal/inspect"
)

// Any is the step of a path that stands for an item of a list, or for a key
// that is known only when the template runs.
const Any = inspect.Any

// Usage is what templates may do with their data.
type Usage struct {
	// Reads lists, sorted, the paths whose values can affect the output. A path
	// covers all below it, so an empty one covers everything. None has an Any.
	// A method of the data that takes no argument looks like a key.
	Reads [][]string
	// Prints lists the places where a value of the data goes to the output,
	// directly or through functions. It leaves out paths that may have been set.
	Prints []Print
	// Named lists the places that name a key of the data or a key just below one, whatever
	// becomes of the value. Even one that is never used can fail a render by being absent.
	Named []Print
	// Random says that two renders of the same input may differ.
	Random bool

	changed [][]string
}

// Print is a place that names a value which is printed.
type Print struct {
	Path   []string
	Source *Source
	// Offset is the place in the original text.
	Offset int
}

// Analyze follows each source from its top, with the data as dot. The sources
// see each other's definitions.
func Analyze(sources ...*Source) Usage {
	return usageOf(walk(definitionsOf(sources...), sources, nil), slices.ContainsFunc(sources, (*Source).Random))
}

func usageOf(w *walker, random bool) Usage {
	usage := Usage{Random: random, Named: w.named}
	// Sorting puts each path just before those that it covers.
	slices.SortFunc(w.reads, slices.Compare)
	for _, path := range w.reads {
		if n := len(usage.Reads); n == 0 || !covers(usage.Reads[n-1], path) {
			usage.Reads = append(usage.Reads, path)
		}
	}
	usage.changed = w.changed
	usage.Prints = slices.DeleteFunc(w.prints, func(p Print) bool { return usage.MaySet(p.Path) })
	return usage
}

func definitionsOf(sources ...*Source) map[string][]definition {
	definitions := map[string][]definition{}
	for _, source := range sources {
		for name, tree := range source.trees {
			definitions[name] = append(definitions[name], definition{source, tree})
		}
	}
	return definitions
}

// walk runs each source from its top. The trace may be nil.
func walk(definitions map[string][]definition, sources []*Source, t *trace) *walker {
	w := &walker{definitions: definitions, running: map[*parse.Tree]bool{}, fuel: analysisSteps, trace: t}
	for _, source := range sources {
		if tree := source.trees[source.name]; tree != nil {
			w.run(definition{source, tree}, value{is: []Print{{Source: source}}})
		}
	}
	return w
}

// Places returns Prints, and then Reads, which have no Source.
func (u Usage) Places() []Print {
	places := slices.Clone(u.Prints)
	for _, path := range u.Reads {
		places = append(places, Print{Path: path})
	}
	return places
}

// MaySet says that the templates may put a value at the path themselves.
func (u Usage) MaySet(path []string) bool {
	return slices.ContainsFunc(u.changed, func(prefix []string) bool {
		return len(prefix) <= len(path) && slices.EqualFunc(prefix, path[:len(prefix)], func(a, b string) bool {
			return a == b || a == Any || b == Any
		})
	})
}

func covers(prefix, path []string) bool {
	return len(prefix) <= len(path) && slices.Equal(prefix, path[:len(prefix)])
}

// value is what is known of a value before the template runs. Any part of the data that it may
// hold, other than those in is and fields, has already been recorded as read.
type value struct {
	// is lists the parts of the data that it may be.
	is []Print
	// from lists the parts that it was computed from.
	from []Print
	// fields holds the entries of a dict that the template wrote out.
	fields map[string]value
}

// tracked bounds the places that one value remembers, which can double with each action.
const tracked = 64

// sources lists the parts of the data that show when the value is printed.
func (v value) sources() []Print {
	all := slices.Concat(v.is, v.from)
	for _, key := range slices.Sorted(maps.Keys(v.fields)) {
		all = append(all, v.fields[key].sources()...)
	}
	return all
}

// size counts what the value remembers.
func (v value) size() int {
	size := 1 + len(v.is) + len(v.from)
	for _, field := range v.fields {
		size += field.size()
	}
	return size
}
