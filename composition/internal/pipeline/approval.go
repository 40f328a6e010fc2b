package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// shownManifestBytes bounds the text that a Plan shows to an approver.
const shownManifestBytes = 256 << 10

// Gate holds changes back until they are approved.
type Gate struct {
	// Always says that every change needs approval, not only the destructive ones.
	Always bool
	// Closed, if set, says why no change can be approved at all.
	Closed string
	// Basis changes when what has been approved is no longer what was asked for.
	Basis string
	// Find returns the UID of an Approval with a digest, or "".
	Find func(digest string) types.UID
	Previewer
}

// Previewer foresees what a Cluster would do.
type Previewer interface {
	// Preview says what an apply would do for a new or changed manifest.
	Preview(ctx context.Context, stage string, object *manifest.Object) (apply.Action, error)
	// WouldDelete returns the UID of what a prune would delete, or "".
	WouldDelete(ctx context.Context, entry plan.Entry) (types.UID, error)
}

var changeActions = map[apply.Action]v1alpha1.ChangeAction{
	apply.Created: v1alpha1.ChangeCreate, apply.Recreated: v1alpha1.ChangeCreate, apply.Adopted: v1alpha1.ChangeAdopt,
	apply.Updated: v1alpha1.ChangeUpdate, apply.Replaced: v1alpha1.ChangeReplace,
}

// approveStage holds a stage back, untouched, until its changes are approved. Those
// include the prunes that are certain already.
func (p *pass) approveStage(ctx context.Context, index int, render *render) *Halt {
	if p.Gate == nil {
		return nil
	}
	stage, text := p.stages[index], render.text(&p.secrets)
	fingerprint := p.fingerprinter(render)
	var changes []v1alpha1.Change
	for _, object := range render.objects {
		if !p.Gate.Always && object.Policy.Mode != manifest.Replace {
			continue
		}
		action, err := p.Gate.Preview(ctx, stage.name, object)
		if err != nil {
			return Failure(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot tell what applying %s would do: %w", object.Ref, err))
		}
		restores := action == apply.Recreated && text == p.Inventory.Text(stage.name) && text.Omitted == "" &&
			(p.Gate.Closed != "" || p.Inventory.IsFullyApplied(p.Gate.Basis))
		if action == apply.Unchanged || restores || !p.Gate.Always && action != apply.Replaced {
			continue
		}
		change := v1alpha1.Change{ObjectReference: plan.Reference(object.Ref, object.Kind.Version), Action: changeActions[action]}
		if !madeOnce(object) { // or it might differ in every render
			change.Digest = fingerprint(object)
		}
		changes = append(changes, change)
	}
	deletes, halt := p.deletes(ctx, p.leftovers(ctx, index, index))
	if halt != nil {
		return halt
	}
	if halt = p.approve(ctx, stage.name, append(changes, deletes...)); p.Approval != nil && len(text.Manifest) <= shownManifestBytes {
		p.Approval.Manifest = text.Manifest
	}
	return halt
}

// approvePrune holds back the prunes that were not certain before the apply.
func (p *pass) approvePrune(ctx context.Context, stage string, leftovers []plan.Entry) *Halt {
	if p.Gate == nil {
		return nil
	}
	deletes, halt := p.deletes(ctx, leftovers)
	if halt != nil {
		return halt
	}
	return p.approve(ctx, stage, deletes)
}

func (p *pass) deletes(ctx context.Context, leftovers []plan.Entry) ([]v1alpha1.Change, *Halt) {
	var changes []v1alpha1.Change
	for _, entry := range leftovers {
		uid, err := p.Gate.WouldDelete(ctx, entry)
		if err != nil {
			return nil, Failure(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot prune %s: %w", entry.Ref, err))
		}
		if uid != "" {
			changes = append(changes, v1alpha1.Change{ObjectReference: plan.Reference(entry.Ref, entry.Version), Action: v1alpha1.ChangeDelete, Digest: string(uid)})
		}
	}
	return changes, nil
}

func (p *pass) approve(ctx context.Context, stage string, changes []v1alpha1.Change) *Halt {
	if changes = slices.DeleteFunc(changes, p.approved); len(changes) == 0 {
		return nil
	}
	if p.Gate.Closed != "" {
		return fault(v1alpha1.ReasonCompositionUnavailable, fmt.Errorf("%s; it would %s", p.Gate.Closed, describeChanges(changes)))
	}
	digest := p.Inventory.ApprovalDigest(p.Gate.Basis, changes)
	by := p.Gate.Find(digest)
	if by == "" {
		p.Approval = &v1alpha1.PendingApproval{Stage: stage, Digest: digest, Changes: changes}
		return waiting(v1alpha1.ReasonWaitingForApproval, fmt.Sprintf(
			"waiting for an Approval of the Plan %s with the digest %s, to %s", p.Inventory.Name, digest, describeChanges(changes)))
	}
	p.Inventory.Approve(by, p.Gate.Basis, changes)
	if err := p.cluster.Record(ctx); err != nil {
		return Failure(v1alpha1.ReasonApplyFailed, err)
	}
	p.Events = append(p.Events, Event{Reason: "Approved", Message: fmt.Sprintf("Stage %q is approved to %s", stage, describeChanges(changes))})
	return nil
}

// approved says whether an earlier Approval covers a change. One of a manifest
// covers each step towards it, but a replacement needs its own.
func (p *pass) approved(change v1alpha1.Change) bool {
	return slices.ContainsFunc(p.Inventory.Approved(plan.RefOf(change.ObjectReference)), func(earlier v1alpha1.Change) bool {
		harmless := change.Action == v1alpha1.ChangeCreate || change.Action == v1alpha1.ChangeUpdate
		return earlier.Digest == change.Digest && (harmless || earlier.Action == change.Action)
	})
}

// describeChanges names a few, the destructive ones first.
func describeChanges(changes []v1alpha1.Change) string {
	const shown = 3
	var destructive, others []string
	for _, change := range changes {
		phrase := strings.ToLower(string(change.Action)) + " " + plan.RefOf(change.ObjectReference).String()
		if change.Action == v1alpha1.ChangeDelete || change.Action == v1alpha1.ChangeReplace {
			destructive = append(destructive, phrase)
		} else {
			others = append(others, phrase)
		}
	}
	phrases := slices.Concat(destructive, others)
	if len(phrases) > shown {
		phrases = append(phrases[:shown], fmt.Sprintf("and make %d more changes, which the Plan lists", len(phrases)-shown))
	}
	return strings.Join(phrases, ", ")
}
