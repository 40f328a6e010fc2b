package fault

import (
	"errors"
	"fmt"
	"slices"
)

// invariant is a promise that the test checks. docs/fault-test.md defines each.
type invariant string

const (
	inventoried invariant = "inventory"
	owned       invariant = "ownership"
	stillWanted invariant = "wanted"
	staged      invariant = "stage order"
	reversed    invariant = "deletion order"
	noOrphan    invariant = "no orphan"
	trulyReady  invariant = "ready"
	converged   invariant = "convergence"
)

type violation struct {
	invariant invariant
	detail    string
}

func (v violation) Error() string { return fmt.Sprintf("%s: %s", v.invariant, v.detail) }

// Is lets errors.Is look for any violation of one invariant.
func (v violation) Is(target error) bool { return target == violation{invariant: v.invariant} }

// replay goes through a history in the order of storing, and judges each change
// by the state just before it.
type replay struct {
	*world

	now       state
	timelines map[key]*timeline
	facades   map[string]*knowledge
	// inventories holds what each facade's Plan last listed, by the facade's UID.
	inventories map[string]map[key]bool
	// applied holds the earliest Composition that a child's last apply can be from.
	applied    map[key]int
	change     change
	violations []error
}

func (w *world) checkHistory(changes []change) error {
	r := &replay{
		world: w, now: state{}, timelines: map[key]*timeline{}, facades: map[string]*knowledge{},
		inventories: map[string]map[key]bool{}, applied: map[key]int{},
	}
	starts := w.starts
	for _, r.change = range changes {
		for ; len(starts) > 0 && starts[0] < r.change.revision(); starts = starts[1:] {
			r.restart()
		}
		switch c := r.change; {
		case c.key.resource.holdsChildren():
			r.judgeChild(r.now[c.key])
		case c.key.resource.holdsFacades():
			r.judgeFacade(r.now[c.key])
		case c.key.resource == plans:
			r.judgePlan()
		}
		r.now.apply(r.change)
		t := r.timeline(r.change.key)
		t.versions = append(t.versions, r.now[r.change.key])
	}
	return errors.Join(r.violations...)
}

func (r *replay) violates(broken invariant, format string, args ...any) {
	// Those that follow from the first few only bury them.
	const shown = 3
	count := 0
	for _, v := range r.violations {
		if errors.Is(v, violation{invariant: broken}) {
			count++
		}
	}
	if count < shown {
		r.violations = append(r.violations, violation{broken, fmt.Sprintf("revision %d: %s ", r.change.revision(), r.change.key) + fmt.Sprintf(format, args...)})
	}
}

// judgeChild judges a change to a ConfigMap or Gate. checkAudit makes sure that
// what the test did not write, the controller did.
func (r *replay) judgeChild(before *object) {
	c := r.change
	deletes := (c.gone || c.deleting()) && !before.deleting()
	if r.ownWrites[c.revision()] || deletes && r.ownDeletes[c.uid()] || c.gone && !deletes || c.key.name == rootAuthority {
		return
	}
	k := r.facades[c.owner()]
	switch {
	case before != nil && before.owner() == "":
		r.violates(owned, "was not made by Segue, but is changed or deleted")
		return
	case before != nil && before.owner() != c.owner():
		r.violates(owned, "is taken from one facade for another")
		return
	case k == nil || r.now[k.key] == nil || r.now[k.key].uid() != k.uid:
		r.violates(noOrphan, "is written for a facade that does not exist")
		return
	}
	if !r.inventories[k.uid][c.key] {
		r.violates(inventoried, "is written while the Plan of %s does not list it", k.key)
	}
	if deletes {
		r.judgeDelete(k)
	} else {
		r.judgeApply(k)
	}
}

