package kube

import "errors"

// ErrStale says that an object has changed since it was read, or that a cache is behind
// the API server. Like a conflict, it passes when the reconcile reads again.
var ErrStale = errors.New("the cache is not current yet")

// ErrNotSynced is the ErrStale of a cache whose first list has not arrived.
var ErrNotSynced = Stale(errors.New("the cache has not synced yet"))

// Stale marks an error that a race explains as an ErrStale. The error keeps its message,
// which is reported if the race does not end.
func Stale(cause error) error { return staleError{cause} }

type staleError struct{ error }

func (e staleError) Is(target error) bool { return target == ErrStale }
