package terminal

import (
	"os"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// Width returns how many columns a terminal has, or 0 if the stream is not one or does not say.
func Width(stream any) int {
	file, ok := stream.(*os.File)
	if !ok {
		return 0
	}
	count, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return count
}

var (
	colourCode            = regexp.MustCompile("\x1b\\[[0-9;]*m")
	colourCodeOrCharacter = regexp.MustCompile(colourCode.String() + "|.")
)

// columns counts the columns of a line, without its colour codes.
func columns(line string) (n int) {
	for _, r := range colourCode.ReplaceAllString(line, "") {
		kind := width.LookupRune(r).Kind()
		switch {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// Cut shortens each line that has more than limit columns, and ends it with an ellipsis. It
// keeps every colour code, so that no colour runs on.
func Cut(text string, limit int) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if columns(line) <= limit {
			continue
		}
		used := 0
		lines[i] = colourCodeOrCharacter.ReplaceAllStringFunc(line, func(piece string) string {
			used += columns(piece)
			if used < limit || colourCode.MatchString(piece) {
				return piece
			}
			return ""
		}) + "…"
	}
	return strings.Join(lines, "\n")
}
