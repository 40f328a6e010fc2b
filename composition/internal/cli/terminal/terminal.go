// Package terminal styles and redraws text for a person. What is not a terminal
// gets no escape sequence at all, and with NO_COLOR nothing gets a colour.
package terminal

import (
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Is says whether a stream is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func understandsEscapes(stream any) bool { return Is(stream) && os.Getenv("TERM") != "dumb" }

// Style colours text. The zero Style leaves it as it is.
type Style struct{ Colour bool }

// StyleOf returns the style for what is written to a stream.
func StyleOf(stream any) Style {
	return Style{Colour: understandsEscapes(stream) && os.Getenv("NO_COLOR") == ""}
}

// Bold is for headings.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Faint is for what may be skipped.
func (s Style) Faint(text string) string { return s.paint("2", text) }

// Red is for errors and for what is removed.
func (s Style) Red(text string) string { return s.paint("31", text) }

// Green is for health and for what is added.
func (s Style) Green(text string) string { return s.paint("32", text) }

// Yellow is for what waits or changes.
func (s Style) Yellow(text string) string { return s.paint("33", text) }

// Cyan is for positions, such as those in a diff.
func (s Style) Cyan(text string) string { return s.paint("36", text) }

// Alarm is for what must not be missed.
func (s Style) Alarm(text string) string { return s.paint("1;31", text) }

func (s Style) paint(code, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Diff colours the lines of a unified diff.
func (s Style) Diff(diff string) string {
	lines := strings.Split(diff, "\n")
	for i, line := range lines {
		switch {
		case strings.HasPrefix(line, "@@"):
			lines[i] = s.Cyan(line)
		case strings.HasPrefix(line, "+"):
			lines[i] = s.Green(line)
		case strings.HasPrefix(line, "-"):
			lines[i] = s.Red(line)
		}
	}
	return strings.Join(lines, "\n")
}

// Harmless replaces the control characters, other than newline and tab, in untrusted text.
// Escape sequences could otherwise redraw what the user is about to approve.
func Harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
