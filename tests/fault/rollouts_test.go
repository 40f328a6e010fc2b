package fault

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

// The invariants on revisions and rollouts.

// rolloutRecord is what the history has shown of the rollout under way.
type rolloutRecord struct {
	name     string
	sequence int64
	// awaited holds the facades that the controller must know have not finished moving.
	awaited map[key]*passage
	// entered holds, by name, the facades that have been admitted or on the revision, and
	// arrived those that have finished moving.
	entered, arrived map[string]bool
}

// passage is one facade's way to a revision.
type passage struct {
	admitted bool
	// early says that it belongs to the canary wave, and came before that was done.
	early bool
}

func (r *replay) checkRevision(before *object) {
	c := r.change
	kind, now := c.facadeKind(), c.asRevision()
	switch {
	case kind == resource{}: // the mark at the end of the history
		return
	case c.gone:
		r.checkRemoval(kind)
		r.removed[now.name] = now
		return
	case before == nil:
		r.checkNewRevision(kind)
	case c.deleting() && !before.deleting():
		r.deletedAt[now.name] = c.revision()
	}
	var last revision
	if before != nil {
		last = before.asRevision()
	}
	if now.Sequence != last.Sequence {
		r.checkBeginning(kind, now)
		last = revision{}
	}
	if r.rollout != nil && r.rollout.name == now.name {
		r.checkStep(last, now)
	}
}

func (r *replay) checkNewRevision(kind resource) {
	c := r.change
	r.tally.add("revisions checked")
	r.models[c.key.name] = r.script.models[c.stagesText()]
	delete(r.deletedAt, c.key.name)
	for _, other := range r.now.of(revisions) {
		if other.facadeKind() == kind && other.stagesText() == c.stagesText() {
			r.violates(faithful, "has the same content as %s", other.key)
		}
	}
}

// checkBeginning checks a revision that becomes the current one.
func (r *replay) checkBeginning(kind resource, now revision) {
	t, c := r.timeline(r.compositionKey(kind)), r.catalogIn(r.now, kind)
	at := slices.IndexFunc(t.versions[t.floor:], func(o *object) bool {
		return o != nil && o.GetGeneration() == now.Generation && o.stagesText() == r.change.stagesText()
	})
	if at < 0 {
		r.violates(faithful, "becomes current, but no Composition that the controller can have read has its content")
	}
	t.floor += max(at, 0)
	if now.Sequence <= c.current().Sequence {
		r.violates(faithful, "takes the sequence %d, but %s has %d", now.Sequence, c.current().name, c.current().Sequence)
	}
	if r.rollout = nil; !c.gated || len(c.revisions) == 0 {
		return
	}
	r.tally.add("rollouts checked")
	r.rollout = &rolloutRecord{name: now.name, sequence: now.Sequence, awaited: map[key]*passage{}, entered: map[string]bool{}, arrived: map[string]bool{}}
	for _, facade := range r.script.facades {
		r.rollout.entered[facade.name] = r.now[facade] != nil && r.facades[r.now[facade].uid()].move.Desired == now.name
		if r.mustMove(facade) {
			r.rollout.awaited[facade] = &passage{early: r.script.rollout.isCanary(facade)}
		}
	}
}

// mustMove says whether, in all that the controller can have read, a facade follows
// the rollout and has no way to its revision but an admission.
func (r *replay) mustMove(facade key) bool {
	if r.now[facade] == nil {
		return false
	}
	k := r.facades[r.now[facade].uid()]
	if !k.reported || k.move.Desired == r.rollout.name || r.catalogIn(r.now, facade.resource).present(k.move, false) != k.move.Desired {
		return false
	}
	floor := k.floor.facade
	if r.script.sharded {
		floor = k.first // what the facade's shard has read says nothing of the one that runs the rollout
	}
	return !slices.ContainsFunc(k.facade.versions[max(floor, k.facade.floor):], func(o *object) bool { return o.deleting() || o.pin() != "" })
}

