// Package syntax turns template text into a tree whose names are resolved.
//
// Parse ties every name to a Binding by Jinja's scoping rules, so that the
// evaluator and the static walk cannot disagree about what a name means. A tree
// never changes after Parse, and its depth is bounded by limits.RecursionDepth,
// so it is safe to share and to walk recursively.
package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/segue-project/segue/expanders"
)

// Pos is a byte offset in the text of a stage's template, followed by the library files that
// it reaches. So it also tells the file.
type Pos int

// Position returns p. Nodes get this method by embedding a Pos.
func (p Pos) Position() Pos { return p }

// Template is the parsed template of a stage, or a parsed file of the library.
type Template struct {
	// Name is the file's name in the library. It is empty for the stage's own template.
	Name string
	// Source is the text, with every line ending turned into "\n".
	Source string
	Body   Body
	Func   Func
	Blocks []*Block
	// Needs lists, sorted, the variables that it or the files that it loads with context may
	// take from outside.
	Needs []string

	// start is the position of the first byte of Source.
	start Pos
	// files is set on the stage's template. It holds the files that are reached, by position.
	files []*Template
	loads []*Load
}

// addFile gives a file of the library the positions after those that are taken.
func (t *Template) addFile(name, source string) *Template {
	last := t
	if len(t.files) > 0 {
		last = t.files[len(t.files)-1]
	}
	file := &Template{Name: name, Source: lineEndings.Replace(source), start: last.start + Pos(len(last.Source)) + 1}
	t.files = append(t.files, file)
	return file
}

// fileAt returns the template that holds a position: t, or a file that it reaches.
func (t *Template) fileAt(pos Pos) *Template {
	for _, file := range slices.Backward(t.files) {
		if file.start <= pos {
			return file
		}
	}
	return t
}

// Locate returns the line and column of a position in its own file, both counted from 1.
func (t *Template) Locate(pos Pos) (line, column int) {
	file := t.fileAt(pos)
	before := file.Source[:pos-file.start]
	start := strings.LastIndexByte(before, '\n') + 1
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[start:]) + 1
}

// ErrorAt returns an error at a position.
func (t *Template) ErrorAt(pos Pos, message string) *expanders.Error {
	line, column := t.Locate(pos)
	return &expanders.Error{File: t.fileAt(pos).Name, Line: line, Column: column, Message: message}
}

// Expr is an expression.
type Expr interface{ Position() Pos }

// Stmt is a statement.
type Stmt interface{ Position() Pos }

// Body is a list of statements with a scope of its own.
type Body struct {
	Stmts    []Stmt
	Bindings []*Binding
}

// Expressions.
type (
	// Const is a literal: nil, bool, int64, float64 or string.
	Const struct {
		Pos
		Value any
	}
	// Name is a variable, read or assigned.
	Name struct {
		Pos
		Name    string
		Binding *Binding
	}
	// List is [a, b].
	List struct {
		Pos
		Items []Expr
	}
	// Tuple is (a, b), as a value or as the target of an assignment.
	Tuple struct {
		Pos
		Items []Expr
	}
	// Dict is {k: v}.
	Dict struct {
		Pos
		Keys, Values []Expr
	}
	// Attr is X.Name. As a target, it is an attribute of a namespace.
	Attr struct {
		Pos
		X    Expr
		Name string
	}
	// Index is X[Key].
	Index struct {
		Pos
		X, Key Expr
	}
	// Slice is X[Start:Stop:Step]. An omitted bound is a Const that holds nil.
	Slice struct {
		Pos
		X, Start, Stop, Step Expr
	}
	// Unary is -X, +X or not X.
	Unary struct {
		Pos
		Op string
		X  Expr
	}
	// Binary is arithmetic, "and" or "or".
	Binary struct {
		Pos
		Op   string
		X, Y Expr
	}
	// Concat is a ~ b ~ c.
	Concat struct {
		Pos
		Items []Expr
	}
	// Compare is a chain such as a < b <= c, with one more item than operators.
	Compare struct {
		Pos
		Ops   []string
		Items []Expr
	}
	// Cond is Then if Test else Else. Else may be nil.
	Cond struct {
		Pos
		Test, Then, Else Expr
	}
	// Call is Func(Args).
	Call struct {
		Pos
		Func Expr
		Args Args
	}
	// Filter is X | Name(Args).
	Filter struct {
		Pos
		X    Expr
		Name string
		Args Args
	}
	// Test is X is Name(Args).
	Test struct {
		Pos
		X    Expr
		Name string
		Args Args
	}
	// Captured stands for the rendered body in the filters of a Capture.
	Captured struct{ Pos }
)

