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

// Facade is a facade that follows the rollout and is not being deleted.
type Facade struct {
	v1alpha1.FacadeName

	Labels labels.Set
	// Edited is when anyone but Segue last changed it, to the second.
	Edited time.Time
	// Plan is nil if the facade's Plan is missing.
	Plan *v1alpha1.Plan
}

// moved says whether a facade is on the revision or moving to it. counted says whether its
// health counts for this rollout, which it does not if the facade was already there when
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

const notBegun = "it has not begun to move"

// progressOf returns a facade's progress, and the cause of a failure.
func (s *step) progressOf(facade Facade) (progress, string) {
	moved, counted := s.moved(facade)
	_, isAdmitted := s.admittedAt[facade.FacadeName]
	switch {
	case facade.Plan == nil && (isAdmitted || s.reached(facade)):
		return s.progressWithoutStatus(facade, "its Plan is lost") // it may have begun to move
	case !moved && !isAdmitted:
		return pending, ""
	case !moved && s.late(facade):
		return failed, fmt.Sprintf("%s within %s", notBegun, s.deadline)
	case !moved:
		return admitted, ""
	case !counted:
		return updated, ""
	}

	status := facade.Plan.Status
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	var cause string
	hasStatus := s.hasStatus(facade)
	switch {
	case hasStatus && ready.Reason == v1alpha1.ReasonPaused && status.InstalledRevision == s.revision:
		return updated, ""
	case hasStatus && ready.Reason == v1alpha1.ReasonWaitingForApproval, ready != nil && ready.Reason == v1alpha1.ReasonPaused:
		s.hold(facade, ready.Reason)
		return moving, ""
	case !hasStatus:
		return s.progressWithoutStatus(facade, "its Plan has no status for the revision")
	case ready.Status == metav1.ConditionTrue:
		return updated, ""
	case Broken(facade.Plan):
		cause = ready.Message
	case status.UnreadySince != nil && s.overdue(status.UnreadySince.Time):
		cause = fmt.Sprintf("not Ready within %s: %s", s.deadline, ready.Message)
	case s.flaps(facade):
		cause = "keeps losing Ready: " + ready.Message
	case s.hasFailed[facade.FacadeName]:
		return failed, ""
	default:
		return moving, ""
	}
	if Excused(facade.Plan) {
		return excused, ""
	}
	return failed, cause
}

// Broken says whether a facade has an error that is not transient.
func Broken(plan *v1alpha1.Plan) bool {
	return meta.IsStatusConditionTrue(plan.Status.Conditions, v1alpha1.ConditionError) && !plan.Status.Transient
}

// Excused says whether a facade's failure does not count against its revision: it was not
// Ready before it moved, and is not known to have been Ready since. After a return to the
// installed revision, InstalledRevision cannot show the latter.
func Excused(plan *v1alpha1.Plan) bool {
	move := plan.Revision
	return move != nil && move.WasUnready && (plan.Status.InstalledRevision != move.Desired || move.From == move.Desired)
}

// hasStatus says whether a facade's Plan has a status for the revision.
func (s *step) hasStatus(facade Facade) bool {
	return facade.Plan != nil && facade.Plan.Status.DesiredRevision == s.revision &&
		meta.FindStatusCondition(facade.Plan.Status.Conditions, v1alpha1.ConditionReady) != nil
}

// reached says whether the rollout is at a facade's wave, or past it.
func (s *step) reached(facade Facade) bool { return s.waveOf(facade) <= s.wave() }

// progressWithoutStatus returns the progress of a facade whose Plan has no status for the
// revision. The deadline counts from the admission. Without one there is no deadline, so
// the rollout's message names the facade.
func (s *step) progressWithoutStatus(facade Facade, why string) (progress, string) {
	if _, ok := s.admittedAt[facade.FacadeName]; !ok {
		s.hold(facade, why)
	} else if s.late(facade) {
		return failed, fmt.Sprintf("not Ready within %s: %s", s.deadline, why)
	}
	return moving, ""
}

func (s *step) hold(facade Facade, why string) {
	s.heldBy = cmp.Or(s.heldBy, fmt.Sprintf("%s (%s)", path.Join(facade.Namespace, facade.Name), why))
}

// late says whether an admitted facade has passed its deadline. A facade that a halt holds
// back is never late: its deadline restarts when the rollout is resumed.
func (s *step) late(facade Facade) bool {
	held := s.state.Phase == v1alpha1.RolloutHalted && !s.hasFailed[facade.FacadeName]
	return !held && s.overdue(s.admittedAt[facade.FacadeName])
}

// flaps says whether a facade that keeps losing Ready has delayed the end of a soak by a
// whole deadline. That does not count if the facade was edited since the soak began.
func (s *step) flaps(facade Facade) bool {
	began := s.state.FirstSoakingSince
	return began != nil && facade.Edited.Before(began.Truncate(time.Second)) &&
		s.reached(facade) && facade.Plan.Status.InstalledRevision == s.revision && s.overdue(began.Add(s.waves[s.wave()].soak))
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
