package value

import (
	"maps"
	"slices"
)

// Module is an imported file of the library.
type Module struct {
	Name string
	// Text is what the file has rendered, and what the module prints as.
	Text string
	// Exports holds the file's public top-level variables and macros.
	Exports map[string]any
}

// TypeName implements Object.
func (m *Module) TypeName() string { return "the library file " + Quoted(m.Name) }

// Attr implements Object.
func (m *Module) Attr(_ *Runtime, name string) (any, bool) {
	v, ok := m.Exports[name]
	return v, ok
}

// Repr implements Printable.
func (m *Module) Repr(rt *Runtime) string { return "<TemplateModule " + rt.Repr(m.Name) + ">" }

// Lacks says that the module does not export a name, and what may have been meant.
func (m *Module) Lacks(name string) string {
	return m.TypeName() + " does not export " + Quoted(name) + Suggest(name, slices.Collect(maps.Keys(m.Exports)))
}
