package plan

import (
	"slices"
	"unique"

	"github.com/segue-project/segue/api/v1alpha1"
)

// Compact has a Plan that has just been decoded take less memory, for a cache of thousands. It
// shares the strings that other Plans have too, and drops the spare room of its lists.
func Compact(stored *v1alpha1.Plan) {
	share(&stored.APIVersion, &stored.Kind, &stored.Namespace, &stored.Status.DesiredRevision, &stored.Status.InstalledRevision)
	for key, value := range stored.Annotations {
		share(&key, &value)
		stored.Annotations[key] = value
	}
	stored.Status.Conditions = slices.Clone(stored.Status.Conditions)
	for i := range stored.Status.Conditions {
		condition := &stored.Status.Conditions[i]
		share(&condition.Type, &condition.Reason, &condition.Message)
	}
	for name, stage := range stored.Status.Stages {
		stage.LastApplied = slices.Clone(stage.LastApplied)
		for i := range stage.LastApplied {
			shareReference(&stage.LastApplied[i].ObjectReference)
			share(&stage.LastApplied[i].Status)
		}
		stored.Status.Stages[name] = stage
	}
	if stored.Inventory == nil {
		return
	}
	stored.Inventory.Stages = slices.Clone(stored.Inventory.Stages)
	for i := range stored.Inventory.Stages {
		stage := &stored.Inventory.Stages[i]
		stage.Objects = slices.Clone(stage.Objects)
		for j := range stage.Objects {
			shareReference(&stage.Objects[j].ObjectReference)
		}
	}
}

func shareReference(r *v1alpha1.ObjectReference) { share(&r.Group, &r.Version, &r.Kind, &r.Namespace) }

func share(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}
