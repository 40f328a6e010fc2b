package facade

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

func TestWhichStatusMayBeFromAReconcileThatHasBrokenOff(t *testing.T) {
	ready := func(status metav1.ConditionStatus) []metav1.Condition {
		return []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: status}}
	}
	for name, test := range map[string]struct {
		status v1alpha1.PlanStatus
		want   bool
	}{
		"all stages are healthy":         {v1alpha1.PlanStatus{Conditions: ready(metav1.ConditionTrue)}, false},
		"a stage waits for a child":      {v1alpha1.PlanStatus{Conditions: ready(metav1.ConditionFalse), Stage: "db"}, false},
		"a stage has had no render slot": {v1alpha1.PlanStatus{Conditions: ready(metav1.ConditionFalse), Stage: "db", Transient: true}, true},
		"the Plan's update is refused":   {v1alpha1.PlanStatus{Conditions: ready(metav1.ConditionFalse)}, true},
		"no status has been written":     {v1alpha1.PlanStatus{}, true},
	} {
		if got := mayHaveBrokenOff(test.status); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
