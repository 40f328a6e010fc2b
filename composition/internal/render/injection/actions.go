package injection

import (
	"context"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A string that is run as a template, as by tpl, can print tokens that it does not have. So a
// probe has openMark and closeMark around its actions, and all between them counts as input.
const (
	openMark  = "qzo"
	closeMark = "qzc"
)

var (
	// actionOutput matches what actions have printed, whether they were run or replaced.
	actionOutput = regexp.MustCompile(`(?s)(?:\d` + openMark + `|{{\d+}}` + openMark + `[^{]).*?` + closeMark)
	// seed is random, so that no other string can print a string's number.
	seed = maphash.MakeSeed()
)

// cutActions cuts a string before its first "{{" and after its last "}}".
func cutActions(text string) (before, actions, after string) {
	start, end := strings.Index(text, "{{"), strings.LastIndex(text, "}}")
	if start < 0 || end < start {
		return text, "", ""
	}
	end += len("}}")
	return text[:start], text[start:end], text[end:]
}

// withActions returns one suspect for each string that has actions.
func withActions(suspects []suspect) []suspect {
	each := slices.CompactFunc(slices.Clone(suspects), func(a, b suspect) bool { return a.text == b.text })
	return slices.DeleteFunc(each, func(s suspect) bool {
		_, actions, _ := cutActions(s.text)
		return actions == ""
	})
}

// numberOf returns nine digits that identify a string.
func numberOf(text string) string {
	const least = 100_000_000
	return strconv.FormatUint(least+maphash.String(seed, text)%(9*least), 10)
}

// markActions also adds an action that prints the string's number, to show whether it is run.
func markActions(text string, _ tokenSet) string {
	before, actions, after := cutActions(text)
	return before + "{{" + numberOf(text) + "}}" + openMark + actions + closeMark + after
}

func maskActionOutput(text string) string {
	return actionOutput.ReplaceAllStringFunc(text, func(printed string) string {
		all := tokenSet{}
		for _, token := range tokensOf(printed) {
			all[token] = true
		}
		return maskWith(filler)(printed, all)
	})
}

// checkActions refuses a string whose actions print syntax. It returns the strings that need no
// further check of their actions, because they are run wherever they are printed.
func (c check) checkActions(ctx context.Context, suspects []suspect) (map[string]bool, error) {
	run := map[string]bool{}
	if len(suspects) == 0 {
		return run, nil
	}
	marked, err := c.probe(ctx, suspects, markActions)
	if err != nil {
		return nil, err
	}
	// The marks disarm a token at the start of the output, which then shows as another structure.
	if !marked.readsAsSyntax(ctx, maskActionOutput) && c.original.tree.same(marked.tree, anyScalars) {
		all := strings.Join(marked.texts, "\n")
		for _, s := range suspects {
			number := numberOf(s.text)
			if ctx.Err() == nil && strings.Contains(all, number+openMark) && !strings.Contains(all, number+"}}") {
				run[s.text] = true
			}
		}
		return run, nil
	}
	if len(suspects) == 1 {
		return run, c.refuseIfRun(ctx, suspects[0], marked)
	}
	for half := range slices.Chunk(suspects, (len(suspects)+1)/2) {
		some, err := c.checkActions(ctx, half)
		if err != nil {
			return nil, err
		}
		maps.Copy(run, some)
	}
	return run, nil
}

// refuseIfRun refuses a string whose marked probe has gone wrong, if the template runs it.
func (c check) refuseIfRun(ctx context.Context, s suspect, marked probe) error {
	refusal := &Refusal{Field: s.field.String()}
	if slices.ContainsFunc(marked.texts, actionOutput.MatchString) {
		return refusal
	}
	// Actions can see that they are marked, and fail the render to hide. Here none of them runs.
	disarmed, err := c.probe(ctx, withActions(c.source.suspects()), func(text string, _ tokenSet) string {
		return "{{" + numberOf(text) + "}}" + openMark + strings.ReplaceAll(text, "{{", filler+filler)
	})
	if err == nil && strings.Contains(strings.Join(disarmed.texts, "\n"), numberOf(s.text)+openMark) {
		return refusal
	}
	return err
}
