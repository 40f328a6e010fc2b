package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// maxSingles is how many extras a search tries one at a time, when removing all is refused.
const maxSingles = 16

// search finds by dry runs which extras of a live object are in the way of a manifest.
type search struct {
	child child
	live  *kube.Object
	// merged is what an apply would make of the live object.
	merged
	// removable are the extras that may be removed.
	removable []extra
	// leftBehind are the extras that Segue has applied, and for which the server has recorded no
	// manager, as it does not for an empty keyed list.
	leftBehind []extra
	// answers holds the dry runs that have been made, by what they have removed.
	answers map[string]answer
	// blockers holds each extra that has had to go, with the refusal that it has caused.
	blockers []blocker
	// failure is an error that is no refusal. It ends the search.
	failure error
}

type answer struct {
	result *kube.Object
	err    error
}

type blocker struct {
	extra
	refusal error
}

// newSearch makes no request. It protects the ignored fields, a scale that someone has set, and
// what could not be brought back.
func (c child) newSearch(live *kube.Object, content map[string]any) *search {
	managed := managersOf(live.Managers, c.owner.manager)
	prediction := merge(content, live.Object, managed)
	scalers := slices.DeleteFunc(slices.Clone(live.Managers), func(manager kube.Manager) bool { return manager.Subresource == "" })
	scaled := managersOf(scalers, "")
	removable := slices.DeleteFunc(slices.Clone(prediction.extras), func(e extra) bool {
		isIgnored := slices.ContainsFunc(c.desired.Object.Policy.Ignored, func(ignored fieldpath.Path) bool { return overlap(ignored, e.path) })
		return isIgnored || scaled.haveField(e.path)
	})
	applied := lastApplied(live)
	isLeftBehind := func(e extra) bool { return !e.foreign && !e.isItem() && applied.has(live.Object, managed, e.livePath) }
	leftBehind := filter(removable, isLeftBehind)
	removable = slices.DeleteFunc(removable, func(e extra) bool {
		return isLeftBehind(e) || isData(live.Ref(), e.path) || touchesFinalizers(prediction.content, e.path)
	})
	return &search{child: c, live: live, merged: prediction, removable: removable, leftBehind: leftBehind, answers: map[string]answer{}}
}

// isData says whether a path leads to the data of a Secret or a ConfigMap. It may be the only copy.
func isData(ref kube.Ref, path fieldpath.Path) bool {
	holdsData := ref.Group == "" && (ref.Kind == "Secret" || ref.Kind == "ConfigMap")
	return holdsData && (path[0].Key == "data" || path[0].Key == "binaryData")
}

// touchesFinalizers says whether removing a path would remove a finalizer, as of a template.
func touchesFinalizers(content map[string]any, path fieldpath.Path) bool {
	value, _ := path.Get(content)
	return slices.ContainsFunc(path, func(step fieldpath.Step) bool { return step.Key == "finalizers" }) || holdsFinalizers(value)
}

func holdsFinalizers(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return !isEmpty(value["finalizers"]) || slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsFinalizers)
	case []any:
		return slices.ContainsFunc(value, holdsFinalizers)
	}
	return false
}

// haveField says whether another manager has a field that is within no list, or a part of it.
func (m managers) haveField(path fieldpath.Path) bool {
	for _, step := range path {
		m = m.at("f:" + step.Key)
	}
	return len(m.theirs) > 0
}

// overlap says whether one path leads through the other. It takes all indexes for equal, since
// others may have added items.
func overlap(a, b fieldpath.Path) bool {
	length := min(len(a), len(b))
	return slices.EqualFunc(a[:length], b[:length], func(a, b fieldpath.Step) bool { return a.Key == b.Key })
}

func (s *search) without(removed []extra) map[string]any {
	var paths []fieldpath.Path
	for _, e := range removed {
		paths = append(paths, e.path)
	}
	return withoutPaths(s.content, paths)
}

