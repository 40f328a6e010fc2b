package manifest

import (
	"errors"
	"fmt"

	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/yamltext"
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

var errTooManyValues error = limitError{limits.ErrValues}

func (d *Document) checkSize() error {
	if err := yamltext.CheckSize(d.Text); err != nil {
		return limitError{&ParseError{Line: d.ContentLine(), Message: err.Error()}}
	}
	return nil
}
