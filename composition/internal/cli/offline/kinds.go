package offline

import (
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// clusterScoped lists the built-in kinds that have no namespace. Their Go types do
// not tell.
var clusterScoped = strings.Fields(`APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding
	ClusterTrustBundle ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IPAddress IngressClass
	MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume
	PriorityClass PriorityLevelConfiguration RangeAllocation ResourcePoolStatusRequest ResourceSlice RuntimeClass
	SelfSubjectAccessReview SelfSubjectReview SelfSubjectRulesReview ServiceCIDR StorageClass StorageVersion
	StorageVersionMigration SubjectAccessReview TokenReview ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
	ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`)

// IsClusterScoped says whether a kind is built in and has no namespace.
func IsClusterScoped(kind schema.GroupKind) bool {
	return kube.IsBuiltIn(kind) && slices.Contains(clusterScoped, kind.Kind)
}

// kinds is the kinds that a cluster would serve once the files are applied.
type kinds struct {
	defined map[schema.GroupKind]*Definition
	// registered holds the configuration kinds that ExpanderVersions name.
	registered []schema.GroupKind
}

func newKinds() *kinds { return &kinds{defined: map[schema.GroupKind]*Definition{}} }

func (k *kinds) clone() *kinds {
	return &kinds{defined: maps.Clone(k.defined), registered: k.registered}
}

func (k *kinds) define(crd *apiextensionsv1.CustomResourceDefinition, source files.Source) *Definition {
	d := &Definition{CRD: crd, source: source}
	k.defined[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = d
	return d
}

// IsOwn says whether a kind comes with Segue. A gRPC expander may add another to its group.
func IsOwn(kind schema.GroupKind) bool {
	return kind.Group == v1alpha1.GroupVersion.Group && ownDefinitions()[kind.Kind] != nil
}

// definition returns the CRD of a kind, or nil.
func (k *kinds) definition(kind schema.GroupKind) *Definition {
	if IsOwn(kind) {
		return ownDefinitions()[kind.Kind]()
	}
	return k.defined[kind]
}

// named returns the CRD of a name, or nil.
func (k *kinds) named(crdName string) *Definition {
	for _, d := range k.defined {
		if d.CRD.Name == crdName {
			return d
		}
	}
	return nil
}

// find returns a kind, at the preferred version if gvk has none. A kind of a group
// that Kubernetes or Segue owns is known or else an error. Any other is assumed
// to be installed, and namespaced.
func (k *kinds) find(gvk schema.GroupVersionKind) (kube.Kind, error) {
	d := k.definition(gvk.GroupKind())
	if d != nil {
		return d.kind(gvk.Version)
	}
	served := kube.BuiltInVersions(gvk.GroupKind())
	if gvk.Version == "" && len(served) > 0 {
		gvk.Version = served[0]
	}
	resource, _ := meta.UnsafeGuessKindToResource(gvk)
	kind := kube.Kind{GroupVersionKind: gvk, Resource: resource.Resource, Namespaced: true}
	switch {
	case slices.Contains(served, gvk.Version):
		kind.Namespaced = !slices.Contains(clusterScoped, gvk.Kind)
	case len(served) > 0 || kube.IsClosedGroup(gvk.Group) && !k.isRegistered(gvk.GroupKind()):
		return kube.Kind{}, &kube.UnknownKindError{Kind: gvk, Served: served}
	default:
		kind.Assumed = true
	}
	return kind, nil
}

// isRegistered says whether an ExpanderVersion adds a kind to Segue's group.
func (k *kinds) isRegistered(kind schema.GroupKind) bool {
	return kind.Group == v1alpha1.GroupVersion.Group && slices.Contains(k.registered, kind)
}

// checkSpelling says why a kind does not exist, or probably does not.
func (k *kinds) checkSpelling(gvk schema.GroupVersionKind) error {
	return kube.CheckSpelling(gvk, k.customVersions(gvk))
}

// customVersions implements compiler.CustomVersions.
func (k *kinds) customVersions(gvk schema.GroupVersionKind) (versions []string) {
	d := k.definition(gvk.GroupKind())
	switch {
	case d != nil:
		for _, kind := range crdschema.KindsOf(d.CRD) {
			versions = append(versions, kind.Version)
		}
	case k.isRegistered(gvk.GroupKind()):
		versions = []string{gvk.Version}
	}
	return versions
}
