// Package inspect lets the built-in expanders tell more about a template than their
// public interface does. A Report is a hint: it may be incomplete, and no prune
// depends on it. What a Reader tells is complete.
package inspect

import (
	"fmt"
	"strings"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/facadeschema"
)

// Any is the step of a path to any item of a list, or to a key that is computed.
const Any = "\x00"

// Program is a compiled stage that can be inspected.
type Program interface {
	Inspect() Report
}

// Report is what a template names.
type Report struct {
	// Uses lists paths that start with facade, values or stages, in a language that
	// lets a missing value pass.
	Uses [][]string
	// Unknown lists the variables that no render has.
	Unknown []cause.Error
	// Expected holds the indexes in Unknown of the variables that the template expects to be missing.
	Expected []int
}

// UnknownVariable words the message for a name that is not among the variables.
func UnknownVariable(name string, variables []string) string {
	if meant, found := facadeschema.Nearest(name, variables); found {
		return fmt.Sprintf("unknown variable %q (did you mean %s?)", name, meant)
	}
	return fmt.Sprintf("unknown variable %q; the variables are %s", name, strings.Join(variables, ", "))
}

// Giver is a compiled stage that knows, before it runs, which keys it adds to values.
type Giver interface {
	ValueKeys() []string
}

// Reader is a compiled stage that knows all that it may read.
type Reader interface {
	// Paths lists what an evaluation may read, each as a variable's name and the keys below it.
	// A path covers everything below it, so an empty one covers all variables. A missing path
	// can cause a wrong prune.
	Paths() [][]string
}

// PathsOf returns the Paths of a Reader. Any other program may read everything.
func PathsOf(program expanders.Program) [][]string {
	if reader, ok := program.(Reader); ok {
		return reader.Paths()
	}
	return [][]string{{}}
}