// withoutPaths removes later items of a list first, so that the other indexes stay true.
func withoutPaths(content map[string]any, paths []fieldpath.Path) map[string]any {
	lastFirst := func(a, b fieldpath.Path) int {
		return slices.CompareFunc(b, a, func(b, a fieldpath.Step) int { return cmp.Or(cmp.Compare(b.Key, a.Key), cmp.Compare(b.Index, a.Index)) })
	}
	for _, path := range slices.SortedFunc(slices.Values(paths), lastFirst) {
		content, _ = path.Without(content)
	}
	return content
}

// try returns what the server would store if some extras were removed.
func (s *search) try(ctx context.Context, removed []extra) (*kube.Object, error) {
	if s.failure != nil {
		return nil, s.failure
	}
	var names []string
	for _, e := range removed {
		names = append(names, e.path.String())
	}
	slices.Sort(names)
	key := strings.Join(names, ",")
	known, ok := s.answers[key]
	if !ok {
		known.result, known.err = s.child.set.Actor().CheckUpdate(ctx, s.child.kind(), s.live, s.without(removed))
		s.answers[key] = known
	}
	if kube.IsAbsent(known.err) {
		s.failure = kube.Stale(known.err)
	} else if !contentRefused(known.err) {
		s.failure = known.err
	}
	return known.result, known.err
}

func (s *search) accepts(ctx context.Context, removed []extra) bool {
	_, err := s.try(ctx, removed)
	return err == nil
}

// obstacles returns extras without which the server accepts the manifest that it has refused.
// Each of them has to go, but for the outdated defaults, which go in any case.
func (s *search) obstacles(ctx context.Context, refusal error, outdated []extra) (_ []extra, found bool) {
	// Another manager's field is never removed to get past immutability: it may be a lock.
	frozen := immutable(refusal)
	candidates := slices.DeleteFunc(slices.Clone(s.removable), func(e extra) bool {
		return frozen && e.foreign || slices.ContainsFunc(outdated, func(other extra) bool { return slices.Equal(other.path, e.path) })
	})
	if frozen && len(candidates) == 0 {
		return nil, false
	}
	// Of two extras that would each do, the search removes the earlier.
	isForeign := func(e extra) bool { return e.foreign }
	candidates = slices.Concat(filter(candidates, func(e extra) bool { return !isForeign(e) }), filter(candidates, isForeign))

	// The server stops at the first check that fails, so a limit or a lock may show only once
	// something else has gone. Each round that meets a lock leaves the next with fewer candidates.
	for {
		enough, found := s.enough(ctx, refusal, outdated, candidates)
		if !found {
			return nil, false
		}
		s.blockers = nil
		obstacles := s.narrow(ctx, outdated, s.needed(ctx, outdated, enough))
		if s.failure != nil || slices.ContainsFunc(s.blockers, func(b blocker) bool { return exceedsLimit(b.refusal) }) {
			return nil, false
		}
		if !slices.ContainsFunc(candidates, s.holdsLock) {
			return slices.Concat(outdated, obstacles), true
		}
		candidates = slices.DeleteFunc(candidates, s.holdsLock)
	}
}

// holdsLock says whether another manager's extra, or a part of it, has made something immutable.
func (s *search) holdsLock(e extra) bool {
	return slices.ContainsFunc(s.blockers, func(b blocker) bool {
		isWithin := len(b.path) >= len(e.path) && slices.Equal(b.path[:len(e.path)], e.path)
		return isWithin && b.foreign && immutable(b.refusal)
	})
}

// enough returns candidates whose removal, with that of some others, has the manifest accepted.
func (s *search) enough(ctx context.Context, refusal error, others, candidates []extra) (_ []extra, found bool) {
	named := filter(candidates, func(e extra) bool { return e.isNamedBy(refusal) })
	if len(named) > 0 && s.accepts(ctx, slices.Concat(others, named)) {
		return named, true
	}
	_, err := s.try(ctx, slices.Concat(others, candidates))
	if err == nil {
		return candidates, true
	}
	if shareCause(refusal, err) {
		return nil, false // the manifest itself is refused
	}

	// Some candidate has to stay, such as an immutable field that a controller has set.
	attempts := [][]extra{filter(candidates, func(e extra) bool { return !e.isNamedBy(err) }), nil}
	for i := range min(len(candidates), maxSingles) {
		attempts = append(attempts, candidates[i:i+1], slices.Concat(candidates[:i], candidates[i+1:]))
	}
	for _, attempt := range attempts {
		if s.accepts(ctx, slices.Concat(others, attempt)) {
			return attempt, true
		}
	}
	return nil, false
}

