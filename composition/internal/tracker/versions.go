package tracker

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

// CustomVersions lists the versions in which a CRD serves a kind, whatever the version of gvk.
// Unlike Kind, it makes no request.
func (r *Reader) CustomVersions(gvk schema.GroupVersionKind) (versions []string) {
	r.Track(kube.Ref{Group: gvk.Group, Kind: gvk.Kind})
	kinds := r.tracker.kinds
	kinds.mu.Lock()
	defer kinds.mu.Unlock()
	crd := kinds.custom[gvk.GroupKind()]
	if crd == nil {
		return nil
	}
	for _, kind := range crd.Served {
		versions = append(versions, kind.Version)
	}
	return versions
}
