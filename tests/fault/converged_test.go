package fault

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

// gaps lists where the cluster differs from what the model says it must come to.
func (w *world) gaps(now state) (gaps []string) {
	for _, kind := range facadeKinds {
		switch c := now.composition(kind); {
		case c != nil && c.deleting() && len(now.of(kind)) == 0:
			gaps = append(gaps, fmt.Sprintf("%s is deleted and has no facades, but stays", c.key))
		case c != nil && !c.deleting() && !c.isReady():
			gaps = append(gaps, fmt.Sprintf("%s is not Ready: %q", c.key, c.ready().Message))
		}
	}
	for _, k := range facades {
		var gap string
		switch facade := now[k]; {
		case facade == nil && now[planOf(k)] != nil:
			gap = "it is gone, but its Plan stays"
		case facade == nil:
		case facade.deleting():
			gap = deletionGap(now, facade)
		case now.composition(k.resource) != nil:
			gap = w.stageGap(now, facade)
		}
		if gap != "" {
			gaps = append(gaps, fmt.Sprintf("%s: %s", k, gap))
		}
	}
	return gaps
}

// deletionGap allows a deleted facade to stay only for a child that the test holds.
func deletionGap(now state, facade *object) string {
	if !slices.ContainsFunc(now.children(facade.uid()), (*object).deleting) {
		return fmt.Sprintf("it is deleted and no child holds it, but it stays: %q", facade.ready().Message)
	}
	if ready := facade.ready(); ready.Reason != v1alpha1.ReasonDeletionBlocked {
		return fmt.Sprintf("a child holds its deletion, but it says %q", ready.Message)
	}
	return ""
}

// stageGap wants every stage applied, up to the first that something holds up, and
// a status that says which that is.
func (w *world) stageGap(now state, facade *object) string {
	if plan := now[planOf(facade.key)]; plan == nil || plan.deleting() {
		return "it has no Plan, or one that is being deleted"
	}
	stages := view{
		name: facade.key.name, uid: facade.uid(), spec: decode[facadeSpec](facade, "spec"),
		composition: now.composition(facade.key.resource).modelIn(w.script.versions), source: now[sourceOf(facade.key)].source(),
	}.render()
	ready, at := facade.ready(), decode[string](facade, "status", "composition", "stage")
	for _, stage := range stages {
		heldUp := stage.waits
		for k, wanted := range stage.objects {
			switch child := now[k]; {
			case child == nil:
				return fmt.Sprintf("%s is missing; the facade says %q", k, ready.Message)
			case child.owner() != facade.uid(), child.deleting():
				heldUp = true
			case child.payload() != wanted, child.GetLabels()[memberLabel] == "":
				return fmt.Sprintf("%s has %+v and the labels %v, want %+v; the facade says %q", k, child.payload(), child.GetLabels(), wanted, ready.Message)
			case w.closed[k]:
				heldUp = true
			}
		}
		if heldUp && (ready.Status != metav1.ConditionFalse || at != stage.name) {
			return fmt.Sprintf("%s is held up, but the facade says %q", stage.name, ready.Message)
		} else if heldUp {
			return ""
		}
	}
	for _, child := range now.children(facade.uid()) {
		if find(stages, child.key) < 0 && !child.deleting() {
			return fmt.Sprintf("%s is not pruned; the facade says %q", child.key, ready.Message)
		}
	}
	if !facade.isReady() {
		return fmt.Sprintf("all is healthy, but it says %q", ready.Message)
	}
	return ""
}
