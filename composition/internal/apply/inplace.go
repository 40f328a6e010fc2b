package apply

import (
	"context"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// An apply leaves in place what it has never set: defaults, and the fields of others. One of
// those can make the result invalid, or can be a default that no longer fits. Segue then finds
// by dry runs what has to go, and writes the result in one update.

// write brings an object to a manifest, by an apply if that gets there. The manifest has the
// preconditions of the apply. After an update, finishWrite has yet to run.
//
// The only refusal that it returns is the apply's. Any other may be for a field that the search
// has left out, and must not have the object replaced.
func (c child) write(ctx context.Context, live *kube.Object, content map[string]any) (*kube.Object, error) {
	s := c.newSearch(live, content)
	outdated := slices.Concat(s.leftBehind, s.outdatedDefaults(ctx))
	// Only a custom resource tells an empty map or list from none.
	losesEmpty := s.empties && kube.BuiltInTypes()[c.kind().GroupVersionKind] == nil
	if (len(outdated) > 0 || losesEmpty) && s.accepts(ctx, outdated) {
		updated, err := c.sendUpdate(ctx, live, s.without(outdated))
		if !contentRefused(err) {
			return updated, err
		}
	}
	if s.failure != nil {
		return nil, s.failure
	}

	var applied *kube.Object
	var refusal error
	if c.claimPending {
		applied, refusal = s.try(ctx, nil)
	} else {
		applied, refusal = c.send(ctx, content)
	}
	if !mayBeObstructed(refusal) {
		return applied, refusal
	}
	obstacles, found := s.obstacles(ctx, refusal, outdated)
	switch {
	case s.failure != nil:
		return nil, s.failure
	case !found:
		return nil, refusal
	}
	updated, err := c.sendUpdate(ctx, live, s.without(obstacles))
	if contentRefused(err) {
		return nil, refusal
	}
	return updated, err
}

// finishWrite follows a write that may have been no apply. It leaves the fields managed as an
// apply would have, since drift and the removal of fields both depend on that.
func (c child) finishWrite(ctx context.Context, written *kube.Object) (*kube.Object, error) {
	if c.set.dryRun || !c.owner.hasUpdated(written) {
		return written, nil
	}
	claimed, err := c.claimFields(ctx, written)
	if err != nil {
		return nil, err
	}
	content, err := c.contentFor(ctx, claimed, c.desired.Content())
	if err != nil {
		return nil, err
	}
	return c.send(ctx, withMetadata(content, "uid", string(claimed.GetUID())))
}

// sendUpdate replaces an object's content, provided that it is unchanged since it was read.
func (c child) sendUpdate(ctx context.Context, live *kube.Object, content map[string]any) (*kube.Object, error) {
	updated, err := c.set.Actor().Update(ctx, c.kind(), live, c.owner.updater(), content)
	c.recordWrite(updated, err)
	if kube.IsAbsent(err) {
		return nil, kube.Stale(err)
	}
	return updated, err
}

// mayBeObstructed says whether a write was refused for its content. A limit is never met at the
// cost of someone else's fields.
func mayBeObstructed(err error) bool {
	if err == nil {
		return false
	}
	// The server has no code for a live object that no longer fits its schema.
	return contentRefused(err) && !exceedsLimit(err) || strings.Contains(err.Error(), "failed to create typed live object")
}

// limitWordings are how a refusal without causes speaks of a quota, a size or a count.
var limitWordings = []string{"exceeded quota", "too long", "too many", "too large"}

// exceedsLimit says whether a write was refused for a quota, a size or a count. Removing any
// field might make room, so none is in the way more than another.
func exceedsLimit(refusal error) bool {
	isLimit := func(cause metav1.StatusCause) bool {
		return cause.Type == metav1.CauseTypeTooLong || cause.Type == metav1.CauseTypeTooMany
	}
	message := strings.ToLower(quoted.ReplaceAllString(refusal.Error(), ""))
	return slices.ContainsFunc(causesOf(refusal), isLimit) ||
		slices.ContainsFunc(limitWordings, func(wording string) bool { return strings.Contains(message, wording) })
}

// outdatedDefaults returns the values that the server has derived for the live object, and
// would not derive for the manifest. It makes no request unless some are suspect.
func (s *search) outdatedDefaults(ctx context.Context) []extra {
	suspects := filter(s.removable, func(e extra) bool { return e.suspect })
	if len(suspects) == 0 {
		return nil
	}
	// The server may set a default only together with those beside it.
	paths := slices.Clone(s.pinned)
	for _, suspect := range suspects {
		paths = append(paths, suspect.livePath)
	}
	fresh, err := s.try(ctx, suspects)
	if err == nil {
		suspects = slices.DeleteFunc(suspects, func(e extra) bool { return sameAt(e.path, fresh.Object, s.content) })
	}
	if s.failure != nil || len(suspects) == 0 {
		return nil
	}
	var defaults []fieldpath.Path
	defaults, s.failure = s.child.defaultsAmong(ctx, s.live, paths)
	return slices.DeleteFunc(suspects, func(e extra) bool { return !containsPath(defaults, e.livePath) })
}

// defaultsAmong returns the fields of a live object that the server would put back as they are
// if they were removed. What admission has set only at the creation is not among them.
func (c child) defaultsAmong(ctx context.Context, live *kube.Object, paths []fieldpath.Path) ([]fieldpath.Path, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	defaulted, err := c.set.Actor().CheckUpdate(ctx, c.kind(), live, withoutPaths(live.Object, paths))
	switch {
	case contentRefused(err):
		return nil, nil
	case kube.IsAbsent(err):
		return nil, kube.Stale(err)
	case err != nil:
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path fieldpath.Path) bool { return !sameAt(path, defaulted.Object, live.Object) }), nil
}

func sameAt(path fieldpath.Path, a, b map[string]any) bool {
	inA, _ := path.Get(a)
	inB, _ := path.Get(b)
	return reflect.DeepEqual(inA, inB)
}

func containsPath(paths []fieldpath.Path, path fieldpath.Path) bool {
	return slices.ContainsFunc(paths, func(other fieldpath.Path) bool { return slices.Equal(other, path) })
}
