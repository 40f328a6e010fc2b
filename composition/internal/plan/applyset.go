package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	applyset "sigs.k8s.io/kubebuilder-declarative-pattern/applylib/forked/github.com/kubernetes/kubectl/pkg/cmd/apply"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/version"
)

// A Plan is the parent of an ApplySet whose members are the facade's children. applylib
// writes and checks the parent's metadata, and gives the selector of the members. It never
// applies or prunes, because it takes a label for proof of ownership.

// MemberLabel is on every child. Its value is the ID of its Plan's ApplySet.
const MemberLabel = applyset.ApplysetPartOfLabel

// The names under which Segue and KCC Compositions manage an ApplySet. A Plan also has the version
// that last wrote it. Nothing compares that, so a new version is no reason to write a Plan.
const (
	tooling    = "compositions"
	kccTooling = "Plan"
)

// SetID returns the ID of the ApplySet whose parent is the Plan of that name.
func SetID(namespace, name string) string { return newApplySet(namespace, name, tooling).ID() }

// MemberSelector returns the label selector of the members of one Plan, or of any of several.
func MemberSelector(namespace string, names ...string) string {
	if len(names) == 1 {
		return newApplySet(namespace, names[0], tooling).LabelSelectorForMembers()
	}
	// applylib selects one set at a time, which would take a list for each name.
	var ids []string
	for _, name := range names {
		ids = append(ids, SetID(namespace, name))
	}
	return fmt.Sprintf("%s in (%s)", MemberLabel, strings.Join(ids, ","))
}

// MayHaveChildrenIn says, from a Plan's metadata alone, whether it may have children in a
// namespace. The metadata of a Plan that is not a valid ApplySet parent rules nothing out.
func MayHaveChildrenIn(stored *kube.Object, namespace string) bool {
	for _, tool := range []string{tooling, kccTooling} {
		set := newApplySet(stored.GetNamespace(), stored.GetName(), tool)
		// Despite its name, FetchParent makes no request. It validates and reads the metadata.
		if set.FetchParent(stored.Unstructured) == nil {
			return slices.Contains(set.AllPrunableNamespaces(), namespace)
		}
	}
	return true
}

// describeSet labels and annotates the Plan as the parent of an ApplySet with the inventory's
// kinds and namespaces, for other tools to find its members.
func (inv *Inventory) describeSet(next *v1alpha1.Plan) {
	set := newApplySet(next.Namespace, next.Name, tooling)
	for _, entry := range inv.entries {
		scope := meta.RESTScopeNamespace
		if entry.Namespace == "" {
			scope = meta.RESTScopeRoot
		}
		set.AddResource(&meta.RESTMapping{GroupVersionKind: entry.GroupKind().WithVersion(entry.Version), Scope: scope}, entry.Namespace)
	}
	delete(next.Annotations, applyset.ApplySetAdditionalNamespacesAnnotation)
	parent := set.BuildParentPatch(applyset.ApplySetUpdateMode("latest"))
	for key, value := range parent.Labels {
		metav1.SetMetaDataLabel(&next.ObjectMeta, key, value)
	}
	for key, value := range parent.Annotations {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value)
	}
}

func newApplySet(namespace, name, tool string) *applyset.ApplySet {
	parent := &applyset.ApplySetParentRef{
		Namespace: namespace, Name: name,
		RESTMapping: &meta.RESTMapping{GroupVersionKind: Kind.GroupVersionKind, Resource: Kind.GroupVersionResource(), Scope: meta.RESTScopeNamespace},
	}
	return applyset.NewApplySet(parent, applyset.ApplySetTooling{Name: tool, Version: version.Semantic()}, anyKind{})
}

// anyKind is a RESTMapper that accepts every kind without asking a server. A Plan stays a
// valid parent when the CRD of one of its kinds is gone.
type anyKind struct{ meta.MultiRESTMapper }

func (anyKind) RESTMapping(kind schema.GroupKind, _ ...string) (*meta.RESTMapping, error) {
	return &meta.RESTMapping{GroupVersionKind: kind.WithVersion("")}, nil
}
