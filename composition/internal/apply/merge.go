package apply

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/segue-project/segue/internal/fieldpath"
)

// This file predicts what a server-side apply makes of a live object. It needs no schema,
// since managedFields show which lists have keys and which values are atomic.

// merged is a live object with a manifest applied to it, before the server sets defaults.
type merged struct {
	content map[string]any
	// extras are the largest parts of content that the manifest lacks, outside the metadata.
	extras []extra
	// pinned are the live paths of the defaults that the manifest now sets itself.
	pinned []fieldpath.Path
	// empties says that a map or a keyed list loses all that it has. An apply then makes it null,
	// which the server refuses, removes or replaces by a default.
	empties bool
}

// extra is a part of a live object that the manifest lacks, and that an apply leaves in place.
type extra struct {
	place
	// foreign says that another manager has set it. Otherwise the server or its admission has.
	foreign bool
	// suspect says that the server may have derived it from a field that the manifest changes.
	suspect bool
}

// place is where a value is in the merged content, and where in the live object.
type place struct{ path, livePath fieldpath.Path }

func (p place) key(name string) place { return place{p.path.Key(name), p.livePath.Key(name)} }

// merge predicts the apply of a manifest. It changes none of its arguments.
func merge(wanted, live map[string]any, managed managers) merged {
	var result merged
	live = maps.Clone(live)
	delete(live, "status")
	result.content = result.fields(wanted, live, managed, place{})
	result.extras = slices.DeleteFunc(result.extras, func(e extra) bool { return e.path[0].Key == "metadata" })
	return result
}

func (r *merged) value(wanted, live any, managed managers, at place) any {
	if managed.replacedWhole() {
		return wanted
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		return r.fields(wanted, liveFields, managed, at)
	case []any:
		liveItems, _ := live.([]any)
		return r.items(wanted, liveItems, managed, at)
	case nil:
		return r.null(live, managed, at)
	}
	return wanted
}

// null merges a null, which takes no more from a map or a list than an empty one would.
func (r *merged) null(live any, managed managers, at place) any {
	var left any
	switch live := live.(type) {
	case map[string]any:
		left = r.fields(nil, live, managed, at)
	case []any:
		left = r.items(nil, live, managed, at)
	}
	if isEmpty(left) {
		return nil
	}
	return left
}

func (r *merged) fields(wanted, live map[string]any, managed managers, at place) map[string]any {
	result := make(map[string]any, len(live))
	maps.Copy(result, wanted)
	changes := changesIn(wanted, live, managed)
	for _, name := range changes.pinned {
		r.pinned = append(r.pinned, at.livePath.Key(name))
	}
	// A map without a manager may be one default, of which nothing would be set beside the manifest's.
	replacesDefault := len(live) > 0 && managed.ours == nil && len(managed.theirs) == 0 && len(at.livePath) > 0
	if replacesDefault {
		r.pinned = append(r.pinned, at.livePath)
	}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		inner := managed.at("f:" + name)
		foreign := len(inner.theirs) > 0
		want, isWanted := wanted[name]
		switch {
		case isWanted:
			result[name] = r.value(want, live[name], inner, at.key(name))
		case inner.ours == nil || foreign:
			result[name] = withoutOurs(live[name], inner)
			suspect := replacesDefault || changes.mayHaveDerived(live[name], foreign)
			r.extras = append(r.extras, extra{place: at.key(name), foreign: foreign, suspect: suspect})
		}
	}
	r.empties = r.empties || len(result) == 0 && len(live) > 0
	return result
}

// withoutOurs returns what others have of a value that the manifest lacks.
func withoutOurs(live any, managed managers) any {
	if len(managed.ours) == 0 {
		return live
	}
	switch live := live.(type) {
	case map[string]any:
		return new(merged).fields(nil, live, managed, place{})
	case []any:
		return new(merged).items(nil, live, managed, place{})
	}
	return live
}

// items merges a list. The manifest's items keep their order, and each other item stays
// behind the one that it follows now.
func (r *merged) items(wanted, live []any, managed managers, at place) []any {
	names, keyed := managed.listKeys()
	if !keyed {
		return wanted
	}
	liveIndexes := pairItems(wanted, live, managed, names)
	result := make([]any, 0, len(wanted))
	keepOthers := func(from int) {
		for i := from; i < len(live) && !slices.Contains(liveIndexes, i); i++ {
			inner := managed.at(managed.item(live[i]))
			othersHaveItem := slices.ContainsFunc(inner.theirs, func(fields fieldSet) bool { return fields.whole() || fields["."] != nil })
			if inner.ours == nil || othersHaveItem {
				r.extras = append(r.extras, extra{place: place{at.path.Index(len(result)), at.livePath.Index(i)}, foreign: len(inner.theirs) > 0})
				result = append(result, live[i])
			}
		}
	}
	keepOthers(0)
	for i, item := range wanted {
		index := liveIndexes[i]
		if index < 0 {
			result = append(result, item)
			continue
		}
		if fields, ok := item.(map[string]any); ok {
			// The parts of the key that the manifest lacks are left to their defaults.
			liveFields, _ := live[index].(map[string]any)
			liveFields = maps.Clone(liveFields)
			maps.DeleteFunc(liveFields, func(name string, _ any) bool { return slices.Contains(names, name) })
			item = r.value(fields, liveFields, managed.at(managed.item(live[index])), place{at.path.Index(len(result)), at.livePath.Index(index)})
		}
		result = append(result, item)
		keepOthers(index + 1)
	}
	r.empties = r.empties || len(result) == 0 && len(live) > 0
	return result
}

