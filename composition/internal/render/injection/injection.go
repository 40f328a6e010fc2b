// Package injection checks that no string of a stage's input adds a document, key or
// list item to the stage's output.
//
// The check only needs further renders from the expander, so it works for every
// language. A string is tainted if it has characters that mean something in YAML.
// The check masks those characters, renders again, and compares the structure (the
// "shape") of the two outputs. If the shapes differ, it bisects to find the cause.
//
// A template may depend on such characters on purpose, as when it splits or compares
// a string. So a string is refused only if its characters appear unchanged in the
// output, or in a draft (text that the expander parsed on the way to the output), and
// determine the shape of that text.
package injection

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/parsedtext"
)

// Render renders a stage for another input. It returns no text and no error for
// an input that the stage refuses.
type Render func(context.Context, expanders.Input) ([]byte, error)

// Refusal is the error for an input string that changes the structure of the output.
type Refusal struct {
	// Field is the path of the string in the input.
	Field string
}

func (r *Refusal) Error() string {
	return r.Field + " holds characters that would change the structure of the YAML: remove them, " +
		"or print the value through tojson or quote (toJson in Go templates); trustInput on the stage allows this"
}

var errTooSlow = fmt.Errorf("checking that the input stays text ran past the limit of %s a render: print the input through tojson or quote", limits.RenderTime)

// Check returns a *Refusal if a string of the input changes the structure of output, which
// was rendered from that input. Of the input's values and stages, only the paths in reads
// are checked.
func Check(ctx context.Context, input expanders.Input, reads [][]string, output []byte, drafts parsedtext.Texts, render Render) error {
	tainted := findTainted(input, reads)
	if len(tainted) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 2*limits.RenderTime, errTooSlow)
	defer cancel()
	c := &check{input: input, reads: reads, output: output, drafts: drafts, render: render, masks: map[string]string{}}
	c.shape = sync.OnceValue(func() shape { return shapeOf(output, exactly) })
	for i, words := range splitters {
		c.words[i] = sync.OnceValue(func() map[string]bool {
			return words.vocabulary(append(slices.Collect(maps.Keys(drafts)), string(output))...)
		})
	}
	err := c.maskOrBisect(ctx, tainted)
	if err == nil && c.inexact {
		// An inexact match can hide an injection, so also look for the fully masked strings in the
		// output. The others have been through checkString.
		err = c.checkVerbatim(ctx, slices.DeleteFunc(tainted, func(s taintedString) bool { return c.masks[s.value] != s.masked(everything) }))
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
	drafts parsedtext.Texts
	render Render
	// masks holds the replacements that are known to leave the shape as it is.
	masks map[string]string
	// shape returns the shape of output. words returns the words of output and drafts, for
	// each splitter.
	shape func() shape
	words [len(splitters)]func() map[string]bool
	// inexact says that a masked render was accepted after comparing only the words that it
	// shares with output.
	inexact bool
}

// maskOrBisect accepts the strings if masking them all keeps the shape. Otherwise it
// bisects down to single strings, and checks each.
func (c *check) maskOrBisect(ctx context.Context, tainted []taintedString) error {
	if masked, err := c.tryMask(ctx, tainted, everything); masked || err != nil {
		return err
	}
	if len(tainted) == 1 {
		return c.checkString(ctx, tainted[0])
	}
	if err := c.maskOrBisect(ctx, tainted[:len(tainted)/2]); err != nil {
		return err
	}
	return c.maskOrBisect(ctx, tainted[len(tainted)/2:])
}

// tryMask renders with these strings masked as well, and says whether the shape stayed the
// same. If so, it keeps the masks for later renders.
func (c *check) tryMask(ctx context.Context, tainted []taintedString, which class) (bool, error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	masks := maps.Clone(c.masks)
	for _, s := range tainted {
		masks[s.value] = s.masked(which)
	}
	probe, err := c.render(ctx, substitute(c.input, c.reads, masks))
	if err != nil || !c.sameShape(probe) {
		return false, err
	}
	c.masks = masks
	return true, nil
}

