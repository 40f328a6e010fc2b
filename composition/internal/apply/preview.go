package apply

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Preview says what Apply would do for a manifest that is new or has changed:
// Created, Recreated, Adopted, Updated or Replaced. For all else, a repair or a
// conflict too, it says Unchanged. It writes nothing.
func (s Set) Preview(ctx context.Context, stage string, object *manifest.Object) (Action, error) {
	if live := s.Current(ctx, stage, object); live != nil && !live.Deleting() {
		return Unchanged, nil
	}
	c := s.child(s.owner(), stage, object)
	live, err := s.lookUp(ctx, object.Kind, object.Ref)
	switch {
	case err != nil:
		return Unchanged, err
	case live == nil && c.entry.UID != "":
		return Recreated, nil
	case live == nil:
		return Created, nil
	case object.Policy.Mode == manifest.Shared:
		return Unchanged, nil
	case !c.owner.owns(live, c.entry):
		if s.Operation.Adoption == v1alpha1.AdoptionIfUnowned && c.owner.unowned(live) {
			return Adopted, nil
		}
		return Unchanged, nil
	case object.Policy.Mode == manifest.Once, live.Annotation(v1alpha1.AnnotationDigest) == c.digest:
		return Unchanged, nil
	case object.Policy.Mode == manifest.Replace && !live.Deleting():
		if replaces, err := c.wouldReplace(ctx, live); replaces || err != nil {
			return Replaced, err
		}
	}
	return Updated, nil
}

func (c child) wouldReplace(ctx context.Context, live *kube.Object) (bool, error) {
	content, err := c.leaveIgnored(ctx, live, c.content)
	if err != nil {
		return false, err
	}
	_, err = c.Actor().DryRun().Apply(ctx, c.object.Kind, c.object.Namespace, c.object.Name, c.owner.manager, content)
	if err == nil || kube.Refused(err) { // Apply reports any other refusal
		return immutable(err) && !c.object.Policy.Keep && !manifest.Kept(live), nil
	}
	return false, err
}

// WouldDelete returns the UID of the object that a prune of an entry may delete, or
// "" if it would delete none. It writes nothing.
func (s Set) WouldDelete(ctx context.Context, entry plan.Entry) (types.UID, error) {
	kind, removed, err := s.kindOf(ctx, entry)
	if err != nil || removed {
		return "", err
	}
	live, err := s.lookUp(ctx, kind, entry.Ref)
	if live == nil || !s.owner().owns(live, entry) || live.Deleting() || manifest.Kept(live) {
		return "", err
	}
	return live.GetUID(), nil
}

// lookUp asks the server for what the cache lacks.
func (s Set) lookUp(ctx context.Context, kind kube.Kind, ref kube.Ref) (*kube.Object, error) {
	if live, _ := s.Cache.Child(ctx, kind, ref.Namespace, ref.Name); live != nil { // the read below reports a fault
		return live, nil
	}
	return s.read(ctx, kind, ref)
}

// ErrNotApproved says that an object was not deleted, because no Approval covers that.
var ErrNotApproved = errors.New("deleting it has not been approved")

// permit stands before each prune and replacement. The stage loop has asked for an
// Approval if it foresaw one, so what it stops here has changed in between.
func (s Set) permit(action v1alpha1.ChangeAction, live *kube.Object) error {
	if policy := s.Operation.Approval; policy == "" || policy == v1alpha1.ApprovalNever {
		return nil
	}
	if slices.ContainsFunc(s.Inventory.Approved(live.Ref()), func(change v1alpha1.Change) bool {
		return change.Action == action && (action != v1alpha1.ChangeDelete || change.Digest == string(live.GetUID()))
	}) {
		return nil
	}
	return ErrNotApproved
}
