package facade

import (
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
)

func TestWhichStatusMayBeFromAReconcileThatHasBrokenOff(t *testing.T) {
	status := func(state conditions.State) v1alpha1.PlanStatus {
		return v1alpha1.PlanStatus{Conditions: state.Conditions(nil, 1)}
	}
	for name, test := range map[string]struct {
		status v1alpha1.PlanStatus
		want   bool
	}{
		"all stages are healthy":           {status(conditions.Ready(v1alpha1.ReasonProcessedAllStages, "")), false},
		"a stage waits for a child":        {status(conditions.Waiting(v1alpha1.ReasonWaitingForResources, "")), false},
		"the facade is paused":             {status(conditions.Waiting(v1alpha1.ReasonPaused, "")), false},
		"a request has failed":             {status(conditions.Failed(v1alpha1.ReasonApplyFailed, "")), true},
		"the revision is still to be made": {status(conditions.Waiting(v1alpha1.ReasonCompositionUnavailable, "")), true},
		"no status has been written":       {v1alpha1.PlanStatus{}, true},
	} {
		if got := mayHaveBrokenOff(test.status); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
