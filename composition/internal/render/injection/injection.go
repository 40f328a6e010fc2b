// Package injection sees to it that input stays text: no string of a stage's input
// adds a document, key or list item to its output.
//
// It needs nothing of the expander but further renders, so it works for every
// language. It masks the characters that mean something in YAML, renders again and
// compares the shapes. If they differ, it finds the strings that are the cause.
// The template may have used such a string on purpose, to split or compare it. So
// the last word has the text itself: the string is refused if its characters stand
// as they came in the output, or in a draft of it, and give that text its shape.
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
	"github.com/segue-project/segue/internal/draft"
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
func Check(ctx context.Context, input expanders.Input, reads [][]string, output []byte, drafts draft.Texts, render Render) error {
	suspects := findSuspects(input, reads)
	if len(suspects) == 0 {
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
	drafts draft.Texts
	render Render
	// masks holds the replacements that are known to leave the shape as it is.
	masks map[string]string
	// shape is that of output, and words are those of output and drafts.
	shape func() shape
	words [len(splitters)]func() map[string]bool
	// inexact says that a render has passed on its shared words alone.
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

func (c *check) sameShape(probe []byte) bool {
	if bytes.Equal(probe, c.output) || shapeOf(probe, exactly) == c.shape() {
		return true
	}
	if skeleton(string(probe)) == skeleton(string(c.output)) {
		return false
	}
	for i, words := range splitters {
		if shared := words.shared(c.words[i](), words.vocabulary(string(probe))); shapeOf(probe, shared) == shapeOf(c.output, shared) {
			c.inexact = true
			return true
		}
	}
	return false
}

// shapedBy says whether the output or a draft changes its shape when the suspects are
// masked in it. That changes no letter, so the scalars can be compared.
func (c *check) shapedBy(ctx context.Context, suspects []suspect, maskIn func(result, text []byte, s suspect)) bool {
	masked := func(text []byte, isDraft bool) []byte {
		result := slices.Clone(text)
		for _, s := range suspects {
			// A template that parses a whole string has asked for its structure, as with a split.
			if ctx.Err() == nil && (!isDraft || strings.TrimSpace(s.text) != string(bytes.TrimSpace(text))) {
				maskIn(result, text, s)
			}
		}
		return result
	}
	if result := masked(c.output, false); !bytes.Equal(result, c.output) && shapeOf(result, exactly) != c.shape() {
		return true
	}
	for draft := range c.drafts {
		text := []byte(draft)
		if result := masked(text, true); !bytes.Equal(result, text) {
			// A template goes on after a draft that is not YAML, and may have read its start.
			if before := shapeOf(text, exactly); before == notYAML || before != shapeOf(result, exactly) {
				return true
			}
		}
	}
	return false
}

// judgeVerbatim masks each string where it stands whole, as it came.
func (c *check) judgeVerbatim(ctx context.Context, suspects []suspect) error {
	if len(suspects) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	switch half := len(suspects) / 2; {
	case !c.shapedBy(ctx, suspects, maskWhole):
		return ctx.Err()
	case half == 0:
		return &Refusal{Field: suspects[0].field.String()}
	default:
		return cmp.Or(c.judgeVerbatim(ctx, suspects[:half]), c.judgeVerbatim(ctx, suspects[half:]))
	}
}

// maskWhole leaves a last line break alone: in a block scalar it also ends the line.
func maskWhole(result, text []byte, s suspect) {
	body := strings.TrimRightFunc(s.text, isBreak)
	maskVerbatim(result, text, s.text, mask(body, everything)+s.text[len(body):])
}

// judge decides on a string whose characters matter to the shape, one way or another.
func (c *check) judge(ctx context.Context, s suspect) error {
	onlySeparators, err := c.try(ctx, []suspect{s}, notSeparators)
	if err != nil {
		return err
	}
	which, traceable := separators, true
	if !onlySeparators {
		which = everything
		if traceable, err = c.traceable(ctx, s); err != nil {
			return err
		}
	}
	if !traceable || c.shapedBy(ctx, []suspect{s}, func(result, text []byte, s suspect) { neutralise(result, text, s.text, which) }) {
		return &Refusal{Field: s.field.String()}
	}
	return ctx.Err()
}

// traceable says that the template neither decodes the string's escapes nor runs it
// through tpl, which would make characters that the string does not have. Either they
// do not matter, or all that matters is a "{{" that nothing closes.
func (c *check) traceable(ctx context.Context, s suspect) (bool, error) {
	if mask(s.text, backslashes|openers) == s.text {
		return true, nil
	}
	if same, err := c.try(ctx, []suspect{s}, backslashes|openers); same || err != nil {
		return same, err
	}
	return c.try(ctx, []suspect{s}, everything&^openers)
}
