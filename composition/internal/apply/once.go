package apply

import (
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// missingMarks returns the metadata that a child which is applied once lacks.
// Its content is never updated, but Segue's own marks must stay true, and a
// wish to keep it must reach it.
func (c child) missingMarks(live *kube.Object) map[string]any {
	missing := map[string]any{}
	if live.Label(plan.MemberLabel) != c.owner.setID || live.Label(v1alpha1.LabelStage) != c.stage || !c.owner.shard.Matches(live) {
		labels := c.owner.shard.Patch()
		labels[plan.MemberLabel], labels[v1alpha1.LabelStage] = c.owner.setID, c.stage
		missing["labels"] = labels
	}
	annotations := map[string]any{}
	if live.Annotation(v1alpha1.AnnotationOwner) != c.owner.name {
		annotations[v1alpha1.AnnotationOwner] = c.owner.name
	}
	if c.owner.takenOver && live.Annotation(v1alpha1.AnnotationTakenOver) == "" {
		annotations[v1alpha1.AnnotationTakenOver] = "true"
	}
	if c.object.Policy.Keep && !manifest.Kept(live) {
		annotations[v1alpha1.AnnotationOnDelete] = manifest.Keep
	}
	if len(annotations) > 0 {
		missing["annotations"] = annotations
	}
	others, had := c.owner.otherOwners(live)
	switch wanted := c.owner.referenceFor(c.object); {
	case wanted == nil && had:
		missing["ownerReferences"] = others
	case wanted != nil && !slices.Contains(live.GetOwnerReferences(), *wanted):
		missing["ownerReferences"] = append(others, *wanted)
	}
	return missing
}
