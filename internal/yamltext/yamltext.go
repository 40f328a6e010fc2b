// Package yamltext holds what every reader of rendered YAML needs: a bound on a
// document before it is decoded, and errors that quote nothing of the text, which
// may hold a Secret.
package yamltext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/segue-project/segue/internal/limits"
)

// CheckSize bounds the memory that decoding a document takes, which is a few hundred bytes for
// each value. It counts punctuation, because every value needs at least one such character.
func CheckSize(document string) error {
	if len(document) > limits.DocumentBytes {
		return fmt.Errorf("the limit of %d MiB a document is exceeded, and the API server takes no more: split it", limits.DocumentBytes>>20)
	}
	if len(document) <= limits.DocumentPunctuation {
		return nil
	}
	count := 0
	for _, mark := range []string{",", "[", "{", ": ", ":\n", "- ", "-\n", "?"} {
		count += strings.Count(document, mark)
	}
	if count > limits.DocumentPunctuation {
		return fmt.Errorf("the limit of %d commas, colons, dashes and brackets a document is exceeded: split it, or encode its data", limits.DocumentPunctuation)
	}
	return nil
}

// SyntaxError says that a document is not YAML.
type SyntaxError struct {
	// Line counts from 1 within the document. Zero means unknown.
	Line   int
	reason string
}

func (e *SyntaxError) Error() string { return "not valid YAML: " + e.reason }

var positioned = regexp.MustCompile(`^yaml: line (\d+): (.*)$`)

// Explain rewords an error of the YAML library.
func Explain(err error) *SyntaxError {
	if match := positioned.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1]) // The pattern admits only digits.
		return &SyntaxError{Line: line, reason: match[2]}
	}
	// The library's other messages go on to quote the text.
	reason := strings.TrimPrefix(err.Error(), "yaml: ")
	if end := strings.IndexAny(reason, ":'`\""); end >= 0 {
		reason = strings.TrimSpace(reason[:end])
	}
	return &SyntaxError{reason: reason}
}
