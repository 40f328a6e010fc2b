package apply

import (
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// ClaimedFacade returns the facade that an object's annotations name as its owner. It returns
// false if there are none, or if they were copied from an object of another kind or name.
// Annotations are no proof of ownership, so the answer never justifies a write.
func ClaimedFacade(live *kube.Object) (facade kube.Ref, ok bool) {
	if !strings.HasPrefix(live.Annotation(v1alpha1.AnnotationDigest), digestPrefix(live.Ref())) {
		return kube.Ref{}, false
	}
	return NamedFacade(live)
}

// NamedFacade is ClaimedFacade for a caller that goes on to check that facade's inventory. It also
// answers for a copy, and for a child that has no digest.
func NamedFacade(live *kube.Object) (facade kube.Ref, ok bool) {
	kind, name, _ := strings.Cut(live.Annotation(v1alpha1.AnnotationOwner), " ")
	groupKind := schema.ParseGroupKind(kind)
	namespace, name := path.Split(name)
	return kube.Ref{Group: groupKind.Group, Kind: groupKind.Kind, Namespace: strings.TrimSuffix(namespace, "/"), Name: name}, name != ""
}