// Args are the arguments of a call, a filter or a test.
type Args struct {
	Positional []Expr
	Names      []string
	Named      []Expr
	// Star and StarStar are *x and **x, or nil.
	Star, StarStar Expr
}

// Statements.
type (
	// Text is literal output.
	Text struct {
		Pos
		Text string
	}
	// Print is {{ X }}.
	Print struct {
		Pos
		X Expr
	}
	// Do evaluates X for its effect.
	Do struct {
		Pos
		X Expr
	}
	// If holds one Branch for the if and one for each elif.
	If struct {
		Pos
		Branches []Branch
		Else     []Stmt
	}
	// For is a loop.
	For struct {
		Pos
		Target, Iter Expr
		Body, Else   Body
		// Test filters the items, or is nil. It sees them as TestTarget, in TestScope.
		Test, TestTarget Expr
		TestScope        Body
		// Loop is the variable "loop".
		Loop *Binding
		// Func is set for a recursive loop.
		Func *Func
	}
	// Jump is break or continue.
	Jump struct {
		Pos
		Break bool
	}
	// Set assigns Value to Target.
	Set struct {
		Pos
		Target, Value Expr
	}
	// Capture renders Body and passes it through Value, a chain of filters that
	// starts at a Captured. A set block assigns the result to Target; a filter
	// block has no Target and prints it.
	Capture struct {
		Pos
		Target, Value Expr
		Body          Body
	}
	// Macro defines a macro. In a CallBlock it has no Target.
	Macro struct {
		Pos
		Target *Name
		Params []*Name
		// Defaults has one entry for each parameter, nil where there is none.
		Defaults []Expr
		Body     Body
		Func     Func
		// Caller, Varargs and Kwargs are set when the body reads them.
		Caller, Varargs, Kwargs *Binding
	}
	// CallBlock prints Call, which gets Caller as its argument "caller".
	CallBlock struct {
		Pos
		Call   *Call
		Caller *Macro
	}
	// With assigns Values to Targets for the length of Body.
	With struct {
		Pos
		Targets, Values []Expr
		Body            Body
	}
	// Autoescape turns HTML escaping on or off for Body.
	Autoescape struct {
		Pos
		On   Expr
		Body Body
	}
	// Block is a named part that renders in place, and again as self.Name().
	Block struct {
		Pos
		Name   string
		Scoped bool
		Body   Body
		Func   Func
		// Visible lists the local variables that a scoped block sees.
		Visible []*Binding
	}
	// Load is an include, an import or a from.
	Load struct {
		Pos
		// File is nil if the library lacks it and the tag says "ignore missing".
		File *Template
		// WithContext says that File sees the variables around the tag.
		WithContext bool
		// Include says that the tag prints the file.
		Include bool
		// Module is the target of an import, and Imports are those of a from.
		Module  *Name
		Imports []Import

		// names lists the files of which the first that exists is loaded.
		names         []string
		ignoreMissing bool
		scope         *scope
	}
)

// Import assigns what a file exports under Name to Target.
type Import struct {
	Name   string
	Target *Name
}

// Branch is a condition and the statements that it guards.
type Branch struct {
	Test  Expr
	Stmts []Stmt
}

// Operands returns the expressions directly inside e, in the order written.
func Operands(e Expr) []Expr {
	switch e := e.(type) {
	case *List:
		return e.Items
	case *Tuple:
		return e.Items
	case *Concat:
		return e.Items
	case *Compare:
		return e.Items
	case *Dict:
		all := make([]Expr, 0, 2*len(e.Keys))
		for i, key := range e.Keys {
			all = append(all, key, e.Values[i])
		}
		return all
	case *Attr:
		return []Expr{e.X}
	case *Index:
		return []Expr{e.X, e.Key}
	case *Slice:
		return []Expr{e.X, e.Start, e.Stop, e.Step}
	case *Unary:
		return []Expr{e.X}
	case *Binary:
		return []Expr{e.X, e.Y}
	case *Cond:
		if e.Else == nil {
			return []Expr{e.Then, e.Test}
		}
		return []Expr{e.Then, e.Test, e.Else}
	case *Call:
		return e.Args.after(e.Func)
	case *Filter:
		return e.Args.after(e.X)
	case *Test:
		return e.Args.after(e.X)
	default:
		return nil
	}
}

func (a Args) after(first Expr) []Expr {
	all := append([]Expr{first}, a.Positional...)
	all = append(all, a.Named...)
	for _, e := range []Expr{a.Star, a.StarStar} {
		if e != nil {
			all = append(all, e)
		}
	}
	return all
}

// ConstString returns the value of e if it is a string literal.
func ConstString(e Expr) (string, bool) {
	c, ok := e.(*Const)
	if !ok {
		return "", false
	}
	s, ok := c.Value.(string)
	return s, ok
}
