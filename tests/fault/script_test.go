package fault

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
)

// scriptLength is how many random moves a script makes between its fixed start and end.
const scriptLength = 22

// script is all that one seed does. It is written before anything runs, so a step
// cannot know what it will meet, and does nothing if its object is not there.
type script struct {
	steps []step
	// versions holds each Composition that a step writes.
	versions []composition
	// models holds the same, by the text of their stages.
	models map[string]composition
	// facades are all that it may create, and kinds are theirs.
	facades []key
	kinds   []resource
	// rollout is nil if all facades move at once.
	rollout      *rolloutPolicy
	historyLimit int

	// secret makes the getters' sources Secrets, and canaryValues holds all that they ever have.
	secret       bool
	canaryValues []string
	// sharded adds a named shard. elects has the default shard take a lease.
	sharded, elects bool
}

func (s *script) sourceOf(facade key) key {
	if s.secret {
		return key{secrets, facade.name + sourceSuffix}
	}
	return key{configMaps, facade.name + sourceSuffix}
}

type step struct {
	text string
	run  func(*world) error
	// changes is how many changes the controller may make before the next step.
	changes int
}

// author writes a script.
type author struct {
	*rand.Rand
	script

	compositions map[resource]composition
	specs        map[key]facadeSpec
	shardOf      map[key]string
	// returns holds the moves that restore what was deleted, so that a script does not run out
	// of objects.
	returns []func()
	// serial makes names and values that were never used before.
	serial int
	// losesPlans chooses between deleting Plans and stripping labels. With both,
	// a child could not be found again: a Plan is rebuilt by label.
	losesPlans   bool
	crashTargets []string
	// graphs lets stages have dependsOn and a gate. Without it, every Composition is a chain.
	graphs bool
}

type move struct {
	weight int
	write  func(*author)
}

// moves are what a script chooses from.
var moves = []move{
	{8, func(a *author) { a.editComposition(a.facade().resource) }},
	{1, func(a *author) { a.deleteComposition(a.facade().resource) }},
	{7, func(a *author) { a.editFacade(a.facade()) }},
	{2, func(a *author) { a.deleteFacade(a.facade()) }},
	{3, func(a *author) { a.editSource(a.facade(), a.IntN(4) > 0) }},
	{3, (*author).turnGate},
	{5, (*author).disturbChild},
	{3, (*author).obstruct},
	{1, (*author).loseOwnershipMetadata},
	{3, (*author).crash},
	{2, (*author).settle},
	{1, (*author).dip},
	{1, (*author).rewireWhileSick},
}

func writeScript(seed uint64) script {
	a := &author{Rand: rand.New(rand.NewPCG(seed, 0)), compositions: map[resource]composition{}, specs: map[key]facadeSpec{}, shardOf: map[key]string{}}
	a.losesPlans = a.IntN(2) == 0
	a.graphs = seed%3 != 0
	a.models, a.facades, a.kinds, a.historyLimit = map[string]composition{}, mixedFacades, facadeKinds, 10
	a.crashTargets = []string{"child", "child", "Plan", "facade"}
	if seed%2 == 0 {
		a.chooseRollout()
	}
	// Each of these costs time, so only a share of the seeds has it. The first four have them all.
	a.secret = seed%5 == 1
	a.sharded = seed%7 == 3
	a.elects = seed%11 == 4 && !a.sharded
	var episodes []func(*author)
	refused := refusedIn(seed, a.secret)
	if refused != (write{}) {
		episodes = append(episodes, func(a *author) { a.refuseForGood(refused) })
	}
	if a.elects {
		episodes = append(episodes, (*author).freezeLeader)
	}

	if refused == compositionFinalizer {
		// That write is made only for a new Composition.
		episodes[0] = (*author).crash
		a.underRefusal(refused, (*author).composeAll)
	} else {
		a.composeAll()
	}
	a.obstruct()
	a.crash()
	for _, facade := range a.facades {
		a.editSource(facade, true)
		a.editFacade(facade)
	}

	choices, length := moves, scriptLength
	if a.rollout != nil {
		choices, length = slices.Concat(moves, rolloutMoves), rolloutLength
		bad := a.IntN(2) == 0
		a.rollOut(bad)
		a.rollOut(!bad)
	}
	if a.sharded {
		choices = slices.Concat(choices, shardMoves)
	}
	if a.secret {
		choices = slices.Concat(choices, secretMoves)
	}
	var bag []func(*author)
	for _, move := range choices {
		bag = append(bag, slices.Repeat([]func(*author){move.write}, move.weight)...)
	}
	episodesAt := a.IntN(length)
	for i := range length {
		if i == episodesAt {
			a.play(episodes)
		}
		pick(a, bag)(a)
		if len(a.returns) > 0 && a.IntN(2) == 0 {
			a.returns[0]()
			a.returns = a.returns[1:]
		}
	}

	// Let every stage through, so that the teardown has them all to get wrong.
	a.add("open every gate", func(w *world) error { clear(w.closed); return nil })
	for _, facade := range a.facades {
		a.editSource(facade, true)
		a.editFacade(facade)
	}
	a.settle()
	a.dip()
	a.hold(a.child())
	a.crash()
	for _, facade := range a.facades {
		a.deleteFacade(facade)
	}
	if a.sharded {
		a.moveFacade()
	}
	for _, kind := range a.kinds {
		a.deleteComposition(kind)
	}
	a.settle()
	a.add("let go of every child", (*world).letGo)
	a.settle()
	return a.script
}

