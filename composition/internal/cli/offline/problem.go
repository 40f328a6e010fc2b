package offline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

// Problem is a fault or a warning, and where in the user's files it lies.
type Problem struct {
	// Place has no File if no one place is the cause.
	Place   files.Place
	Message string
	// Remedy is a further line that says what to do. It may be empty.
	Remedy  string
	Warning bool
	// Missing says that the files are in order, but only a cluster has a value.
	Missing bool

	// refused says that a rendered object does not fit its kind.
	refused bool
}

func faultAt(source files.Source, format string, args ...any) Problem {
	return Problem{Place: source.Place(), Message: fmt.Sprintf(format, args...)}
}

func warningAt(source files.Source, format string, args ...any) Problem {
	return Problem{Place: source.Place(), Message: fmt.Sprintf(format, args...), Warning: true}
}

// String returns the problem as compilers print one: the place and the message,
// then the line with a caret below it.
func (p Problem) String() string { return p.Styled(terminal.Style{}) }

// Styled is String in colour.
func (p Problem) Styled(style terminal.Style) string {
	text := style.Red("error:")
	if p.Warning {
		text = style.Yellow("warning:")
	}
	if text += " " + terminal.Harmless(p.Message); p.Place.File != "" {
		text = style.Bold(p.Place.String()+":") + " " + text + excerpt(p.Place)
	}
	if p.Remedy != "" {
		text += "\n  " + terminal.Harmless(p.Remedy)
	}
	return text
}

// excerptWidth keeps a file that is all on one line from filling the terminal.
const excerptWidth = 140

func excerpt(place files.Place) string {
	line := []rune(place.Text)
	column := min(max(place.Column-1, 0), len(line))
	if len(line) > excerptWidth {
		start := max(column-excerptWidth/2, 0)
		line, column = line[start:min(start+excerptWidth, len(line))], column-start
	}
	indent := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, string(line[:column]))
	return fmt.Sprintf("\n%5d | %s\n      | %s^", place.Line, string(line), indent)
}

// Problems is a list of faults and warnings.
type Problems []Problem

// Faults returns those that are no warnings.
func (p Problems) Faults() Problems {
	return slices.DeleteFunc(slices.Clone(p), func(problem Problem) bool { return problem.Warning })
}

// Failed says whether there is a fault.
func (p Problems) Failed() bool { return len(p.Faults()) > 0 }

// Sorted returns the problems in the order of the files, each once.
func (p Problems) Sorted() Problems {
	return slices.Compact(slices.SortedFunc(slices.Values(p), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Place.File, b.Place.File), a.Place.Line-b.Place.Line, a.Place.Column-b.Place.Column, cmp.Compare(a.Message, b.Message))
	}))
}

// String returns the problems, each on lines of its own.
func (p Problems) String() string {
	texts := make([]string, len(p))
	for i, problem := range p {
		texts[i] = problem.String()
	}
	return strings.Join(texts, "\n")
}
