package apply

import (
	"context"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// sharedManager creates shared objects. It is no facade's, so none takes one for its child.
const sharedManager = "segue-shared"

func shared(live *kube.Object) bool {
	return manifest.Mode(live.Annotation(v1alpha1.AnnotationApply)) == manifest.Shared
}

// share creates a shared object if it is absent, and otherwise only reads it.
func (s Set) share(ctx context.Context, object *manifest.Object) Result {
	actor := s.Actor()
	live, err := s.Cache.FetchAs(ctx, actor, object.Kind, object.Namespace, object.Name)
	if err != nil || live != nil {
		return Result{Live: live, Action: Unchanged, Err: err}
	}
	live, refusal := actor.Apply(ctx, object.Kind, object.Namespace, object.Name, sharedManager, createOnly(object.Content))
	if !exists(refusal) {
		return Result{Live: live, Action: Created, Err: refusal}
	}
	if live, err = actor.Get(ctx, object.Kind, object.Namespace, object.Name); err == nil && live == nil {
		err = kube.Stale(refusal)
	}
	return Result{Live: live, Action: Unchanged, Err: err}
}

// releaseShared lets go of the children that are now rendered as shared.
func (s Set) releaseShared(ctx context.Context, objects []*manifest.Object, results []Result) {
	for i, object := range objects {
		if entry := s.Inventory.Entry(object.Ref); object.Policy.Mode == manifest.Shared && entry.Stage != "" {
			results[i].Err = s.Remove(ctx, []plan.Entry{entry}, Release)[0].Err
		}
	}
}
