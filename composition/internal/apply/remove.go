package apply

import (
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// attempts is how often an object that keeps changing is read and decided on again.
const attempts = 5

// ErrNotApproved says that an object was not deleted, because no Approval covers that.
var ErrNotApproved = errors.New("deleting it has not been approved")

// DeleteResult is what became of an object that was to be removed.
type DeleteResult int

// The delete results. From Gone on, the object has left the inventory.
const (
	// Queued objects wait for others to go first.
	Queued DeleteResult = iota
	// Protected objects wait for their label to be removed.
	Protected
	// Terminating objects are deleted, but still there.
	Terminating
	// Gone objects do not exist, or are not the facade's.
	Gone
	// Released objects stay, without the ownership metadata.
	Released
	// Abandoned objects stay as they are, since the permission to remove them is gone for good.
	Abandoned
)

// Removal is the outcome of removing one object.
type Removal struct {
	plan.Entry

	Result DeleteResult
	// Before is the facade's object as it was last read, or nil.
	Before *kube.Object
	// Acted says that this call deleted or released the object.
	Acted bool
	// Finalizers are what holds a terminating object.
	Finalizers []string
	// Reason says why an object was released or abandoned.
	Reason string
	// ForOtherPlan says that it was released because it holds another facade's Plan or child.
	ForOtherPlan bool
	// Unwatched says that no event will tell when a terminating object goes.
	Unwatched bool
	Err       error
}

// Done says whether the object has left the inventory.
func (r Removal) Done() bool { return r.Err == nil && r.Result >= Gone }

// Remove deletes or releases objects, and takes those that are done out of the inventory.
// The entries are in the order of applying, and are removed and returned in reverse. Those
// that have to wait for others are left Queued.
func (s Set) Remove(ctx context.Context, entries []plan.Entry, mode DeleteMode) []Removal {
	removals := make([]Removal, len(entries))
	r := remover{set: s, owner: s.Owner(), mode: mode, leaving: make(map[kube.Ref]bool, len(entries))}
	for i, entry := range entries {
		removals[len(entries)-1-i].Entry = entry
		r.leaving[entry.Ref] = true
	}
	r.confirmInputs = sync.OnceValue(func() error {
		if mode != Prune {
			return nil // only a prune follows from a render
		}
		return s.Inputs.ConfirmInputs(ctx)
	})

	for _, rank := range spansByRank(removals, func(removal Removal) kube.Ref { return removal.Ref }) {
		if mustWait(removals[rank.start].Ref, removals[:rank.start], mode) {
			break
		}
		rank.inParallel(func(i int) {
			removal := &removals[i]
			removal.Err = r.remove(ctx, removal)
			if mode.deletesFacade() && kube.IsPermissionDenied(removal.Err) {
				r.abandon(ctx, removal)
			}
		})
	}
	for _, removal := range removals {
		if removal.Done() {
			s.Inventory.Forget(removal.Ref)
		}
	}
	return removals
}

// mustWait says whether earlier removals hold back the next object. A failure always does.
// When a facade is deleted, so does an object that is still terminating, since its finalizer
// may need an operator of the same stage. A prune waits only before a Namespace or a CRD,
// whose contents can be judged only when the rest has gone.
func mustWait(next kube.Ref, earlier []Removal, mode DeleteMode) bool {
	needsEarlierGone := mode == Delete || mode == Prune && manifest.RankOf(next).HoldsObjects()
	return slices.ContainsFunc(earlier, func(removal Removal) bool { return removal.Err != nil || needsEarlierGone && !removal.Done() })
}

// remover makes the requests that DecideRemoval asks for.
type remover struct {
	set   Set
	owner Owner
	mode  DeleteMode
	// replacing says that the object is deleted in order to be created again.
	replacing bool
	// leaving holds all the objects that are being removed together.
	leaving map[kube.Ref]bool
	// confirmInputs asks the Set's InputConfirmer at most once.
	confirmInputs func() error
}

// remove removes one object, and fills in its Removal.
func (r remover) remove(ctx context.Context, removal *Removal) error {
	kind, removed, err := r.set.kindOf(ctx, removal.Entry)
	if err != nil || removed {
		removal.Result = Gone
		return err
	}
	// If the kind cannot be watched, the deletion goes on by asking the server each time.
	live, err := r.set.Cache.Child(ctx, kind, removal.Namespace, removal.Name)
	watched := err == nil
	if live != nil && !r.owner.Owns(live, removal.Entry) {
		live = nil // the cache may be behind, and only the server's answer drops an entry
	}
	for range attempts {
		if live == nil {
			live, err = r.readAndCache(ctx, kind, removal.Ref)
			if err != nil {
				return err
			}
		}
		err = r.attempt(ctx, kind, live, removal)
		if !apierrors.IsConflict(err) {
			removal.Unwatched = removal.Before != nil && (!watched || !r.set.Inventory.Watches(live))
			return err
		}
		live = nil
	}
	return err
}

// readAndCache asks the server for an object. The cache has to learn of it, or a new list
// would not report that it has gone.
func (r remover) readAndCache(ctx context.Context, kind kube.Kind, ref kube.Ref) (*kube.Object, error) {
	live, err := r.set.read(ctx, kind, ref)
	if live != nil {
		r.set.Cache.RecordChildWrite(kind, live)
	}
	return live, err
}

// decide asks DecideRemoval, and lists the contents of a Namespace or a CRD if that needs them.
func (r remover) decide(ctx context.Context, live *kube.Object, entry plan.Entry) (RemovalDecision, error) {
	policy := RemovalPolicy{Mode: r.mode, Replacing: r.replacing, Approval: r.set.Operation.Approval, Approved: r.set.Inventory.Approved(entry.Ref)}
	contents := Contents{HoldsFacade: r.holdsFacade(entry.Ref)}
	decision := DecideRemoval(live, entry, r.owner, policy, contents)
	if decision.Step != RemovalListContents {
		return decision, nil
	}
	protected, err := r.findProtected(ctx, live)
	if err != nil {
		return RemovalDecision{}, err
	}
	contents.Listed = true
	contents.Protected = protected
	return DecideRemoval(live, entry, r.owner, policy, contents), nil
}

// attempt decides on an object as it was read, and acts. Its writes fail with a conflict if
// the object has changed since.
func (r remover) attempt(ctx context.Context, kind kube.Kind, live *kube.Object, removal *Removal) error {
	decision, err := r.decide(ctx, live, removal.Entry)
	removal.Reason = decision.Reason
	removal.ForOtherPlan = decision.ForOtherPlan
	if decision.Step == RemovalGone {
		removal.Before = nil
		removal.Result = Gone
		return nil
	}
	removal.Before = live
	if err != nil {
		return err
	}
	if decision.Step == RemovalNeedsApproval {
		return ErrNotApproved
	}
	if decision.Step == RemovalProtected {
		removal.Result = Protected
		return nil
	}
	if !live.Deleting() {
		if err := r.confirmInputs(); err != nil {
			return err
		}
	}
	if decision.Step == RemovalRelease {
		return r.release(ctx, kind, live, removal)
	}

	left, err := r.delete(ctx, kind, live)
	if err != nil {
		return err
	}
	removal.Acted = decision.Step == RemovalDelete
	removal.Result = Gone
	if left != nil {
		removal.Result = Terminating
		removal.Finalizers = left.GetFinalizers()
	}
	return nil
}

func (r remover) release(ctx context.Context, kind kube.Kind, live *kube.Object, removal *Removal) error {
	r.set.Cache.InvalidateChild(kind, removal.Ref)
	_, err := r.set.Actor().PatchMetadata(ctx, kind, live, r.owner.releasePatch(live, !r.mode.releases()))
	if kube.IsAbsent(err) {
		removal.Result = Gone
		return nil
	}
	removal.Result = Released
	removal.Acted = err == nil
	return err
}

// delete deletes an object unless that has begun already, and takes Segue's finalizer off a
// Job. It returns what is left of the object, or nil once it is gone.
func (r remover) delete(ctx context.Context, kind kube.Kind, live *kube.Object) (*kube.Object, error) {
	ref := live.Ref()
	if !live.Deleting() {
		propagation := metav1.DeletePropagationBackground
		if manifest.RankOf(ref).RunsPods() && kind.Kind != "Pod" {
			propagation = metav1.DeletePropagationForeground
		}
		left, err := r.set.Actor().Delete(ctx, kind, live, propagation)
		if left == nil {
			r.set.Cache.InvalidateChild(kind, ref)
			return nil, err
		}
		r.set.Cache.RecordChildWrite(kind, left)
		live = left
	}
	if !hasJobFinalizer(live) {
		return live, nil
	}

	finalizers := otherFinalizers(live)
	left, err := r.set.Actor().PatchMetadata(ctx, kind, live, map[string]any{"finalizers": finalizers})
	// The reply to the removal of the last finalizer still shows the object, which is gone.
	if kube.IsAbsent(err) || err == nil && len(finalizers) == 0 {
		r.set.Cache.InvalidateChild(kind, ref)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.set.Cache.RecordChildWrite(kind, left)
	return left, nil
}
