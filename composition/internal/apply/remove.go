package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// attempts is how often an object that keeps changing is read and judged again.
const attempts = 5

// DeleteResult is what became of an object that was to be removed.
type DeleteResult int

// The fates. From Gone on, the object has left the inventory.
const (
	// Queued objects wait for others to go first.
	Queued DeleteResult = iota
	// Terminating objects are deleted, but still there.
	Terminating
	// Gone objects do not exist, or not as the facade's.
	Gone
	// Released objects stay, without Segue's marks.
	Released
	// Abandoned objects stay as they are, since the right to remove them is gone for good.
	Abandoned
)

// DeleteMode is why objects are removed.
type DeleteMode int

// The manners.
const (
	// Prune deletes objects of a facade that stays.
	Prune DeleteMode = iota
	// Release takes Segue's marks off objects of a facade that stays.
	Release
	// Delete and Orphan are those two for a facade that is being deleted.
	Delete
	Orphan
)

func (m DeleteMode) releases() bool { return m == Release || m == Orphan }

const asksToBeKept = "it asks to be kept"

// Removal is the outcome of removing one object.
type Removal struct {
	plan.Entry

	Result DeleteResult
	// Acted says that this call deleted or released the object.
	Acted bool
	// Finalizers are what holds a terminating object.
	Finalizers []string
	// Reason says why an object was released or abandoned.
	Reason string
	// Unwatched says that no event will tell when a terminating object goes.
	Unwatched bool
	Err       error
}

// Done says whether the object has left the inventory.
func (r Removal) Done() bool { return r.Err == nil && r.Result >= Gone }

// Remove deletes or releases the objects, which are in the order of applying, from
// the last to the first. Those whose turn has not come are left Queued.
func (s Set) Remove(ctx context.Context, entries []plan.Entry, how DeleteMode) []Removal {
	removals := make([]Removal, len(entries))
	leaving := make(map[kube.Ref]bool, len(entries))
	for i, entry := range entries {
		removals[len(entries)-1-i].Entry = entry
		leaving[entry.Ref] = true
	}
	remover := remover{Set: s, owner: s.owner(), how: how, leaving: leaving, confirm: func() error { return nil }}
	if how == Prune {
		remover.confirm = sync.OnceValue(func() error { return s.Inputs.ConfirmInputs(ctx) })
	}
	byRank(len(removals), func(i int) kube.Ref { return removals[i].Ref }, func(i int) {
		if removals[i].Err = remover.remove(ctx, &removals[i]); how >= Delete && kube.IsPermissionDenied(removals[i].Err) {
			remover.abandon(ctx, &removals[i])
		}
	}, func(next int) bool {
		// A finalizer may need an operator of the same stage. And what a Namespace or
		// CRD still holds can be judged only when the rest has gone.
		needsRest := how == Delete || how == Prune && manifest.RankOf(removals[next].Ref).HoldsObjects()
		return !slices.ContainsFunc(removals[:next], func(r Removal) bool { return r.Err != nil || needsRest && !r.Done() })
	})
	for _, removal := range removals {
		if removal.Done() {
			s.Inventory.Forget(removal.Ref)
		}
	}
	return removals
}

type remover struct {
	Set

	owner   owner
	how     DeleteMode
	leaving map[kube.Ref]bool
	confirm func() error
}

func (r remover) remove(ctx context.Context, removal *Removal) error {
	kind, removed, err := r.kindOf(ctx, removal.Entry)
	if err != nil || removed {
		removal.Result = Gone
		return err
	}
	// Deletion goes on without a watch, by asking the server each time.
	live, err := r.Cache.Child(ctx, kind, removal.Namespace, removal.Name)
	watched := err == nil
	if live != nil && !r.owner.owns(live, removal.Entry) {
		live = nil // only the server's word drops an entry
	}
	for range attempts {
		if live == nil {
			if live, err = r.read(ctx, kind, removal.Ref); err != nil {
				return err
			} else if live != nil {
				r.Cache.RecordChildWrite(kind, live) // or a new list would not tell that it has gone
			}
		}
		if live == nil || !r.owner.owns(live, removal.Entry) {
			removal.Result = Gone
			return nil
		}
		if err = r.dispose(ctx, kind, live, removal); !apierrors.IsConflict(err) {
			removal.Unwatched = !watched || !r.Inventory.Watches(live)
			return err
		}
		live = nil
	}
	return err
}

