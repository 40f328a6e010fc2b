package fault

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// invariant is a promise that the test checks. docs/internals/fault-test.md defines each.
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
	admitted    invariant = "admission"
	paced       invariant = "pace"
	inWaves     invariant = "waves"
	halts       invariant = "halt"
	returns     invariant = "way back"
	faithful    invariant = "revisions"
	kept        invariant = "history"
	redacted    invariant = "secrets"
	explained   invariant = "cause"
	oneShard    invariant = "shard"
	fenced      invariant = "lease"
	reported    invariant = "strays"
	backedUp    invariant = "backup"
	movedWhole  invariant = "move"
)

type violation struct {
	invariant invariant
	detail    string
}

func (v violation) Error() string { return fmt.Sprintf("%s: %s", v.invariant, v.detail) }

// Is lets errors.Is look for any violation of one invariant.
func (v violation) Is(target error) bool { return target == violation{invariant: v.invariant} }

// replay goes through a history in the order of storing, and checks each change against
// the state just before it.
type replay struct {
	*world

	now       state
	timelines map[key]*timeline
	facades   map[string]*knowledge
	// inventories holds what each facade's Plan last listed, by the facade's UID.
	inventories map[string]map[key]bool
	catalogs    map[resource]*catalogs
	// models holds the stages of every revision so far. removed holds the revisions that have
	// gone since the process started, and deletedAt says when each was deleted.
	models    map[string]composition
	removed   map[string]revision
	deletedAt map[string]int64
	// emptied says that a kind's Composition is deleted, and has been without facades.
	emptied map[resource]bool
	// rollout is nil unless one is under way.
	rollout *rolloutRecord
	// started holds when the latest process of each shard started.
	started map[string]moment

	change     change
	violations []error
}

func (w *world) checkHistory(changes []change) error {
	r := &replay{
		world: w, now: state{}, timelines: map[key]*timeline{}, facades: map[string]*knowledge{},
		inventories: map[string]map[key]bool{}, catalogs: map[resource]*catalogs{}, models: map[string]composition{},
		removed: map[string]revision{}, deletedAt: map[string]int64{}, emptied: map[resource]bool{}, started: map[string]moment{},
	}
	for _, kind := range facadeKinds {
		r.catalogs[kind] = &catalogs{versions: []catalog{{}}}
	}
	starts := w.starts
	for _, r.change = range changes {
		for ; len(starts) > 0 && starts[0].revision < r.change.revision(); starts = starts[1:] {
			r.restart(starts[0].shard)
		}
		switch c := r.change; {
		case c.key.resource.holdsChildren():
			r.checkChild(r.now[c.key])
		case c.key.resource.holdsFacades():
			r.checkFacade(r.now[c.key])
		case c.key.resource == plans:
			r.checkPlan(r.now[c.key])
		case c.key.resource == revisions:
			r.checkRevision(r.now[c.key])
		}
		r.advance()
	}
	return errors.Join(r.violations...)
}

// advance makes the change part of the state and the timelines.
func (r *replay) advance() {
	c := r.change
	r.now.apply(c)
	t := r.timeline(c.key)
	t.versions = append(t.versions, r.now[c.key])
	for kind, catalogs := range r.catalogs {
		if c.key.resource == revisions && c.facadeKind() == kind {
			catalogs.versions = append(catalogs.versions, r.catalogIn(r.now, kind))
		}
		composition := r.now[r.compositionKey(kind)]
		r.emptied[kind] = composition == nil || composition.deleting() && (r.emptied[kind] || len(r.now.of(kind)) == 0)
	}
}

func (r *replay) violates(broken invariant, format string, args ...any) {
	// Later violations usually follow from the first few, and would only bury them.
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

// checkChild checks a change to a ConfigMap or Gate. checkAudit makes sure that what the
// test did not write, the controller did.
func (r *replay) checkChild(before *object) {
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
		r.checkDelete(k)
		return
	}
	if changesOnlyManagers(before, c.object) {
		r.tally.add("claims of fields")
		return
	}
	r.checkShard(k)
	if isRelabelled(before, c.object) {
		r.tally.add("children that changed shard")
		return
	}
	r.checkApply(k, before)
}

