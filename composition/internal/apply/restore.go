package apply

import (
	"context"
	"errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// The children of a stage that is held back are not moved forward, but they are restored to
// what was last applied. This file decides when a manifest is proved to be that.

// ErrNotLastApplied says that nothing proves a manifest to be the one that was last applied.
var ErrNotLastApplied = errors.New("Segue cannot tell what it last applied") //nolint:staticcheck // It starts with a name.

// ErrRunsOnce says that creating an object again would run it again, out of turn.
var ErrRunsOnce = errors.New("a Job or a Pod is created again only in its turn")

// DriftOf says how a child differs from what was last applied, or returns "". It needs no
// manifest. live is nil if no such object is known.
func DriftOf(live *kube.Object, entry plan.Entry, owner Owner) v1alpha1.Drift {
	switch {
	case live == nil && entry.JobMayExpire():
		return "" // its TTL has removed it
	case live == nil || !owner.Owns(live, entry):
		return v1alpha1.DriftMissing
	case live.Deleting(), manifest.LivePolicy(live).KeepsLiveValues():
		return ""
	case entry.UID == live.GetUID() && entry.Fields != "" && entry.Fields != live.AppliedFields(owner.manager):
		return v1alpha1.DriftEdited
	default:
		return ""
	}
}

// isLastApplied says whether a manifest is proved to be the one that was last applied. The
// live object's own digest is the proof if it has one, and otherwise the Plan's.
func isLastApplied(desired Desired, live *kube.Object, entry plan.Entry) bool {
	if live != nil && DigestOf(live) != "" {
		return desired.wasAppliedTo(live)
	}
	return entry.Digest != "" && entry.Digest == desired.Digest
}

// DecideRestore is Decide for a child whose stage is held back. It allows only a return to
// what was last applied, and so never adopts and never replaces.
func DecideRestore(desired Desired, live *kube.Object, entry plan.Entry, owner Owner) Decision {
	switch {
	case live != nil && !owner.Owns(live, entry):
		return Decision{Step: StepConflict, Change: Unchanged, Conflict: owner.conflict(live)}
	case live == nil && manifest.RunsOnce(desired.Object.GroupKind()):
		return Decision{Step: StepRefuse, Change: Unchanged, Refusal: ErrRunsOnce}
	case !isLastApplied(desired, live, entry):
		return Decision{Step: StepRefuse, Change: Unchanged, Refusal: ErrNotLastApplied}
	}
	decision := Decide(desired, live, entry, owner, Options{})
	decision.MayReplace = false
	if decision.Step == StepUpdate {
		decision.Action = Repaired
	}
	return decision
}

// Observation is what the cache shows of an entry.
type Observation struct {
	Kind kube.Kind
	// Live is nil if the cache has no such child of the facade's.
	Live  *kube.Object
	Drift v1alpha1.Drift
	// Unverified says that the child has been created again, and that the Plan has missed that. So
	// only another apply makes sure that it has not drifted.
	Unverified bool
}

// Observe looks an entry up in the cache. It makes a request only after a write whose outcome is
// not known. An error may mean that the kind is not served, or is not watched.
func (s Set) Observe(ctx context.Context, entry plan.Entry) (Observation, error) {
	kind, err := s.Cache.Kind(ctx, entry.GroupKind().WithVersion(entry.Version))
	if err != nil {
		return Observation{}, err
	}
	live, err := s.Cache.Child(ctx, kind, entry.Namespace, entry.Name)
	if err == nil && live == nil && s.Cache.IsChildInvalidated(kind, entry.Ref) {
		live, err = s.read(ctx, kind, entry.Ref)
		if live != nil && s.Inventory.Watches(live) {
			s.Cache.RecordChildWrite(kind, live)
		}
	}
	if err != nil {
		return Observation{}, err
	}
	observation := Observation{Kind: kind, Drift: DriftOf(live, entry, s.Owner())}
	if observation.Drift != v1alpha1.DriftMissing {
		observation.Live = live
		observation.Unverified = live != nil && live.GetUID() != entry.UID
	}
	return observation, nil
}

// IsLastApplied says whether the cache and the Plan prove that an object was last applied as
// it is rendered. It makes no request.
func (s Set) IsLastApplied(ctx context.Context, stage string, object *manifest.Object) bool {
	c := s.child(s.Owner(), stage, object)
	live, err := c.cached(ctx)
	return err == nil && isLastApplied(c.desired, live, c.entry)
}

// Restore applies an object to its entry's stage if DecideRestore allows that. Otherwise it
// makes no write, and the Result has the reason.
func (s Set) Restore(ctx context.Context, object *manifest.Object) Result {
	owner := s.Owner()
	c := s.child(owner, s.Inventory.Entry(object.Ref).Stage, object)
	c.restoring = true
	result := c.apply(ctx)
	s.recordLive(owner, object.Ref, result)
	return result
}
