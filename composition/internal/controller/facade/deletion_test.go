package facade

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
)

func planOf(facade types.UID, owners ...metav1.OwnerReference) *v1alpha1.Plan {
	return &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{OwnerReferences: owners}, Inventory: &v1alpha1.Inventory{Facade: v1alpha1.FacadeReference{UID: facade}}}
}

func TestMayDeleteChildren(t *testing.T) {
	config := &plan.DeletionConfig{}
	for name, test := range map[string]struct {
		stored *v1alpha1.Plan
		config *plan.DeletionConfig
		want   bool
	}{
		"the facade's own Plan":          {planOf("facade", metav1.OwnerReference{UID: "facade"}), config, true},
		"its Plan and no Composition":    {planOf("facade", metav1.OwnerReference{UID: "facade"}), nil, true},
		"a Plan that has lost its owner": {planOf("facade"), config, false},
		"a Plan from before a restore":   {planOf("earlier", metav1.OwnerReference{UID: "earlier"}), config, false},
		"a lost Plan":                    {nil, config, true},
		"no Plan and no Composition":     {nil, nil, false},
	} {
		NewWithT(t).Expect(mayDeleteChildren(test.stored, "facade", test.config)).To(Equal(test.want), name)
	}
}

func TestOnlyAShortWaitForPodsStaysInMemory(t *testing.T) {
	now := time.Unix(100, 0)
	forPods := pipeline.TeardownResult{Result: pipeline.Stopped(&diag.Diagnostic{Stage: "web"}), AwaitingPods: []plan.Entry{{}}}
	reported := planOf("facade")
	reported.Status = v1alpha1.PlanStatus{Stage: "web", Conditions: conditions.Waiting(v1alpha1.ReasonDeletionBlocked, "").Conditions(nil, 1)}
	for name, test := range map[string]struct {
		stored   *v1alpha1.Plan
		teardown pipeline.TeardownResult
		earlier  *foregroundWait
		want     time.Duration
	}{
		"a new wait":              {stored: planOf("facade"), teardown: forPods, want: foregroundWaitTime},
		"a wait that goes on":     {planOf("facade"), forPods, &foregroundWait{facade: "facade", until: now.Add(time.Second)}, time.Second},
		"a wait that is too long": {stored: planOf("facade"), teardown: forPods, earlier: &foregroundWait{facade: "facade", until: now}},
		"a wait that is reported": {stored: reported, teardown: forPods},
		"a wait for other things": {stored: planOf("facade"), teardown: pipeline.TeardownResult{Result: forPods.Result}},
		"a lost Plan":             {teardown: forPods},
	} {
		var left time.Duration
		waiting := newForegroundWait(&Scope{Facade: testFacade(nil), Plan: test.stored}, test.teardown, test.earlier, now)
		if waiting != nil {
			left = waiting.until.Sub(now)
		}
		NewWithT(t).Expect(left).To(Equal(test.want), name)
		NewWithT(t).Expect(waiting == nil).To(Equal(test.want == 0), name)
	}
}

func TestAPlanOfAnotherShardIsNotWritten(t *testing.T) {
	g := NewWithT(t)
	foreign := planOf("facade")
	foreign.Labels = map[string]string{v1alpha1.LabelShard: "other"}
	s := &Scope{Facade: testFacade(nil), Plan: foreign, inventory: plan.Open(foreign)}
	s.Facade.SetFinalizers([]string{v1alpha1.Finalizer})
	g.Expect(planStore{}.record(t.Context(), s)).To(MatchError(ErrOtherShard))
	g.Expect(planStore{}.recordInventory(t.Context(), s)).To(MatchError(ErrOtherShard))
	// This exit has no client, so a write would panic.
	s.outcome = &outcome{}
	g.Expect(exit{}.report(t.Context(), s, outcome{}, requeue.Requeue{}, nil)).To(BeZero())
}
