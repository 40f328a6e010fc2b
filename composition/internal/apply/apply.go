package apply

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// parallelism is how many requests one facade may have in flight.
const parallelism = 8

// Action is what was done to a child.
type Action string

// The actions of an apply.
const (
	Unchanged Action = "unchanged"
	Created   Action = "created"
	Recreated Action = "created again, since it was deleted"
	Updated   Action = "updated"
	Repaired  Action = "restored, since it was edited"
)

// Result is the outcome of applying one object.
type Result struct {
	// Live is the object now. It is nil if Err is set.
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
	byRank(len(objects), func(i int) kube.Ref { return objects[i].Ref }, func(i int) {
		results[i] = s.apply(ctx, owner, stage, objects[i])
	}, nil)
	for i, result := range results {
		// What the digest of the fields is worth is known only right after an apply.
		switch entry := s.Plan.Entry(objects[i].Ref); {
		case result.Live == nil:
		case result.Action == Unchanged:
			s.Plan.Saw(entry.Ref, result.Live.GetUID(), entry.Fields)
		default:
			s.Plan.Saw(entry.Ref, result.Live.GetUID(), result.Live.AppliedFields(owner.manager))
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
// It reads only the cache.
func (s Set) Current(ctx context.Context, stage string, object *manifest.Object) *kube.Object {
	owner, entry := s.owner(), s.Plan.Entry(object.Ref)
	live, err := s.Cache.Child(ctx, object.Kind, object.Namespace, object.Name)
	if err != nil || live == nil || !owner.owns(live, entry) {
		return nil
	}
	if _, digest := owner.mark(object, stage); owner.needs(object, stage, digest, live, entry) != Unchanged {
		return nil
	}
	return live
}

// needs says what an object that the facade owns needs. Any edit to an applied
// field moves it to the editor's entry of managedFields, so the digest of Segue's
// entry shows drift without a comparison of values, which the server may have
// defaulted or normalised.
func (o owner) needs(object *manifest.Object, stage, digest string, live *kube.Object, entry plan.Entry) Action {
	switch {
	case live.Deleting():
		return Unchanged
	case object.Policy.Mode == manifest.Once:
		if len(o.missingMarks(object, stage, live)) > 0 {
			return Repaired
		}
		return Unchanged
	case live.Annotation(v1alpha1.AnnotationDigest) != digest, entry.UID != live.GetUID():
		return Updated
	case live.AppliedFields(o.manager) == entry.Fields && live.Label(plan.MemberLabel) == o.setID:
		return Unchanged
	case entry.Fields == "":
		return Updated
	default:
		return Repaired
	}
}

func (s Set) apply(ctx context.Context, owner owner, stage string, object *manifest.Object) Result {
	entry := s.Plan.Entry(object.Ref)
	content, digest := owner.mark(object, stage)
	live, err := s.Cache.Child(ctx, object.Kind, object.Namespace, object.Name)
	if err != nil {
		return Result{Err: err}
	}
	if live == nil {
		// No object has this resource version, so the apply can only create.
		created, err := s.send(ctx, owner, object, content, "resourceVersion", "1")
		if err == nil && entry.UID != "" {
			return Result{Live: created, Action: Recreated}
		} else if err == nil {
			return Result{Live: created, Action: Created}
		} else if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			return Result{Err: err}
		}
		refusal := err
		if live, err = s.Client.Get(ctx, object.Kind, object.Namespace, object.Name); err != nil {
			return Result{Err: err}
		} else if live == nil {
			return Result{Err: kube.Stale(refusal)}
		}
		s.Cache.SawChild(object.Kind, live)
	}
	if !owner.owns(live, entry) {
		return Result{Err: owner.conflict(live)}
	}

	action := owner.needs(object, stage, digest, live, entry)
	switch {
	case action == Unchanged:
	case object.Policy.Mode == manifest.Once:
		live, err = s.restoreMarks(ctx, owner, object, stage, live)
	default:
		live, err = s.send(ctx, owner, object, content, "uid", string(live.GetUID()))
	}
	if apierrors.IsConflict(err) || invalidField(err, "metadata.uid") {
		err = kube.Stale(err)
	}
	if err != nil {
		return Result{Err: err}
	}
	return Result{Live: live, Action: action}
}

// send applies content with one more field of metadata, which is its precondition.
func (s Set) send(ctx context.Context, owner owner, object *manifest.Object, content map[string]any, field, value string) (*kube.Object, error) {
	metadata, _ := content["metadata"].(map[string]any)
	metadata[field] = value
	defer delete(metadata, field)
	live, err := s.Client.Apply(ctx, object.Kind, object.Namespace, object.Name, owner.manager, content)
	if err == nil {
		s.Cache.SawChild(object.Kind, live)
	}
	return live, err
}

func invalidField(err error, field string) bool {
	return slices.Contains(invalidFields(err), field)
}

func invalidFields(err error) []string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil
	}
	var fields []string
	for _, cause := range status.ErrStatus.Details.Causes {
		fields = append(fields, cause.Field)
	}
	return fields
}
