package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"

	"github.com/segue-project/segue/api/v1alpha1"
)

var holds = map[Hold]string{
	Paused: "paused", Pinned: "pinned to a revision", Constrained: "held by a version constraint", Deleting: "being deleted",
	HandingOver: "handing children over",
}

// summary counts each facade once, under its headline.
func (r *Report) summary() string {
	var parts []string
	if len(r.Refusals) > 0 {
		parts = append(parts, count(len(r.Refusals), "edit")+" would be refused")
	}
	if len(r.Facades) == 0 {
		return cmp.Or(strings.Join(parts, ""), "No facade is affected")
	}
	alike := map[string][]*Facade{}
	for _, f := range r.Facades {
		alike[f.headline(1)] = append(alike[f.headline(1)], f)
	}
	idle := func(f *Facade) int {
		if f.Differs() || f.Failure != nil {
			return 0
		}
		return 1
	}
	var phrases []string
	for _, headline := range slices.SortedFunc(maps.Keys(alike), func(a, b string) int {
		return cmp.Or(idle(alike[a][0])-idle(alike[b][0]), len(alike[b])-len(alike[a]), cmp.Compare(a, b))
	}) {
		n := len(alike[headline])
		phrases = append(phrases, fmt.Sprintf("%d %s", n, alike[headline][0].headline(n)))
	}
	return strings.Join(append(parts, count(len(r.Facades), "facade")+": "+strings.Join(phrases, ", ")), "; ")
}

// headline tells the worst that happens to the facade, as in "would delete one Service". Its
// verbs agree with a subject of n facades.
func (f *Facade) headline(n int) string {
	verb := func(one, many string) string {
		if n == 1 {
			return one
		}
		return many
	}
	var phrases []string
	tell := func(words string, action Action, uncertain bool) {
		objects := f.objects(action, uncertain)
		if objects != "" {
			phrases = append(phrases, words+" "+objects)
		}
	}
	if f.New {
		phrases = append(phrases, verb("is", "are")+" new")
	}
	tell("would delete", Delete, false)
	tell("would replace", Replace, false)
	tell("may delete", Delete, true)
	tell("may replace", Replace, true)
	if f.Failure != nil {
		phrases = append(phrases, f.Failure.headline(verb))
	}
	if f.gravity() == 2 {
		for _, action := range []Action{Release, Move, Adopt, Create, Update} {
			tell(string(action)+verb("s", ""), action, false)
			tell("may "+string(action), action, true)
		}
	}
	if len(f.Hooks) > 0 {
		phrases = append(phrases, verb("runs ", "run ")+count(len(f.Hooks), "hook"))
	}
	if len(f.Warnings) > 0 {
		phrases = append(phrases, verb("has ", "have ")+count(len(f.Warnings), "warning"))
	}
	switch {
	case f.Held != "":
		phrases = append(phrases, verb("is ", "are ")+holds[f.Held])
	case len(f.Unknown) > 0:
		phrases = append(phrases, "cannot be predicted in full")
	case len(phrases) > 0:
	case f.Edit != nil:
		return verb("changes", "change") + " no child"
	default:
		return verb("is", "are") + " unchanged"
	}
	return strings.Join(phrases, " and ")
}

func (f *Failure) headline(verb func(one, many string) string) string {
	text := verb("fails", "fail") + " to apply"
	switch f.Reason {
	case v1alpha1.ReasonEvaluateFailed, v1alpha1.ReasonBadManifests, v1alpha1.ReasonDuplicateValueKey:
		text = verb("fails", "fail") + " to render"
	case v1alpha1.ReasonOwnershipConflict:
		text = verb("has", "have") + " an ownership conflict"
	case v1alpha1.ReasonForbidden:
		text = verb("lacks", "lack") + " a right"
	case v1alpha1.ReasonRevisionUnavailable, v1alpha1.ReasonCompositionUnavailable:
		text = verb("has", "have") + " no revision to run"
	}
	if f.Already {
		text += " already"
	}
	return text
}

// objects counts the objects of one action, by kind if they have only one.
func (f *Facade) objects(action Action, uncertain bool) string {
	n, kind := 0, ""
	for _, c := range f.Changes {
		if c.Action == action && c.Uncertain == uncertain {
			if n++; kind == "" {
				kind = c.Kind
			} else if kind != c.Kind {
				kind = "object"
			}
		}
	}
	switch n {
	case 0:
		return ""
	case 1:
		return "one " + kind
	}
	return count(n, kind)
}

func count(n int, noun string) string {
	if n != 1 {
		noun = flect.Pluralize(noun)
	}
	return fmt.Sprintf("%d %s", n, noun)
}
