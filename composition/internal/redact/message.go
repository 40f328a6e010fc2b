package redact

import (
	"regexp"
	"slices"
	"strconv"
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
//
// What the template's input has in the open stays, or whoever writes that could learn a
// value from which of their guesses come back hidden.
func (s *Secrets) Message(message string, input ...any) string {
	if s.Empty() {
		return message
	}
	if message = s.Text(oneLine(s.Text(message))); len(message) > longestError {
		message = message[:longestError] + "..."
	}
	hidden, forms, open := make([]bool, len(message)), s.forms(), s.openText(nil, input)
	markParts(hidden, message, [][]int{{0, len(message)}}, shortestPart, forms, open)
	markParts(hidden, message, quoted.FindAllStringIndex(message, -1), shortestSearched, forms, open)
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

// openText appends the keys and strings that hold no whole value, as an error may write them.
func (s *Secrets) openText(open []string, value any) []string {
	switch value := value.(type) {
	case string:
		if s.Text(value) == value {
			open = append(open, "'"+oneLine(value)+"'", oneLine(strconv.Quote(value)))
		}
	case []any:
		for _, item := range value {
			open = s.openText(open, item)
		}
	case map[string]any:
		for key, item := range value {
			open = s.openText(s.openText(open, key), item)
		}
	}
	return open
}

// markParts marks each run of a length, within the spans of a message, that one of the
// forms has too, and no open text.
func markParts(hidden []bool, message string, spans [][]int, length int, forms, open []string) {
	starts := map[string][]int{}
	for _, span := range spans {
		for at := span[0]; at+length <= span[1]; at++ {
			run := message[at : at+length]
			starts[run] = append(starts[run], at)
		}
	}
	for _, text := range open {
		for at := 0; at+length <= len(text); at++ {
			delete(starts, text[at:at+length])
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
