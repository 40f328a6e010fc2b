package facade

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

func TestWhichStatusMayBeFromAReconcileThatHasBrokenOff(t *testing.T) {
	status := func(condition, stage string) v1alpha1.PlanStatus {
		return v1alpha1.PlanStatus{Conditions: []metav1.Condition{{Type: condition, Status: metav1.ConditionTrue}}, Stage: stage}
	}
	for name, test := range map[string]struct {
		status v1alpha1.PlanStatus
		want   bool
	}{
		"all stages are healthy":           {status(v1alpha1.ConditionReady, ""), false},
		"a stage waits for a child":        {status(v1alpha1.ConditionWaiting, "db"), false},
		"a stage has an error":             {status(v1alpha1.ConditionError, "db"), true},
		"the Plan's update is refused":     {status(v1alpha1.ConditionError, ""), true},
		"the revision is still to be made": {status(v1alpha1.ConditionWaiting, ""), true},
		"no status has been written":       {v1alpha1.PlanStatus{}, true},
	} {
		if got := mayHaveBrokenOff(test.status); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
