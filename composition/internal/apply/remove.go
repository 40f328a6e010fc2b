package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// attempts is how often an object that keeps changing is read and judged again.
const attempts = 5

// Fate is what became of an object that was to be removed.
type Fate int

// The fates. From Gone on, the object has left the inventory.
const (
	// Queued objects wait for others to go first.
	Queued Fate = iota
	// Terminating objects are deleted, but still there.
	Terminating
	// Gone objects do not exist, or not as the facade's.
	Gone
	// Released objects stay, without Segue's marks.
	Released
)

// Removal is the outcome of removing one object.
type Removal struct {
	plan.Entry

	Fate Fate
	// Acted says that this call deleted or released the object.
	Acted bool
	// Finalizers are what holds a terminating object.
	Finalizers []string
	// Why says why an object was released.
	Why string
	// Unwatched says that no event will tell when a terminating object goes.
	Unwatched bool
	Err       error
}

// Done says whether the object has left the inventory.
func (r Removal) Done() bool { return r.Err == nil && r.Fate >= Gone }

// Remove deletes the objects, which are in the order of applying, from the last
// to the first. It does not wait for finalizers. With release, the objects stay
// and only lose Segue's marks.
func (s Set) Remove(ctx context.Context, entries []plan.Entry, release bool) []Removal {
	removals := make([]Removal, len(entries))
	leaving := make(map[kube.Ref]bool, len(entries))
	for i, entry := range entries {
		removals[len(entries)-1-i].Entry = entry
		leaving[entry.Ref] = true
	}
	remover := remover{Set: s, owner: s.owner(), release: release, leaving: leaving}
	byRank(len(removals), func(i int) kube.Ref { return removals[i].Ref }, func(i int) {
		removals[i].Err = remover.remove(ctx, &removals[i])
	}, func(next int) bool {
		// What a Namespace or CRD still holds can be judged only when the rest has gone.
		needsRest := !release && manifest.RankOf(removals[next].Ref).HoldsObjects()
		return !slices.ContainsFunc(removals[:next], func(r Removal) bool { return r.Err != nil || needsRest && !r.Done() })
	})
	for _, removal := range removals {
		if removal.Done() {
			s.Plan.Forget(removal.Ref)
		}
	}
	return removals
}

type remover struct {
	Set

	owner   owner
	release bool
	leaving map[kube.Ref]bool
}

func (r remover) remove(ctx context.Context, removal *Removal) error {
	kind, removed, err := r.kindOf(ctx, removal.Entry)
	if err != nil || removed {
		removal.Fate = Gone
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
			if live, err = r.Client.Get(ctx, kind, removal.Namespace, removal.Name); err != nil {
				return err
			}
		}
		if live == nil || !r.owner.owns(live, removal.Entry) {
			removal.Fate = Gone
			return nil
		}
		if err = r.dispose(ctx, kind, live, removal); !apierrors.IsConflict(err) {
			removal.Unwatched = !watched || live.Label(plan.MemberLabel) == ""
			return err
		}
		live = nil
	}
	return err
}

// kindOf finds an entry's kind at any version, or else that the kind is removed.
func (r remover) kindOf(ctx context.Context, entry plan.Entry) (kind kube.Kind, removed bool, err error) {
	kind, err = r.Cache.Kind(ctx, entry.GroupKind().WithVersion(entry.Version))
	if unknown, ok := errors.AsType[*kube.UnknownKindError](err); !ok {
		return kind, false, err
	} else if len(unknown.Served) > 0 {
		kind, err = r.Cache.Kind(ctx, entry.GroupKind().WithVersion(""))
		return kind, false, err
	}
	if removed, err = r.Cache.KindRemoved(ctx, entry.GroupKind()); err == nil && !removed {
		err = fmt.Errorf("the kind %s exists but is not served: serve a version of its CRD, or delete the CRD", entry.GroupKind())
	}
	return kind, removed, err
}

// dispose deletes or releases an object that the facade owns. Both requests fail
// with a conflict unless the object is still the very one that was judged.
func (r remover) dispose(ctx context.Context, kind kube.Kind, live *kube.Object, removal *Removal) (err error) {
	if removal.Why, err = r.reasonToRelease(ctx, kind, live); err != nil {
		return err
	}
	if removal.Why != "" {
		_, err := r.Client.PatchMetadata(ctx, kind, live, map[string]any{
			"labels":      map[string]any{plan.MemberLabel: nil, v1alpha1.LabelStage: nil},
			"annotations": map[string]any{v1alpha1.AnnotationOwner: nil, v1alpha1.AnnotationDigest: nil},
		})
		if kube.IsAbsent(err) {
			removal.Fate = Gone
			return nil
		}
		removal.Fate, removal.Acted = Released, err == nil
		return err
	}

	if !live.Deleting() {
		propagation := metav1.DeletePropagationBackground
		if manifest.RankOf(removal.Ref).RunsPods() && removal.Kind != "Pod" {
			propagation = metav1.DeletePropagationForeground
		}
		if live, err = r.Client.Delete(ctx, kind, live, propagation); err != nil {
			return err
		}
		removal.Acted = true
		if live == nil {
			removal.Fate = Gone
			return nil
		}
		r.Cache.SawChild(kind, live)
	}
	removal.Fate, removal.Finalizers = Terminating, live.GetFinalizers()
	return nil
}

func (r remover) reasonToRelease(ctx context.Context, kind kube.Kind, live *kube.Object) (string, error) {
	switch {
	case r.release:
		return "its facade leaves its children behind", nil
	case live.Deleting():
		return "", nil
	case manifest.Kept(live):
		return "it asks to be kept", nil
	case manifest.RankOf(live.Ref()).HoldsObjects():
		return r.tenant(ctx, kind, live)
	}
	return "", nil
}
