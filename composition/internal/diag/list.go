package diag

import (
	"cmp"
	"slices"
)

// List holds the diagnostics of one check or command.
type List []Diagnostic

// Errors returns those whose severity is Error.
func (l List) Errors() List {
	return slices.DeleteFunc(slices.Clone(l), func(d Diagnostic) bool { return d.Severity != Error })
}

// Failed says whether the list has an error.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return d.Severity == Error })
}

// Sorted returns the diagnostics in the order of their positions. Of those that read the
// same, it keeps one.
func (l List) Sorted() List {
	sorted := slices.SortedFunc(slices.Values(l), func(a, b Diagnostic) int {
		return cmp.Or(
			cmp.Compare(a.Position.File, b.Position.File),
			cmp.Compare(a.Position.Line, b.Position.Line),
			cmp.Compare(a.Position.Column, b.Position.Column),
			cmp.Compare(a.Error(), b.Error()),
		)
	})
	return slices.CompactFunc(sorted, func(a, b Diagnostic) bool {
		return a.Position == b.Position && a.Severity == b.Severity && a.Error() == b.Error() && a.Remedy == b.Remedy
	})
}
