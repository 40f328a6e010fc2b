package composition

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/revision"
	waves "github.com/segue-project/segue/composition/internal/revision/rollout"
)

// member returns a facade that follows the current revision, and whose Plan is in a state.
func member(state conditions.State, installed string) rollout.Member {
	stored := &v1alpha1.Plan{Inventory: &v1alpha1.Inventory{}, Status: v1alpha1.PlanStatus{Conditions: state.Conditions(nil, 1), InstalledRevision: installed}}
	return rollout.Member{Facade: &kube.Object{Unstructured: &unstructured.Unstructured{}}, Plan: stored, Choice: revision.Choice{Follows: true}}
}

func TestStateOfComposition(t *testing.T) {
	invalid := diag.Terminal(diag.SpecDoesNotCompile, "Invalid", errors.New("bad"))
	waiting := diag.Wait(diag.UnknownKind, "Wait", "soon")
	for name, test := range map[string]struct {
		problems []*diag.Diagnostic
		denial   string
		programs map[string]*registry.Compiled
		deleted  *metav1.Time
		want     conditions.State
	}{
		"serving":           {want: conditions.Ready(v1alpha1.ReasonServing, "serving apps")},
		"the first problem": {problems: []*diag.Diagnostic{invalid, waiting}, denial: "denied", want: conditions.Failed("Invalid", "bad")},
		"a wait":            {problems: []*diag.Diagnostic{waiting}, want: conditions.Waiting("Wait", "soon")},
		"a denied facade":   {denial: "denied", want: conditions.Failed(v1alpha1.ReasonForbidden, "denied")},
		"deleted":           {deleted: &metav1.Time{}, want: conditions.Ready(v1alpha1.ReasonServing, "deleted, and serving apps until the last is gone: 0 remain")},
		"a broken revision": {
			programs: map[string]*registry.Compiled{"a": {Error: "down"}, "b": {}},
			want:     conditions.Ready(v1alpha1.ReasonServing, "serving apps; warning: the revision a: down"),
		},
	} {
		s := &scope{
			composition: &v1alpha1.Composition{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: test.deleted}},
			crdName:     "apps", problems: test.problems, memo: &memo{programs: test.programs},
		}
		NewWithT(t).Expect(stateOfComposition(s, test.denial)).To(Equal(test.want), name)
	}
}

func TestStateOfRollout(t *testing.T) {
	stranded := member(conditions.Ready("Done", ""), "a")
	stranded.Choice.Stranded = true
	invalid := &diag.Diagnostic{Reason: "Invalid"}
	for name, test := range map[string]struct {
		phase   v1alpha1.RolloutPhase
		problem *diag.Diagnostic
		members []rollout.Member
		reason  string
	}{
		"complete":                {phase: v1alpha1.RolloutComplete, reason: "Complete"},
		"under way":               {phase: v1alpha1.RolloutSoaking, problem: invalid, reason: "Soaking"},
		"a spec with no revision": {phase: v1alpha1.RolloutComplete, problem: invalid, reason: "Invalid"},
		"a stranded facade":       {phase: v1alpha1.RolloutComplete, members: []rollout.Member{stranded}, reason: v1alpha1.ReasonRevisionUnavailable},
	} {
		state := stateOfRollout(&waves.Result{Status: v1alpha1.RolloutStatus{Phase: test.phase}}, test.problem, test.members)
		NewWithT(t).Expect(state).To(SatisfyAll(HaveField("Reason", test.reason), HaveField("Ready", name == "complete")), name)
	}
}

func TestCount(t *testing.T) {
	ready := conditions.Ready("Done", "")
	edited, deleting, pinned := member(ready, "new"), member(ready, "new"), member(ready, "old")
	edited.Facade.SetGeneration(2)
	deleting.Facade.SetDeletionTimestamp(new(metav1.Now()))
	pinned.Choice.Follows = false
	forStatus, forMetrics := count([]rollout.Member{
		member(ready, "new"), member(ready, "old"), member(conditions.Failed("Bad", ""), "old"), member(conditions.Waiting(v1alpha1.ReasonPaused, ""), "old"),
		edited, deleting, pinned,
	}, &v1alpha1.CompositionRevision{ObjectMeta: metav1.ObjectMeta{Name: "new"}})

	g := NewWithT(t)
	g.Expect(*forStatus).To(Equal(v1alpha1.FacadeCounts{Total: 7, Ready: 4, Updated: 2, Failed: 1}))
	g.Expect(*forMetrics).To(Equal(metrics.Counts{
		Updated: 2, Pending: 3,
		States: map[metrics.State]int{metrics.Ready: 3, metrics.Failed: 1, metrics.Paused: 1, metrics.Progressing: 1, metrics.Deleting: 1},
	}))
}
