package main

import (
	"fmt"
	"strings"
	"unicode"
)

// writer builds a page of GitHub's Markdown. Every block starts with an empty line.
type writer struct{ strings.Builder }

func newPage(title, source string) *writer {
	w := &writer{}
	fmt.Fprintf(w, "<!-- Written by `make generate`. Edit %s instead. -->\n", source)
	w.block("# %s", title)
	return w
}

func (w *writer) block(format string, args ...any) { fmt.Fprintf(w, "\n"+format+"\n", args...) }

// table writes nothing if there are no rows.
func (w *writer) table(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	w.block("| %s |\n|%s", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(w, "| %s ", strings.ReplaceAll(strings.Join(strings.Fields(cell), " "), "|", `\|`))
		}
		w.WriteString("|\n")
	}
}

// prose escapes what Markdown would take for markup in plain text.
var prose = strings.NewReplacer(`\`, `\\`, "<", `\<`, "*", `\*`, "$", `\$`, "[", `\[`).Replace

func code(text string) string { return "`" + text + "`" }

func linkTo(heading string) string { return fmt.Sprintf("[%s](#%s)", heading, anchor(heading)) }

// anchor returns the fragment that GitHub gives a heading.
func anchor(heading string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case unicode.IsLetter(r), unicode.IsDigit(r), r == '-', r == '_':
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}
