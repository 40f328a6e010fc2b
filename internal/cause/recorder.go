package cause

import (
	"context"
	"errors"
	"sync"

	"github.com/segue-project/segue/expanders"
)

// Recorder holds the details of the errors, mismatches and waits that expanders returned under one context.
// It is safe for concurrent use.
type Recorder struct {
	mu sync.Mutex
	// details is keyed by value, so it also finds a copy of an error.
	details map[expanders.Error]Details
	waits   map[string]Wait
}

type recorderKey struct{}

// Collect returns a context for Compile and Evaluate, and the Recorder that they will fill.
func Collect(ctx context.Context) (context.Context, *Recorder) {
	r := &Recorder{details: map[expanders.Error]Details{}, waits: map[string]Wait{}}
	return context.WithValue(ctx, recorderKey{}, r), r
}

// Join is like Collect, but keeps the Recorder that the context has already, if it has one.
func Join(ctx context.Context) (context.Context, *Recorder) {
	if r, ok := ctx.Value(recorderKey{}).(*Recorder); ok {
		return ctx, r
	}
	return Collect(ctx)
}

// Of returns the details of an error that is or wraps one from Compile or Evaluate, or a pointer to an entry of
// Description.Mismatches. For any other error it is the same as the function Of.
func (r *Recorder) Of(err error) Details {
	if public, ok := errors.AsType[*expanders.Error](err); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		if details, ok := r.details[*public]; ok {
			return details
		}
	}
	return Of(err)
}

// Wait returns the details of a Result.Wait, and whether the expander gave any.
func (r *Recorder) Wait(message string) (Wait, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wait, ok := r.waits[message]
	return wait, ok
}

// record calls write with the context's Recorder locked, if the context has one.
func record(ctx context.Context, write func(*Recorder)) {
	if r, ok := ctx.Value(recorderKey{}).(*Recorder); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		write(r)
	}
}

// Publish returns err as an expander's callers are to see it. If err is an *Error, Publish records its details, and
// returns the plain *expanders.Error unless there is an Err to keep reachable. Any other error is returned as it is.
func Publish(ctx context.Context, err error) error {
	detailed, ok := err.(*Error) //nolint:errorlint // Unwrapping would drop the text that a wrapper has added.
	if !ok {
		return err
	}
	record(ctx, func(r *Recorder) { r.details[detailed.Public] = detailed.Details })
	if detailed.Err != nil {
		return detailed
	}
	return &detailed.Public
}

// PublishAll records the details of mismatches, and returns them as Description.Mismatches lists them.
func PublishAll(ctx context.Context, mismatches []Error) []expanders.Error {
	var public []expanders.Error
	for _, mismatch := range mismatches {
		record(ctx, func(r *Recorder) { r.details[mismatch.Public] = mismatch.Details })
		public = append(public, mismatch.Public)
	}
	return public
}

// PublishWait records the details of a wait, and returns the Result that has its message.
func PublishWait(ctx context.Context, message string, wait Wait) expanders.Result {
	record(ctx, func(r *Recorder) { r.waits[message] = wait })
	return expanders.Result{Wait: message}
}
