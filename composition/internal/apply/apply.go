package apply

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// parallelism is how many requests one facade may have in flight.
const parallelism = 8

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
	Replaced  Action = "deleted to be created again, since an immutable field changes"
)

// Result is the outcome of applying one object.
type Result struct {
	// Before is the object as the apply found it, or nil if there was none.
	Before *kube.Object
	// Live is the object now. It may be nil if Err is set.
	Live   *kube.Object
	Action Action
	Err    error
}

// Apply makes the objects of a stage exist as they are rendered. They must be in
// the order of their ranks, and in the stored inventory. One's failure does not
// stop the others.
func (s Set) Apply(ctx context.Context, stage string, objects []*manifest.Object) []Result {
	owner := s.owner()
	results := make([]Result, len(objects))
	s.releaseShared(ctx, objects, results)
	byRank(len(objects), func(i int) kube.Ref { return objects[i].Ref }, func(i int) {
		switch {
		case results[i].Err != nil:
		case objects[i].Policy.Mode == manifest.Shared:
			results[i] = s.share(ctx, objects[i])
		default:
			results[i] = s.child(owner, stage, objects[i]).apply(ctx)
		}
	}, nil)
	s.settleJobs(ctx, owner, stage, objects, results)
	for i, result := range results {
		// What the digest of the fields is worth is known only right after an apply.
		switch entry := s.Inventory.Entry(objects[i].Ref); {
		case result.Live == nil:
		case result.Action == Unchanged:
			s.Inventory.RecordLive(entry.Ref, result.Live.GetUID(), entry.Fields)
		default:
			s.Inventory.RecordLive(entry.Ref, result.Live.GetUID(), result.Live.AppliedFields(owner.manager))
		}
	}
	return results
}

// byRank calls do for each index, those of one rank together. After each rank it
// asks proceed, if that is not nil, whether to go on to the index given.
func byRank(count int, ref func(int) kube.Ref, do func(int), proceed func(next int) bool) {
	for start, end := 0, 0; start < count; start = end {
		if proceed != nil && !proceed(start) {
			return
		}
		var group errgroup.Group
		group.SetLimit(parallelism)
		for ; end < count && manifest.RankOf(ref(end)) == manifest.RankOf(ref(start)); end++ {
			i := end
			group.Go(func() error { do(i); return nil })
		}
		_ = group.Wait() // do reports its own errors
	}
}

// Current returns the live object if applying it would change nothing, else nil.
// It writes nothing, and reads only what it has to watch anyway.
func (s Set) Current(ctx context.Context, stage string, object *manifest.Object) *kube.Object {
	if object.Policy.Mode == manifest.Shared {
		live, _ := s.Cache.FetchAs(ctx, s.Actor(), object.Kind, object.Namespace, object.Name) // Apply reports the error
		return live
	}
	c := s.child(s.owner(), stage, object)
	live, err := s.Cache.Child(ctx, object.Kind, object.Namespace, object.Name)
	switch {
	case err != nil:
		return nil
	case live == nil:
		return c.standIn()
	case !c.owner.owns(live, c.entry) || c.needs(live) != Unchanged:
		return nil
	}
	return live
}
