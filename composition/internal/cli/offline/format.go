package offline

import (
	"fmt"
	"strings"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/diag"
)

// errorAt returns an error at a part of the user's files.
func errorAt(code diag.Code, source files.Source, format string, args ...any) diag.Diagnostic {
	return diag.Diagnostic{Code: code, Position: source.Place(), Message: fmt.Sprintf(format, args...)}
}

// warningAt returns a warning at a part of the user's files.
func warningAt(code diag.Code, source files.Source, format string, args ...any) diag.Diagnostic {
	problem := errorAt(code, source, format, args...)
	problem.Severity = diag.Warning
	return problem
}

// Format returns problems as compilers print them: the position and the message, then the
// line with a caret below it.
func Format(problems ...diag.Diagnostic) string {
	texts := make([]string, len(problems))
	for i, problem := range problems {
		texts[i] = FormatStyled(terminal.Style{}, problem)
	}
	return strings.Join(texts, "\n")
}

// FormatStyled is Format for one problem, in colour.
func FormatStyled(style terminal.Style, problem diag.Diagnostic) string {
	text := style.Red("error:")
	if problem.Severity == diag.Warning {
		text = style.Yellow("warning:")
	}
	text += " " + terminal.Harmless(problem.Error())
	if problem.Position.File != "" {
		text = style.Bold(problem.Position.String()+":") + " " + text + excerpt(problem.Position)
	}
	if problem.Remedy != "" {
		text += "\n  " + terminal.Harmless(problem.Remedy)
	}
	return text
}

// excerptWidth keeps a file that is all on one line from filling the terminal.
const excerptWidth = 140

// excerpt returns the line of a position, with a caret below its column.
func excerpt(position diag.Position) string {
	line := []rune(position.Text)
	column := min(max(position.Column-1, 0), len(line))
	if len(line) > excerptWidth {
		start := max(column-excerptWidth/2, 0)
		line = line[start:min(start+excerptWidth, len(line))]
		column -= start
	}
	indent := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, string(line[:column]))
	return fmt.Sprintf("\n%5d | %s\n      | %s^", position.Line, string(line), indent)
}
