package diag

import (
	"errors"

	"github.com/segue-project/segue/internal/fieldpath"
)

// FieldError is an error about one field of a spec. Its message is that of Err, which names
// the field in its own way.
type FieldError struct {
	Path fieldpath.Path
	Err  error
}

// InField returns an error that tells PathOf which field err is about.
func InField(path fieldpath.Path, err error) error { return &FieldError{Path: path, Err: err} }

// Error returns the message of Err.
func (e *FieldError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *FieldError) Unwrap() error { return e.Err }

// PathOf returns the field that an error is about, or nil if it names none.
func PathOf(err error) fieldpath.Path {
	if inField, ok := errors.AsType[*FieldError](err); ok {
		return inField.Path
	}
	return nil
}