func (c *check) sameShape(probe []byte) bool {
	if bytes.Equal(probe, c.output) || shapeOf(probe, exactly) == c.shape() {
		return true
	}
	if skeleton(string(probe)) == skeleton(string(c.output)) {
		return false
	}
	for i, words := range splitters {
		shared := words.shared(c.words[i](), words.vocabulary(string(probe)))
		if shapeOf(probe, shared) == shapeOf(c.output, shared) {
			c.inexact = true
			return true
		}
	}
	return false
}

// shapedBy says whether the output or a draft changes its shape when maskIn masks the
// tainted strings directly in its text. Masking changes no letter, so the scalars can be
// compared too.
func (c *check) shapedBy(ctx context.Context, tainted []taintedString, maskIn func(result, text []byte, s taintedString)) bool {
	masked := func(text []byte, isDraft bool) []byte {
		result := slices.Clone(text)
		for _, s := range tainted {
			// Skip a draft that is just this string: the template has parsed it on purpose.
			if ctx.Err() == nil && (!isDraft || strings.TrimSpace(s.text) != string(bytes.TrimSpace(text))) {
				maskIn(result, text, s)
			}
		}
		return result
	}
	maskedOutput := masked(c.output, false)
	if !bytes.Equal(maskedOutput, c.output) && shapeOf(maskedOutput, exactly) != c.shape() {
		return true
	}
	for draft := range c.drafts {
		text := []byte(draft)
		result := masked(text, true)
		if !bytes.Equal(result, text) {
			// A template goes on after a draft that is not YAML, and may have read its start.
			before := shapeOf(text, exactly)
			if before == notYAML || before != shapeOf(result, exactly) {
				return true
			}
		}
	}
	return false
}

// checkVerbatim refuses a string that appears unchanged in the output or a draft, and
// determines its shape.
func (c *check) checkVerbatim(ctx context.Context, tainted []taintedString) error {
	if len(tainted) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	half := len(tainted) / 2
	switch {
	case !c.shapedBy(ctx, tainted, maskWhole):
		return ctx.Err()
	case half == 0:
		return &Refusal{Field: tainted[0].field.String()}
	default:
		return cmp.Or(c.checkVerbatim(ctx, tainted[:half]), c.checkVerbatim(ctx, tainted[half:]))
	}
}

// maskWhole masks each occurrence of a whole string in text, writing to result. It leaves
// trailing line breaks alone, since in a block scalar they also end the line.
func maskWhole(result, text []byte, s taintedString) {
	body := strings.TrimRightFunc(s.text, isBreak)
	maskVerbatim(result, text, s.text, mask(body, everything)+s.text[len(body):])
}

// checkString decides about one string whose masking changes the shape. It accepts the
// string if the template has only split or compared it, and refuses it if its characters
// reach the output as structure.
func (c *check) checkString(ctx context.Context, s taintedString) error {
	onlySeparators, err := c.tryMask(ctx, []taintedString{s}, notSeparators)
	if err != nil {
		return err
	}
	which, traceable := separators, true
	if !onlySeparators {
		which = everything
		traceable, err = c.traceable(ctx, s)
		if err != nil {
			return err
		}
	}
	if !traceable || c.shapedBy(ctx, []taintedString{s}, func(result, text []byte, s taintedString) { maskInContext(result, text, s.text, which) }) {
		return &Refusal{Field: s.field.String()}
	}
	return ctx.Err()
}

// traceable says whether the string's effect can be found by searching the output for its
// characters. It cannot if the template decodes the string's escapes or runs it through
// tpl, which makes new characters. That is ruled out if masking the backslashes and "{{"
// keeps the shape, or if masking everything except "{{" does.
func (c *check) traceable(ctx context.Context, s taintedString) (bool, error) {
	if mask(s.text, backslashes|openers) == s.text {
		return true, nil
	}
	if same, err := c.tryMask(ctx, []taintedString{s}, backslashes|openers); same || err != nil {
		return same, err
	}
	return c.tryMask(ctx, []taintedString{s}, everything&^openers)
}