// pairItems returns the index in the live list of each item of a manifest's, or -1. An item may
// lack the parts of its key that have defaults, so whole keys are paired first, and then
// Segue's own items.
func pairItems(wanted, live []any, managed managers, names []string) []int {
	indexes := slices.Repeat([]int{-1}, len(wanted))
	pair := func(matches func(wanted, live any) bool) {
		for i := range wanted {
			for j := 0; j < len(live) && indexes[i] < 0; j++ {
				if matches(wanted[i], live[j]) && !slices.Contains(indexes, j) {
					indexes[i] = j
				}
			}
		}
	}
	pair(func(wanted, live any) bool { return sameKey(wanted, live, names, false) })
	pair(func(wanted, live any) bool {
		return sameKey(wanted, live, names, true) && managed.ours.item(live) != ""
	})
	pair(func(wanted, live any) bool { return sameKey(wanted, live, names, true) })
	return indexes
}

// sameKey compares the keys of two items. If partial is true, the first may lack parts of its key.
func sameKey(wanted, live any, names []string, partial bool) bool {
	if len(names) == 0 {
		return reflect.DeepEqual(wanted, live)
	}
	wantedFields, _ := wanted.(map[string]any)
	liveFields, _ := live.(map[string]any)
	return !slices.ContainsFunc(names, func(name string) bool {
		omitted := partial && wantedFields[name] == nil
		return !omitted && !reflect.DeepEqual(wantedFields[name], liveFields[name])
	})
}

// changes is what a manifest does to the single values of one map. The server derives defaults
// from such values when it creates an object, and an apply does not derive them again.
type changes struct {
	// reshaped says that a value leaves, takes the place of a default, or selects other defaults.
	reshaped bool
	// pinned names the values that take the place of a default.
	pinned []string
	// outgoing holds the strings that leave or are replaced.
	outgoing []string
}

// identityFields have no manager, although a manifest sets them.
var identityFields = []string{"apiVersion", "kind", "name", "namespace", "uid", "resourceVersion"}

// enumValue matches the constants of Kubernetes APIs, such as RollingUpdate.
var enumValue = regexp.MustCompile(`^[A-Z][A-Za-z]+$`)

func changesIn(wanted, live map[string]any, managed managers) changes {
	var found changes
	for name, value := range live {
		if isMap(value) || isList(value) {
			continue
		}
		inner := managed.at("f:" + name)
		want, isWanted := wanted[name]
		leaves := !isWanted && inner.ours != nil
		pinsDefault := isWanted && inner.ours == nil && len(inner.theirs) == 0 && !slices.Contains(identityFields, name)
		if pinsDefault {
			found.pinned = append(found.pinned, name)
		}
		text, isText := value.(string)
		switchesMode := isWanted && isText && want != text && enumValue.MatchString(text)
		// Only for an image is a default derived from a value that changes every day. Asking the
		// server each time would double the cost of the most common update.
		changesPullPolicy := name == "image" && isWanted && isLatest(want) != isLatest(value)
		found.reshaped = found.reshaped || leaves || pinsDefault || switchesMode || changesPullPolicy
		if isText && inner.ours != nil && want != text {
			found.outgoing = append(found.outgoing, text)
		}
	}
	return found
}

// mayHaveDerived says whether a value of the same map may be out of date after the changes. One
// that repeats an outgoing string may be an alias, whoever manages it. A number may have been
// allocated, as a node port is, and then has to stay.
func (c changes) mayHaveDerived(value any, foreign bool) bool {
	text, isText := value.(string)
	_, isNumber := value.(int64)
	return isText && slices.Contains(c.outgoing, text) || c.reshaped && !foreign && !isNumber
}

// isLatest says whether an image has the tag latest, or implies it.
func isLatest(image any) bool {
	text, _ := image.(string)
	name, _, hasDigest := strings.Cut(text, "@")
	_, tag, hasTag := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	return tag == "latest" || !hasTag && !hasDigest
}

func isList(value any) bool {
	_, ok := value.([]any)
	return ok
}
