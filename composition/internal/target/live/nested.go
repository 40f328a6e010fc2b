package live

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/revision"
)

// Facades tells about the children that are facades themselves.
type Facades interface {
	// IsServed says whether a Composition serves a kind.
	IsServed(kind kube.Kind) bool
	// IsClaimed says whether a Composition is to serve the kind of a CRD.
	IsClaimed(crd string) bool
	// Plan returns a facade's Plan, or nil.
	Plan(ctx context.Context, kind kube.Kind, facade *kube.Object) (*v1alpha1.Plan, error)
	// Catalog returns the revisions that serve a kind, or nil.
	Catalog(kind kube.Kind) *revision.Catalog
	// AwaitsStatus says whether a facade can have conditions, and they do not say Ready yet.
	AwaitsStatus(kind kube.Kind, facade *kube.Object) bool
}

// IsFacade implements pipeline.Target. It also knows the kinds whose Composition has yet
// to be created or reconciled.
func (t *Target) IsFacade(kind kube.Kind) bool {
	if t.Facades.IsServed(kind) {
		return true
	}
	name := kind.Resource + "." + kind.Group
	crd := t.Reader.CRD(name)
	return crd != nil && (crd.Labels[v1alpha1.LabelFacadeCRD] == "yes" || t.Facades.IsClaimed(name))
}

// FacadeHealth implements pipeline.Target. It goes by the nested facade's Plan, because
// the facade's CRD may keep no status.
func (t *Target) FacadeHealth(ctx context.Context, kind kube.Kind, facade *kube.Object) health.Verdict {
	stored, err := t.Facades.Plan(ctx, kind, facade)
	if err != nil {
		t.recheck = requeue.ForError(err).AsBackoff()
		return waiting("waiting to read its Plan: " + err.Error())
	}
	var ready *metav1.Condition
	if stored != nil && plan.Describes(stored, facade) {
		ready = meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady)
	}
	switch {
	case ready == nil:
		return waiting("waiting for its Composition to expand it")
	case ready.Status != metav1.ConditionTrue && meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionError):
		return health.Verdict{State: health.Failed, Message: ready.Message}
	case ready.Status != metav1.ConditionTrue:
		verdict := waiting(ready.Message)
		verdict.AwaitsHandOver = len(stored.Status.Blockers) > 0 && !slices.ContainsFunc(stored.Status.Blockers, func(blocker v1alpha1.StageBlocker) bool {
			return blocker.Reason != v1alpha1.ReasonWaitingForHandOver || len(blocker.HoldsBack) > 0
		})
		return verdict
	case !isOnItsRevision(t.Facades.Catalog(kind), facade, stored):
		return waiting("waiting for it to move to its revision")
	case t.Facades.AwaitsStatus(kind, facade):
		// That is written after the Plan's, and holds the outputs that later stages read.
		return waiting("waiting for its status")
	default:
		return health.Verdict{State: health.Ready}
	}
}

// isOnItsRevision says whether a facade has installed the revision that it is to run. Its
// generation does not tell that, because an annotation can select another revision.
func isOnItsRevision(catalog *revision.Catalog, facade *kube.Object, stored *v1alpha1.Plan) bool {
	if catalog == nil || catalog.Current() == nil {
		return true
	}
	choice := catalog.Choose(revision.StandingOf(facade, stored))
	return choice.Problem == nil && choice.Name() == stored.Status.InstalledRevision
}

func waiting(message string) health.Verdict {
	return health.Verdict{State: health.Waiting, Message: message}
}
