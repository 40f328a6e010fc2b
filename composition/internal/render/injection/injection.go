// Package injection checks that no string of a stage's input adds a document, key or
// list item to the stage's output.
//
// The check only needs further renders from the expander, called probes, so it works for every
// language. It first masks the input's tokens, which are the characters that mean something in
// YAML. If the stage then renders the same tree, no token was read as syntax.
//
// A different tree proves nothing, since a template may split or compare a string. So the check
// refuses only on evidence: a rendered text in which a token provably comes from the input, and
// is read as syntax. A template that prints safely gives no such text for any input. Tokens are
// never recognised by the words around them, which the template could have as well.
package injection

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/parsedtext"
)

// Rendered is the text that one render wrote.
type Rendered struct {
	Output []byte
	// Failed says that the stage refused its input, so there is no output.
	Failed bool
	// Parsed holds the texts that the expander parsed on the way to the output.
	Parsed parsedtext.Texts
}

// Render renders a stage for another input. It returns no error for an input that the stage
// refuses.
type Render func(context.Context, expanders.Input) (Rendered, error)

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

// Check returns a *Refusal if a string of the input changes the structure of original, which
// was rendered from that input. Of the input's values and stages, only the paths in reads
// are checked.
func Check(ctx context.Context, input expanders.Input, reads [][]string, original Rendered, render Render) error {
	texts := slices.AppendSeq([]string{string(original.Output)}, maps.Keys(original.Parsed))
	source := source{input: input, reads: reads, endings: keyEndingsOf(texts)}
	suspects := source.suspects()
	if len(suspects) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 2*limits.RenderTime, errTooSlow)
	defer cancel()
	c := check{source: source, render: render, original: newProbe(original, nil)}
	err := c.all(ctx, suspects)

	// A string that the template parses on purpose no longer parses once it is altered. So the
	// strings inside it are checked in a second pass.
	c.source.parsed = parsedStrings(suspects, original.Parsed)
	if err == nil && len(c.source.parsed) > 0 {
		err = c.all(ctx, c.source.suspects())
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type check struct {
	source   source
	render   Render
	original probe
}

// all checks all the suspects of the input. Ordinary input takes one probe.
func (c check) all(ctx context.Context, suspects []suspect) error {
	if harmless, err := c.maskingKeepsTree(ctx, suspects); harmless || err != nil {
		return err
	}
	var err error
	c.source.run, err = c.checkActions(ctx, withActions(suspects))
	switch {
	case err != nil:
		return err
	case len(c.source.run) > 0:
		return c.bisect(ctx, c.source.suspects())
	default:
		return c.search(ctx, suspects)
	}
}

func (c check) maskingKeepsTree(ctx context.Context, suspects []suspect) (bool, error) {
	if len(suspects) == 0 {
		return true, nil
	}
	masked, err := c.probe(ctx, suspects, maskWith(filler))
	return err == nil && c.original.tree.same(masked.tree, alike), err
}

func (c check) bisect(ctx context.Context, suspects []suspect) error {
	if harmless, err := c.maskingKeepsTree(ctx, suspects); harmless || err != nil {
		return err
	}
	return c.search(ctx, suspects)
}

// search looks for evidence against suspects whose masking changes the tree. Unless a marked
// probe clears them all, it halves them, down to one that is judged alone.
func (c check) search(ctx context.Context, suspects []suspect) error {
	marked, err := c.probe(ctx, suspects, mark)
	if err != nil {
		return err
	}
	found := marked.readsAsSyntax(ctx, markedTokens(suspects))
	if !found && marked.follows(c.original) {
		return nil
	}
	// If the original is not YAML, several tokens may each be enough to break it. Masking only
	// some of them then changes nothing.
	broken := c.original.tree == nil
	oneString := suspects[0].text == suspects[len(suspects)-1].text
	if broken && oneString && found {
		return &Refusal{Field: suspects[0].field.String()}
	}
	if len(suspects) == 1 {
		if found {
			found, err = c.confirm(ctx, suspects[0])
		} else {
			found, err = c.findUnmarked(ctx, suspects[0])
		}
		if found {
			return &Refusal{Field: suspects[0].field.String()}
		}
		return err
	}
	half := middle(suspects)
	if err := c.bisect(ctx, suspects[:half]); err != nil {
		return err
	}
	if broken && !oneString {
		c.source.input = c.source.substitute(alterStrings(suspects[:half], maskWith(filler)))
	}
	return c.bisect(ctx, suspects[half:])
}

// middle returns where to halve the suspects. It keeps those of one string together while
// there are several strings.
func middle(suspects []suspect) int {
	var starts []int
	for i := 1; i < len(suspects); i++ {
		if suspects[i].text != suspects[i-1].text {
			starts = append(starts, i)
		}
	}
	if len(starts) == 0 {
		return len(suspects) / 2
	}
	return starts[len(starts)/2]
}

// confirm rules out a template that splits at a token and writes its own between the parts,
// where those need no quotes, as toYaml does with ": ". A hole makes it quote them.
func (c check) confirm(ctx context.Context, s suspect) (bool, error) {
	holed, err := c.probe(ctx, []suspect{s}, markWithHole)
	quoted := strings.Contains(strings.Join(holed.texts, "\n"), `"`+rightMark)
	return err == nil && (!quoted || holed.readsAsSyntax(ctx, markedTokens([]suspect{s}))), err
}

// findUnmarked looks for the evidence that marks around a token cannot give. They move the place
// where a string is cut, they fail a test for exact text, and they disarm a token that is syntax
// only at the start of a word.
func (c check) findUnmarked(ctx context.Context, s suspect) (bool, error) {
	shifted, err := c.probe(ctx, []suspect{s}, markFromFirst)
	if err != nil || shifted.readsAsSyntax(ctx, markedTokens([]suspect{s})) {
		return err == nil, err
	}
	suffixed, err := c.probe(ctx, []suspect{s}, addSuffix)
	if err != nil || suffixed.readsAsSyntax(ctx, suffixedString(s)) {
		return err == nil, err
	}
	// The marks have settled a line break, which is syntax wherever it stands, or is indented.
	if strings.ContainsFunc(s.token, isBreak) {
		return false, nil
	}
	holed, err := c.probe(ctx, []suspect{s}, maskWith(hole))
	return err == nil && holed.hasSyntaxInHoles(ctx, s.token, c.original), err
}

// probe renders the stage with each suspect's string altered.
func (c check) probe(ctx context.Context, suspects []suspect, alter alteration) (probe, error) {
	if ctx.Err() != nil {
		return probe{}, context.Cause(ctx)
	}
	altered := alterStrings(suspects, alter)
	whole := map[string]bool{}
	for _, text := range altered {
		whole[strings.TrimSpace(text)] = true
	}
	rendered, err := c.render(ctx, c.source.substitute(altered))
	return newProbe(rendered, whole), err
}

// probe is a render, ready to be searched.
type probe struct {
	// tree is that of the output.
	tree tree
	// texts holds the output and the texts that the expander parsed.
	texts []string
}

// newProbe leaves out a parsed text that is just one of the whole strings: the template has
// asked for its structure.
func newProbe(rendered Rendered, whole map[string]bool) probe {
	p := probe{texts: []string{lowerMarks.Replace(string(rendered.Output))}}
	if !rendered.Failed {
		p.tree, _ = parse(p.texts[0]) // Text that does not parse has no tree.
	}
	for text := range rendered.Parsed {
		if !whole[strings.TrimSpace(text)] {
			p.texts = append(p.texts, lowerMarks.Replace(text))
		}
	}
	slices.Sort(p.texts)
	return p
}
