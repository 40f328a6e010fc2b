package apply

import (
	"context"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// sharedManager is the field manager that creates shared objects. It is no facade's, so no
// facade takes a shared object for its child.
const sharedManager = "segue-shared"

// isShared says whether a live object was created as a shared one.
func isShared(live *kube.Object) bool {
	return manifest.Mode(live.Annotation(v1alpha1.AnnotationApply)) == manifest.Shared
}

// createShared creates a shared object. It is no child, so the cache of children is not told.
func (c child) createShared(ctx context.Context) Result {
	content := c.desired.Content()
	if c.desired.Object.Chart != nil {
		content = chartRecordOf(c.desired.Object).addTo(content)
	}
	live, err := c.set.Actor().Apply(ctx, c.kind(), c.ref().Namespace, c.ref().Name, sharedManager, createOnly(content))
	if refusesResourceVersion(err) {
		live, err = c.set.Actor().Post(ctx, c.kind(), c.ref().Namespace, sharedManager, content)
	}
	return Result{Live: live, Action: Created, Err: err}
}

// releaseShared releases the children that are rendered as shared. It returns a Result for
// each object, which is empty unless its release has failed.
func (s Set) releaseShared(ctx context.Context, objects []*manifest.Object) []Result {
	results := make([]Result, len(objects))
	for i, object := range objects {
		entry := s.Inventory.Entry(object.Ref)
		if object.Policy.Mode != manifest.Shared || entry.Stage == "" {
			continue
		}
		removal := s.Remove(ctx, []plan.Entry{entry}, Release)[0]
		if removal.Err != nil {
			results[i] = Result{Before: removal.Before, Err: removal.Err}
		}
	}
	return results
}