func (a *author) composeAll() {
	for _, kind := range a.kinds {
		a.editComposition(kind)
	}
}

// play writes the longer parts of a script. Each starts with all that was deleted restored.
func (a *author) play(episodes []func(*author)) {
	for _, episode := range episodes {
		for _, restore := range a.returns {
			restore()
		}
		a.returns = nil
		episode(a)
	}
}

func pick[T any](a *author, from []T) T { return from[a.IntN(len(from))] }

func (a *author) next() int {
	a.serial++
	return a.serial
}

func (a *author) add(text string, run func(*world) error) {
	a.steps = append(a.steps, step{text: text, run: run, changes: pick(a, []int{0, 1, 3, 6, 12, 40, 40})})
}

func (a *author) facade() key { return pick(a, a.facades) }

// child picks a slot of a facade's Composition as it now is.
func (a *author) child() (facade key, s slot) {
	facade = a.facade()
	return facade, pick(a, a.compositions[facade.resource].slots())
}

func (a *author) settle() { a.add("settle", (*world).settle) }

func (a *author) crash() {
	c := crash{target: pick(a, a.crashTargets), skip: a.IntN(4), after: a.IntN(3) > 0, downFor: a.IntN(4)}
	a.add(c.String(), func(w *world) error { w.faults.arm(c); return nil })
}

func (a *author) editComposition(kind resource) {
	next := a.newComposition()
	switch last, edited := a.compositions[kind]; {
	case edited && a.IntN(8) == 0:
		next = pick(a, a.versionsLike(last))
	case edited:
		next = a.edited(last)
	}
	a.compositions[kind] = next
	a.compose(kind, next)
}

func (a *author) compose(kind resource, c composition) {
	a.versions, a.models[textOf(c.expanders())] = append(a.versions, c), c
	a.add(fmt.Sprintf("compose %s: %s", kind.Resource, c), func(w *world) error { return w.compose(kind, c) })
}

// versionsLike returns the earlier versions that share a stage with one, for an undo.
func (a *author) versionsLike(c composition) []composition {
	return slices.DeleteFunc(slices.Clone(a.versions), func(other composition) bool {
		return !slices.ContainsFunc(c, func(s stage) bool { return other.index(s.name) >= 0 })
	})
}

func (a *author) deleteComposition(kind resource) {
	a.returns = append(a.returns, func() { a.editComposition(kind) })
	a.add("delete the Composition of "+kind.Resource, func(w *world) error { return w.delete(w.compositionKey(kind)) })
}

func (a *author) editFacade(facade key) {
	text, put := a.nextFacade(facade)
	a.add(text, put)
}

// nextFacade chooses a facade's next spec, and returns a step that creates or edits it.
func (a *author) nextFacade(facade key) (text string, put func(*world) error) {
	spec := facadeSpec{Value: a.specs[facade].Value, With: []string{}}
	if a.IntN(2) == 0 {
		spec.Value = a.next()
	}
	for _, name := range slotNames {
		if a.IntN(3) > 0 {
			spec.With = append(spec.With, name)
		}
	}
	a.specs[facade] = spec
	if _, placed := a.shardOf[facade]; a.sharded && !placed {
		a.shardOf[facade] = pick(a, a.shards())
	}
	shard := a.shardOf[facade]
	return fmt.Sprintf("put %s: %+v", facade, spec), func(w *world) error {
		return w.put(facade, func(o *object) {
			o.set("spec", spec)
			if w.script.rollout.isCanary(facade) {
				o.SetLabels(map[string]string{canaryLabel: "true"})
			}
			o.setShard(shard)
		})
	}
}

func (a *author) deleteFacade(facade key) {
	a.returns = append(a.returns, func() { a.editFacade(facade) })
	a.add("delete "+facade.String(), func(w *world) error { return w.delete(facade) })
}

