package compat

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	applyset "sigs.k8s.io/kubebuilder-declarative-pattern/applylib/forked/github.com/kubernetes/kubectl/pkg/cmd/apply"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// kccPlan is what a Plan of KCC Compositions, which has no inventory, tells of
// its children.
type kccPlan struct {
	// Stages lists the stages, in order.
	Stages []string
	// Kinds and Namespaces are where the children may be, sorted.
	Kinds      []schema.GroupKind
	Namespaces []string
}

// readKCCPlan collects the kinds and namespaces from the annotations, the status and the
// manifests. After a reconcile that failed, any of the three may be out of date.
func readKCCPlan(stored *v1alpha1.Plan) kccPlan {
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
			kinds[plan.RefOf(child.ObjectReference).GroupKind()] = true
			namespaces = append(namespaces, child.Namespace)
		}
	}
	for _, text := range stored.Spec.Stages {
		documents, _ := manifest.Parse([]byte(text.Manifest)) // what does not parse was never applied
		for _, document := range documents {
			for _, decoded := range document.Objects {
				object, err := manifest.NewObject(decoded)
				if err == nil {
					kinds[object.GroupKind()] = true
					namespaces = append(namespaces, object.Namespace)
				}
			}
		}
	}
	slices.Sort(namespaces)
	return kccPlan{
		Stages:     list(v1alpha1.AnnotationStages),
		Namespaces: slices.DeleteFunc(slices.Compact(namespaces), func(name string) bool { return name == "" }),
		Kinds:      slices.SortedFunc(maps.Keys(kinds), func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) }),
	}
}
