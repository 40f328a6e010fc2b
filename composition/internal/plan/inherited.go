package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	applyset "sigs.k8s.io/kubebuilder-declarative-pattern/applylib/forked/github.com/kubernetes/kubectl/pkg/cmd/apply"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// Inherited is what a Plan of KCC Compositions, which has no inventory, tells of
// its children.
type Inherited struct {
	// Stages lists the stages, in order.
	Stages []string
	// Kinds and Namespaces are where the children may be, sorted.
	Kinds      []schema.GroupKind
	Namespaces []string
}

// Inherit reads a Plan that has no inventory. A pass that failed leaves some of
// its parts behind the others, so all of them count.
func Inherit(stored *v1alpha1.Plan) Inherited {
	list := func(annotation string) []string {
		return strings.FieldsFunc(stored.Annotations[annotation], func(r rune) bool { return r == ',' })
	}
	kinds := map[schema.GroupKind]bool{}
	namespaces := append(list(applyset.ApplySetAdditionalNamespacesAnnotation), stored.Namespace)
	for _, name := range list(applyset.ApplySetGKsAnnotation) {
		kinds[schema.ParseGroupKind(name)] = true
	}
	for _, stage := range stored.Status.Stages {
		for _, child := range stage.LastApplied {
			kinds[RefOf(child.ObjectReference).GroupKind()] = true
			namespaces = append(namespaces, child.Namespace)
		}
	}
	for _, text := range stored.Spec.Stages {
		documents, _ := manifest.Parse([]byte(text.Manifest)) // what does not parse was never applied
		for _, document := range documents {
			for _, decoded := range document.Objects {
				if object, err := manifest.NewObject(decoded); err == nil {
					kinds[object.GroupKind()] = true
					namespaces = append(namespaces, object.Namespace)
				}
			}
		}
	}
	slices.Sort(namespaces)
	return Inherited{
		Stages:     list(v1alpha1.AnnotationStages),
		Namespaces: slices.DeleteFunc(slices.Compact(namespaces), func(name string) bool { return name == "" }),
		Kinds:      slices.SortedFunc(maps.Keys(kinds), func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) }),
	}
}

// inheritedOwner returns the facade that owns a Plan without an inventory, and the
// plural that the Plan's name gives for it.
func inheritedOwner(stored *v1alpha1.Plan) (*metav1.OwnerReference, string) {
	for i, owner := range stored.OwnerReferences {
		if resource, ok := strings.CutSuffix(stored.Name, "-"+owner.Name); ok {
			return &stored.OwnerReferences[i], resource
		}
	}
	return nil, ""
}
