package fault

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

// What convergence asks of the stages of one facade.

// stageGap checks that every stage is applied unless an ancestor holds it back, and that the
// statuses name the stages that block. A facade whose pin is refused must report that instead.
func (w *world) stageGap(now state, facade *object, model composition, refused bool) string {
	stages := view{
		name: facade.key.name, uid: facade.uid(), spec: decode[facadeSpec](facade, "spec"), composition: model, source: now[w.script.sourceOf(facade.key)].source(),
	}.render()
	plan := now[planOf(facade.key)]
	status := plan.planStatus()
	ready := facade.ready()
	proven := w.unchangedSinceReady(now, facade)

	var blockers []v1alpha1.StageBlocker
	// holding maps the index of each stage that holds its descendants back to its index in blockers.
	holding := map[int]int{}
	applied := map[string]bool{}
	for i, stage := range stages {
		heldBack := false
		for _, ancestor := range stage.ancestors {
			if at, ok := holding[ancestor]; ok {
				blockers[at].HoldsBack = append(blockers[at].HoldsBack, stage.name)
				heldBack = true
			}
		}
		// A Plan keeps no digest of a child with a Secret's value, so such a child may stay missing.
		if heldBack && (!proven || stage.holdsSecret) {
			continue
		}
		// With unchanged inputs, a repair gives a stage that is held back what an apply would.
		sick, gap := w.objectsGap(now, facade, stage)
		if gap != "" {
			return fmt.Sprintf("%s, in %s (held back: %t); the facade says %q", gap, stage.name, heldBack, ready.Message)
		}
		applied[stage.name] = !heldBack
		if heldBack || !sick {
			continue
		}
		if !letsThrough(now, facade, stage, proven && !w.lostSecretChild(now, stage), status) {
			holding[i] = len(blockers)
		}
		blockers = append(blockers, v1alpha1.StageBlocker{Stage: stage.name})
	}

	if len(blockers) == 0 {
		return cmp.Or(readyGap(now, facade, stages, refused), blockersGap(facade, status, nil, refused), edgesGap(plan, model))
	}
	if ready.Status != metav1.ConditionFalse {
		return fmt.Sprintf("%s is held up, but the facade says %q", blockers[0].Stage, ready.Message)
	}
	return cmp.Or(blockersGap(facade, status, blockers, refused), driftGap(now, facade, plan, applied))
}

// unchangedSinceReady says whether a facade was Ready at the last check of convergence, and has
// had the same inputs and the same Plan ever since.
func (w *world) unchangedSinceReady(now state, facade *object) bool {
	then := w.settled
	if then[facade.key] == nil || !then[facade.key].isReady() || !sameSpec(then[facade.key], facade) {
		return false
	}
	plan := planOf(facade.key)
	composition := w.compositionKey(facade.key.resource)
	source := w.script.sourceOf(facade.key)
	return sameSpec(then[composition], now[composition]) &&
		then[source] != nil && now[source] != nil && then[source].revision() == now[source].revision() &&
		then[plan] != nil && then[plan].uid() == now[plan].uid() && then[plan].move() == now[plan].move()
}

// lostSecretChild says whether a child with a Secret's value has been created again since the last
// check. Nothing proves that it has the value that it had, so the gate OnChange closes.
func (w *world) lostSecretChild(now state, stage wantedStage) bool {
	return stage.holdsSecret && slices.ContainsFunc(slices.Collect(maps.Keys(stage.objects)), func(k key) bool {
		return w.settled[k] == nil || w.settled[k].uid() != now[k].uid()
	})
}

// objectsGap checks that a stage's objects are as wanted, unless something is in their way.
// sick says that the stage cannot be healthy.
func (w *world) objectsGap(now state, facade *object, stage wantedStage) (sick bool, gap string) {
	sick = stage.waits
	for k, wanted := range stage.objects {
		child := now[k]
		switch {
		case child == nil:
			return false, fmt.Sprintf("%s is missing", k)
		case child.owner() != facade.uid(), child.deleting():
			sick = true
		case child.payload() != wanted, child.GetLabels()[memberLabel] == "", child.shard() != facade.shard():
			return false, fmt.Sprintf("%s has %+v and the labels %v, want %+v", k, child.payload(), child.GetLabels(), wanted)
		case k.resource == gates && w.gateStatus(child) != metav1.ConditionTrue:
			sick = true
		}
	}
	return sick, ""
}

// letsThrough says whether the descendants of a sick stage go on. They must if its gate is
// OnChange, it is proven to have been healthy with these objects, and only their health is
// wrong. Otherwise that depends on what the controller happened to see, so the Plan is believed,
// and the invariant "stage order" judges the applies that follow.
func letsThrough(now state, facade *object, stage wantedStage, proven bool, status v1alpha1.PlanStatus) bool {
	if !stage.onChange || stage.waits {
		return false
	}
	obstructed := slices.ContainsFunc(slices.Collect(maps.Keys(stage.objects)), func(k key) bool {
		return now[k].owner() != facade.uid() || now[k].deleting()
	})
	if proven && !obstructed {
		return true
	}
	return !slices.ContainsFunc(status.Blockers, func(b v1alpha1.StageBlocker) bool { return b.Stage == stage.name && len(b.HoldsBack) > 0 })
}

