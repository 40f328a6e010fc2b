package diff

import (
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// A run takes an unhealthy child to be healthy, so that it shows the end state. This file
// decides which of those children a real apply of the changes would have to wait for.

// reportUnhealthy reports a wait for each unhealthy child whose stage holds up a change.
func (r *run) reportUnhealthy() {
	for _, stage := range r.stages {
		if len(stage.unhealthy) == 0 || r.gateStaysOpen(stage) || !r.holdsUpChanges(stage) {
			continue
		}
		for _, message := range stage.unhealthy {
			r.wait(stage.Name, message)
		}
	}
}

// gateStaysOpen says whether a stage has the gate OnChange, and has been healthy with the
// manifests that the run renders. The run's inventory has the digest of those, because the
// run takes the stage to be healthy. The digest hides a change of a Secret's value.
func (r *run) gateStaysOpen(stage *stageRun) bool {
	stored := r.input.stored
	if stage.Gate != v1alpha1.GateOnChange || stage.manifestChanges || stored == nil || stored.Inventory == nil {
		return false
	}
	return slices.ContainsFunc(stored.Inventory.Stages, func(recorded v1alpha1.InventoryStage) bool {
		return recorded.Name == stage.Name && recorded.HealthyWith != "" && recorded.HealthyWith == r.Set.Inventory.HealthyWith(stage.Name)
	})
}

// holdsUpChanges says whether one of the run's changes, certain or not, can happen only
// after a stage has passed its gate.
func (r *run) holdsUpChanges(stage *stageRun) bool {
	heldBack := map[string]bool{}
	// No stage prunes while one that is held back reads a value that may still change, since
	// that one might render the object.
	allPrunesWait := false
	for _, other := range r.stages {
		if !slices.Contains(other.Ancestors, stage.Name) {
			continue
		}
		if other.unknown != "" && !other.Description.ValuesOnly {
			return true
		}
		heldBack[other.Name] = true
		allPrunesWait = allPrunesWait || other.readsPending
	}
	return slices.ContainsFunc(r.changes, func(c *change) bool {
		if c.after != nil {
			return heldBack[c.Stage]
		}
		// The objects of a removed stage, Namespaces and CRDs are pruned after every stage.
		prunedLast := r.stage(c.Stage) == nil || manifest.RankOf(kube.Ref(c.Ref)).HoldsObjects()
		return heldBack[c.Stage] || c.Stage == stage.Name || prunedLast || allPrunesWait
	})
}

// changesReach says whether the run's changes may alter a stage that has stopped, or one that
// it holds back. Otherwise that branch stays where it is now.
func (r *run) changesReach(stopped *stageRun) bool {
	if r.input.moved || stopped.unknown != "" || stopped.readsPending {
		return true
	}
	upstream := []string{stopped.Name}
	for _, stage := range r.stages {
		if stage == stopped || slices.Contains(stage.result.BlockedBy, stopped.Name) {
			upstream = append(upstream, stage.Ancestors...)
		}
	}
	for _, e := range r.effects.own {
		if e.changed && e.stage != nil && slices.Contains(upstream, e.stage.Name) {
			return true
		}
	}
	return false
}
