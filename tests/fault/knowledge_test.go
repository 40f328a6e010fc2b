package fault

import (
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
)

// A controller reads from caches, so a write is judged by what it may have read,
// not by what was true at that instant. That is bounded without any clock:
//   - A new process reads nothing from before its start.
//   - What it reads for one facade never goes back in time. So once a child's
//     content or a status shows that it has read a version, earlier ones excuse
//     nothing any more.

// timeline holds the versions of one object, with nil where it does not exist.
type timeline struct {
	versions []*object
	// floor is the first that the running process can have read.
	floor int
}

// place is an index into each timeline that a view draws on.
type place struct{ composition, facade, source int }

// knowledge is what the controller may know about one facade, by UID.
type knowledge struct {
	uid                         string
	key                         key
	composition, facade, source *timeline
	// floor is what it has shown that it has read.
	floor place
}

type candidate struct {
	place

	stages []wantedStage
}

func (r *replay) timeline(k key) *timeline {
	if r.timelines[k] == nil {
		r.timelines[k] = &timeline{versions: []*object{nil}}
	}
	return r.timelines[k]
}

// restart notes that a new process starts now.
func (r *replay) restart() {
	for _, t := range r.timelines {
		t.floor = len(t.versions) - 1
	}
}

func (r *replay) meet(facade *object) {
	t := r.timeline(facade.key)
	r.facades[facade.uid()] = &knowledge{
		uid: facade.uid(), key: facade.key, floor: place{facade: len(t.versions)},
		composition: r.timeline(r.compositionKey(facade.key.resource)), facade: t, source: r.timeline(sourceOf(facade.key)),
	}
}

// since returns the indexes from a floor on, but only the first of those in a row
// that a render cannot tell apart.
func (t *timeline) since(floor int, same func(a, b *object) bool) []int {
	var indexes []int
	first := max(floor, t.floor)
	for i := first; i < len(t.versions); i++ {
		if i == first || !same(t.versions[i-1], t.versions[i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func sameSpec(a, b *object) bool {
	return a != nil && b != nil && a.uid() == b.uid() && a.GetGeneration() == b.GetGeneration()
}

// compositionsSince returns the places of the Compositions that may serve a facade.
// A Composition that is gone may serve it for a moment longer, but not after a restart.
func (k *knowledge) compositionsSince(floor int) []int {
	return slices.DeleteFunc(k.composition.since(floor, sameSpec), func(i int) bool { return k.composition.versions[i] == nil })
}

// candidates returns every render that a pass for the facade can be working from.
func (r *replay) candidates(k *knowledge) []candidate {
	var candidates []candidate
	for _, c := range k.compositionsSince(k.floor.composition) {
		for _, f := range k.facade.since(k.floor.facade, sameSpec) {
			facade := k.facade.versions[f]
			if facade == nil || facade.uid() != k.uid || facade.deleting() {
				continue
			}
			v := view{name: k.key.name, uid: k.uid, composition: k.composition.versions[c].modelIn(r.script.versions), spec: decode[facadeSpec](facade, "spec")}
			for _, s := range k.source.since(k.floor.source, func(a, b *object) bool { return a.source() == b.source() }) {
				v.source = k.source.versions[s].source()
				candidates = append(candidates, candidate{place{c, f, s}, v.render()})
			}
		}
	}
	return candidates
}

// learn notes that the controller has read one of these, so at least the earliest of each.
func (k *knowledge) learn(candidates []candidate) {
	earliest := candidates[0].place
	for _, c := range candidates {
		earliest = place{min(earliest.composition, c.composition), min(earliest.facade, c.facade), min(earliest.source, c.source)}
	}
	k.floor = earliest
}

// learnFromPlan takes a Plan's status at its word about the generations read.
func (k *knowledge) learnFromPlan(plan *object) {
	status := decode[v1alpha1.PlanStatus](plan, "status")
	k.floor.composition = max(k.floor.composition, k.composition.first(string(status.CompositionUID), status.CompositionGeneration))
	k.floor.facade = max(k.floor.facade, k.facade.first(k.uid, status.InputGeneration))
}

// first returns the index of a generation's first version, or -1.
func (t *timeline) first(uid string, generation int64) int {
	return slices.IndexFunc(t.versions, func(o *object) bool { return o != nil && o.uid() == uid && o.GetGeneration() == generation })
}

// obstacle names what keeps the controller from having seen these stages healthy, or is "".
func (r *replay) obstacle(stages []wantedStage) string {
	for _, stage := range stages {
		if stage.waits {
			return stage.name + " had no source"
		}
		for k, wanted := range stage.objects {
			if t := r.timeline(k); !slices.ContainsFunc(t.versions[t.floor:], func(o *object) bool { return o.serves(wanted) }) {
				return k.String() + " of " + stage.name + " had not been healthy with " + wanted.Text
			}
		}
	}
	return ""
}