func (a *author) editSource(facade key, present bool) {
	k := a.sourceOf(facade)
	if !present {
		a.returns = append(a.returns, func() { a.editSource(facade, true) })
		a.add("delete "+k.String(), func(w *world) error { return w.delete(k) })
		return
	}
	data := map[string]string{"value": fmt.Sprint(a.next()), "extra": fmt.Sprint(a.IntN(3) > 0)}
	if a.secret {
		data = map[string]string{"value": inBase64(a.newCanaryValue()), "extra": inBase64(data["extra"])}
	}
	a.add(fmt.Sprintf("put %s: %v", k, data), func(w *world) error { return w.put(k, func(o *object) { o.set("data", data) }) })
}

func (a *author) turnGate() {
	facade, s := a.child()
	for tries := 0; !s.gate && tries < 10; tries++ {
		facade, s = a.child()
	}
	k, closed := s.key(facade.name), a.IntN(3) > 0
	if !closed {
		a.add("open every gate", func(w *world) error { clear(w.closed); return nil })
		return
	}
	a.add("close "+k.String(), func(w *world) error { w.closed[k] = true; return nil })
}

// dip starts from a settled cluster, closes a Gate of one facade, and edits or deletes some of
// its children. If no input changes, the model knows exactly what must be restored, and which
// stages must go on. If one does, a repair differs from what a new render gives.
func (a *author) dip() {
	a.clearTheWay()
	facade := a.facade()
	slots := a.compositions[facade.resource].slots()
	gates := slices.DeleteFunc(slices.Clone(slots), func(s slot) bool { return !s.gate })
	if len(gates) == 0 {
		return
	}
	gate := pick(a, gates).key(facade.name)
	a.add("close "+gate.String(), func(w *world) error { w.closed[gate] = true; return w.simulateControllers() })
	if a.IntN(2) == 0 {
		a.crash()
	}
	switch a.IntN(6) {
	case 0, 1:
		a.editFacade(facade)
	case 2:
		a.editComposition(facade.resource)
	case 3:
		if a.losesPlans {
			a.deletePlan(facade)
		}
	}
	for range 3 {
		k := pick(a, slots).key(facade.name)
		if a.IntN(2) == 0 {
			a.add("edit "+k.String(), func(w *world) error { return w.drift(k) })
		} else {
			a.add("delete "+k.String(), func(w *world) error { return w.delete(k) })
		}
	}
	a.settle()
	a.add("open every gate", func(w *world) error { clear(w.closed); return nil })
}

// rewireWhileSick gives a stage new edges together with a Gate that stays unhealthy, so that
// the stage does not complete with them.
func (a *author) rewireWhileSick() {
	facade := a.facade()
	next := a.compositions[facade.resource].clone()
	rewired := a.pickStage(next)
	rewired.dependsOn = a.edgesTo(next[:next.index(rewired.name)])
	gate := slot{name: fmt.Sprint("g", a.next()), gate: true, version: 1}
	rewired.slots = append(rewired.slots, gate)
	k := gate.key(facade.name)
	a.add("close "+k.String(), func(w *world) error { w.closed[k] = true; return nil })
	a.compositions[facade.resource] = next
	a.compose(facade.resource, next)
}

// clearTheWay removes all that the test has done to hold facades up, and lets them settle.
func (a *author) clearTheWay() {
	a.add("clear the way", func(w *world) error {
		clear(w.closed)
		return errors.Join(w.removeForeign(), w.letGo())
	})
	a.settle()
}

func (a *author) disturbChild() {
	facade, s := a.child()
	k := s.key(facade.name)
	switch a.IntN(6) {
	case 0, 1:
		a.add("edit "+k.String(), func(w *world) error { return w.drift(k) })
	case 2, 3:
		a.add("delete "+k.String(), func(w *world) error { return w.delete(k) })
	case 4:
		a.hold(facade, s)
	default:
		a.add("let go of every child", (*world).letGo)
	}
}

func (a *author) hold(facade key, s slot) {
	k := s.key(facade.name)
	a.add("hold "+k.String(), func(w *world) error { return w.hold(k) })
}

func (a *author) obstruct() {
	facade, s := a.child()
	if a.IntN(3) == 0 {
		s = slot{name: pick(a, slotNames)} // one that may be rendered only later, or never
	}
	s.shared = false
	k, copied := s.key(facade.name), a.IntN(3) > 0
	if a.IntN(4) == 0 {
		a.add("remove every foreign object", (*world).removeForeign)
		return
	}
	a.add(fmt.Sprintf("put a foreign object in the place of %s, with copied labels: %t", k, copied), func(w *world) error {
		return w.obstruct(facade, k, copied)
	})
}

func (a *author) deletePlan(facade key) {
	a.add("delete the Plan of "+facade.String(), func(w *world) error { return w.delete(planOf(facade)) })
}

func (a *author) loseOwnershipMetadata() {
	facade, s := a.child()
	if a.losesPlans {
		a.deletePlan(facade)
		return
	}
	s.shared = false
	k := s.key(facade.name)
	a.add("strip the labels of "+k.String(), func(w *world) error { return w.strip(facade, k) })
}
