package revision

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// StandingOf reads a facade's Standing from its Plan. If the Plan is nil or has been
// rebuilt, it reads the facade's own status.
func StandingOf(facade *kube.Object, stored *v1alpha1.Plan) Standing {
	s := Standing{FacadeName: v1alpha1.FacadeName{Namespace: facade.GetNamespace(), Name: facade.GetName()}, Annotations: map[string]string{}}
	for _, key := range []string{v1alpha1.AnnotationRevision, v1alpha1.AnnotationVersion, v1alpha1.AnnotationAllowDowngrade} {
		value := facade.Annotation(key)
		if value != "" {
			s.Annotations[key] = value
		}
	}
	if stored == nil || stored.Revision == nil {
		s.Move.Desired, _, _ = unstructured.NestedString(facade.Object, "status", "composition", "desiredRevision")
		s.Installed, _, _ = unstructured.NestedString(facade.Object, "status", "composition", "installedRevision")
		s.Move.Sequence, _, _ = unstructured.NestedInt64(facade.Object, "status", "composition", "rollout", "sequence")
		s.Move.From, _, _ = unstructured.NestedString(facade.Object, "status", "composition", "rollout", "from")
		s.Move.From = cmp.Or(s.Move.From, s.Installed)
		return s
	}
	s.Move, s.Installed = *stored.Revision, stored.Revision.From
	if stored.Status.DesiredRevision == s.Move.Desired && stored.Status.InstalledRevision != "" {
		s.Installed = stored.Status.InstalledRevision
	}
	return s
}
