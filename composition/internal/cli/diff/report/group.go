package report

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// group puts together the facades whose findings read the same, but for each one's
// own traits. Actions, kinds and stages must be the very same.
func group(facades []*Facade) []Group {
	groups := []Group{}
	texts := map[*Facade]string{}
	byShape := map[string][]int{}
	for _, f := range facades {
		if !f.Differs() && f.Failure == nil {
			continue
		}
		shape, text := f.signature()
		at := slices.IndexFunc(byShape[shape], func(i int) bool {
			first := groups[i].members[0]
			return alike(texts[first], text, pairs(first.Traits, f.Traits))
		})
		if at < 0 {
			at, texts[f] = len(byShape[shape]), text
			byShape[shape], groups = append(byShape[shape], len(groups)), append(groups, Group{})
		}
		g := &groups[byShape[shape][at]]
		g.members, g.Facades = append(g.members, f), append(g.Facades, f.Ref)
	}
	for i, g := range groups {
		groups[i].Summary = count(len(g.members), "facade") + " " + g.members[0].headline(len(g.members))
	}
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(a.members[0].gravity()-b.members[0].gravity(), len(b.members)-len(a.members))
	})
	return groups
}

// gravity orders the report: 0 for a delete or a replacement, 1 for a failure, and else 2.
func (f *Facade) gravity() int {
	switch {
	case len(f.Destructive()) > 0:
		return 0
	case f.Failure != nil:
		return 1
	}
	return 2
}

// signature returns what has to be equal within a group, and what has to be alike.
func (f *Facade) signature() (shape, text string) {
	shape = fmt.Sprintln(f.Group, f.Kind, f.Held, f.headline(1))
	var details strings.Builder
	if f.Edit != nil {
		details.WriteString(f.Edit.essence)
	}
	for _, c := range f.Changes {
		shape += fmt.Sprintln(c.Stage, c.Action, c.Uncertain, c.Group, c.Kind)
		fmt.Fprintln(&details, c.Namespace, c.Name, c.Note, c.essence)
	}
	fmt.Fprintln(&details, f.Unknown, f.Waits, f.Failure, f.Hooks, f.Warnings)
	return shape, details.String()
}

// pair is what two facades have in the same place.
type pair struct{ a, b string }

// pairs lists where two facades' traits differ.
func pairs(a, b any) []pair {
	if a == nil || b == nil || reflect.DeepEqual(a, b) {
		return nil
	}
	found := []pair{{strings.Trim(compact(a), `"`), strings.Trim(compact(b), `"`)}}
	switch a := a.(type) {
	case map[string]any:
		fields, _ := b.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(a)) {
			found = append(found, pairs(a[key], fields[key])...)
		}
	case []any:
		items, _ := b.([]any)
		for i := range min(len(a), len(items)) {
			found = append(found, pairs(a[i], items[i])...)
		}
	}
	return found
}

// alike says whether one text becomes the other by swapping whole words for their
// pairs. Any of them may stay, since a facade may be named like a word of the template.
func alike(a, b string, swaps []pair) bool {
	type place struct{ i, j int }
	seen := map[place]bool{}
	for open := []place{{}}; len(open) > 0; {
		p := open[len(open)-1]
		open = open[:len(open)-1]
		for ; ; p.i, p.j = p.i+1, p.j+1 {
			if p.i == len(a) && p.j == len(b) {
				return true
			}
			for _, swap := range swaps {
				next := place{p.i + len(swap.a), p.j + len(swap.b)}
				if wordAt(a, p.i, swap.a) && wordAt(b, p.j, swap.b) && !seen[next] {
					seen[next], open = true, append(open, next)
				}
			}
			if p.i == len(a) || p.j == len(b) || a[p.i] != b[p.j] {
				break
			}
		}
	}
	return false
}

// wordAt says whether a text has a whole word at an offset. A word also ends where digits
// meet letters, so 16 is one in 16Gi.
func wordAt(text string, at int, word string) bool {
	class := func(i int) int {
		switch {
		case i < 0 || i >= len(text):
			return 0
		case text[i] >= '0' && text[i] <= '9':
			return 1
		case text[i]|0x20 >= 'a' && text[i]|0x20 <= 'z':
			return 2
		}
		return 0
	}
	edge := func(i int) bool { return class(i) == 0 || class(i) != class(i-1) }
	return strings.HasPrefix(text[at:], word) && edge(at) && edge(at+len(word))
}
