package facade

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

func testFacade(status map[string]any) *kube.Object {
	return &kube.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": "web", "uid": "facade", "generation": int64(3)}, "status": status,
	}}}
}

func testRevision(name string) *v1alpha1.CompositionRevision {
	return &v1alpha1.CompositionRevision{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func TestProgressOfAPlan(t *testing.T) {
	type status = v1alpha1.PlanStatus
	earlier, now := new(metav1.NewMicroTime(time.Unix(1, 0))), new(metav1.NewMicroTime(time.Unix(2, 0)))
	waiting := pipeline.Stopped(&diag.Diagnostic{Severity: diag.Waiting, Stage: "db"})
	run := func(name string, result pipeline.Result) outcome {
		return outcome{result: result, revision: testRevision(name), installedBefore: "old", ran: true, installed: result.Blocker() == nil}
	}
	unready := status{DesiredRevision: "old", InstalledRevision: "old", Stage: "db", UnreadySince: earlier}

	for name, test := range map[string]struct {
		outcome outcome
		want    status
	}{
		"healthy on a new revision":  {run("new", pipeline.Result{}), status{DesiredRevision: "new", InstalledRevision: "new"}},
		"still waiting":              {run("old", waiting), unready},
		"a move restarts the clock":  {run("new", waiting), status{DesiredRevision: "new", InstalledRevision: "old", Stage: "db", UnreadySince: now}},
		"a pause stops the clock":    {stopped(diag.Wait(diag.Paused, v1alpha1.ReasonPaused, "")), status{DesiredRevision: "old", InstalledRevision: "old"}},
		"a move that was not stored": {outcome{result: waiting, revision: testRevision("new")}, unready},
		"an outage":                  {stopped(&diag.Diagnostic{Transient: true}), status{DesiredRevision: "old", InstalledRevision: "old", Transient: true, UnreadySince: earlier}},
	} {
		NewWithT(t).Expect(withProgress(unready, test.outcome, now.Time)).To(Equal(test.want), name)
	}
}

func TestAPlanKeepsWhatAReconcileDidNotReach(t *testing.T) {
	raw := func(text string) apiextensionsv1.JSON { return apiextensionsv1.JSON{Raw: []byte(text)} }
	type values = map[string]apiextensionsv1.JSON
	pending := []v1alpha1.ChildStatus{{Status: "waiting"}}
	previous := v1alpha1.PlanStatus{Outputs: values{"kept": raw("1"), "changed": raw("1"), "gone": raw("1")}, PendingPrune: pending}
	ran := outcome{revision: testRevision("a"), result: pipeline.Result{Outputs: map[string]any{"changed": 2}, UndecidedOutputs: []string{"kept", "never"}}}

	for name, test := range map[string]struct {
		outcome outcome
		outputs values
		dropped []string
		pending []v1alpha1.ChildStatus
	}{
		"a run":    {outcome: ran, outputs: values{"kept": raw("1"), "changed": raw("2")}, dropped: []string{"gone"}},
		"an error": {outcome: stopped(&diag.Diagnostic{}), outputs: previous.Outputs},
		"a pause":  {outcome: stopped(diag.Wait(diag.Paused, v1alpha1.ReasonPaused, "")), outputs: previous.Outputs, pending: pending},
	} {
		g := NewWithT(t)
		s := &Scope{
			Facade: testFacade(nil), Plan: &v1alpha1.Plan{Status: previous}, Served: &registry.Served{},
			inventory: plan.New("apps-web", v1alpha1.FacadeReference{}),
		}
		status := planStatus(s, test.outcome, stateOf(test.outcome.result), time.Now())
		g.Expect(status.InputGeneration).To(BeEquivalentTo(3), name)
		g.Expect(status.Outputs).To(Equal(test.outputs), name)
		g.Expect(droppedOutputs(previous, status)).To(ConsistOf(test.dropped), name)
		g.Expect(status.PendingPrune).To(Equal(test.pending), name)
	}
}

func TestFacadeStatus(t *testing.T) {
	type fields = map[string]any
	recorded := fields{"desiredRevision": "a", "installedRevision": "a"}
	for name, test := range map[string]struct {
		from    v1alpha1.PlanStatus
		dropped []string
		want    fields
	}{
		"a lost Plan keeps the revisions": {want: fields{"foreign": true, "url": "old", "composition": recorded}},
		"a dropped output":                {dropped: []string{"url"}, want: fields{"foreign": true, "composition": recorded}},
		"a move": {
			from: v1alpha1.PlanStatus{DesiredRevision: "b", Stage: "db", Outputs: map[string]apiextensionsv1.JSON{"url": {Raw: []byte(`"new"`)}}},
			want: fields{"foreign": true, "url": "new", "composition": fields{"desiredRevision": "b", "stage": "db"}},
		},
	} {
		g := NewWithT(t)
		s := &Scope{Facade: testFacade(fields{"foreign": true, "url": "old", "composition": recorded})}
		status, err := facadeStatus(s, conditions.Ready("Done", ""), test.from, test.dropped, time.Now())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(status["conditions"]).To(HaveLen(3), name)
		delete(status, "conditions")
		test.want["observedGeneration"] = int64(3)
		g.Expect(status).To(Equal(test.want), name)
	}
}
