package apply

import (
	"context"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// Action is what was done to a child.
type Action string

// The actions of an apply.
const (
	Unchanged Action = "unchanged"
	// Refreshed means that a request changed nothing but who manages which field.
	Refreshed Action = "as it was"
	Created   Action = "created"
	Recreated Action = "created again, since it was deleted"
	Updated   Action = "updated"
	Repaired  Action = "restored, since it was edited"
	Adopted   Action = "adopted"
	Moved     Action = "taken over from another facade"
	Replaced  Action = "deleted to be created again, since an immutable field changes"
)

// IsCreation says whether the action made an object where there was none.
func (a Action) IsCreation() bool { return a == Created || a == Recreated }

// Result is the outcome of applying one object.
type Result struct {
	// Before is the object as the apply found it, also if that is not the facade's. It is
	// nil if there was none, or if the apply failed before it had seen one.
	Before *kube.Object
	// Live is the object after the apply. It may be nil if Err is set.
	Live   *kube.Object
	Action Action
	Err    error
	// Note tells of a difference from the manifest that the object's policy leaves as it is.
	Note string
}

// Apply makes the objects of a stage exist as they are rendered. They must be sorted by
// rank, and be in the stored inventory. The failure of one does not stop the others.
func (s Set) Apply(ctx context.Context, stage string, objects []*manifest.Object) []Result {
	owner := s.Owner()
	results := s.releaseShared(ctx, objects)
	s.inheritJobs(objects)
	for _, rank := range spansByRank(objects, func(object *manifest.Object) kube.Ref { return object.Ref }) {
		rank.inParallel(func(i int) {
			if results[i].Err == nil {
				results[i] = s.child(owner, stage, objects[i]).apply(ctx)
			}
		})
	}
	s.takeOffered(ctx, stage, objects, results)
	for i, object := range objects {
		if results[i].Err == nil && object.GroupKind() == kube.Jobs.GroupKind() && object.Policy.Mode != manifest.Shared {
			results[i] = s.child(owner, stage, object).recordJobOutcome(ctx, results[i])
		}
	}
	for i, result := range results {
		s.recordLive(owner, objects[i].Ref, result)
	}
	return s.recordStripped(ctx, stage, objects, results)
}

// recordLive tells the inventory what an apply has left.
func (s Set) recordLive(owner Owner, ref kube.Ref, result Result) {
	if result.Live == nil || isSkippedJob(result.Live, s.Inventory.Entry(ref)) {
		return
	}
	// The digest of Segue's fields is the baseline for drift, so it is taken only from
	// the reply to a write.
	fields := s.Inventory.Entry(ref).Fields
	if result.Action != Unchanged {
		fields = result.Live.AppliedFields(owner.manager)
	}
	s.Inventory.RecordLive(ref, result.Live.GetUID(), fields)
}

// Current returns the live object if applying it would change nothing, and otherwise nil.
// It writes nothing, and reads only what has to be watched anyway.
func (s Set) Current(ctx context.Context, stage string, object *manifest.Object) *kube.Object {
	return s.child(s.Owner(), stage, object).current(ctx)
}
