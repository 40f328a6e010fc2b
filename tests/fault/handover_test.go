package fault

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
)

// The scripts in which one object moves from facade to facade, and the last of them is backed up and
// deleted. Each change is made with a kill of the controller in waiting.

var moveSeeds = flag.Uint64("moves", 2, "how many seeds to play with moves and onDelete stages")

var (
	movedData = key{configMaps, "data"}
	giver     = key{apps, "a"}
	taker     = key{apps, "b"}
	// places are where an App may have the data: itself, or a Site of one of its stages.
	places = []string{"self", "early", "same", "late"}
)

const dataTemplate = `
{%% if %s %%}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: data}, data: {owner: anyone, text: rows} }
{%% endif %%}
`

// part writes a Site, which has the data if the App's spec says so. The one of the App's own stage
// exists only then.
func part(place string) string {
	site := fmt.Sprintf("\n---\n{apiVersion: %s, kind: Site, metadata: {name: '{{ facade.metadata.name }}-%s'}, spec: {has: {{ (facade.spec.at == '%[2]s') | tojson }} } }\n", testGroup, place)
	if place == "same" {
		return "{% if facade.spec.at == 'same' %}" + site + "{% endif %}"
	}
	return site
}

func ownChild(kind resource, suffix string) string {
	return fmt.Sprintf("\n---\n{apiVersion: %s, kind: %s, metadata: {name: '{{ facade.metadata.name }}-%s'}, %s: {owner: '{{ facade.metadata.uid }}', text: own} }\n",
		kind.GroupVersion(), kind.kind, suffix, kind.content())
}

func movingSpec(kind resource) map[string]any {
	stage := func(name, template string) map[string]string {
		return map[string]string{"name": name, "template": template}
	}
	spec := map[string]any{"inputAPIGroup": kind.GroupResource().String()}
	if kind == sites {
		spec["expanders"] = []any{stage("data", fmt.Sprintf(dataTemplate, "facade.spec.has"))}
		return spec
	}
	spec["expanders"] = []any{
		stage("first", ownChild(configMaps, "own")+part("early")),
		stage("second", fmt.Sprintf(dataTemplate, "facade.spec.at == 'self'")+part("same")),
		stage("third", part("late")),
	}
	spec["onDelete"] = []any{stage("backup", ownChild(gates, "backup")), stage("report", ownChild(gates, "report"))}
	return spec
}

func TestMoves(t *testing.T) {
	if *moveSeeds < 1 || *breakWhat != "" {
		t.Skip("-moves is 0, or -break is set")
	}
	r := newRig(t)
	forEachSeed(t.Context(), *moveSeeds, func(seed uint64) {
		runSeed(t, seed, "-run TestMoves -moves=1 -repeat=12", func(ctx context.Context, dir string) error { return r.playMoves(ctx, seed, dir) })
	})
	t.Log(r.tally)
}

func (r *rig) playMoves(ctx context.Context, seed uint64, dir string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := r.newWorld(ctx, seed, dir)
	w.script = script{sharded: true, kinds: facadeKinds, versions: w.script.versions}
	w.faults.quoting = false
	if err := w.open(); err != nil {
		return fmt.Errorf("setting the seed up: %w", err)
	}
	failure := errors.Join(mover{w, rand.New(rand.NewPCG(seed, 2))}.perform(), w.stopController())
	if err := w.completeHistory(); err != nil {
		return errors.Join(failure, err)
	}
	changes := w.history.ordered()
	return errors.Join(checkMoves(changes), failure, w.saveLogs(changes), w.tidy())
}

// mover plays one script.
type mover struct {
	*world

	random *rand.Rand
}

