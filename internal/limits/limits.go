// Package limits holds the bounds on what one facade may ask of the controller.
// Whatever enforces one names it in the error.
package limits

import (
	"errors"
	"fmt"
	"time"
)

// ErrBusy says that a limit on concurrent work has rejected a call. Nothing is wrong: the
// reconcile is retried later, and reports the error only if it persists.
var ErrBusy = errors.New("too many calls are in progress")

// ErrOutput says that a render exceeds RenderBytes.
var ErrOutput = fmt.Errorf("the output exceeds the limit of %d MiB", RenderBytes>>20)

// ErrValues says that a render exceeds Values.
var ErrValues = fmt.Errorf("the limit of %d values a render is exceeded: split the work among several stages", Values)

const (
	// Stages is the most stages in a Composition.
	Stages = 100
	// Objects is the most objects that one facade may render.
	Objects = 2000
	// RenderBytes is the most text that one stage may render.
	RenderBytes = 16 << 20
	// Values is the most scalars, lists and maps in that text.
	Values = 500_000
	// FacadeBytes is the most text that the stages of one facade may render or fetch together.
	FacadeBytes = 2 * RenderBytes
	// FacadeValues is the most values in all of that.
	FacadeValues = 2 * Values
	// FacadeMaps is how many of those values may be maps, which take ten times the memory of others.
	FacadeMaps = 200_000
	// DocumentBytes is the most text in one YAML document. It equals the API server's limit on
	// a request.
	DocumentBytes = 3 << 20
	// DocumentPunctuation is the most characters in one YAML document that can begin a value.
	// It bounds the memory that decoding takes.
	DocumentPunctuation = 250_000
	// RenderTime is the longest that one stage may take to render.
	RenderTime = 5 * time.Second
	// RecursionDepth is the deepest that calls and values may nest in a template.
	RecursionDepth = 200
	// Nesting is the longest chain of facades in which each is a child of the one before.
	Nesting = 10
)