// checkStep checks a change to the state of the rollout under way.
func (r *replay) checkStep(last, now revision) {
	policy, record := r.script.rollout, r.rollout
	for _, facade := range r.script.facades {
		if last.blames(facade.name) && !now.blames(facade.name) && !record.arrived[facade.name] {
			r.violates(halts, "forgets the failure of %s, which has not been Ready on it", facade)
		}
		if now.blames(facade.name) && !record.entered[facade.name] {
			r.violates(halts, "counts %s as failed, which has neither been admitted nor been on it", facade)
		}
	}
	var entrants []key
	for _, facade := range r.script.facades {
		if !now.admits(facade.name) || last.admits(facade.name) {
			continue
		}
		r.tally.add("admissions checked")
		entrants, record.entered[facade.name] = append(entrants, facade), true
		if record.awaited[facade] == nil && r.mustMove(facade) {
			record.awaited[facade] = &passage{early: policy.isCanary(facade) && !slices.Contains(now.WavesDone, canaryWave)}
		}
		if p := record.awaited[facade]; p != nil {
			p.admitted = true
		}
	}
	complete := now.Phase == v1alpha1.RolloutComplete
	if (len(entrants) > 0 || complete) && len(now.Failures) > 0 {
		r.violates(halts, "goes on, though %s has failed", now.Failures[0].Name)
	}
	var moving []key
	for _, facade := range r.script.facades {
		p := record.awaited[facade]
		if now.admits(facade.name) || p != nil && p.admitted {
			moving = append(moving, facade)
		}
		if p != nil && complete {
			r.violates(inWaves, "is complete, but %s has not been healthy on it", facade)
		}
		if p != nil && p.early && slices.ContainsFunc(entrants, func(k key) bool { return !policy.isCanary(k) }) {
			r.violates(inWaves, "admits %v, but the canary %s has not been healthy on it", entrants, facade)
		}
	}
	if len(entrants) > 0 && len(moving) > policy.maxInProgress {
		r.violates(paced, "admits %v, so that %v are on their way, and maxInProgress is %d", entrants, moving, policy.maxInProgress)
	}
	if now.Phase != last.Phase && (complete || len(now.Failures) > 0) {
		r.tally.add("rollouts " + string(now.Phase))
	}
	if complete {
		r.rollout = nil
	}
}

// checkMove checks what a Plan says of its facade's revision.
func (r *replay) checkMove(k *knowledge, before *object) {
	last, move := k.move, r.change.move()
	if move.Desired == "" {
		return
	}
	if !slices.ContainsFunc(r.possibleMoves(k), func(s v1alpha1.PlanRevision) bool { return s.Desired == move.Desired }) {
		r.tally.add("moves checked")
		if candidates := on(move.Desired, r.candidates(k)); len(candidates) > 0 {
			k.learn(candidates)
		} else if !r.choosesAnew(k, move.Desired) {
			r.violates(admitted, "moves from %q to %s, which nothing that the controller can have read allows", last.Desired, move.Desired)
		}
	}
	// What an unfinished move has broken is no excuse for the next.
	if move.Desired != last.Desired && (k.installed == "" || k.installed == last.Desired || before == nil) {
		k.wasUnready = before == nil || !meta.IsStatusConditionTrue(before.planStatus().Conditions, v1alpha1.ConditionReady)
	}
	k.move, k.planLost = move, false

	record := r.rollout
	if record == nil || move.Desired != record.name {
		return
	}
	record.entered[k.key.name] = true
	c := r.catalogIn(r.now, k.key.resource)
	switch way := c.wayBack(move, false); {
	case last.Desired == move.Desired:
		if last.Sequence == record.sequence && way != c.wayBack(last, false) {
			r.violates(returns, "forgets its way back: it had %+v, and has %+v", last, move)
		}
	case record.awaited[k.key] == nil:
	case way != c.wayBack(v1alpha1.PlanRevision{Desired: move.Desired, From: k.installed, Sequence: record.sequence}, false):
		r.violates(returns, "records %+v, but has come from %q in rollout %d", move, k.installed, record.sequence)
	}
	if on := c.get(move.Desired); on.Completed > 0 && move.Sequence <= on.Completed { // it has nothing to prove
		record.arrived[k.key.name] = true
	}
}

