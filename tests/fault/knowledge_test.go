package fault

import (
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
)

// A controller reads from caches, so a write is checked against what it may have read,
// not what was true at that instant. That is bounded without any clock:
//   - A new process reads nothing from before its start.
//   - What it reads for one facade never goes back in time. So once a child's
//     content or a status shows that it has read a version, earlier ones excuse
//     nothing any more, until another shard takes the facade.

// timeline holds the versions of one object, with nil where it does not exist.
type timeline struct {
	versions []*object
	// floor is the first that the running process can have read.
	floor int
}

// catalogs is the timeline of one kind's revisions.
type catalogs struct {
	versions []catalog
	floor    int
}

// place is an index into each timeline that a view draws on.
type place struct{ catalog, facade, source int }

// knowledge is what the controller may know about one facade, by UID.
type knowledge struct {
	uid            string
	key            key
	catalogs       *catalogs
	facade, source *timeline
	// floor is what it has shown that it has read.
	floor place
	// first is the index of its first version.
	first int

	// move is what its Plan last recorded, and installed what the Plan's status last said.
	move      v1alpha1.PlanRevision
	installed string
	// inherited is from the Plan of an earlier facade, if that was still there.
	inherited v1alpha1.PlanRevision
	// reported says that a Plan has had a status. planLost says that no Plan records the move
	// now.
	reported, planLost bool
	// wasUnready says that it was not Ready when it began to move.
	wasUnready bool
	// pinned is when its pin last changed.
	pinned int64
	// children holds what is known of each child that the controller has applied.
	children map[key]*childRecord
}

// childRecord is what the history has shown of one child.
type childRecord struct {
	// restorable holds the contents that the controller may take for the last applied: the one
	// that the Plan's status last recorded, and all that were applied after it.
	restorable []payload
	// ran holds the revisions that a reconcile may have run since the last apply that was no repair.
	ran map[string]bool
}

type candidate struct {
	place

	revision string
	stages   []wantedStage
}

func (r *replay) timeline(k key) *timeline {
	if r.timelines[k] == nil {
		r.timelines[k] = &timeline{versions: []*object{nil}}
	}
	return r.timelines[k]
}

// moment holds the index of the latest version in each timeline, when a process started.
type moment struct {
	timelines map[*timeline]int
	catalogs  map[*catalogs]int
}

// restart records that a new process of a shard starts now. From then on, nothing is read from
// before the start of the oldest process that runs.
func (r *replay) restart(shard string) {
	now := moment{timelines: map[*timeline]int{}, catalogs: map[*catalogs]int{}}
	r.started[shard] = now
	for _, t := range r.timelines {
		now.timelines[t] = len(t.versions) - 1
		floor := now.timelines[t]
		for _, start := range r.started {
			floor = min(floor, start.timelines[t])
		}
		t.floor = max(t.floor, floor)
	}
	for _, c := range r.catalogs {
		now.catalogs[c] = len(c.versions) - 1
		c.floor = now.catalogs[c]
		for _, start := range r.started {
			c.floor = min(c.floor, start.catalogs[c])
		}
	}
	if len(r.started) == 1 {
		clear(r.removed)
	}
}

