package rollout

import (
	"slices"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/family"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
)

// Member is a facade as its Composition sees it.
type Member struct {
	Facade *kube.Object
	// Plan is nil until the facade's first reconcile.
	Plan     *v1alpha1.Plan
	Standing revision.Standing
	Choice   revision.Choice
}

// MemberOf looks up a facade's Plan in the cache, and the revision that it is to run.
func MemberOf(facade *kube.Object, kind kube.Kind, catalog *revision.Catalog, plans *store.Plans) Member {
	stored := store.FindPlan(facade.Ref(), kind.Resource, plans.Get)
	standing := revision.StandingOf(facade, stored)
	return Member{Facade: facade, Plan: stored, Standing: standing, Choice: catalog.Choose(standing)}
}

// IsReconciled says whether the Plan's status is about the facade as it is now.
func (m Member) IsReconciled() bool { return m.Plan != nil && plan.Describes(m.Plan, m.Facade) }

// takesPart says whether the rollout of the current revision counts the facade.
func (m Member) takesPart(current string) bool {
	// A new facade gets its first revision without a rollout.
	isNew := m.Plan == nil && !slices.Contains(m.Facade.GetFinalizers(), v1alpha1.Finalizer)
	// A paused facade is skipped unless it has moved: pausing a canary that looks bad must
	// not let the rest go.
	// One that hands its children over runs no stages.
	skipped := pipeline.PauseOf(m.Facade) != "" && m.Standing.Move.Desired != current || family.HandsOver(m.Facade)
	return m.Choice.Follows && !isNew && !skipped && !m.Facade.Deleting()
}

// lastEdit returns when anyone but Segue last changed the facade.
func (m Member) lastEdit() time.Time {
	var last time.Time
	for _, manager := range m.Facade.Managers {
		if manager.Name != kube.UserAgent && manager.Time.After(last) {
			last = manager.Time
		}
	}
	return last
}