// readyGap checks that a facade whose stages are all healthy is pruned and Ready.
func readyGap(now state, facade *object, stages []wantedStage, refused bool) string {
	for _, child := range now.children(facade.uid()) {
		if find(stages, child.key) < 0 && !child.deleting() {
			return fmt.Sprintf("%s is not pruned; the facade says %q", child.key, facade.ready().Message)
		}
	}
	if !facade.isReady() && !refused {
		return fmt.Sprintf("all is healthy, but it says %q", facade.ready().Message)
	}
	return ""
}

// blockersGap checks that a Plan's status names exactly the stages that block, and those that
// they hold back, and that the Plan and the facade name the first.
func blockersGap(facade *object, status v1alpha1.PlanStatus, blockers []v1alpha1.StageBlocker, refused bool) string {
	wanted := blockersIn(v1alpha1.PlanStatus{Blockers: blockers})
	if !slices.Equal(blockersIn(status), wanted) {
		return fmt.Sprintf("its Plan has the blockers %v, want %v; the facade says %q", blockersIn(status), wanted, facade.ready().Message)
	}
	first := ""
	if len(blockers) > 0 {
		first = blockers[0].Stage
	}
	shown := decode[string](facade, "status", "composition", "stage")
	if !refused && (status.Stage != first || shown != first) {
		return fmt.Sprintf("the first stage that blocks is %q, but its Plan names %q and its status %q", first, status.Stage, shown)
	}
	return ""
}

// blockersIn writes each blocker of a status with the stages that it holds back.
func blockersIn(status v1alpha1.PlanStatus) []string {
	var blockers []string
	for _, blocker := range status.Blockers {
		blockers = append(blockers, fmt.Sprint(blocker.Stage, blocker.HoldsBack))
	}
	return blockers
}

// edgesGap checks that, once all stages have completed, the inventory has the model's edges and
// no others.
func edgesGap(plan *object, model composition) string {
	stages := plan.stages()
	for i, late := range stages {
		for _, early := range stages[:i] {
			declared := model.index(early.Name) >= 0 && model.index(late.Name) >= 0
			if declared && stages.dependsOn(late.Name, early.Name) != model.dependsOn(late.Name, early.Name) {
				return fmt.Sprintf("its inventory and its revision disagree on whether %s depends on %s", late.Name, early.Name)
			}
		}
	}
	return ""
}

// driftGap checks the children of the stages that are not applied. The Plan's status must show
// each that stays missing or edited as such, and no intact one.
func driftGap(now state, facade, plan *object, applied map[string]bool) string {
	status := plan.planStatus()
	for _, stage := range plan.stages() {
		if applied[stage.Name] {
			continue
		}
		for _, shown := range status.Stages[stage.Name].LastApplied {
			k := keyOf(shown.ObjectReference)
			child := now[k]
			var wanted v1alpha1.Drift
			switch {
			case shown.UID == "": // it was never applied
				continue
			case child == nil:
				wanted = v1alpha1.DriftMissing
			case child.owner() != facade.uid(), child.deleting(), child.GetLabels()[memberLabel] == "":
				continue
			case child.payload().Text == driftedText:
				wanted = v1alpha1.DriftEdited
			}
			if shown.Drift != wanted {
				return fmt.Sprintf("%s of %s, which is not applied, is shown with the drift %q, want %q", k, stage.Name, shown.Drift, wanted)
			}
		}
	}
	return ""
}

// teardownGap checks that a teardown has gone as far as the inventory's edges let it, in every
// branch, and that the Plan names the stages at which it waits.
func teardownGap(now state, facade, plan *object) string {
	stages := plan.stages()
	var remaining, wanted []string
	for _, stage := range slices.Backward(stages) {
		var children []*object
		for _, entry := range stage.Objects {
			child := now[keyOf(entry.ObjectReference)]
			if child.owner() == facade.uid() {
				children = append(children, child)
			}
		}
		switch {
		case slices.ContainsFunc(remaining, func(late string) bool { return stages.dependsOn(late, stage.Name) }):
		case len(children) == 0:
			continue
		case !slices.ContainsFunc(children, (*object).deleting):
			return fmt.Sprintf("it is deleted and nothing depends on %s, but %s stays", stage.Name, children[0].key)
		default:
			wanted = append(wanted, stage.Name)
		}
		remaining = append(remaining, stage.Name)
	}
	var shown []string
	for _, blocker := range plan.planStatus().Blockers {
		shown = append(shown, blocker.Stage)
	}
	if !slices.Equal(shown, wanted) {
		return fmt.Sprintf("its deletion waits at %v, but its Plan has the blockers %v", wanted, shown)
	}
	return ""
}

// countBlockers tallies what the Plans of a settled cluster show, which has just been checked.
func (w *world) countBlockers(now state) {
	for _, plan := range now.of(plans) {
		status := plan.planStatus()
		for _, blocker := range status.Blockers {
			w.tally.add("blockers checked")
			if len(blocker.HoldsBack) > 0 {
				w.tally.add("blockers that hold stages back")
			}
		}
		for _, stage := range status.Stages {
			for _, child := range stage.LastApplied {
				if child.Drift != "" {
					w.tally.add("drifts checked")
				}
			}
		}
	}
}