func (r *replay) judgeApply(k *knowledge) {
	c, written := r.change, r.change.payload()
	r.tally.add("applies judged")
	candidates := slices.DeleteFunc(r.candidates(k), func(candidate candidate) bool {
		at := find(candidate.stages, c.key)
		return at < 0 || candidate.stages[at].objects[c.key] != written
	})
	if len(candidates) == 0 {
		r.violates(stillWanted, "is applied with %+v, which nothing that the controller can have read asks for", written)
		return
	}
	k.learn(candidates)
	r.applied[c.key] = k.floor.composition
	if obstacle := r.obstacleToAll(candidates, func(stages []wantedStage) int { return find(stages, c.key) }); obstacle != "" {
		r.violates(staged, "is applied in %s, but %s", written.Stage, obstacle)
	}
}

// obstacleToAll is "" if, in some candidate, the stages before an index can have
// been seen healthy. Else it gives the obstacle of the latest.
func (r *replay) obstacleToAll(candidates []candidate, index func([]wantedStage) int) string {
	obstacle := "no Composition served it"
	for _, candidate := range candidates {
		if obstacle = r.obstacle(candidate.stages[:index(candidate.stages)]); obstacle == "" {
			break
		}
	}
	return obstacle
}

func (r *replay) judgeDelete(k *knowledge) {
	c := r.change
	if slices.ContainsFunc(r.candidates(k), func(candidate candidate) bool { return find(candidate.stages, c.key) < 0 }) {
		r.tally.add("prunes judged")
		return
	}
	if !r.now[k.key].deleting() {
		r.violates(stillWanted, "is deleted, but %s wants it in all that the controller can have read", k.key)
		return
	}
	r.tally.add("deletes in teardowns judged")
	for _, other := range r.now.children(k.uid) {
		if r.alwaysBefore(k, c.key, other.key) {
			r.violates(reversed, "is deleted while %s of a later stage exists", other.key)
		}
	}
}

// alwaysBefore says whether one child's stage comes before another's. Each may be
// recorded under its stage in any Composition since its last apply, so all of
// those must have the stages, and agree on their order.
func (r *replay) alwaysBefore(k *knowledge, first, second key) bool {
	var models []composition
	for _, o := range k.composition.versions[min(r.applied[first], r.applied[second]):] {
		if o != nil {
			models = append(models, o.modelIn(r.script.versions))
		}
	}
	stagesOf := func(child key) (names []string) {
		for _, model := range models {
			for _, stage := range model {
				if slices.ContainsFunc(stage.slots, func(s slot) bool { return s.key(k.key.name) == child }) {
					names = append(names, stage.name)
				}
			}
		}
		return slices.Compact(names)
	}
	for _, early := range stagesOf(first) {
		for _, late := range stagesOf(second) {
			if slices.ContainsFunc(models, func(m composition) bool { return m.index(early) < 0 || m.index(early) >= m.index(late) }) {
				return false
			}
		}
	}
	return len(stagesOf(first)) > 0 && len(stagesOf(second)) > 0
}

func (r *replay) judgeFacade(before *object) {
	c := r.change
	if before == nil {
		r.meet(c.object)
		return
	}
	k := r.facades[c.uid()]
	if c.gone {
		for _, child := range r.now.children(k.uid) {
			r.violates(noOrphan, "goes, and leaves %s behind", child.key)
		}
		return
	}
	if !c.isReady() || before.isReady() {
		return
	}
	r.tally.add("Ready conditions judged")
	candidates := slices.DeleteFunc(r.candidates(k), func(candidate candidate) bool {
		return k.facade.versions[candidate.facade].GetGeneration() != c.GetGeneration()
	})
	if obstacle := r.obstacleToAll(candidates, func(stages []wantedStage) int { return len(stages) }); obstacle != "" {
		r.violates(trulyReady, "becomes Ready, but %s", obstacle)
	}
}

// judgePlan keeps the inventory of a Plan that goes: it still permits what a pass
// in flight does, and a teardown that rebuilds it in memory.
func (r *replay) judgePlan() {
	facade, listed := r.change.inventory()
	k := r.facades[facade]
	if k == nil || r.change.gone {
		return
	}
	k.learnFromPlan(r.change.object)
	for _, child := range r.now.children(facade) {
		if r.inventories[facade][child.key] && !listed[child.key] {
			r.violates(noOrphan, "drops %s, which exists, from its inventory", child.key)
		}
	}
	r.inventories[facade] = listed
}
