package facade

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
)

func TestWhatAReconcileComesTo(t *testing.T) {
	refused := errors.New("refused")
	ready := &outcome{}
	raced := new(stopped(diag.ForRequest(v1alpha1.ReasonApplyFailed, kube.ErrStale)))
	pending := requeue.Soon(requeue.RevisionPending)
	for name, test := range map[string]struct {
		outcome  *outcome
		next     requeue.Requeue
		err      error
		persists bool
		// want is the reason, or empty if nothing is written.
		want string
	}{
		"nothing to do":                {},
		"a run":                        {outcome: ready, want: v1alpha1.ReasonProcessedAllStages},
		"an error":                     {err: refused, want: v1alpha1.ReasonApplyFailed},
		"an error after a run":         {outcome: ready, err: refused, want: v1alpha1.ReasonApplyFailed},
		"a race":                       {err: kube.ErrStale},
		"a race after a run":           {outcome: ready, err: kube.ErrStale, want: v1alpha1.ReasonProcessedAllStages},
		"a race that persists":         {outcome: ready, err: kube.ErrStale, persists: true, want: v1alpha1.ReasonApplyFailed},
		"a race in a run":              {outcome: raced},
		"a lasting race in a run":      {outcome: raced, persists: true, want: v1alpha1.ReasonApplyFailed},
		"a revision that is to come":   {next: pending},
		"a revision that doesn't come": {next: pending, persists: true, want: v1alpha1.ReasonCompositionUnavailable},
	} {
		s := &Scope{Request: queue.Request{RacePersists: test.persists}, Facade: testFacade(nil), outcome: test.outcome}
		var reason string
		if o := conclude(s, test.next, test.err); o != nil {
			reason = stateOf(o.result).Reason
		}
		NewWithT(t).Expect(reason).To(Equal(test.want), name)
	}
}

func TestAFailureDoesNotVouchForARestoredPlan(t *testing.T) {
	s := &Scope{Plan: &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{UID: "restored"}}, inventory: plan.New("apps-web", v1alpha1.FacadeReference{})}
	o := conclude(s, requeue.Requeue{}, errors.New("refused"))
	status := planStatus(s, *o, stateOf(o.result), time.Now())
	NewWithT(t).Expect(status).To(And(HaveField("PlanUID", BeEmpty()), HaveField("Transient", true)))
}

type shardFunc func(*Scope) error

func (f shardFunc) Reconcile(_ context.Context, s *Scope) (requeue.Requeue, error) {
	return requeue.Requeue{}, f(s)
}

type recordedEvents []string

func (r *recordedEvents) Record(_ client.Object, event pipeline.Event) {
	*r = append(*r, event.Reason+": "+event.Message)
}

func TestTheExitRedactsErrorsPanicsAndEvents(t *testing.T) {
	g := NewWithT(t)
	refused := errors.New("refused hunter22")
	var events recordedEvents
	reconcile := func(step func() error) error {
		e := exit{secrets: &secretMemory{}, status: statusWriter{pacer: &pacer{}}, events: &events, next: shardFunc(func(s *Scope) error {
			s.Facade = testFacade(nil)
			s.secrets.Add("hunter22")
			s.announce(pipeline.Event{Reason: "Step", Message: "saw hunter22"})
			return step()
		})}
		_, err := e.Reconcile(t.Context(), queue.Request{})
		return err
	}

	err := reconcile(func() error { return refused })
	g.Expect(err).To(And(MatchError(refused), MatchError("refused [redacted]")))
	g.Expect(events).To(HaveExactElements("Step: saw [redacted]", "FailedApplyingManifests: refused [redacted]"))

	g.Expect(func() { _ = reconcile(func() error { panic(refused) }) }).To(PanicWith("refused [redacted]"))
	g.Expect(events).To(ContainElement(fmt.Sprintf("FailedApplyingManifests: %v: refused [redacted]", errPanic)))
}

func TestProgressIsPaced(t *testing.T) {
	for name, test := range map[string]struct {
		every time.Duration
		// want holds the seconds at which a write is made.
		want []float64
	}{
		"seldom":             {3 * time.Second, []float64{0, 3, 6, 9, 12}},
		"ten times a second": {100 * time.Millisecond, []float64{0, 1, 3, 7, 12}},
	} {
		var p pacer
		var writes []float64
		for at := time.Duration(0); at <= 12*time.Second; at += test.every {
			if p.wait(kube.Ref{}, time.Unix(0, 0).Add(at)) == 0 {
				writes = append(writes, at.Seconds())
			}
		}
		NewWithT(t).Expect(writes).To(Equal(test.want), name)
	}
}

func TestWhatCountsAsProgress(t *testing.T) {
	type status = v1alpha1.PlanStatus
	for name, test := range map[string]struct {
		edit func(*status)
		want bool
	}{
		"a message":        {func(s *status) { s.Conditions[0].Message = "2 of 3" }, true},
		"a child's health": {func(s *status) { s.Stages["db"].LastApplied[0].Health = v1alpha1.Healthy }, true},
		"an output":        {func(s *status) { s.Outputs["rows"] = apiextensionsv1.JSON{Raw: []byte("2")} }, true},
		"a new output":     {func(s *status) { s.Outputs["url"] = apiextensionsv1.JSON{Raw: []byte("2")} }, false},
		"a reason":         {func(s *status) { s.Conditions[0].Reason = "Other" }, false},
		"a stage":          {func(s *status) { s.Stage = "web" }, false},
		"a generation":     {func(s *status) { s.InputGeneration++ }, false},
		"a child's UID":    {func(s *status) { s.Stages["db"].LastApplied[0].UID = "new" }, false},
	} {
		previous := status{
			Conditions: conditions.Waiting("Waiting", "1 of 3").Conditions(nil, 1),
			Stages:     map[string]v1alpha1.StageStatus{"db": {LastApplied: []v1alpha1.ChildStatus{{Health: v1alpha1.Unhealthy}}}},
			Outputs:    map[string]apiextensionsv1.JSON{"rows": {Raw: []byte("1")}},
		}
		next := previous.DeepCopy()
		test.edit(next)
		NewWithT(t).Expect(isPlanProgress(previous, *next)).To(Equal(test.want), name)
	}
}

func TestAFailureThatThePlanDoesNotHave(t *testing.T) {
	for name, test := range map[string]struct {
		onFacade, onPlan string
		want             bool
	}{
		"both are Ready":     {v1alpha1.ReasonProcessedAllStages, v1alpha1.ReasonProcessedAllStages, false},
		"both have failed":   {v1alpha1.ReasonApplyFailed, v1alpha1.ReasonApplyFailed, false},
		"a watch had failed": {v1alpha1.ReasonApplyFailed, v1alpha1.ReasonProcessedAllStages, true},
		"a watch was denied": {v1alpha1.ReasonForbidden, v1alpha1.ReasonProcessedAllStages, true},
	} {
		facade := testFacade(map[string]any{"conditions": []any{map[string]any{"type": "Ready", "reason": test.onFacade}}})
		stored := &v1alpha1.Plan{Status: v1alpha1.PlanStatus{Conditions: conditions.Waiting(test.onPlan, "").Conditions(nil, 1)}}
		NewWithT(t).Expect(showsOwnFailure(&Scope{Facade: facade, Plan: stored})).To(Equal(test.want), name)
	}
}