// changesOnlyManagers says whether a write has changed a child's managedFields, and nothing else. That
// is how Segue prepares the first apply after it has had to update the child.
func changesOnlyManagers(before, after *object) bool {
	return before != nil && before.payload() == after.payload() &&
		maps.Equal(before.GetLabels(), after.GetLabels()) && maps.Equal(before.GetAnnotations(), after.GetAnnotations()) &&
		slices.ContainsFunc(before.GetManagedFields(), isSegueUpdate) && !slices.ContainsFunc(after.GetManagedFields(), isSegueUpdate)
}

func isSegueUpdate(entry metav1.ManagedFieldsEntry) bool {
	return strings.HasSuffix(entry.Manager, "-controller-update")
}

func (r *replay) checkApply(k *knowledge, before *object) {
	c, written := r.change, r.change.payload()
	candidates := r.candidates(k)
	child := cmp.Or(k.children[c.key], &childRecord{})
	k.children[c.key] = child
	// A repair needs neither the present inputs nor healthy ancestors, so it shows nothing of
	// what the controller has read.
	if len(candidates) > 0 && slices.Contains(child.restorable, written) {
		child.restorable = append(child.restorable, written)
		r.tally.add("repairs checked")
		return
	}

	r.tally.add("applies checked")
	*child = childRecord{restorable: append(child.restorable, written), ran: map[string]bool{}}
	candidates = slices.DeleteFunc(candidates, func(candidate candidate) bool {
		at := find(candidate.stages, c.key)
		return at < 0 || candidate.stages[at].objects[c.key] != written
	})
	if len(candidates) == 0 {
		r.violates(stillWanted, "is applied with %+v, which is no repair, and which nothing that the controller can have read asks for", written)
		return
	}
	k.learn(candidates)
	for _, candidate := range candidates {
		child.ran[candidate.revision] = true
	}
	obstacle := obstacleToAll(candidates, func(stages []wantedStage) string {
		return r.obstacle(stages, stages[find(stages, c.key)].ancestors, true)
	})
	if obstacle != "" {
		r.violates(staged, "is applied in %s, but %s", written.Stage, obstacle)
	}
	if before != nil && before.payload().Stage != written.Stage {
		r.tally.add("children that changed stage and kept their UID")
	}
}

// obstacleToAll returns "" if some candidate has no obstacle. Otherwise it returns the
// obstacle in the latest candidate.
func obstacleToAll(candidates []candidate, obstacleIn func([]wantedStage) string) string {
	obstacle := "it cannot have chosen that revision"
	for _, candidate := range candidates {
		obstacle = obstacleIn(candidate.stages)
		if obstacle == "" {
			break
		}
	}
	return obstacle
}

func (r *replay) checkDelete(k *knowledge) {
	c := r.change
	if slices.ContainsFunc(r.candidates(k), func(candidate candidate) bool { return find(candidate.stages, c.key) < 0 }) {
		r.tally.add("prunes checked")
		return
	}
	if !r.now[k.key].deleting() {
		r.violates(stillWanted, "is deleted, but %s wants it in all that the controller can have read", k.key)
		return
	}
	r.tally.add("deletes in teardowns checked")
	if k.planLost {
		k.mayHaveRun(r.choices(k)) // the Plan is rebuilt in memory
	}
	stored := r.now[planOf(k.key)].stages()
	for _, other := range r.now.children(k.uid) {
		if r.alwaysBefore(k, c.key, other.key) || stored.dependsOn(stored.stageOf(other.key), stored.stageOf(c.key)) {
			r.violates(reversed, "is deleted while %s of a stage that depends on it exists", other.key)
		}
	}
}

