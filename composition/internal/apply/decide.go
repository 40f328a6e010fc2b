package apply

import (
	"fmt"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Options is what Decide needs to know besides the object's own annotations.
type Options struct {
	Adoption v1alpha1.Adoption
	// MakesOnlyNew is that of the Set.
	MakesOnlyNew bool
	// Now tells whether a failed Job has outlived its TTL.
	Now time.Time
}

// Step is the kind of request that an object needs.
type Step string

// The steps.
const (
	// StepNone makes no request. Decision.Current is the object.
	StepNone Step = "None"
	// StepCreate is an apply that fails if the object exists.
	StepCreate Step = "Create"
	// StepUpdate applies the manifest to the object that was checked.
	StepUpdate Step = "Update"
	// StepPatchMetadata sends Decision.Metadata, and leaves the content alone.
	StepPatchMetadata Step = "PatchMetadata"
	// StepFill gives the object Decision.Content, which adds to what it has, and then sends Decision.Metadata.
	StepFill Step = "Fill"
	// StepUpdateCRD applies Decision.Content to a shared CRD.
	StepUpdateCRD Step = "UpdateCRD"
	// StepAdopt makes an unowned object a child.
	StepAdopt Step = "Adopt"
	// StepInherit makes an object that kro made for the facade a child.
	StepInherit Step = "Inherit"
	// StepConflict leaves someone else's object untouched. Decision.Conflict says whose it is.
	StepConflict Step = "Conflict"
	// StepRefuse leaves an object as it is. Decision.Refusal says why.
	StepRefuse Step = "Refuse"
)

// Decision says what one rendered object needs.
type Decision struct {
	Step Step
	// Action is what to report if the step succeeds.
	Action Action
	// Change is what an Approval has to cover. It differs from Action, because only a new or
	// changed manifest is a change: a repair, a metadata patch and a conflict are none.
	Change Action
	// Current is what later stages read of an object that needs no request. For a finished
	// Job that is gone, it is made from the inventory's record.
	Current *kube.Object
	// Metadata is the merge patch of StepPatchMetadata.
	Metadata map[string]any
	// Content is the object that StepFill and StepUpdateCRD write.
	Content map[string]any
	// Note is that of the Result.
	Note string
	// MayReplace says that the object may be deleted and created again if the server refuses
	// the update because of an immutable field.
	MayReplace bool
	Conflict   *OwnershipError
	Refusal    error
}

// Decide says what has to be done for a rendered object. live is nil if no such object is
// known, and entry is what the inventory has of it. Decide makes no request, and changes
// none of its arguments.
func Decide(desired Desired, live *kube.Object, entry plan.Entry, owner Owner, options Options) Decision {
	switch {
	case live == nil:
		return decideAbsent(desired, entry, options)
	case desired.isShared() && desired.Object.Chart != nil:
		return decideChartCRD(desired.Object, live, options.Adoption)
	case desired.isShared():
		return leaveAlone(live)
	case owner.Owns(live, entry):
		return decideOwned(desired, live, entry, owner)
	case options.MakesOnlyNew:
		conflict := owner.conflict(live)
		conflict.Adoptable = false
		return Decision{Step: StepConflict, Change: Unchanged, Conflict: conflict}
	case owner.Inherits(live):
		return Decision{Step: StepInherit, Action: Adopted, Change: Adopted}
	case (options.Adoption == v1alpha1.AdoptionIfUnowned || owner.hasKept(live)) && owner.mayAdopt(live):
		return Decision{Step: StepAdopt, Action: Adopted, Change: Adopted}
	default:
		return Decision{Step: StepConflict, Change: Unchanged, Conflict: owner.conflict(live)}
	}
}

func leaveAlone(current *kube.Object) Decision {
	return Decision{Step: StepNone, Action: Unchanged, Change: Unchanged, Current: current}
}

// decideAbsent decides for an object that does not exist.
func decideAbsent(desired Desired, entry plan.Entry, options Options) Decision {
	expired := expiredJob(desired, entry, options.Now)
	if expired != nil {
		return leaveAlone(expired)
	}
	decision := Decision{Step: StepCreate, Action: Created, Change: Created}
	if entry.UID != "" {
		decision.Change = Recreated
		// Running an expired Job again is no repair, and neither is creating a shared object.
		if !entry.JobMayExpire() && !desired.isShared() {
			decision.Action = Recreated
		}
	}
	return decision
}

// decideOwned decides for an object that exists and is the facade's.
//
// An edit to an applied field moves that field to the editor's entry of managedFields. So the
// digest of Segue's entry shows drift without a comparison of values, which the server may
// have defaulted or normalised.
func decideOwned(desired Desired, live *kube.Object, entry plan.Entry, owner Owner) Decision {
	if desired.Object.Policy.KeepsLiveValues() {
		return decideAppliedOnce(desired, live, entry, owner)
	}
	manifestChanged := !desired.wasAppliedTo(live)
	labelled := live.Label(plan.MemberLabel) == owner.setID && owner.shard.Matches(live)
	drifted := live.AppliedFields(owner.manager) != entry.Fields || !labelled && !entry.IsStripped(live)

	decision := Decision{Step: StepUpdate, Action: Updated, Change: Unchanged, MayReplace: desired.Object.Policy.Mode == manifest.Replace}
	switch {
	case live.Deleting():
		// It is created again once it has gone, and then from the changed manifest.
		decision = leaveAlone(live)
	case manifestChanged, entry.UID != live.GetUID():
		// The manifest is new, or the object has not been seen since a restore: it is updated.
	case !drifted:
		decision = leaveAlone(live)
	case entry.Fields != "":
		// The fields differ from those of the last apply, so someone has edited them. Without
		// that baseline, the write counts as an update.
		decision.Action = Repaired
	}
	if manifestChanged {
		decision.Change = Updated
	}
	return decision
}

// decideAppliedOnce decides for a child whose values are never updated. Its ownership
// metadata must stay true all the same, and a wish to keep it must reach it.
func decideAppliedOnce(desired Desired, live *kube.Object, entry plan.Entry, owner Owner) Decision {
	missing := owner.missingMetadata(desired, live)
	if entry.IsStripped(live) {
		delete(missing, "labels")
		delete(missing, "annotations")
	}
	filled, lacking := fill(live.Object, desired.Object.WithoutIgnored().Content)
	decision := leaveAlone(live)
	switch {
	case live.Deleting():
		return decision
	case len(lacking) > 0 && desired.Object.Policy.Mode == manifest.Fill:
		return Decision{Step: StepFill, Action: Updated, Change: Updated, Content: filled, Metadata: missing}
	case len(missing) > 0:
		decision = Decision{Step: StepPatchMetadata, Action: Updated, Change: Unchanged, Metadata: missing}
	}
	// No key can be added to a Job or a Pod.
	if len(lacking) > 0 && !manifest.RunsOnce(live.Ref().GroupKind()) {
		decision.Note = fmt.Sprintf("%s lacks %s, since it is applied once: with %s: fill it would get the keys that it lacks", live.Ref(), lacking[0], v1alpha1.AnnotationApply)
	}
	return decision
}
