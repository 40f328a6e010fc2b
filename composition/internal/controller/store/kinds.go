package store

import (
	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// The stores of Segue's kinds.
type (
	// Compositions is the store of Compositions.
	Compositions = Store[*v1alpha1.Composition]
	// Facades is the store of Facade objects, each of which defines a CRD.
	Facades = Store[*v1alpha1.Facade]
	// Plans is the store of Plans.
	Plans = Store[*v1alpha1.Plan]
	// Revisions is the store of CompositionRevisions.
	Revisions = Store[*v1alpha1.CompositionRevision]
	// Approvals is the store of Approvals.
	Approvals = Store[*v1alpha1.Approval]
)

// FacadeKind is the kind of the Facade objects.
var FacadeKind = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Facade"), Resource: "facades", Namespaced: true}

// FindPlan returns a facade's Plan from a cache, or nil. The resource is the facade's plural.
func FindPlan(facade kube.Ref, resource string, get func(namespace, name string) *v1alpha1.Plan) *v1alpha1.Plan {
	stored, _ := plan.Find(resource, facade, func(namespace, name string) (*v1alpha1.Plan, error) { return get(namespace, name), nil })
	return stored
}
