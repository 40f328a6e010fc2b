package offline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/facadeschema"
	"github.com/segue-project/segue/internal/spelling"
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
	var served []string
	closed := gvk.Group == v1alpha1.GroupVersion.Group && !slices.Contains(k.registered, gvk.GroupKind()) || scheme.Scheme.IsGroupRegistered(gvk.Group)
	for known := range kube.BuiltInTypes() {
		if known.GroupKind() == gvk.GroupKind() {
			served = append(served, known.Version)
		}
	}
	slices.SortFunc(served, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
	if gvk.Version == "" && len(served) > 0 {
		gvk.Version = served[0]
	}
	resource, _ := meta.UnsafeGuessKindToResource(gvk)
	kind := kube.Kind{GroupVersionKind: gvk, Resource: resource.Resource, Namespaced: true}
	switch {
	case slices.Contains(served, gvk.Version):
		kind.Namespaced = !slices.Contains(clusterScoped, gvk.Kind)
	case len(served) > 0 || closed || !strings.Contains(gvk.Group, "."): // a CRD's group has a dot
		return kube.Kind{}, &kube.UnknownKindError{Kind: gvk, Served: served}
	default:
		kind.Assumed = true
	}
	return kind, nil
}

// explain rewords an unknown kind for someone who has no cluster.
func (k *kinds) explain(err error) error {
	unknown, ok := errors.AsType[*kube.UnknownKindError](err)
	if !ok {
		return err
	}
	gvk := unknown.Kind
	problem := fmt.Sprintf("there is no kind %s in %s", gvk.Kind, cmp.Or(strings.TrimSuffix(gvk.GroupVersion().String(), "/"), "the core group"))
	if len(unknown.Served) > 0 {
		return fmt.Errorf("%s: use version %s", problem, strings.Join(unknown.Served, " or "))
	}
	groups := map[string]string{}
	for name := range ownDefinitions() {
		groups[name] = v1alpha1.GroupVersion.String()
	}
	for _, known := range stableKinds() {
		groups[known.Kind] = known.GroupVersion().String()
	}
	if name, ok := facadeschema.Nearest(gvk.Kind, slices.Sorted(maps.Keys(groups))); ok {
		return fmt.Errorf("%s (did you mean %s in %s?)", problem, name, groups[name])
	}
	return fmt.Errorf("%s: correct apiVersion and kind", problem)
}

// checkSpelling says why a kind does not exist, or probably does not: its group and its name
// are each within two typos of a built-in kind's.
func (k *kinds) checkSpelling(gvk schema.GroupVersionKind) error {
	kind, err := k.find(gvk)
	if !kind.Assumed {
		return k.explain(err)
	}
	for _, known := range stableKinds() {
		if spelling.Distance(gvk.Kind, known.Kind) <= 2 && spelling.Distance(gvk.Group, known.Group) <= 2 {
			return fmt.Errorf("the group %s is not built in, and has no CRD in the files (did you mean %s in %s?)", gvk.Group, known.Kind, known.GroupVersion())
		}
	}
	return nil
}

// stableKinds lists the built-in kinds that a cluster serves by default, the core group last.
// The caller must not change it.
var stableKinds = sync.OnceValue(func() []schema.GroupVersionKind {
	all := slices.DeleteFunc(slices.Collect(maps.Keys(kube.BuiltInTypes())), func(gvk schema.GroupVersionKind) bool {
		return strings.Contains(gvk.Version, "alpha") || strings.Contains(gvk.Version, "beta")
	})
	slices.SortFunc(all, func(a, b schema.GroupVersionKind) int { return strings.Compare(b.String(), a.String()) })
	return all
})