// needed returns the part of a group that has to go, by halving it. The server must accept the
// removal of the whole group with the others. It adds what it returns to the blockers.
func (s *search) needed(ctx context.Context, others, group []extra) []extra {
	if len(group) == 0 {
		return nil
	}
	_, refusal := s.try(ctx, others)
	if refusal == nil {
		return nil
	}
	if len(group) == 1 {
		s.blockers = append(s.blockers, blocker{group[0], refusal})
		return group
	}
	first, second := group[:len(group)/2], group[len(group)/2:]
	ofSecond := s.needed(ctx, slices.Concat(others, first), second)
	ofFirst := s.needed(ctx, slices.Concat(others, ofSecond), first)
	return slices.Concat(ofFirst, ofSecond)
}

// narrow replaces each obstacle that another manager has by the parts of it that are in the way.
func (s *search) narrow(ctx context.Context, others, obstacles []extra) []extra {
	var narrowed []extra
	for i, obstacle := range obstacles {
		rest := slices.Concat(others, narrowed, obstacles[i+1:])
		parts := s.partsOf(obstacle)
		if len(parts) == 0 || !s.accepts(ctx, slices.Concat(rest, parts)) {
			narrowed = append(narrowed, obstacle)
			continue
		}
		inTheWay := s.narrow(ctx, rest, s.needed(ctx, rest, parts))
		emptied := slices.EqualFunc(inTheWay, parts, func(a, b extra) bool { return slices.Equal(a.path, b.path) })
		if emptied && !obstacle.isItem() {
			inTheWay = []extra{obstacle}
		}
		narrowed = append(narrowed, inTheWay...)
	}
	return narrowed
}

// partsOf returns the fields or items of another manager's extra. The single values of a list's
// item say what it is, and so go only with it.
func (s *search) partsOf(whole extra) []extra {
	if !whole.foreign {
		return nil
	}
	var parts []extra
	value, _ := whole.path.Get(s.content)
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if !whole.isItem() || isMap(value[name]) || isList(value[name]) {
				parts = append(parts, extra{place: place{path: whole.path.Key(name)}, foreign: true})
			}
		}
	case []any:
		for i := range value {
			parts = append(parts, extra{place: place{path: whole.path.Index(i)}, foreign: true})
		}
	}
	return parts
}

func (e extra) isItem() bool { return e.path[len(e.path)-1].InList }

// isNamedBy says whether a refusal names an extra, or something above or within it.
func (e extra) isNamedBy(refusal error) bool {
	return slices.ContainsFunc(causesOf(refusal), func(cause metav1.StatusCause) bool {
		path, err := fieldpath.Parse(cause.Field)
		return err == nil && overlap(path, e.path)
	})
}

// shareCause says whether two refusals have a cause in common. A message quotes the value
// before its last colon, and that may differ.
func shareCause(a, b error) bool {
	gist := func(cause metav1.StatusCause) string {
		return cause.Field + cause.Message[strings.LastIndex(cause.Message, ":")+1:]
	}
	for _, cause := range causesOf(a) {
		// A cause without a field only says that a schema's rules were not checked.
		hasField := cause.Field != "" && cause.Field != "<nil>"
		if hasField && slices.ContainsFunc(causesOf(b), func(other metav1.StatusCause) bool { return gist(other) == gist(cause) }) {
			return true
		}
	}
	return a.Error() == b.Error()
}

func filter(extras []extra, keep func(extra) bool) []extra {
	return slices.DeleteFunc(slices.Clone(extras), func(e extra) bool { return !keep(e) })
}
