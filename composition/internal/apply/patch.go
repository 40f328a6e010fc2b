package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// patchChild patches the metadata of a child, and tries again if the child changes meanwhile.
// It reads the child if live is nil. patchFor returns the merge patch, or nil if none is needed.
//
// It returns the child before and after the patch. Both are nil if the child is gone, is not
// the facade's, or needs no patch.
func (s Set) patchChild(
	ctx context.Context, kind kube.Kind, entry plan.Entry, live *kube.Object, patchFor func(*kube.Object) map[string]any,
) (before, after *kube.Object, err error) {
	for range attempts {
		if live == nil {
			live, err = s.read(ctx, kind, entry.Ref)
			if live == nil {
				return nil, nil, err
			}
		}
		patch := patchFor(live)
		if patch == nil || !s.Owner().Owns(live, entry) {
			return nil, nil, nil
		}
		after, err = s.Actor().PatchMetadata(ctx, kind, live, patch)
		if kube.IsAbsent(err) {
			return nil, nil, nil
		}
		if !apierrors.IsConflict(err) {
			return live, after, err
		}
		live = nil
	}
	return nil, nil, kube.Stale(err)
}
