package fault

import (
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
)

// gaps lists where the cluster differs from the final state that the model expects.
func (w *world) gaps(now state) (gaps []string) {
	for _, kind := range facadeKinds {
		if gap := w.compositionGap(now, kind); gap != "" {
			gaps = append(gaps, gap)
		}
	}
	for _, k := range w.script.facades {
		if gap := w.gapOf(now, k); gap != "" {
			gaps = append(gaps, fmt.Sprintf("%s: %s", k, gap))
		}
	}
	return gaps
}

// compositionGap says how the Composition of a kind and its revisions differ from the final
// state, or is "".
func (w *world) compositionGap(now state, kind resource) string {
	switch c := now.composition(kind); {
	case c != nil && c.deleting() && len(now.of(kind)) == 0:
		return fmt.Sprintf("%s is deleted and has no facades, but stays", c.key)
	case c != nil && !c.deleting() && !c.isReady():
		return fmt.Sprintf("%s is not Ready: %q", c.key, c.ready().Message)
	}
	return w.revisionGap(now, kind)
}

// gapOf says how a facade, its Plan and its children differ from the final state, or is "".
func (w *world) gapOf(now state, k key) string {
	switch facade, plan := now[k], now[planOf(k)]; {
	case facade == nil && plan != nil:
		return "it is gone, but its Plan stays"
	case facade == nil:
		return ""
	case plan != nil && plan.shard() != facade.shard():
		return fmt.Sprintf("it is in the shard %q, but its Plan in %q", facade.shard(), plan.shard())
	case facade.deleting():
		return deletionGap(now, facade)
	case now.composition(k.resource) != nil:
		return w.facadeGap(now, facade)
	}
	return ""
}

// deletionGap allows a deleted facade to stay only for a child that the test holds.
func deletionGap(now state, facade *object) string {
	if !slices.ContainsFunc(now.children(facade.uid()), (*object).deleting) {
		return fmt.Sprintf("it is deleted and no child holds it, but it stays: %q", facade.ready().Message)
	}
	if ready := facade.ready(); ready.Reason != v1alpha1.ReasonDeletionBlocked {
		return fmt.Sprintf("a child holds its deletion, but it says %q", ready.Message)
	}
	if now[planOf(facade.key)] == nil {
		return ""
	}
	return teardownGap(now, facade, now[planOf(facade.key)])
}

// revisionGap checks that the Composition's content is the current revision, that its
// rollout has ended, and that there are no more revisions than the limit and the facades
// explain.
func (w *world) revisionGap(now state, kind resource) string {
	composition, c := now.composition(kind), w.catalogIn(now, kind)
	current := now[key{revisions, c.current().name}]
	switch {
	case composition == nil && current == nil:
		return ""
	case composition == nil:
		return fmt.Sprintf("%s has outlived its Composition", current.key)
	case current == nil || current.stagesText() != composition.stagesText():
		return fmt.Sprintf("the content of %s is not the current revision", composition.key)
	}
	used := map[string]bool{c.stable(): true}
	for _, facade := range now.of(kind) {
		move, shown := now[planOf(facade.key)].move(), facade.progress()
		used[facade.pin()], used[move.Desired], used[shown.Desired], used[shown.Installed] = true, true, true, true
		used[move.From] = used[move.From] || facade.deleting() || c.get(move.Desired).Phase != v1alpha1.RolloutComplete
	}
	for i, r := range c.revisions {
		if i > w.script.historyLimit && !used[r.name] {
			return fmt.Sprintf("the revision %s is beyond the limit and not in use, but stays", r.name)
		}
	}
	if w.script.rollout == nil {
		return ""
	}
	return w.rolloutGap(now, composition, c.current())
}

// rolloutGap checks that a rollout is complete, or that a failed facade has stopped it as
// its policy says.
func (w *world) rolloutGap(now state, composition *object, current revision) string {
	wanted := v1alpha1.RolloutComplete
	if len(current.Failures) > 0 {
		wanted = v1alpha1.RolloutHalted
		if w.script.rollout.onFailure == v1alpha1.OnFailureRollback {
			wanted = v1alpha1.RolloutRolledBack
		}
	}
	if shown := decode[v1alpha1.RolloutStatus](composition, "status", "rollout"); current.Phase != wanted || shown.Phase != wanted || len(shown.Failures) != len(current.Failures) {
		return fmt.Sprintf("the rollout of %s is %s with the failures %v, and the Composition says %+v", current.name, current.Phase, current.Failures, shown)
	}
	for _, facade := range now.of(composition.facadeKind()) {
		follows := !facade.deleting() && facade.pin() == ""
		if wanted == v1alpha1.RolloutHalted && follows && current.blames(facade.key.name) && now[planOf(facade.key)].readyOn(current.name) {
			return fmt.Sprintf("%s is Ready on %s, but still halts its rollout", facade.key, current.name)
		}
	}
	return ""
}

// facadeGap checks that a facade is on the expected revision, and has got as far as it
// can.
func (w *world) facadeGap(now state, facade *object) string {
	plan, c := now[planOf(facade.key)], w.catalogIn(now, facade.key.resource)
	if plan == nil || plan.deleting() {
		return "it has no Plan, or one that is being deleted"
	}
	due, shown := c.due(facade, plan.move()), facade.progress()
	refused := facade.pin() != "" && facade.pin() != due
	switch ready := facade.ready(); {
	case refused != (ready.Reason == v1alpha1.ReasonRevisionUnavailable):
		return fmt.Sprintf("it is pinned to %q and is to run %q, but says %q", facade.pin(), due, ready.Message)
	case due == "" && refused:
		return ""
	case due == "", plan.move().Desired != due, shown.Desired != due, facade.isReady() && shown.Installed != due:
		return fmt.Sprintf("it is to run %q, but its Plan has %+v and its status %+v", due, plan.move(), shown)
	}
	return w.stageGap(now, facade, w.script.models[now[key{revisions, due}].stagesText()], refused)
}
