package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// ApprovalDigest returns what an Approval of changes has to name. It differs after
// each Approval that is used, so none can be used twice.
func (d *Inventory) ApprovalDigest(basis string, changes []v1alpha1.Change) string {
	return kube.Digest([]any{d.Facade.UID, d.approved.Count, basis, changes})[:24]
}

// Approve records changes as approved. They stay so over the passes that it takes
// to make them.
func (d *Inventory) Approve(by types.UID, basis string, changes []v1alpha1.Change) {
	d.approved = v1alpha1.PlanApproval{
		Count: d.approved.Count + 1, Last: by, Basis: basis, Settled: d.approved.Settled,
		Changes: slices.Concat(d.approved.Changes, changes),
	}
	d.changed = true
}

// ExpireApproved forgets the approved changes, unless they have this basis.
func (d *Inventory) ExpireApproved(basis string) {
	if len(d.approved.Changes) > 0 && d.approved.Basis != basis {
		d.approved.Changes, d.approved.Basis, d.changed = nil, "", true
	}
}

// Approved returns the approved changes of one object.
func (d *Inventory) Approved(ref kube.Ref) []v1alpha1.Change {
	var changes []v1alpha1.Change
	for _, change := range d.approved.Changes {
		if RefOf(change.ObjectReference) == ref {
			changes = append(changes, change)
		}
	}
	return changes
}

// RecordFullyApplied records that all that a basis renders is applied, so that restoring a
// child under it needs no approval.
func (d *Inventory) RecordFullyApplied(basis string) {
	d.changed = d.changed || d.approved.Settled != basis
	d.approved.Settled = basis
}

// IsFullyApplied says whether this is the basis that was last settled.
func (d *Inventory) IsFullyApplied(basis string) bool { return d.approved.Settled == basis }
