package apply

import (
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// DeleteMode is why objects are removed.
type DeleteMode int

// The delete modes.
const (
	// Prune deletes objects of a facade that stays.
	Prune DeleteMode = iota
	// Release takes the ownership metadata off objects of a facade that stays.
	Release
	// Delete deletes the objects of a facade that is being deleted.
	Delete
	// Orphan releases the objects of a facade that is being deleted.
	Orphan
)

func (m DeleteMode) releases() bool { return m == Release || m == Orphan }

func (m DeleteMode) deletesFacade() bool { return m == Delete || m == Orphan }

// RemovalPolicy says why an object is removed, and what has been approved.
type RemovalPolicy struct {
	Mode DeleteMode
	// Replacing says that the object is pruned in order to be created again.
	Replacing bool
	// Approval is the Composition's approval policy, and Approved lists the changes of this
	// object that an Approval has covered.
	Approval v1alpha1.ApprovalPolicy
	Approved []v1alpha1.Change
}

// Contents is what is known of the objects that a Namespace or a CRD would take with it.
// The zero value knows nothing, and is right for any other kind.
type Contents struct {
	// HoldsFacade says that the facade or its Plan is among them.
	HoldsFacade bool
	// Listed says that the server has been asked for the others.
	Listed bool
	// Protected is one of them that must stay, or nil.
	Protected *ProtectedObject
}

// RemovalStep is what is to be done with an object that is no longer wanted.
type RemovalStep string

// The removal steps.
const (
	// RemovalGone means that the facade has no such object: there is none, or it is someone
	// else's and is left alone.
	RemovalGone RemovalStep = "Gone"
	// RemovalRelease leaves the object, and takes the ownership metadata off it.
	RemovalRelease RemovalStep = "Release"
	// RemovalWait means that the object is being deleted already.
	RemovalWait RemovalStep = "Wait"
	// RemovalProtected means that the object has the label that refuses its deletion.
	RemovalProtected RemovalStep = "Protected"
	// RemovalListContents means that the decision needs a look inside a Namespace or a CRD.
	RemovalListContents RemovalStep = "ListContents"
	// RemovalNeedsApproval means that the object would be deleted, but no Approval covers that.
	RemovalNeedsApproval RemovalStep = "NeedsApproval"
	// RemovalDelete deletes the object.
	RemovalDelete RemovalStep = "Delete"
)

// RemovalDecision says what becomes of one object that is no longer wanted.
type RemovalDecision struct {
	Step RemovalStep
	// Reason says why the object is released.
	Reason string
	// ForOtherPlan says that it is released because it holds another facade's Plan or child.
	ForOtherPlan bool
}

const asksToBeKept = "it asks to be kept"

// DecideRemoval says what has to be done to take an object out of the inventory. live is nil
// if the server has no such object. DecideRemoval makes no request.
func DecideRemoval(live *kube.Object, entry plan.Entry, owner Owner, policy RemovalPolicy, contents Contents) RemovalDecision {
	switch {
	case live == nil || !owner.Owns(live, entry):
		return RemovalDecision{Step: RemovalGone}
	case policy.Mode.releases():
		return RemovalDecision{Step: RemovalRelease, Reason: "its facade leaves its children behind"}
	case contents.HoldsFacade:
		return RemovalDecision{Step: RemovalRelease, Reason: "it holds the facade itself"}
	case live.Deleting():
		return RemovalDecision{Step: RemovalWait}
	case manifest.Kept(live), entry.Keep:
		return RemovalDecision{Step: RemovalRelease, Reason: asksToBeKept}
	case manifest.Protected(live):
		return RemovalDecision{Step: RemovalProtected, Reason: "it has the label " + v1alpha1.LabelProtected}
	case manifest.RankOf(live.Ref()).HoldsObjects() && !contents.Listed:
		return RemovalDecision{Step: RemovalListContents}
	case contents.Protected != nil:
		reason := fmt.Sprintf("it holds %s, which %s", contents.Protected.Ref, contents.Protected.Why)
		return RemovalDecision{Step: RemovalRelease, Reason: reason, ForOtherPlan: contents.Protected.OtherPlan}
	case !policy.permitsDeleting(live):
		return RemovalDecision{Step: RemovalNeedsApproval}
	default:
		return RemovalDecision{Step: RemovalDelete}
	}
}

// permitsDeleting says whether deleting an object is approved, or needs no approval. The
// pipeline asks for an Approval beforehand, so this stops only what has changed since then.
func (p RemovalPolicy) permitsDeleting(live *kube.Object) bool {
	if p.Mode != Prune || p.Approval == "" || p.Approval == v1alpha1.ApprovalNever || p.losesNoData(live) {
		return true
	}
	return slices.ContainsFunc(p.Approved, func(change v1alpha1.Change) bool {
		if p.Replacing {
			return change.Action == v1alpha1.ChangeReplace
		}
		return change.Action == v1alpha1.ChangeDelete && change.Digest == string(live.GetUID())
	})
}

// losesNoData says whether the approval policy is DataLoss, and leaves an object out. An object that
// is replaced is no longer applied once, whatever its annotation still says.
func (p RemovalPolicy) losesNoData(live *kube.Object) bool {
	policy := manifest.LivePolicy(live)
	if p.Replacing {
		policy = manifest.Policy{}
	}
	return p.Approval == v1alpha1.ApprovalDataLoss && !manifest.MayHoldData(live.Ref().GroupKind(), policy)
}

// reasonNotToReplace says why a child whose update was refused must not be deleted and created
// again, or returns "". removal is the decision on deleting it.
func reasonNotToReplace(desired Desired, live *kube.Object, removal RemovalDecision) string {
	switch {
	case desired.Object.Policy.Keep:
		return asksToBeKept
	case removal.Step == RemovalRelease, removal.Step == RemovalProtected:
		return removal.Reason
	case desired.wasAppliedTo(live):
		// A webhook may have changed the field at creation, and would do so again.
		return "its manifest has not changed"
	case desired.hasForgottenManifest(live):
		return "the server strips the annotation that would tell whether its manifest has changed"
	default:
		return ""
	}
}
