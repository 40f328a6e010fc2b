package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// OnDelete returns how far the onDelete stages have come. It has no stages if none are due.
func (inv *Inventory) OnDelete() v1alpha1.OnDeleteProgress { return inv.onDelete }

// IsOnDeleteDue says whether stages or hooks have to run before any child may go.
func (inv *Inventory) IsOnDeleteDue() bool {
	hasHooks := slices.ContainsFunc(inv.order, func(stage string) bool { return inv.HooksAreDue(stage, manifest.PreDelete) })
	return hasHooks || len(inv.onDelete.Stages) > 0 && !inv.onDelete.Finished
}

// DeclareOnDelete gives the onDelete stages of a facade that is not being deleted. They become
// due with its first object, and stay so when its objects are pruned.
func (inv *Inventory) DeclareOnDelete(stages []string) {
	if len(inv.entries) > 0 || len(inv.onDelete.Stages) > 0 {
		inv.setOnDelete(v1alpha1.OnDeleteProgress{Stages: stages})
	}
}

// BeginOnDelete gives the onDelete stages that are about to run. Those of an earlier revision stay
// in the list if they have run, since their objects are no ordinary children.
func (inv *Inventory) BeginOnDelete(stages []string) {
	next := inv.onDelete
	next.Stages = slices.DeleteFunc(slices.Clone(next.Stages), func(name string) bool {
		return slices.Contains(stages, name) || !slices.Contains(inv.order, name)
	})
	next.Stages = append(next.Stages, stages...)
	inv.setOnDelete(next)
}

// CompleteOnDelete records that an onDelete stage has been healthy.
func (inv *Inventory) CompleteOnDelete(stage string) {
	next := inv.onDelete
	next.Completed = append(slices.Clip(next.Completed), stage)
	inv.setOnDelete(next)
}

// FinishOnDelete records that the children may go.
func (inv *Inventory) FinishOnDelete() {
	next := inv.onDelete
	next.Finished = true
	inv.setOnDelete(next)
	inv.FinishHooks(manifest.PreDelete, inv.order...)
}

func (inv *Inventory) setOnDelete(next v1alpha1.OnDeleteProgress) {
	inv.changed = inv.changed || !equality.Semantic.DeepEqual(next, inv.onDelete)
	inv.onDelete = next
}
