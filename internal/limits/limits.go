// Package limits holds the bounds on what one facade may ask of the controller.
// Whatever enforces one names it in the error.
package limits

import (
	"errors"
	"fmt"
	"time"
)

// ErrBusy says that a limit on concurrent work has turned a call away. Nothing is
// wrong: the pass is repeated later, and reports nothing unless that lasts.
var ErrBusy = errors.New("too many calls are in progress")

// ErrOutput says that a render is past RenderBytes.
var ErrOutput = fmt.Errorf("the output exceeds the limit of %d MiB", RenderBytes>>20)

// ErrValues says that a render is past Values.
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
	// DocumentBytes is the most text in one YAML document: what the API server takes.
	DocumentBytes = 3 << 20
	// DocumentPunctuation is the most characters in one that may begin a value.
	DocumentPunctuation = 250_000
	// RenderTime is the longest that one stage may take to render.
	RenderTime = 5 * time.Second
	// RecursionDepth is the deepest that calls and values may nest in a template.
	RecursionDepth = 200
	// Nesting is the most facades in a chain of which each is the child of the last.
	Nesting = 10
)
