package facade

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// nestedFacades implements live.Facades from the controller's caches.
type nestedFacades struct {
	registry     *registry.Registry
	plans        *store.Plans
	compositions *store.Compositions
	reader       *tracker.Reader
}

// readBy returns a copy whose reads are tracked for one reconcile.
func (n nestedFacades) readBy(reader *tracker.Reader) nestedFacades {
	n.reader = reader
	return n
}

func (n nestedFacades) IsServed(kind kube.Kind) bool { return n.registry.Get(kind.GroupKind()) != nil }

func (n nestedFacades) IsClaimed(crd string) bool { return isClaimed(n.compositions, crd) }

func (n nestedFacades) Plan(ctx context.Context, kind kube.Kind, facade *kube.Object) (*v1alpha1.Plan, error) {
	// A Plan has its facade's shard label. A shared facade may be in another shard, whose
	// Plans this process does not cache.
	isCached := n.plans.Covers(facade.GetLabels())
	return plan.Find(kind.Resource, facade.Ref(), func(namespace, name string) (*v1alpha1.Plan, error) {
		if isCached {
			return n.plans.Read(n.reader, namespace, name), nil
		}
		return n.fetchPlan(ctx, namespace, name)
	})
}

// fetchPlan returns a Plan of any shard, or nil.
func (n nestedFacades) fetchPlan(ctx context.Context, namespace, name string) (*v1alpha1.Plan, error) {
	object, err := n.reader.Fetch(ctx, plan.Kind, namespace, name)
	if object == nil {
		return nil, err
	}
	return store.Decode[*v1alpha1.Plan](object)
}

func (n nestedFacades) Catalog(kind kube.Kind) *revision.Catalog {
	served := n.registry.Get(kind.GroupKind())
	if served == nil {
		return nil
	}
	return served.Catalog
}

func (n nestedFacades) AwaitsStatus(kind kube.Kind, facade *kube.Object) bool {
	served := n.registry.Get(kind.GroupKind())
	return served != nil && served.Shape.KeepsConditions() && conditions.CurrentReady(facade)["status"] != string(metav1.ConditionTrue)
}
