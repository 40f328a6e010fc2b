package facade

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Scope is what one reconcile knows of a facade. Each write puts its reply here.
type Scope struct {
	Request queue.Request
	// Served is nil if no Composition serves the kind.
	Served *registry.Served
	// Kind is the zero Kind if the cluster does not serve it.
	Kind kube.Kind
	// Either the Facade or its Plan may be nil.
	Facade *kube.Object
	Plan   *v1alpha1.Plan

	// resource is the kind's plural. A Plan tells it even if the cluster does not serve the kind.
	resource string
	// inventory is the Plan as it is to be stored. It is nil until it has been opened.
	inventory *plan.Inventory
}

// RunsStages says whether the facade exists, is not being deleted, and has a Composition
// with a revision.
func (s *Scope) RunsStages() bool {
	return s.Facade != nil && !s.Facade.Deleting() && s.Served != nil && s.Served.Catalog.Current() != nil
}

// KindExists says whether the cluster serves the facade's kind.
func (s *Scope) KindExists() bool { return s.Kind.Resource != "" }

func (s *Scope) crdName() string { return s.Kind.Resource + "." + s.Kind.Group }

func (s *Scope) hasFinalizer() bool {
	return slices.Contains(s.Facade.GetFinalizers(), v1alpha1.Finalizer)
}

// eventSubject returns the object that the reconcile's events are about.
func (s *Scope) eventSubject() client.Object {
	if s.Facade != nil {
		return s.Facade.Unstructured
	}
	return s.Plan
}
