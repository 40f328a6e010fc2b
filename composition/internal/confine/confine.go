// Package confine sees to it that input stays text: no string of a stage's input
// adds a document, key or list item to its output.
//
// It needs nothing of the expander but further renders, so it works for every
// language. It masks the characters that mean something in YAML, renders again and
// compares the shapes. If they differ, it finds the strings that are the cause.
// The template may have used such a string on purpose, to split or compare it. So
// the last word has the output itself: the string is refused if its characters
// stand there as they came, and give the output its shape.
package confine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
)

// Render renders a stage for another input. It returns no text and no error for
// an input that the stage refuses.
type Render func(context.Context, expanders.Input) ([]byte, error)

// Refusal says that a string of the input shapes the output.
type Refusal struct {
	// Field is where the string stands in the input.
	Field string
}

func (r *Refusal) Error() string {
	return r.Field + " holds characters that would change the structure of the YAML: remove them, " +
		"or print the value through tojson or quote (toJson in Go templates); trustInput on the stage allows this"
}

var errTooSlow = fmt.Errorf("checking that the input stays text ran past the limit of %s a render: print the input through tojson or quote", limits.RenderTime)

// Check returns a *Refusal if a string of the input shapes the output that it gave.
// Of the input's values and stages, only the paths in reads count.
func Check(ctx context.Context, input expanders.Input, reads [][]string, output []byte, render Render) error {
	suspects := findSuspects(input, reads)
	if len(suspects) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 2*limits.RenderTime, errTooSlow)
	defer cancel()
	c := &check{input: input, reads: reads, output: output, render: render, masks: map[string]string{}}
	err := c.clear(ctx, suspects)
	if err == nil && c.inexact {
		// Those that were split or compared have been judged, and are not masked whole.
		err = c.judgeVerbatim(ctx, slices.DeleteFunc(suspects, func(s suspect) bool { return c.masks[s.value] != s.masked(everything) }))
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type check struct {
	input  expanders.Input
	reads  [][]string
	output []byte
	render Render
	// masks holds the replacements that are known to leave the shape as it is.
	masks map[string]string
	// form is that of output, once it has been needed.
	form *form
	// inexact says that a render has passed on its outline alone.
	inexact bool
}

// clear masks the suspects, or else halves them until one is left to judge.
func (c *check) clear(ctx context.Context, suspects []suspect) error {
	if masked, err := c.try(ctx, suspects, everything); masked || err != nil {
		return err
	}
	if len(suspects) == 1 {
		return c.judge(ctx, suspects[0])
	}
	if err := c.clear(ctx, suspects[:len(suspects)/2]); err != nil {
		return err
	}
	return c.clear(ctx, suspects[len(suspects)/2:])
}

// try masks some more strings, and keeps the masks if the shape stays.
func (c *check) try(ctx context.Context, suspects []suspect, which class) (bool, error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	masks := maps.Clone(c.masks)
	for _, s := range suspects {
		masks[s.value] = s.masked(which)
	}
	probe, err := c.render(ctx, substitute(c.input, c.reads, masks))
	if err != nil || !c.sameShape(probe) {
		return false, err
	}
	c.masks = masks
	return true, nil
}

func (c *check) sameShape(text []byte) bool {
	if bytes.Equal(text, c.output) {
		return true
	}
	if c.form == nil {
		c.form = new(formOf(c.output))
	}
	other := formOf(text)
	same := c.form.resembles(other)
	c.inexact = c.inexact || same && other.exact != c.form.exact
	return same
}

// judgeVerbatim masks each string where it stands in the output as it came. That
// changes no letter, so the scalars can be compared.
func (c *check) judgeVerbatim(ctx context.Context, suspects []suspect) error {
	if len(suspects) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	masked := slices.Clone(c.output)
	for _, s := range suspects {
		maskVerbatim(masked, c.output, s.text, everything)
	}
	switch half := len(suspects) / 2; {
	case c.sameShape(masked):
		return nil
	case half == 0:
		return &Refusal{Field: suspects[0].field.String()}
	default:
		return cmp.Or(c.judgeVerbatim(ctx, suspects[:half]), c.judgeVerbatim(ctx, suspects[half:]))
	}
}

// judge decides on a string whose characters matter to the shape, one way or another.
func (c *check) judge(ctx context.Context, s suspect) error {
	onlySeparators, err := c.try(ctx, []suspect{s}, notSeparators)
	if err != nil {
		return err
	}
	which := everything
	if onlySeparators {
		which = separators
	}
	// A template that decodes escapes, or runs the string through tpl, makes
	// characters that cannot be traced.
	escapes := !onlySeparators && (strings.Contains(s.text, `\`) || strings.Contains(s.text, "{{"))
	if escapes || !c.sameShape(neutralise(c.output, s.text, which)) {
		return &Refusal{Field: s.field.String()}
	}
	return nil
}