// checkPlanStatus checks the status that a rollout goes by.
func (r *replay) checkPlanStatus(k *knowledge, before *object) {
	status := r.change.planStatus()
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || status.DesiredRevision == "" {
		return
	}
	k.reported, k.installed = true, status.InstalledRevision
	healthy := r.change.readyOn(status.DesiredRevision)
	if healthy && !before.readyOn(status.DesiredRevision) {
		r.checkReady(k, on(status.DesiredRevision, r.candidates(k)), status.InputGeneration)
	}
	if record := r.rollout; record != nil && status.DesiredRevision == record.name && k.move.Desired == record.name {
		if healthy || k.wasUnready {
			delete(record.awaited, k.key)
		}
		record.arrived[k.key.name] = record.arrived[k.key.name] || healthy
	}
}

// checkRemoval checks the removal of a revision.
func (r *replay) checkRemoval(kind resource) {
	if r.emptied[kind] {
		return // all go with their Composition
	}
	r.tally.add("removals of revisions checked")
	name, c := r.change.key.name, r.catalogIn(r.now, kind)
	if name == c.current().name || name == c.stable() {
		r.violates(kept, "is removed, but is the current revision or the one that new facades start on")
	}
	for _, facade := range r.now.of(kind) {
		switch k := r.facades[facade.uid()]; {
		case facade.deleting():
		case name == k.move.Desired, name == k.installed:
			r.violates(kept, "is removed, but %s has %q installed and is to run %q", k.key, k.installed, k.move.Desired)
		case name == k.move.From && k.move.Sequence > 0 && c.get(k.move.Desired).Phase != v1alpha1.RolloutComplete:
			r.violates(kept, "is removed, but a rollback would return %s to it", k.key)
		case name == facade.pin() && (r.deletedAt[name] == 0 || k.pinned < r.deletedAt[name]):
			r.violates(kept, "is removed, but %s was pinned to it before it was deleted", k.key)
		}
	}
}

func TestAFacadeThatIsBeingDeletedMovesOnlyIfItsRevisionIsForgotten(t *testing.T) {
	for _, c := range []struct {
		name             string
		planLost         bool
		inStatus, toward string
		allowed          bool
	}{
		{"its Plan names the revision", false, "", "new", false},
		{"its status names the revision", true, "old", "new", false},
		{"it keeps the revision in its status", true, "old", "old", true},
		{"its status names none", true, "", "new", true},
		{"its status names one that is gone", true, "removed", "new", true},
		{"it takes one that a new facade would not", true, "", "oldest", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			facade := newObject(key{apps, "a"})
			facade.SetUID("a")
			facade.SetDeletionTimestamp(new(metav1.Now()))
			facade.set("status", map[string]any{"composition": progress{Desired: c.inStatus}})
			k := &knowledge{
				uid: facade.uid(), key: facade.key, move: v1alpha1.PlanRevision{Desired: "old"}, planLost: c.planLost,
				facade:   &timeline{versions: []*object{facade}},
				catalogs: &catalogs{versions: []catalog{{revisions: []revision{{name: "new"}, {name: "old"}, {name: "oldest"}}}}},
			}
			plan := newObject(planOf(facade.key))
			plan.set("revision", v1alpha1.PlanRevision{Desired: c.toward})
			r := &replay{world: &world{rig: &rig{tally: &tally{counts: map[string]int{}}}}, change: change{object: plan}}

			r.checkMove(k, nil)
			if allowed := len(r.violations) == 0; allowed != c.allowed {
				t.Errorf("the violations are %v", r.violations)
			}
		})
	}
}