func (r *replay) meet(facade *object) {
	t := r.timeline(facade.key)
	r.facades[facade.uid()] = &knowledge{
		uid: facade.uid(), key: facade.key, floor: place{facade: len(t.versions)}, first: len(t.versions),
		catalogs: r.catalogs[facade.key.resource], facade: t, source: r.timeline(r.script.sourceOf(facade.key)),
		inherited: r.now[planOf(facade.key)].move(), children: map[key]*childRecord{},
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
	return a != nil && b != nil && a.uid() == b.uid() && a.GetGeneration() == b.GetGeneration() && a.pin() == b.pin()
}

// possibleMoves returns the moves that a reconcile may believe the facade to be making.
// Only that reconcile writes the Plan, so it knows the latest. Without a Plan, it goes by
// the facade's status.
func (r *replay) possibleMoves(k *knowledge) []v1alpha1.PlanRevision {
	recorded := []v1alpha1.PlanRevision{k.move}
	if k.move.Desired == "" {
		recorded = append(recorded, k.inherited)
	}
	if k.planLost {
		for _, facade := range k.facade.versions[max(k.floor.facade, k.facade.floor):] {
			if facade != nil && facade.uid() == k.uid {
				recorded = append(recorded, facade.progress().move())
			}
		}
	}
	return slices.Compact(recorded)
}

// choices returns each revision that a reconcile of the facade may have chosen, with the
// earliest catalog that gives it. The results have no source and no stages.
func (r *replay) choices(k *knowledge) []candidate {
	var choices []candidate
	recorded := r.possibleMoves(k)
	for _, f := range k.facade.since(k.floor.facade, sameSpec) {
		facade := k.facade.versions[f]
		if facade == nil || facade.uid() != k.uid {
			continue
		}
		seen := map[string]bool{"": true}
		for c := max(k.floor.catalog, k.catalogs.floor); c < len(k.catalogs.versions); c++ {
			exact, lagging := k.catalogs.versions[c], k.catalogs.versions[c]
			// The controller caches its own writes at once, and hears of a removal later.
			lagging.removed = r.removed
			for _, move := range recorded {
				for _, name := range []string{exact.due(facade, move), lagging.due(facade, move)} {
					if !seen[name] {
						seen[name], choices = true, append(choices, candidate{place: place{catalog: c, facade: f}, revision: name})
					}
				}
			}
		}
	}
	return choices
}

// choosesAnew says whether a facade that is being deleted may take a revision. It moves no more,
// unless its Plan is lost and its status names no revision that exists.
func (r *replay) choosesAnew(k *knowledge, revision string) bool {
	isForgotten := func(move v1alpha1.PlanRevision) bool {
		readable := k.catalogs.versions[max(k.floor.catalog, k.catalogs.floor):]
		return slices.ContainsFunc(readable, func(c catalog) bool { return c.get(move.Desired).name == "" })
	}
	if !k.planLost || !slices.ContainsFunc(r.possibleMoves(k), isForgotten) {
		return false
	}
	return slices.ContainsFunc(on(revision, r.choices(k)), func(c candidate) bool { return k.facade.versions[c.facade].deleting() })
}

// candidates returns every render that a reconcile of the facade may be working from.
func (r *replay) candidates(k *knowledge) []candidate {
	var candidates []candidate
	for _, c := range r.choices(k) {
		facade := k.facade.versions[c.facade]
		if facade.deleting() {
			continue
		}
		v := view{name: k.key.name, uid: k.uid, composition: r.models[c.revision], spec: decode[facadeSpec](facade, "spec")}
		for _, c.source = range k.source.since(k.floor.source, func(a, b *object) bool { return a.source() == b.source() }) {
			v.source = k.source.versions[c.source].source()
			c.stages = v.render()
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// on keeps the candidates of one revision.
func on(revision string, candidates []candidate) []candidate {
	return slices.DeleteFunc(candidates, func(c candidate) bool { return c.revision != revision })
}

// mayHaveRun records the revisions under whose stages the Plan may now list the children.
func (k *knowledge) mayHaveRun(choices []candidate) {
	for _, child := range k.children {
		for _, choice := range choices {
			child.ran[choice.revision] = true
		}
	}
}

// learnDigests forgets what was applied to a child before the content that a Plan's status
// records. It compares digests, and never computes one.
func (k *knowledge) learnDigests(plan *object, now state) {
	for _, stage := range plan.planStatus().Stages {
		for _, shown := range stage.LastApplied {
			at := keyOf(shown.ObjectReference)
			child := k.children[at]
			if child == nil || now[at].owner() != k.uid {
				continue
			}
			// The annotation may have more after the manifest's digest.
			digest, _, _ := strings.Cut(now[at].GetAnnotations()[v1alpha1.AnnotationDigest], ".")
			if shown.Digest == digest {
				child.restorable = child.restorable[len(child.restorable)-1:]
			}
		}
	}
}

// learn records that the controller has read one of these candidates, and so at least the
// earliest version of each input.
func (k *knowledge) learn(candidates []candidate) {
	earliest := candidates[0].place
	for _, c := range candidates {
		earliest = place{min(earliest.catalog, c.catalog), min(earliest.facade, c.facade), min(earliest.source, c.source)}
	}
	k.floor = earliest
}

// learnFromPlan trusts a Plan's status about which generations the controller has read.
func (k *knowledge) learnFromPlan(plan *object) {
	status := plan.planStatus()
	k.floor.catalog = max(k.floor.catalog, slices.IndexFunc(k.catalogs.versions, func(c catalog) bool {
		return c.composition == string(status.CompositionUID) && c.current().Generation == status.CompositionGeneration
	}))
	k.floor.facade = max(k.floor.facade, k.facade.first(k.uid, status.InputGeneration))
}

// first returns the index of a generation's first version, or -1.
func (t *timeline) first(uid string, generation int64) int {
	return slices.IndexFunc(t.versions, func(o *object) bool { return o != nil && o.uid() == uid && o.GetGeneration() == generation })
}

// obstacle names what keeps the controller from having seen some of the stages healthy, or is
// "". With allowDips, a stage with the gate OnChange may have been healthy before the process
// started.
func (r *replay) obstacle(stages []wantedStage, indexes []int, allowDips bool) string {
	for _, i := range indexes {
		stage := stages[i]
		if stage.waits {
			return stage.name + " had no source"
		}
		for k, wanted := range stage.objects {
			t := r.timeline(k)
			versions := t.versions[t.floor:]
			if allowDips && stage.onChange {
				versions = t.versions
			}
			if !slices.ContainsFunc(versions, func(o *object) bool { return o.serves(wanted) }) {
				return k.String() + " of " + stage.name + " had not been healthy with " + wanted.Text
			}
		}
	}
	return ""
}