func (m mover) perform() error {
	for _, kind := range facadeKinds {
		err := m.put(m.compositionKey(kind), func(o *object) {
			o.SetLabels(map[string]string{seedLabel: m.namespace})
			o.set("spec", movingSpec(kind))
		})
		if err != nil {
			return err
		}
	}
	shards := m.script.shards()
	first := m.random.IntN(len(shards))
	moveWithin := func(facade key, shard string) func() error {
		return func() error {
			return m.step("place the data of "+facade.String(), isReady(facade), func() error { return m.place(facade, shard, "") })
		}
	}
	steps := []func() error{
		moveWithin(giver, shards[first]), moveWithin(giver, shards[first]), moveWithin(giver, shards[first]),
		func() error { return m.handOver(shards[1-first]) },
		moveWithin(taker, shards[1-first]),
		func() error {
			return m.step("delete the taker", isGone(taker), func() error { return m.delete(taker) })
		},
	}
	for _, kind := range facadeKinds {
		composition := m.compositionKey(kind)
		steps = append(steps, func() error {
			return m.step("delete "+composition.String(), isGone(composition), func() error { return m.delete(composition) })
		})
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// place creates or edits an App, and has it keep the data in another place.
func (m mover) place(facade key, shard, takeFrom string) error {
	choice := m.random.IntN(len(places) - 1)
	return m.put(facade, func(o *object) {
		others := slices.DeleteFunc(slices.Clone(places), func(place string) bool { return place == decode[string](o, "spec", "at") })
		o.set("spec", map[string]string{"at": others[choice]})
		o.setShard(shard)
		if takeFrom != "" {
			o.SetAnnotations(map[string]string{v1alpha1.AnnotationTakeFrom: takeFrom})
		}
	})
}

// handOver makes the three changes of a rename in any order that has the giver's annotation before
// its deletion, without waiting in between, as GitOps does.
func (m mover) handOver(shard string) error {
	name := func(facade key) string { return apps.kind + "." + apps.Group + "/" + facade.name }
	changes := []func() error{
		func() error { return m.annotate(giver, v1alpha1.AnnotationHandOverTo, name(taker)) },
		func() error { return m.delete(giver) },
	}
	changes = slices.Insert(changes, m.random.IntN(3), func() error { return m.place(taker, shard, name(giver)) })
	return m.step("hand the data over", func(now state) bool { return isGone(giver)(now) && isReady(taker)(now) }, changes...)
}

func isReady(facade key) func(state) bool {
	return func(now state) bool { return now[facade] != nil && now[facade].isReady() }
}

func isGone(k key) func(state) bool { return func(now state) bool { return now[k] == nil } }

// step makes some changes, and waits until they have had their effect. The controller may be killed twice.
func (m mover) step(text string, done func(state) bool, changes ...func() error) error {
	var crashes []crash
	for range 2 {
		target := []string{"child", "Plan", "Plan", "facade"}[m.random.IntN(4)]
		crashes = append(crashes, crash{target: target, skip: m.random.IntN(map[string]int{"child": 3, "Plan": 8, "facade": 3}[target]), after: m.random.IntN(2) == 0})
	}
	m.journal.printf("step: %s; %v", text, crashes)
	if err := m.revive(true); err != nil {
		return err
	}
	m.faults.arm(crashes[0])
	for _, change := range changes {
		if err := change(); err != nil {
			return err
		}
	}
	err := m.pollPatiently(pollInterval, func() (bool, error) {
		if m.anyDown() && len(crashes) > 1 {
			crashes = crashes[1:]
			m.faults.arm(crashes[0])
		}
		return done(m.history.now()), errors.Join(m.revive(true), m.simulateControllers())
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return violation{converged, "the step does not end: " + text}
	}
	return err
}

// checkMoves checks a whole history.
func checkMoves(changes []change) error {
	now := state{}
	uids := map[key]string{}
	// healthy holds the objects of the onDelete stages that have been so.
	healthy := map[key]bool{}
	backup, report := key{gates, taker.name + "-backup"}, key{gates, taker.name + "-report"}
	var takerIsDeleted bool
	for _, c := range changes {
		now.apply(c)
		fails := func(broken invariant, problem string) error {
			return violation{broken, fmt.Sprintf("at revision %d, %s %s", c.revision(), c.key, problem)}
		}
		isChild := c.owner() != "" || c.key.resource == sites && c.key.name != lastName
		goes := c.gone || c.deleting()
		first, known := uids[c.key]
		switch {
		case c.key == movedData && goes && !takerIsDeleted:
			return fails(movedWhole, "is deleted")
		case c.key.resource == gates && strings.HasPrefix(c.key.name, giver.name+"-"):
			return fails(backedUp, "is made for a facade whose data has moved")
		case c.key.resource == gates && known && first != c.uid():
			return fails(backedUp, "is made a second time")
		case c.key == report && !healthy[backup]:
			return fails(backedUp, "is made before the backup is complete")
		case isChild && goes && takerIsDeleted && !healthy[report] && c.key.name != taker.name+"-same":
			// That one Site may still be on its way out after the last move.
			return fails(backedUp, "goes before the onDelete stages are complete")
		}
		uids[c.key] = c.uid()
		healthy[c.key] = healthy[c.key] || c.key.resource == gates && c.isReady()
		takerIsDeleted = takerIsDeleted || c.key == taker && goes
		if unlisted := now.all(now.isUnlisted); len(unlisted) > 0 {
			return fails(inventoried, "leaves "+unlisted[0].key.String()+" in no inventory")
		}
	}
	return nil
}

// isUnlisted says whether an object is a child that no Plan lists.
func (s state) isUnlisted(o *object) bool {
	if o.GetLabels()[memberLabel] == "" {
		return false
	}
	return !slices.ContainsFunc(s.of(plans), func(plan *object) bool { _, listed := plan.inventory(); return listed[o.key] })
}
