package facade

import (
	"maps"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	// shortestGap and longestGap bound the time between two writes of mere progress.
	shortestGap = time.Second
	longestGap  = 5 * time.Second
	// busyGap is how many reconciles a gap must have held back for the next to be twice as long.
	busyGap = 5
)

// pacer spaces the status writes that show only progress, facade by facade. The zero value is
// ready for use.
type pacer struct {
	gaps sync.Map
}

// gap is the time after a write of progress in which no other is made.
type gap struct {
	end    time.Time
	length time.Duration
	// held counts the reconciles that have had to wait for its end.
	held int
}

// wait returns how long a write of progress has to wait. Zero means that it is made now.
func (p *pacer) wait(facade kube.Ref, now time.Time) time.Duration {
	known, _ := p.gaps.Load(facade)
	last, _ := known.(gap)
	if now.Before(last.end) {
		last.held++
		p.gaps.Store(facade, last)
		return last.end.Sub(now)
	}
	length := shortestGap
	if last.held >= busyGap {
		length = min(2*last.length, longestGap)
	}
	p.gaps.Store(facade, gap{end: now.Add(length), length: length})
	return 0
}

func (p *pacer) forget(facade kube.Ref) { p.gaps.Delete(facade) }

// isPlanProgress says whether two statuses of a Plan differ only in progress: in messages, in
// the health of single children, and in the outputs' values while the facade is not Ready. All
// that a later reconcile or a rollout decides by is a transition.
func isPlanProgress(previous, next v1alpha1.PlanStatus) bool {
	return equality.Semantic.DeepEqual(withoutProgress(previous), withoutProgress(next))
}

func withoutProgress(original v1alpha1.PlanStatus) *v1alpha1.PlanStatus {
	status := original.DeepCopy()
	for i := range status.Conditions {
		status.Conditions[i].Message = ""
	}
	for i := range status.Blockers {
		status.Blockers[i].Message = ""
	}
	for i := range status.PendingPrune {
		status.PendingPrune[i].Status = ""
	}
	for _, stage := range status.Stages {
		for i := range stage.LastApplied {
			stage.LastApplied[i].Status = ""
			stage.LastApplied[i].Health = ""
		}
	}
	if !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
		for name := range status.Outputs {
			status.Outputs[name] = apiextensionsv1.JSON{}
		}
	}
	return status
}

// isFacadeProgress is isPlanProgress for the statuses of a facade. changing holds the outputs
// whose values are progress.
func isFacadeProgress(previous, next map[string]any, changing map[string]apiextensionsv1.JSON) bool {
	digest := func(original map[string]any) string {
		status := maps.Clone(original)
		items, _ := status["conditions"].([]any)
		var conditions []map[string]any
		for _, item := range items {
			condition, _ := item.(map[string]any)
			condition = maps.Clone(condition)
			delete(condition, "message")
			conditions = append(conditions, condition)
		}
		for name := range changing {
			if status[name] != nil {
				status[name] = true
			}
		}
		delete(status, "conditions")
		return kube.Digest([]any{status, conditions})
	}
	return digest(previous) == digest(next)
}