// alwaysBefore says whether the second child's stage depends on the first one's. Each may be
// recorded under its stage in any revision since its last apply, so all of those must have
// the stages, and the edge.
func (r *replay) alwaysBefore(k *knowledge, first, second key) bool {
	if k.children[first] == nil || k.children[second] == nil {
		return false
	}
	var models []composition
	for name, model := range r.models {
		if k.children[first].ran[name] || k.children[second].ran[name] {
			models = append(models, model)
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
			if slices.ContainsFunc(models, func(m composition) bool { return !m.dependsOn(late, early) }) {
				return false
			}
		}
	}
	return len(stagesOf(first)) > 0 && len(stagesOf(second)) > 0
}

// checkEdges checks that a stage loses an edge in the inventory only when it may have completed
// without that edge. Until then, its live objects may still need what they depended on.
func (r *replay) checkEdges(k *knowledge, before *object) {
	old := before.stages()
	stages := r.change.stages()
	for i, late := range stages {
		for _, early := range stages[:i] {
			if !old.dependsOn(late.Name, early.Name) || stages.dependsOn(late.Name, early.Name) {
				continue
			}
			r.tally.add("removals of edges checked")
			completed := slices.ContainsFunc(r.candidates(k), func(c candidate) bool {
				model := r.models[c.revision]
				at := model.index(late.Name)
				return at >= 0 && !model.dependsOn(late.Name, early.Name) && r.obstacle(c.stages, append(model.ancestors(at), at), true) == ""
			})
			if !completed {
				r.violates(reversed, "forgets that %s depends on %s before it has completed without that", late.Name, early.Name)
			}
		}
	}
}

func (r *replay) checkFacade(before *object) {
	c := r.change
	if before == nil {
		r.meet(c.object)
		return
	}
	k := r.facades[c.uid()]
	if c.pin() != before.pin() {
		k.pinned = c.revision()
	}
	if r.rollout != nil && (c.gone || c.deleting() || c.pin() != "") {
		delete(r.rollout.awaited, c.key)
	}
	if c.gone {
		for _, child := range r.now.children(k.uid) {
			r.violates(noOrphan, "goes, and leaves %s behind", child.key)
		}
		return
	}
	if c.isReady() && !before.isReady() {
		r.checkReady(k, on(c.progress().Desired, r.candidates(k)), c.GetGeneration())
	}
}

// checkReady checks a facade or a Plan that reports a generation of the facade as Ready.
func (r *replay) checkReady(k *knowledge, candidates []candidate, generation int64) {
	r.tally.add("Ready conditions checked")
	candidates = slices.DeleteFunc(candidates, func(candidate candidate) bool {
		return k.facade.versions[candidate.facade].GetGeneration() != generation
	})
	obstacle := obstacleToAll(candidates, func(stages []wantedStage) string {
		every := make([]int, len(stages))
		for i := range every {
			every[i] = i
		}
		return r.obstacle(stages, every, false)
	})
	if obstacle != "" {
		r.violates(trulyReady, "becomes Ready, but %s", obstacle)
	}
}

// checkPlan checks a change to a Plan. It keeps the inventory of a deleted Plan, which
// still covers a reconcile in flight, and a teardown that rebuilds the Plan in memory.
func (r *replay) checkPlan(before *object) {
	facade, listed := r.change.inventory()
	k := r.facades[facade]
	if k == nil {
		return
	} else if r.change.gone {
		k.planLost = true
		return
	}
	r.followHandover(k, before)
	k.mayHaveRun(r.choices(k))
	r.checkEdges(k, before)
	k.learnDigests(r.change.object, r.now)
	r.checkMove(k, before)
	r.checkPlanStatus(k, before)
	k.learnFromPlan(r.change.object)
	// A rebuilt Plan stands for the children of each API group that it has yet to search.
	unsearched := decode[[]string](r.change.object, "inventory", "unfinishedSearch", "groups")
	for _, child := range r.now.children(facade) {
		if r.inventories[facade][child.key] && slices.Contains(unsearched, child.GroupVersionKind().Group) {
			listed[child.key] = true
		}
		if r.inventories[facade][child.key] && !listed[child.key] {
			r.violates(noOrphan, "drops %s, which exists, from its inventory", child.key)
		}
	}
	r.inventories[facade] = listed
}
