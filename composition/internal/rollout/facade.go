package rollout

import (
	"cmp"
	"fmt"
	"path"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/api/v1alpha1"
)

// Facade is one that is to have the revision, and is not being deleted.
type Facade struct {
	v1alpha1.FacadeName

	Labels labels.Set
	// Plan is nil while it is lost.
	Plan *v1alpha1.Plan
}

// moved says whether a facade is on the revision, or on its way, and counted whether
// that has to prove the revision. It need not if the facade was there already when
// the revision last completed.
func (s *step) moved(facade Facade) (moved, counted bool) {
	if facade.Plan == nil || facade.Plan.Revision == nil || facade.Plan.Revision.Desired != s.revision {
		return false, false
	}
	return true, s.state.Completed == 0 || facade.Plan.Revision.Sequence > s.state.Completed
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
	if facade.Plan == nil {
		return moving, "" // for all that is known
	}
	move, status := facade.Plan.Revision, facade.Plan.Status
	moved, counted := s.moved(facade)
	if !moved {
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
	case !counted:
		return updated, ""
	case !described:
		return moving, ""
	case ready.Reason == v1alpha1.ReasonPaused && status.InstalledRevision == s.revision:
		return updated, ""
	case ready.Reason == v1alpha1.ReasonWaitingForApproval, ready.Reason == v1alpha1.ReasonPaused:
		s.heldBy = cmp.Or(s.heldBy, fmt.Sprintf("%s (%s)", path.Join(facade.Namespace, facade.Name), ready.Reason))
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
	if move.WasUnready && status.InstalledRevision != s.revision {
		return excused, ""
	}
	return failed, cause
}

// overdue says whether the deadline has passed for something that began at a time.
func (s *step) overdue(since time.Time) bool {
	if s.Paused || s.state.Phase == v1alpha1.RolloutPaused {
		return false // the time starts again when the rollout goes on
	}
	if s.state.Started.After(since) {
		since = s.state.Started.Time
	}
	return s.elapsed(since, s.deadline)
}
