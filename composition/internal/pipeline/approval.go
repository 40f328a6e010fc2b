package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
)

// shownManifestBytes bounds the text that a Plan shows to an approver.
const shownManifestBytes = 256 << 10

// ApprovalPolicy holds changes back until they are approved.
type ApprovalPolicy struct {
	// Always says that every change needs approval, and not only the destructive ones.
	Always bool
	// DataLoss says that only the destructive changes to what may hold data need approval.
	DataLoss bool
	// Refusal, if set, says why no change can be approved at all.
	Refusal string
	// Basis identifies the revision and the facade's generation. An approval lapses when
	// it changes.
	Basis string
	// Find returns the UID of an unused Approval with a digest, or "".
	Find      func(digest string) types.UID
	Previewer Previewer
}

// Previewer says what a Target would do. It writes nothing.
type Previewer interface {
	// Preview says what an apply would do for a new or changed manifest.
	Preview(ctx context.Context, stage string, object *manifest.Object) (apply.Action, error)
	// WouldDelete returns the UID of the object that a prune would delete, or "".
	WouldDelete(ctx context.Context, entry plan.Entry) (types.UID, error)
}

var changeActions = map[apply.Action]v1alpha1.ChangeAction{
	apply.Created: v1alpha1.ChangeCreate, apply.Recreated: v1alpha1.ChangeCreate, apply.Adopted: v1alpha1.ChangeAdopt,
	apply.Updated: v1alpha1.ChangeUpdate, apply.Replaced: v1alpha1.ChangeReplace,
}

// approveApply holds a stage back, untouched, until its changes are approved. Those
// include the prunes that are certain already.
func (s *scheduler) approveApply(ctx context.Context, request render.Request, output *render.Output) *diag.Diagnostic {
	if s.input.Approval == nil {
		return nil
	}
	text := output.Text(s.renderer.Secrets)
	applies, problem := s.previewApplies(ctx, request, output, text)
	if problem != nil {
		return problem
	}
	var due []plan.Entry
	if !s.changesNestedFacade(ctx, request.Stage, output.Objects) {
		// The stage has passed nothing on yet, so the look-ahead begins with it.
		unwanted, claimed := s.dueForPrune(ctx, request.Stage, s.incomplete(nil))
		due, problem = s.withoutHeld(ctx, unwanted, claimed)
	}
	if problem != nil {
		return problem
	}
	deletes, problem := s.previewDeletes(ctx, due)
	if problem != nil {
		return problem
	}
	pending := v1alpha1.PendingApproval{Stage: request.Stage.Name, Changes: append(applies, deletes...)}
	if len(text.Manifest) <= shownManifestBytes {
		pending.Manifest = text.Manifest
	}
	return s.approve(ctx, pending)
}

// approvePrune holds back the prunes that were not certain before the apply.
func (s *scheduler) approvePrune(ctx context.Context, stage *compiler.Stage, due []plan.Entry) *diag.Diagnostic {
	if s.input.Approval == nil {
		return nil
	}
	deletes, problem := s.previewDeletes(ctx, due)
	if problem != nil {
		return problem
	}
	return s.approve(ctx, v1alpha1.PendingApproval{Stage: stage.Name, Changes: deletes})
}

