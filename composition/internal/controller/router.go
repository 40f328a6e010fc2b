package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/controller/facade"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// router says which reconciles a changed object needs, besides those that have read it.
type router struct {
	compositions, facadeCRDs, facades, expanderVersions *queue.Queue

	registry     *registry.Registry
	expectations *facade.Expectations
	plurals      *facade.Plurals
	// recount is called when a facade or a Plan of a kind has changed.
	recount func(schema.GroupKind)
}

func newRouter() *router {
	return &router{
		compositions: queue.New("composition"), facadeCRDs: queue.New("facadekind"),
		facades: queue.New("facade"), expanderVersions: queue.New("expanderversion"),
		registry: &registry.Registry{}, expectations: &facade.Expectations{}, plurals: &facade.Plurals{},
		recount: func(schema.GroupKind) {},
	}
}

// shutDown ends all the queues, also those that no controller has run.
func (r *router) shutDown() {
	for _, each := range []*queue.Queue{r.compositions, r.facadeCRDs, r.facades, r.expanderVersions} {
		each.ShutDown()
	}
}

func (r *router) composition(name string) tracker.Subscriber {
	return r.compositions.Subscriber(kube.Compositions.Ref("", name))
}

func (r *router) forComposition(changed *v1alpha1.Composition) []tracker.Subscriber {
	return []tracker.Subscriber{r.composition(changed.Name)}
}

func (r *router) forRevision(changed *v1alpha1.CompositionRevision) []tracker.Subscriber {
	return []tracker.Subscriber{r.composition(changed.Spec.Composition)}
}

func (r *router) forFacadeObject(changed *v1alpha1.Facade) []tracker.Subscriber {
	return []tracker.Subscriber{r.facadeCRDs.Subscriber(store.FacadeKind.Ref(changed.Namespace, changed.Name))}
}

// forPlan returns nobody for nil.
func (r *router) forPlan(changed *v1alpha1.Plan) []tracker.Subscriber {
	if changed == nil {
		return nil
	}
	owner, resource, ok := plan.FacadeOf(changed)
	if !ok {
		return nil
	}
	r.plurals.Set(owner.GroupKind(), resource)
	r.recount(owner.GroupKind())
	return []tracker.Subscriber{r.facades.Subscriber(owner)}
}

// recountFor has the kind of a Plan's facade counted again.
func (r *router) recountFor(changed *v1alpha1.Plan) {
	if owner, _, ok := plan.FacadeOf(changed); ok {
		r.recount(owner.GroupKind())
	}
}

// forObject is for the kinds that the tracker caches in full. Of those, facades and
// ExpanderVersions have a reconciler.
func (r *router) forObject(changed *kube.Object) []tracker.Subscriber {
	ref := changed.Ref()
	r.expectations.Observe(changed)
	if ref.GroupKind() == registration.Kind.GroupKind() {
		return []tracker.Subscriber{r.expanderVersions.Subscriber(ref)}
	}
	if r.registry.Get(ref.GroupKind()) == nil {
		return nil
	}
	r.recount(ref.GroupKind())
	return []tracker.Subscriber{r.facades.Subscriber(ref)}
}

// enqueueRecount has the Composition of a kind count its facades soon. That happens once for
// a burst of changes, and so seldom that the share of time spent counting does not grow
// with the number of facades.
func (r *router) enqueueRecount(kind schema.GroupKind) {
	served := r.registry.Get(kind)
	if served == nil {
		return
	}
	delay := max(500*time.Millisecond, time.Duration(served.Facades)*300*time.Microsecond)
	r.compositions.EnqueueAfter(kube.Compositions.Ref("", served.Composition), delay)
}
