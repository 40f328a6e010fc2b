package manifest

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// shortestPart is the length from which a part of a value is hidden anywhere in an
	// error. A shorter one may be a word that the error has by chance.
	shortestPart = 12
	// longestError bounds the work of searching for parts. No status shows more.
	longestError = 32 << 10
)

var quoted = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'[^']*'`)

// Message is Text for the error of a template, whose functions quote a part of a value or
// cut it short. It also hides such parts: long ones anywhere, and short ones in quotes.
func (s *Secrets) Message(message string) string {
	if s.Empty() {
		return message
	}
	if message = s.Text(oneLine(s.Text(message))); len(message) > longestError {
		message = message[:longestError] + "..."
	}
	hidden, forms := make([]bool, len(message)), s.forms()
	markParts(hidden, message, [][]int{{0, len(message)}}, shortestPart, forms)
	markParts(hidden, message, quoted.FindAllStringIndex(message, -1), shortestSearched, forms)
	var out strings.Builder
	for at := range len(message) {
		if !hidden[at] {
			out.WriteByte(message[at])
		} else if at == 0 || !hidden[at-1] {
			out.WriteString(Redacted)
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}

// markParts marks each run of a length, within the spans of a message, that one of the forms has too.
func markParts(hidden []bool, message string, spans [][]int, length int, forms []string) {
	starts := map[string][]int{}
	for _, span := range spans {
		for at := span[0]; at+length <= span[1]; at++ {
			run := message[at : at+length]
			starts[run] = append(starts[run], at)
		}
	}
	marks := slices.Repeat([]bool{true}, length)
	for _, form := range forms {
		for at := 0; at+length <= len(form); at++ {
			run := form[at : at+length]
			for _, start := range starts[run] {
				copy(hidden[start:], marks)
			}
			delete(starts, run)
		}
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
