package expr

import (
	"fmt"
	"strings"

	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

// Error is an error in one expression, at compilation or evaluation.
type Error struct {
	// Field is where the expression stands in a Template. It is empty at the top.
	Field fieldpath.Path
	// Source is the expression as its author wrote it.
	Source string
	// Line and Column are the position in the expression, from 1, not counting
	// an opening "${". Zero means unknown.
	Line, Column int
	// Err is the underlying error.
	Err error
}

// Error returns the field, the expression, the position and the underlying error.
func (e *Error) Error() string {
	var parts []string
	if len(e.Field) > 0 {
		parts = append(parts, e.Field.String())
	}
	if source := Abridge(e.Source); source != "" {
		parts = append(parts, source)
	}
	switch {
	case e.Line > 1:
		parts = append(parts, fmt.Sprintf("line %d, column %d", e.Line, e.Column))
	case e.Line == 1:
		parts = append(parts, fmt.Sprintf("column %d", e.Column))
	}
	return strings.Join(append(parts, oneLine(e.Err.Error())), ": ")
}

// Unwrap returns the underlying error.
func (e *Error) Unwrap() error { return e.Err }

// MissingError says that an expression read a field or list item that is not there.
type MissingError struct {
	// Path leads from a variable to the first step that is missing.
	Path string

	missing cause.Missing
}

// Unwrap returns a *cause.Missing, which has the path as steps.
func (e *MissingError) Unwrap() error { return &e.missing }

// Error names the path.
func (e *MissingError) Error() string { return e.Path + " is not set" }

// Abridge returns an expression on one line that is short enough for a message.
func Abridge(source string) string {
	const most = 120
	runes := []rune(oneLine(source))
	if len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return string(runes)
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(text), " ")
}
