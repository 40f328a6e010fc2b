package rollout

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/api/v1alpha1"
)

// Facade is one that is to have the revision, and is neither paused nor being deleted.
type Facade struct {
	v1alpha1.FacadeName

	Labels labels.Set
	// Plan is never nil.
	Plan *v1alpha1.Plan
}

// progress is how far one facade has come.
type progress int

const (
	pending progress = iota
	// admitted facades are in progress, but their Plans do not show it yet.
	admitted
	moving
	updated
	failed
	excused
)

// judge returns a facade's progress, and the cause of a failure.
func (s *step) judge(facade Facade) (progress, string) {
	move, status := facade.Plan.Revision, facade.Plan.Status
	if move == nil || move.Desired != s.revision {
		since, ok := s.admittedAt[facade.FacadeName]
		switch {
		case !ok:
			return pending, ""
		case s.overdue(since):
			return failed, fmt.Sprintf("it has not begun to move within %s", s.deadline)
		}
		return admitted, ""
	}

	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	described := ready != nil && status.DesiredRevision == s.revision
	var cause string
	switch {
	case move.Sequence != s.state.Sequence: // it came here by other means
		return updated, ""
	case !described, ready.Reason == v1alpha1.ReasonWaitingForApproval, ready.Reason == v1alpha1.ReasonPaused:
		return moving, ""
	case ready.Status == metav1.ConditionTrue:
		return updated, ""
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionError) && !status.Transient:
		cause = ready.Message
	case status.UnreadySince != nil && s.overdue(status.UnreadySince.Time):
		cause = fmt.Sprintf("not Ready within %s: %s", s.deadline, ready.Message)
	case s.hasFailed[facade.FacadeName]:
		return failed, ""
	default:
		return moving, ""
	}
	if move.WasUnready {
		return excused, ""
	}
	return failed, cause
}

// overdue says whether the deadline has passed for something that began at a time.
func (s *step) overdue(since time.Time) bool {
	if s.state.Started.After(since) {
		since = s.state.Started.Time
	}
	return s.elapsed(since, s.deadline)
}
