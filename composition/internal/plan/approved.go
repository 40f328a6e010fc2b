package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// A basis is a digest of the inputs that a facade is rendered from.

// ApprovalDigest returns what an Approval of changes has to name. It differs after
// each Approval that is used, so none can be used twice.
func (inv *Inventory) ApprovalDigest(basis string, changes []v1alpha1.Change) string {
	return kube.Digest([]any{inv.Facade.UID, inv.approved.Count, basis, changes})[:24]
}

// Approve records changes as approved. They stay so over the reconciles that it takes
// to make them.
func (inv *Inventory) Approve(by types.UID, basis string, changes []v1alpha1.Change) {
	inv.approved = v1alpha1.PlanApproval{
		Count: inv.approved.Count + 1, Last: by, Basis: basis, Settled: inv.approved.Settled,
		Changes: slices.Concat(inv.approved.Changes, changes),
	}
	inv.changed = true
}

// ExpireApproved forgets the approved changes, unless they have this basis.
func (inv *Inventory) ExpireApproved(basis string) {
	if len(inv.approved.Changes) > 0 && inv.approved.Basis != basis {
		inv.approved.Changes = nil
		inv.approved.Basis = ""
		inv.changed = true
	}
}

// Approved returns the approved changes of one object.
func (inv *Inventory) Approved(ref kube.Ref) []v1alpha1.Change {
	var changes []v1alpha1.Change
	for _, change := range inv.approved.Changes {
		if RefOf(change.ObjectReference) == ref {
			changes = append(changes, change)
		}
	}
	return changes
}

// RecordFullyApplied records that all that a basis renders is applied, so that restoring a
// child under it needs no approval.
func (inv *Inventory) RecordFullyApplied(basis string) {
	inv.changed = inv.changed || inv.approved.Settled != basis
	inv.approved.Settled = basis
}

// IsFullyApplied says whether this is the basis that RecordFullyApplied was last given.
func (inv *Inventory) IsFullyApplied(basis string) bool { return inv.approved.Settled == basis }
