package redact

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// shortestPart is the length from which a fragment of a value is hidden anywhere in an
	// error. A shorter one could match an ordinary word by chance.
	shortestPart = 12
	// longestError bounds the work of searching for parts. No status shows more.
	longestError = 32 << 10
)

var quoted = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'[^']*'`)

// Message is Text for the error of a template, whose functions quote a part of a value or
// cut it short. It also hides such parts: long ones anywhere, and short ones in quotes.
//
// Text that the template's input holds in the clear is not hidden. Otherwise its author
// could guess at a Secret, and see which guesses come back redacted.
func (s *Secrets) Message(message string, input ...any) string {
	if s.Empty() {
		return message
	}
	message = s.Text(oneLine(s.Text(message)))
	if len(message) > longestError {
		message = message[:longestError] + "..."
	}
	hidden := make([]bool, len(message))
	markFragments(hidden, message, s.forms(), s.publicText(nil, input))
	return withoutMarked(message, hidden)
}

// markFragments marks as hidden the parts of the forms that a message has and no public text
// does: long ones anywhere, and short ones in quotes.
func markFragments(hidden []bool, message string, forms, public []string) {
	markParts(hidden, message, [][]int{{0, len(message)}}, shortestPart, forms, public)
	markParts(hidden, message, quoted.FindAllStringIndex(message, -1), shortestSearched, forms, public)
}

// withoutMarked replaces each run of hidden bytes.
func withoutMarked(message string, hidden []bool) string {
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

// publicText appends the keys and strings in value that contain no Secret value, quoted as
// an error may quote them.
func (s *Secrets) publicText(public []string, value any) []string {
	switch value := value.(type) {
	case string:
		if s.Text(value) == value {
			public = append(public, "'"+oneLine(value)+"'", oneLine(strconv.Quote(value)))
		}
	case []any:
		for _, item := range value {
			public = s.publicText(public, item)
		}
	case map[string]any:
		for key, item := range value {
			public = s.publicText(s.publicText(public, key), item)
		}
	}
	return public
}

// markParts marks as hidden each substring of the given length, within the spans of the
// message, that occurs in one of the forms and in none of the public texts.
func markParts(hidden []bool, message string, spans [][]int, length int, forms, public []string) {
	starts := map[string][]int{}
	for _, span := range spans {
		for at := span[0]; at+length <= span[1]; at++ {
			run := message[at : at+length]
			starts[run] = append(starts[run], at)
		}
	}
	for _, text := range public {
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
