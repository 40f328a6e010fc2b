package apply

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
)

// child is one rendered object on its way to the cluster.
type child struct {
	Set

	owner  owner
	stage  string
	object *manifest.Object
	entry  plan.Entry
	// content is the manifest with its marks, and digest identifies it.
	content map[string]any
	digest  string
}

func (s Set) child(owner owner, stage string, object *manifest.Object) child {
	c := child{Set: s, owner: owner, stage: stage, object: object, entry: s.Inventory.Entry(object.Ref)}
	c.content, c.digest = owner.mark(object, stage)
	return c
}

// needs says what an object that the facade owns needs. Any edit to an applied
// field moves it to the editor's entry of managedFields, so the digest of Segue's
// entry shows drift without a comparison of values, which the server may have
// defaulted or normalised.
func (c child) needs(live *kube.Object) Action {
	switch {
	case live.Deleting():
		return Unchanged
	case c.object.Policy.Mode == manifest.Once:
		if len(c.missingMarks(live)) > 0 {
			return Updated
		}
		return Unchanged
	case live.Annotation(v1alpha1.AnnotationDigest) != c.digest, c.entry.UID != live.GetUID():
		return Updated
	case live.AppliedFields(c.owner.manager) == c.entry.Fields && live.Label(plan.MemberLabel) == c.owner.setID && c.owner.shard.Matches(live):
		return Unchanged
	case c.entry.Fields == "":
		return Updated
	default:
		return Repaired
	}
}

func (c child) apply(ctx context.Context) Result {
	live, err := c.Cache.Child(ctx, c.object.Kind, c.object.Namespace, c.object.Name)
	if err != nil {
		return Result{Err: err}
	}
	if c.entry.Stage != c.stage {
		return Result{Err: kube.Stale(errors.New("it is not in the inventory yet"))}
	}
	if live == nil {
		if finished := c.standIn(); finished != nil {
			return Result{Live: finished, Action: Unchanged}
		}
		result := c.create(ctx)
		if !exists(result.Err) {
			return result
		}
		if live, err = c.Actor().Get(ctx, c.object.Kind, c.object.Namespace, c.object.Name); err != nil {
			return Result{Err: err}
		} else if live == nil {
			return Result{Err: kube.Stale(result.Err)}
		}
		c.Cache.RecordChildWrite(c.object.Kind, live)
	}

	var result Result
	switch {
	case c.owner.owns(live, c.entry):
		result = c.maintain(ctx, live)
	case c.Operation.Adoption == v1alpha1.AdoptionIfUnowned && c.owner.unowned(live):
		result = c.adopt(ctx, live)
	default:
		return Result{Err: c.owner.conflict(live)}
	}
	if apierrors.IsConflict(result.Err) || invalidField(result.Err, "metadata.uid") {
		result.Err = kube.Stale(result.Err)
	}
	result.Before = live
	return result
}

func (c child) create(ctx context.Context) Result {
	action := Created
	if c.entry.UID != "" && c.entry.Finished == nil && !c.Repairs.wasReplaced(c.entry.UID) {
		action = Recreated
		if err := c.Repairs.admit(c.object.Ref, c.digest, ""); err != nil {
			return Result{Err: err}
		}
	}
	live, err := c.send(ctx, createOnly(c.content))
	if err != nil {
		return Result{Err: err}
	}
	if action == Recreated {
		err = c.Repairs.made(c.object.Ref, c.digest)
	}
	return Result{Live: live, Action: action, Err: err}
}

// createOnly names a resource version that no object has, so that an apply can
// only create.
func createOnly(content map[string]any) map[string]any {
	return withMetadata(content, "resourceVersion", "1")
}

// exists says whether an apply that could only create met an object.
func exists(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// maintain brings an object that the facade owns up to date.
func (c child) maintain(ctx context.Context, live *kube.Object) Result {
	action := c.needs(live)
	if action == Unchanged {
		return Result{Live: live, Action: Unchanged, Err: c.Repairs.holding(c.object.Ref, c.digest)}
	}
	if err := c.Repairs.admit(c.object.Ref, c.digest, lastEditor(live, c.owner.manager)); err != nil {
		return Result{Err: err}
	}
	updated, err := c.update(ctx, live)
	switch {
	case c.object.Policy.Mode == manifest.Replace && immutable(err):
		return c.replace(ctx, live, err)
	case err != nil:
		return Result{Err: err}
	case sameContent(live, updated):
		return Result{Live: updated, Action: Refreshed}
	}
	return Result{Live: updated, Action: action, Err: c.Repairs.made(c.object.Ref, c.digest)}
}

func (c child) update(ctx context.Context, live *kube.Object) (_ *kube.Object, err error) {
	if c.object.Policy.Mode == manifest.Once {
		// A patch, since an apply of the marks alone would remove all the other fields.
		return c.patch(ctx, live, c.missingMarks(live))
	}
	if c.owner.shard == shard.Default && !c.owner.shard.Matches(live) {
		// An apply removes only the labels that an apply has set.
		if live, err = c.patch(ctx, live, map[string]any{"labels": c.owner.shard.Patch()}); err != nil {
			return nil, err
		}
	}
	if live.Annotation(v1alpha1.AnnotationDigest) == adopting {
		if live, err = c.takeFields(ctx, live); err != nil {
			return nil, err
		}
	}
	content, err := c.leaveIgnored(ctx, live, c.content)
	if err != nil {
		return nil, err
	}
	return c.send(ctx, withMetadata(content, "uid", string(live.GetUID())))
}

func (c child) send(ctx context.Context, content map[string]any) (*kube.Object, error) {
	live, err := c.Actor().Apply(ctx, c.object.Kind, c.object.Namespace, c.object.Name, c.owner.manager, content)
	if err == nil {
		c.Cache.RecordChildWrite(c.object.Kind, live)
	} else if !kube.Refused(err) {
		c.Cache.InvalidateChild(c.object.Kind, c.object.Ref)
	}
	return live, err
}

func (c child) patch(ctx context.Context, live *kube.Object, metadata map[string]any) (*kube.Object, error) {
	patched, err := c.Actor().PatchMetadata(ctx, c.object.Kind, live, metadata)
	if kube.IsAbsent(err) || apierrors.IsConflict(err) {
		return nil, kube.Stale(err)
	} else if err != nil {
		return nil, err
	}
	c.Cache.RecordChildWrite(c.object.Kind, patched)
	return patched, nil
}

// readFields reads who manages which field of an object that must be unchanged.
func (c child) readFields(ctx context.Context, live *kube.Object) ([]metav1.ManagedFieldsEntry, error) {
	current, entries, err := c.Actor().GetWithFields(ctx, c.object.Kind, c.object.Namespace, c.object.Name)
	if err != nil {
		return nil, err
	}
	if current == nil {
		return nil, kube.ErrStale
	}
	if current.GetResourceVersion() != live.GetResourceVersion() {
		c.Cache.RecordChildWrite(c.object.Kind, current)
		return nil, kube.ErrStale
	}
	return entries, nil
}

// sameContent compares two copies of an object, but for what its controller writes.
func sameContent(a, b *kube.Object) bool {
	content := func(object *kube.Object) map[string]any {
		fields := withMetadata(object.Object, "resourceVersion", nil)
		maps.DeleteFunc(fields, func(key string, _ any) bool { return key == "status" })
		return fields
	}
	return reflect.DeepEqual(content(a), content(b))
}

func invalidField(err error, field string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == field })
}
