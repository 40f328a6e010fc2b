// Package limits holds the bounds on what one facade may ask of the controller.
// Whatever enforces one names it in the error.
package limits

import "time"

const (
	// Stages is the most stages in a Composition.
	Stages = 100
	// Objects is the most objects that one facade may render.
	Objects = 2000
	// RenderBytes is the most text that one stage may render.
	RenderBytes = 16 << 20
	// RenderTime is the longest that one stage may take to render.
	RenderTime = 5 * time.Second
	// RecursionDepth is the deepest that calls and values may nest in a template.
	RecursionDepth = 200
)
