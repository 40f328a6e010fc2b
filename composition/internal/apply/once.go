package apply

import (
	"context"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// missingMarks returns the metadata that a child which is applied once lacks.
// Its content is never updated, but Segue's own marks must stay true, and a
// wish to keep it must reach it.
func (o owner) missingMarks(object *manifest.Object, stage string, live *kube.Object) map[string]any {
	missing := map[string]any{}
	if live.Label(plan.MemberLabel) != o.setID || live.Label(v1alpha1.LabelStage) != stage {
		missing["labels"] = map[string]any{plan.MemberLabel: o.setID, v1alpha1.LabelStage: stage}
	}
	annotations := map[string]any{}
	if live.Annotation(v1alpha1.AnnotationOwner) != o.name {
		annotations[v1alpha1.AnnotationOwner] = o.name
	}
	if object.Policy.Keep && !manifest.Kept(live) {
		annotations[v1alpha1.AnnotationOnDelete] = manifest.Keep
	}
	if len(annotations) > 0 {
		missing["annotations"] = annotations
	}
	return missing
}

// restoreMarks patches, since an apply of the marks alone would remove all the
// other fields that Segue applied.
func (s Set) restoreMarks(ctx context.Context, owner owner, object *manifest.Object, stage string, live *kube.Object) (*kube.Object, error) {
	patched, err := s.Client.PatchMetadata(ctx, object.Kind, live, owner.missingMarks(object, stage, live))
	if kube.IsAbsent(err) {
		return nil, kube.Stale(err)
	} else if err != nil {
		return nil, err
	}
	s.Cache.SawChild(object.Kind, patched)
	return patched, nil
}
