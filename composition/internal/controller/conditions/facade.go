package conditions

import (
	"slices"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// facadeMessageLimit is the longest message that the conditions of many CRDs allow.
const facadeMessageLimit = 1024

// FacadeConditions returns a facade's conditions with the three of kstatus set. They stay
// untyped, because the conditions of other controllers may have any fields.
func (s State) FacadeConditions(facade *kube.Object, now time.Time) []any {
	conditions := slices.Clone(OfFacade(facade))
	set := func(name string, isTrue bool) {
		message := ""
		if isTrue || name == v1alpha1.ConditionReady {
			message = diag.Shorten(s.Message, facadeMessageLimit)
		}
		next := map[string]any{
			"type": name, "status": string(statusOf(isTrue)), "reason": s.Reason, "message": message,
			"observedGeneration": facade.GetGeneration(), "lastTransitionTime": now.UTC().Format(time.RFC3339),
		}
		index, last := find(conditions, name)
		if index < 0 {
			conditions = append(conditions, next)
			return
		}
		if since, ok := last["lastTransitionTime"]; ok && last["status"] == next["status"] {
			next["lastTransitionTime"] = since
		}
		conditions[index] = next
	}
	set(v1alpha1.ConditionReady, s.Ready)
	set(v1alpha1.ConditionReconciling, !s.Ready && !s.Failed && s.Reason != v1alpha1.ReasonPaused)
	set(v1alpha1.ConditionStalled, s.Failed)
	return conditions
}

// OfFacade returns the conditions that a facade has.
func OfFacade(facade *kube.Object) []any {
	status, _ := facade.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	return conditions
}

// CurrentReady returns a facade's Ready condition. It returns nil if there is none, or if
// it is about an earlier generation.
func CurrentReady(facade *kube.Object) map[string]any {
	_, ready := find(OfFacade(facade), v1alpha1.ConditionReady)
	if observed, ok := ready["observedGeneration"]; ok && observed != facade.GetGeneration() {
		return nil
	}
	return ready
}

func find(conditions []any, name string) (int, map[string]any) {
	for i, item := range conditions {
		condition, _ := item.(map[string]any)
		if condition["type"] == name {
			return i, condition
		}
	}
	return -1, nil
}
