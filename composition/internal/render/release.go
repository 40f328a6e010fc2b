package render

import (
	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/helmrelease"
)

// Release is the change to a chart that a render is for. v1alpha1.HelmRelease documents the fields.
type Release struct {
	Change   string
	Revision int32
}

func (r *Renderer) releaseOf(request Request, identity helmrelease.Identity) *Release {
	snapshot := r.snapshot()
	if snapshot.release != nil {
		return snapshot.release
	}
	secrets := request.Scope.secrets()
	for _, password := range identity.Generated {
		secrets.Add(password)
	}
	change := kube.Digest([]any{identity.Chart, identity.Name, identity.Namespace, secrets.Value(identity.Values)})
	var stored *v1alpha1.HelmRelease
	if r.StoredRelease != nil {
		stored = r.StoredRelease(request.Stage.Name)
	}
	snapshot.release = &Release{Change: change, Revision: revisionFor(change, stored, r.Facade.Deleting())}
	return snapshot.release
}

// revisionFor numbers a change. It is an install until the chart's own objects have been applied once.
func revisionFor(change string, stored *v1alpha1.HelmRelease, deleting bool) int32 {
	switch {
	case stored == nil:
		return 1
	case stored.Change == change || deleting || stored.Revision == 1 && stored.Phase == v1alpha1.HelmPreHooks:
		return stored.Revision
	}
	return stored.Revision + 1
}
