package injection

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/manifest"
)

const (
	// leftMark and rightMark stand around a token of the input. They are letters, which pass
	// through quoting and through most patterns that validate a string.
	leftMark  = "qzl"
	rightMark = "qzr"
)

var (
	lowerMarks  = strings.NewReplacer("QZL", leftMark, "Qzl", leftMark, "QZR", rightMark, "Qzr", rightMark)
	removeMarks = strings.NewReplacer(leftMark, "", rightMark, "")
	// holeInContext matches a masked token after the punctuation that precedes it on its line.
	holeInContext = regexp.MustCompile(`[^\w\n` + hole + `]*` + hole + `+`)
)

// masker masks, in a rendered text, the tokens that are known to come from the input.
type masker func(text string) string

// readsAsSyntax says whether one of the probe's texts has tokens of the input that are not just
// part of a scalar.
func (p probe) readsAsSyntax(ctx context.Context, mask masker) bool {
	return slices.ContainsFunc(p.texts, func(text string) bool {
		text = strings.ReplaceAll(text, hole, filler)
		return ctx.Err() == nil && differ(text, mask(text))
	})
}

// differ says whether masking has changed the tree of a text. A text that is not YAML counts,
// since a template goes on after fromYaml has failed, and may have read its start.
func differ(text, masked string) bool {
	if text == masked {
		return false
	}
	before, err := parse(text)
	if err != nil {
		return !manifest.PastLimit(err)
	}
	after, _ := parse(masked) // Text that does not parse has no tree.
	return !before.same(after, alike)
}

// mark puts marks around tokens. The tokens stay, so the template still splits, tests, quotes
// and indents the string.
func mark(text string, tokens tokenSet) string {
	return replaceTokens(text, tokens, func(token string) string { return leftMark + token + rightMark })
}

// markWithHole also makes a template quote what follows a token, if it quotes only where it must.
func markWithHole(text string, tokens tokenSet) string {
	return replaceTokens(text, tokens, func(token string) string { return leftMark + token + rightMark + hole })
}

// markFromFirst leaves out the text before the first token, which so escapes a cut.
func markFromFirst(text string, tokens tokenSet) string {
	marked := markWithHole(text, tokens)
	return marked[max(0, strings.Index(marked, leftMark)):]
}

// markedTokens masks each token that is still between its marks. One that the template has
// escaped, indented or split at is not.
func markedTokens(suspects []suspect) masker {
	var pairs []string
	seen := tokenSet{}
	for _, s := range suspects {
		if seen[s.token] {
			continue
		}
		seen[s.token] = true
		for _, spelling := range spellings(s.token) {
			pairs = append(pairs, leftMark+spelling+rightMark, leftMark+strings.Repeat(filler, len(spelling))+rightMark)
		}
	}
	return strings.NewReplacer(pairs...).Replace
}

// follows says whether a marked probe is the original with nothing but marks added: they have
// not led the template to other decisions, and none was lost where a string is cut.
func (p probe) follows(original probe) bool {
	unpaired := func(text string) bool { return strings.Count(text, leftMark) != strings.Count(text, rightMark) }
	forged := func(text string) bool { return removeMarks.Replace(text) != text }
	return original.tree.same(p.tree, alikeUnmarked) && !slices.ContainsFunc(p.texts, unpaired) && !slices.ContainsFunc(original.texts, forged)
}

// addSuffix leaves a string as it is, but tells it from an equal constant of the template.
func addSuffix(text string, _ tokenSet) string { return text + rightMark + hole }

// suffixedString masks a token wherever its whole string stands with the suffix. Quotes,
// separators and white space at the start are left out, since the template's own may precede
// the rest.
func suffixedString(s suspect) masker {
	start := len(s.text) - len(strings.TrimLeft(s.text, "'\"\\,: \t\r\n"))
	masked := maskWith(filler)(s.text, tokenSet{s.token: true})
	return strings.NewReplacer(s.text[start:]+rightMark, masked[start:]+rightMark).Replace
}

// hasSyntaxInHoles says whether a token is read as syntax when it is put back where this probe
// has holes. It is put back only where the original has it too, after the same punctuation: the
// template may have removed it.
func (p probe) hasSyntaxInHoles(ctx context.Context, token string, original probe) bool {
	originalText := strings.Join(original.texts, "\n")
	holedText := strings.Join(p.texts, "\n")
	restorations := map[string]string{}
	restore := func(holed string) string {
		if _, known := restorations[holed]; !known && ctx.Err() == nil {
			length := strings.Count(holed, hole)
			restored := strings.TrimRight(holed, hole) + strings.Repeat(token, length/len(token)+1)[:length] // The last may have been cut.
			restorations[holed] = strings.ReplaceAll(holed, hole, filler)
			if strings.Count(originalText, restored) > strings.Count(holedText, restored) {
				restorations[holed] = restored
			}
		}
		return restorations[holed]
	}
	return slices.ContainsFunc(p.texts, func(text string) bool {
		return strings.Contains(text, hole) && differ(holeInContext.ReplaceAllStringFunc(text, restore), strings.ReplaceAll(text, hole, filler))
	})
}
