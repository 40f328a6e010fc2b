package manifest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/segue-project/segue/internal/limits"
)

// limitError says that a render is past a limit.
type limitError struct{ error }

// PastLimit says whether an error is about the size of a render, not its form.
func PastLimit(err error) bool {
	_, ok := errors.AsType[limitError](err)
	return ok
}

// ErrTooManyObjects says that a facade renders more objects than it may.
var ErrTooManyObjects error = limitError{fmt.Errorf("the limit of %d objects a facade is exceeded: split the work among several facades", limits.Objects)}

var errTooManyValues error = limitError{fmt.Errorf("the limit of %d values a render is exceeded: split the work among several stages", limits.Values)}

// checkSize bounds the memory that decoding takes, which is some hundred bytes for
// each value. No value comes without one of the characters that it counts.
func (d *Document) checkSize() error {
	if len(d.Text) > limits.DocumentBytes {
		return limitError{&ParseError{Line: d.ContentLine(), Message: fmt.Sprintf(
			"the limit of %d MiB a document is exceeded, and the API server takes no more: split it", limits.DocumentBytes>>20)}}
	}
	if len(d.Text) <= limits.DocumentPunctuation {
		return nil
	}
	count := 0
	for _, mark := range []string{",", "[", "{", ": ", ":\n", "- ", "-\n", "?"} {
		count += strings.Count(d.Text, mark)
	}
	if count > limits.DocumentPunctuation {
		return limitError{&ParseError{Line: d.ContentLine(), Message: fmt.Sprintf(
			"the limit of %d commas, colons, dashes and brackets a document is exceeded: split it, or encode its data", limits.DocumentPunctuation)}}
	}
	return nil
}
