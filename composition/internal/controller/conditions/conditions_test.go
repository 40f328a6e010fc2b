package conditions

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

const denied = `User "u" cannot get resource "secrets" in API group ""`

func TestConditionsOfEachState(t *testing.T) {
	before := Failed("Old", "old").Conditions(Waiting("Older", "older").Conditions(nil, 1), 1)
	for name, test := range map[string]struct {
		state       State
		own, facade []string
	}{
		"ready":   {Ready("Done", "m"), []string{"Ready=True"}, []string{"Ready=True m", "Reconciling=False ", "Stalled=False "}},
		"waiting": {Waiting("Wait", "m"), []string{"Ready=False", "Waiting=True"}, []string{"Ready=False m", "Reconciling=True m", "Stalled=False "}},
		"paused":  {Waiting(v1alpha1.ReasonPaused, "m"), []string{"Ready=False", "Waiting=True"}, []string{"Ready=False m", "Reconciling=False ", "Stalled=False "}},
		"failed":  {Failed("Bad", "m"), []string{"Ready=False", "Error=True"}, []string{"Ready=False m", "Reconciling=False ", "Stalled=True m"}},
	} {
		var own, ofFacade []string
		for _, c := range test.state.Conditions(before, 2) {
			own = append(own, c.Type+"="+string(c.Status))
			NewWithT(t).Expect(c).To(SatisfyAll(HaveField("Reason", test.state.Reason), HaveField("ObservedGeneration", int64(2))), name)
		}
		for _, item := range test.state.FacadeConditions(facadeWith(), time.Now()) {
			c := item.(map[string]any)
			ofFacade = append(ofFacade, fmt.Sprintf("%s=%s %s", c["type"], c["status"], c["message"]))
		}
		NewWithT(t).Expect(own).To(Equal(test.own), name)
		NewWithT(t).Expect(ofFacade).To(Equal(test.facade), name)
	}
}

func facadeWith(conditions ...any) *kube.Object {
	return &kube.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"generation": int64(2)}, "status": map[string]any{"conditions": conditions},
	}}}
}

func TestAFacadeKeepsForeignConditionsAndTransitionTimes(t *testing.T) {
	foreign := map[string]any{"type": "Billed", "extra": true}
	before := facadeWith(foreign,
		map[string]any{"type": "Ready", "status": "False", "lastTransitionTime": "then"},
		map[string]any{"type": "Stalled", "status": "False", "lastTransitionTime": "then"})
	NewWithT(t).Expect(Failed("Bad", "m").FacadeConditions(before, time.Unix(0, 0))).To(HaveExactElements(
		foreign, HaveKeyWithValue("lastTransitionTime", "then"), HaveKeyWithValue("lastTransitionTime", "1970-01-01T00:00:00Z"), HaveKeyWithValue("type", "Reconciling")))
}

func TestCurrentReady(t *testing.T) {
	g := NewWithT(t)
	g.Expect(CurrentReady(facadeWith())).To(BeNil())
	g.Expect(CurrentReady(facadeWith(map[string]any{"type": "Ready", "observedGeneration": int64(1)}))).To(BeNil())
	g.Expect(CurrentReady(facadeWith(map[string]any{"type": "Ready", "observedGeneration": int64(2)}))).NotTo(BeNil())
	g.Expect(CurrentReady(facadeWith(map[string]any{"type": "Ready"}))).NotTo(BeNil())
}

func TestOnlySeguesOwnDenialsGetARemedy(t *testing.T) {
	g := NewWithT(t)
	g.Expect(For(&diag.Diagnostic{Reason: v1alpha1.ReasonForbidden, Message: denied}).Message).To(ContainSubstring("segue rbac"))
	g.Expect(For(&diag.Diagnostic{Reason: v1alpha1.ReasonResourceFailed, Message: denied})).To(Equal(State{Failed: true, Reason: v1alpha1.ReasonResourceFailed, Message: denied}))
	g.Expect(For(diag.Wait(diag.ChildNotReady, "Wait", denied))).To(Equal(Waiting("Wait", denied)))
}

func TestDiffersFrom(t *testing.T) {
	for name, test := range map[string]struct {
		before, after State
		want          bool
	}{
		"another reason":       {Waiting("A", "m"), Waiting("B", "m"), true},
		"a wait that moves on": {Waiting("A", "1 of 3"), Waiting("A", "2 of 3"), false},
		"another error":        {Failed("A", "m"), Failed("A", "n"), true},
		"the same long error":  {Failed("A", strings.Repeat("m", 5000)), Failed("A", strings.Repeat("m", 5000)), false},
	} {
		NewWithT(t).Expect(test.after.DiffersFrom(test.before.Conditions(nil, 1))).To(Equal(test.want), name)
	}
}
