package apply

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Preview returns the change that an Approval has to cover before an object is applied:
// Created, Recreated, Adopted, Updated or Replaced. If the manifest is neither new nor
// changed it returns Unchanged, also for a repair or a conflict. It writes nothing.
func (s Set) Preview(ctx context.Context, stage string, object *manifest.Object) (Action, error) {
	c := s.child(s.Owner(), stage, object)
	current := c.current(ctx)
	if current != nil && !current.Deleting() {
		return Unchanged, nil
	}
	live, err := s.lookUp(ctx, object.Kind, object.Ref)
	if err != nil {
		return Unchanged, err
	}
	// A Job counts as expired only where its kind is watched, which current has checked.
	c.entry.Finished = nil
	decision := c.decide(live)
	if decision.Change == Updated && decision.MayReplace {
		replaces, err := c.wouldReplace(ctx, live)
		if replaces || err != nil {
			return Replaced, err
		}
	}
	return decision.Change, nil
}

// wouldReplace asks the server in a dry run whether an update changes an immutable field. It
// does not look at what a Namespace or a CRD holds.
func (c child) wouldReplace(ctx context.Context, live *kube.Object) (bool, error) {
	content, err := c.contentFor(ctx, live, c.desired.Content())
	if err != nil {
		return false, err
	}
	_, err = c.set.Actor().DryRun().Apply(ctx, c.kind(), c.ref().Namespace, c.ref().Name, c.owner.manager, content)
	if err != nil && !kube.Refused(err) {
		return false, err
	}
	if !immutable(err) {
		return false, nil // Apply reports any other refusal
	}
	inPlace := c.newSearch(live, content)
	_, found := inPlace.obstacles(ctx, err, nil)
	if found || inPlace.failure != nil {
		return false, inPlace.failure
	}
	removal := DecideRemoval(live, c.entry, c.owner, RemovalPolicy{Mode: Prune, Replacing: true}, Contents{})
	return reasonNotToReplace(c.desired, live, removal) == "", nil
}

// WouldDelete returns the UID of the object that a prune of an entry may delete, or "" if it
// would delete none that the approval policy covers. It writes nothing, and does not look at what
// a Namespace or a CRD holds.
func (s Set) WouldDelete(ctx context.Context, entry plan.Entry) (types.UID, error) {
	kind, removed, err := s.kindOf(ctx, entry)
	if err != nil || removed {
		return "", err
	}
	live, err := s.lookUp(ctx, kind, entry.Ref)
	if err != nil {
		return "", err
	}
	decision := DecideRemoval(live, entry, s.Owner(), RemovalPolicy{Mode: Prune}, Contents{})
	if decision.Step != RemovalDelete && decision.Step != RemovalListContents || (RemovalPolicy{Approval: s.Operation.Approval}).losesNoData(live) {
		return "", nil
	}
	return live.GetUID(), nil
}

// lookUp returns an object from the cache or, if that lacks it or fails, from the server.
func (s Set) lookUp(ctx context.Context, kind kube.Kind, ref kube.Ref) (*kube.Object, error) {
	live, _ := s.Cache.Child(ctx, kind, ref.Namespace, ref.Name)
	if live != nil {
		return live, nil
	}
	return s.read(ctx, kind, ref)
}