// read asks the server for an object. One that the facade had no right to create
// must not hold up its deletion for want of the right to read it.
func (s Set) read(ctx context.Context, kind kube.Kind, ref kube.Ref) (*kube.Object, error) {
	live, err := s.Actor().Get(ctx, kind, ref.Namespace, ref.Name)
	if kube.IsPermissionDenied(err) {
		return s.Client.Find(ctx, kind, ref.Namespace, ref.Name)
	}
	return live, err
}

// kindOf finds an entry's kind at any version, or else that the kind is removed.
func (s Set) kindOf(ctx context.Context, entry plan.Entry) (kind kube.Kind, removed bool, err error) {
	kind, err = s.Cache.Kind(ctx, entry.GroupKind().WithVersion(entry.Version))
	if unknown, ok := errors.AsType[*kube.UnknownKindError](err); !ok {
		return kind, false, err
	} else if len(unknown.Served) > 0 {
		kind, err = s.Cache.Kind(ctx, entry.GroupKind().WithVersion(""))
		return kind, false, err
	}
	if removed, err = s.Cache.KindRemoved(ctx, entry.GroupKind()); err == nil && !removed {
		err = fmt.Errorf("the kind %s exists but is not served: serve a version of its CRD, or delete the CRD", entry.GroupKind())
	}
	return kind, removed, err
}

// dispose deletes or releases an object that the facade owns. Both requests fail
// with a conflict unless the object is still the very one that was judged.
func (r remover) dispose(ctx context.Context, kind kube.Kind, live *kube.Object, removal *Removal) (err error) {
	if removal.Reason, err = r.reasonToRelease(ctx, kind, live); err != nil {
		return err
	}
	if r.how == Prune && removal.Reason == "" && !live.Deleting() {
		if err := r.permit(v1alpha1.ChangeDelete, live); err != nil {
			return err
		}
	}
	if !live.Deleting() {
		if err := r.confirm(); err != nil {
			return err
		}
	}
	if removal.Reason != "" {
		r.Cache.InvalidateChild(kind, removal.Ref)
		_, err := r.Actor().PatchMetadata(ctx, kind, live, r.owner.unmark(live))
		if kube.IsAbsent(err) {
			removal.Result = Gone
			return nil
		}
		removal.Result, removal.Acted = Released, err == nil
		return err
	}

	acts := !live.Deleting()
	if live, err = r.delete(ctx, kind, live); err != nil {
		return err
	}
	if removal.Acted, removal.Result = acts, Gone; live != nil {
		removal.Result, removal.Finalizers = Terminating, live.GetFinalizers()
	}
	return nil
}

// delete returns what is left of an object, or nil once it is gone.
func (r remover) delete(ctx context.Context, kind kube.Kind, live *kube.Object) (_ *kube.Object, err error) {
	ref := live.Ref()
	if !live.Deleting() {
		propagation := metav1.DeletePropagationBackground
		if manifest.RankOf(ref).RunsPods() && kind.Kind != "Pod" {
			propagation = metav1.DeletePropagationForeground
		}
		if live, err = r.Actor().Delete(ctx, kind, live, propagation); live == nil {
			r.Cache.InvalidateChild(kind, ref)
			return nil, err
		}
		r.Cache.RecordChildWrite(kind, live)
	}
	if !heldJob(live) {
		return live, nil
	}
	// The reply to the removal of the last finalizer may still show it.
	last := len(otherFinalizers(live)) == 0
	live, err = r.Actor().PatchMetadata(ctx, kind, live, map[string]any{"finalizers": otherFinalizers(live)})
	if kube.IsAbsent(err) || err == nil && last {
		r.Cache.InvalidateChild(kind, ref)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r.Cache.RecordChildWrite(kind, live)
	return live, nil
}

func (r remover) reasonToRelease(ctx context.Context, kind kube.Kind, live *kube.Object) (string, error) {
	switch {
	case r.how.releases():
		return "its facade leaves its children behind", nil
	case r.holdsFacade(live.Ref()):
		return "it holds the facade itself", nil
	case live.Deleting():
		return "", nil
	case manifest.Kept(live):
		return asksToBeKept, nil
	case manifest.RankOf(live.Ref()).HoldsObjects():
		return r.tenant(ctx, kind, live)
	}
	return "", nil
}
