package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/shard"
)

// liveCluster is the pipeline's Cluster for the controller.
type liveCluster struct {
	*facadePass
	apply.Set
}

// StoreInventory implements pipeline.Target.
func (c liveCluster) StoreInventory(ctx context.Context) error { return c.recordInventory(ctx) }

// Apply implements pipeline.Target.
func (c liveCluster) Apply(ctx context.Context, stage string, objects []*manifest.Object) []apply.Result {
	results := c.Set.Apply(ctx, stage, objects)
	metrics.Composition(c.served.composition).Applied(results)
	return results
}

// Fetch implements pipeline.Target.
func (c liveCluster) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return c.FetchAs(ctx, c.Actor(), kind, namespace, name)
}

// Select implements pipeline.Target.
func (c liveCluster) Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	return c.SelectAs(ctx, c.Actor(), kind, namespace, selector)
}

// FacadeHealth implements pipeline.Target. It goes by the nested facade's Plan,
// since its CRD may keep no status.
func (c liveCluster) FacadeHealth(ctx context.Context, kind kube.Kind, live *kube.Object) health.Verdict {
	stored, err := plan.Find(kind.Resource, live.Ref(), func(namespace, name string) (*v1alpha1.Plan, error) {
		if c.runsFleet() || shard.Of(live) == c.shard {
			return c.plans.read(c.turn, namespace, name), nil
		}
		// A shared facade may be another shard's, whose Plans this one does not cache.
		object, err := c.turn.Fetch(ctx, plan.Kind, namespace, name)
		if object == nil {
			return nil, err
		}
		return decode[*v1alpha1.Plan](object.Object)
	})
	if err != nil {
		c.retry = true
		return health.Verdict{State: health.Waiting, Message: "waiting to read its Plan: " + err.Error()}
	}
	if stored == nil || !plan.Describes(stored, live) {
		return health.Verdict{State: health.Waiting, Message: "waiting for its Composition to expand it"}
	}
	conditions := stored.Status.Conditions
	switch ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); {
	case ready == nil:
		return health.Verdict{State: health.Waiting, Message: "waiting for its Composition to expand it"}
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady) && !c.onItsRevision(kind, live, stored):
		return health.Verdict{State: health.Waiting, Message: "waiting for it to move to its revision"}
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady):
		return c.nestedOutputs(kind, live)
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionError):
		return health.Verdict{State: health.Failed, Message: ready.Message}
	default:
		return health.Verdict{State: health.Waiting, Message: ready.Message}
	}
}

// onItsRevision tells what the generation does not: an annotation can select another.
func (c liveCluster) onItsRevision(kind kube.Kind, live *kube.Object, stored *v1alpha1.Plan) bool {
	served := c.registry.byKind(kind.GroupKind())
	if served == nil || served.catalog.Current() == nil {
		return true
	}
	choice := served.catalog.Choose(revision.StandingOf(live, stored))
	return choice.Problem == nil && choice.Name() == stored.Status.InstalledRevision
}

// nestedOutputs waits for a nested facade's own status, which is written after its
// Plan's and holds the outputs that later stages read.
func (c liveCluster) nestedOutputs(kind kube.Kind, live *kube.Object) health.Verdict {
	served := c.registry.byKind(kind.GroupKind())
	if served != nil && served.shape.KeepsConditions() && !readyItself(live) {
		return health.Verdict{State: health.Waiting, Message: "waiting for its status"}
	}
	return health.Verdict{State: health.Ready}
}

// IsFacade implements pipeline.Target. It also knows the kinds whose Composition
// has yet to come, or to have its first pass.
func (c liveCluster) IsFacade(kind kube.Kind) bool {
	if c.registry.byKind(kind.GroupKind()) != nil {
		return true
	}
	name := kind.Resource + "." + kind.Group
	crd := c.CRD(name)
	return crd != nil && (crd.Labels[v1alpha1.LabelFacadeCRD] == "yes" || len(c.claimants(name)) > 0)
}
