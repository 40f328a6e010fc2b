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
	// Edited is when anyone but Segue last changed it, to the second.
	Edited time.Time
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

const notBegun = "it has not begun to move"

// judge returns a facade's progress, and the cause of a failure.
func (s *step) judge(facade Facade) (progress, string) {
	moved, counted := s.moved(facade)
	_, isAdmitted := s.admittedAt[facade.FacadeName]
	switch {
	case facade.Plan == nil && (isAdmitted || s.reached(facade)):
		return s.await(facade, "its Plan is lost") // it is on its way, for all that is known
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
	switch described := s.described(facade); {
	case described && ready.Reason == v1alpha1.ReasonPaused && status.InstalledRevision == s.revision:
		return updated, ""
	case described && ready.Reason == v1alpha1.ReasonWaitingForApproval, ready != nil && ready.Reason == v1alpha1.ReasonPaused:
		s.hold(facade, ready.Reason)
		return moving, ""
	case !described:
		return s.await(facade, "its Plan has no status for the revision")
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

// Broken says whether a facade has an error that will not pass by itself.
func Broken(plan *v1alpha1.Plan) bool {
	return meta.IsStatusConditionTrue(plan.Status.Conditions, v1alpha1.ConditionError) && !plan.Status.Transient
}

// Excused says whether a facade's failure is not held against its revision: it was not
// Ready before it moved, and is not known to have been since. A return to the
// installed revision leaves no sign of that.
func Excused(plan *v1alpha1.Plan) bool {
	move := plan.Revision
	return move != nil && move.WasUnready && (plan.Status.InstalledRevision != move.Desired || move.From == move.Desired)
}

// described says whether the status of a facade's Plan is about the revision.
func (s *step) described(facade Facade) bool {
	return facade.Plan != nil && facade.Plan.Status.DesiredRevision == s.revision &&
		meta.FindStatusCondition(facade.Plan.Status.Conditions, v1alpha1.ConditionReady) != nil
}

// reached says whether the rollout is at a facade's wave, or past it.
func (s *step) reached(facade Facade) bool { return s.waveOf(facade) <= s.wave() }

// await judges a facade whose Plan does not tell how it fares. Only an admission says
// since when, so without one there is no deadline, and the status names the facade.
func (s *step) await(facade Facade, why string) (progress, string) {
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

// late says whether an admitted facade has used up its time. That of one which a halt
// holds back starts again when the halt is lifted.
func (s *step) late(facade Facade) bool {
	held := s.state.Phase == v1alpha1.RolloutHalted && !s.hasFailed[facade.FacadeName]
	return !held && s.overdue(s.admittedAt[facade.FacadeName])
}

// flaps says whether a facade that has lost Ready keeps a soak from ending, a whole
// deadline after it should have. An edit to the facade explains such a loss.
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
