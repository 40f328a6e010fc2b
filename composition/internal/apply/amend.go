package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// amend patches the metadata of a child, which it reads if live is nil. It returns the
// child before and after, or nil if that is gone, is not the facade's or needs no patch.
func (s Set) amend(
	ctx context.Context, kind kube.Kind, entry plan.Entry, live *kube.Object, needed func(*kube.Object) map[string]any,
) (before, after *kube.Object, err error) {
	for range attempts {
		if live == nil {
			if live, err = s.read(ctx, kind, entry.Ref); live == nil {
				return nil, nil, err
			}
		}
		patch := needed(live)
		if patch == nil || !s.owner().owns(live, entry) {
			return nil, nil, nil
		}
		if after, err = s.Actor().PatchMetadata(ctx, kind, live, patch); kube.IsAbsent(err) {
			return nil, nil, nil
		} else if !apierrors.IsConflict(err) {
			return live, after, err
		}
		live = nil
	}
	return nil, nil, kube.Stale(err)
}