// previewApplies lists the changes of a render that need approval.
func (s *scheduler) previewApplies(ctx context.Context, request render.Request, output *render.Output, text v1alpha1.StageText) ([]v1alpha1.Change, *diag.Diagnostic) {
	policy := s.input.Approval
	inventory := s.input.Inventory
	// A deleted child comes back without approval if the stage renders what it last applied.
	sameText := text.Omitted == "" && text == inventory.Text(request.Stage.Name)
	mayRestore := sameText && (policy.Refusal != "" || inventory.IsFullyApplied(policy.Basis))
	fingerprint := output.Fingerprinter(request.Scope)

	var changes []v1alpha1.Change
	for _, object := range output.Objects {
		if !policy.Always && object.Policy.Mode != manifest.Replace || policy.DataLoss && !manifest.MayHoldData(object.GroupKind(), object.Policy) {
			continue
		}
		action, err := policy.Previewer.Preview(ctx, request.Stage.Name, object)
		if err != nil {
			s.learnRefusal(ctx, err, object, nil)
			return nil, diag.ForRequest(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot tell what applying %s would do: %w", object.Ref, err))
		}
		if action == apply.Unchanged || action == apply.Recreated && mayRestore || !policy.Always && action != apply.Replaced {
			continue
		}
		change := v1alpha1.Change{ObjectReference: plan.Reference(object.Ref, object.Kind.Version), Action: changeActions[action]}
		if !object.Policy.KeepsLiveValues() { // such an object may differ in every render
			change.Digest = fingerprint(object.WithoutIgnored())
		}
		changes = append(changes, change)
	}
	for _, due := range s.dueHooks(request.Stage, output) {
		if policy.Always {
			changes = append(changes, v1alpha1.Change{ObjectReference: plan.Reference(due.Ref, due.Kind.Version), Action: v1alpha1.ChangeCreate, Digest: output.Release.Change})
		}
	}
	return changes, nil
}

// previewDeletes lists the objects that a prune of these entries would delete.
func (s *scheduler) previewDeletes(ctx context.Context, due []plan.Entry) ([]v1alpha1.Change, *diag.Diagnostic) {
	var changes []v1alpha1.Change
	for _, entry := range due {
		uid, err := s.input.Approval.Previewer.WouldDelete(ctx, entry)
		if err != nil {
			return nil, diag.ForRequest(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot prune %s: %w", entry.Ref, err))
		}
		if uid != "" {
			changes = append(changes, v1alpha1.Change{ObjectReference: plan.Reference(entry.Ref, entry.Version), Action: v1alpha1.ChangeDelete, Digest: string(uid)})
		}
	}
	return changes, nil
}

// approve returns nil once all the changes are approved, and the Plan has stored that.
func (s *scheduler) approve(ctx context.Context, pending v1alpha1.PendingApproval) *diag.Diagnostic {
	policy := s.input.Approval
	inventory := s.input.Inventory
	pending.Changes = slices.DeleteFunc(pending.Changes, s.isApproved)
	if len(pending.Changes) == 0 {
		return nil
	}
	changes := describeChanges(pending.Changes)
	if policy.Refusal != "" {
		return diag.Terminal(diag.ChangesRefused, v1alpha1.ReasonCompositionUnavailable, fmt.Errorf("%s; it would %s", policy.Refusal, changes))
	}

	pending.Digest = inventory.ApprovalDigest(policy.Basis, pending.Changes)
	approval := policy.Find(pending.Digest)
	if approval == "" {
		// A Plan shows one pending approval. That of another stage is shown once this one is given.
		s.result.Approval = cmp.Or(s.result.Approval, &pending)
		return diag.Wait(diag.NeedsApproval, v1alpha1.ReasonWaitingForApproval,
			fmt.Sprintf("waiting for an Approval of the Plan %s with the digest %s, to %s", inventory.Name, pending.Digest, changes))
	}
	inventory.Approve(approval, policy.Basis, pending.Changes)
	if err := s.target.StoreInventory(ctx); err != nil {
		return diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
	}
	s.result.Events = append(s.result.Events, Event{Reason: "Approved", Message: fmt.Sprintf("Stage %q is approved to %s", pending.Stage, changes)})
	return nil
}

// isApproved says whether an earlier Approval covers a change. The approval of a manifest
// covers both creating and updating it, but a replacement or an adoption needs its own.
func (s *scheduler) isApproved(change v1alpha1.Change) bool {
	harmless := change.Action == v1alpha1.ChangeCreate || change.Action == v1alpha1.ChangeUpdate
	return slices.ContainsFunc(s.input.Inventory.Approved(plan.RefOf(change.ObjectReference)), func(earlier v1alpha1.Change) bool {
		return earlier.Digest == change.Digest && (harmless || earlier.Action == change.Action)
	})
}

// closeApprovals runs at the end of a run. Once all is applied and pruned, what was approved
// is used up.
func (s *scheduler) closeApprovals() {
	if s.result.Blocker() != nil {
		return
	}
	if len(s.result.PendingPrune) == 0 {
		s.input.Inventory.ExpireApproved("")
	}
	if policy := s.input.Approval; policy != nil && policy.Always {
		s.input.Inventory.RecordFullyApplied(policy.Basis)
	}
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
