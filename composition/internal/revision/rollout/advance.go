package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

const (
	// maxFailureMessages is how many failures are stored with a message.
	maxFailureMessages = 5
	// The lists of a revision are bounded, so that it can be stored.
	maxAdmitted         = 500
	maxRecordedFailures = 1001
	// startupGrace is how long Plans may take to be current after the controller starts. Until
	// then no deadline passes and no soak ends.
	startupGrace = time.Minute
)

// Moment is the input of a rollout step that does not come from the revision or the
// facades.
type Moment struct {
	Now time.Time
	// Up is when this process first saw the whole fleet.
	Up time.Time
	// Paused is the Composition's spec.paused, as opposed to spec.rollout.paused.
	Paused bool
	// Resume is the value of the Composition's resume annotation.
	Resume string
}

// Result is the outcome of a step.
type Result struct {
	// State is to be stored before any facade acts on it.
	State   v1alpha1.RolloutState
	Status  v1alpha1.RolloutStatus
	Message string
	// Empty has a warning for each wave that this step has passed with no facade in it.
	Empty []string
	// After, if set, is when a deadline or a soak ends.
	After time.Duration
}

// Begin returns the state in which a revision becomes the current one.
func Begin(earlier v1alpha1.RolloutState, sequence, generation int64, at Moment) v1alpha1.RolloutState {
	return v1alpha1.RolloutState{
		Sequence: sequence, Generation: generation, Phase: v1alpha1.RolloutProgressing,
		Completed: earlier.Completed, Started: stamp(at.Now), Resumed: at.Resume,
	}
}

// End returns the state of a rollout that is complete or superseded.
func End(state v1alpha1.RolloutState, phase v1alpha1.RolloutPhase) v1alpha1.RolloutState {
	state.Phase = phase
	state.Admitted, state.WavesDone = nil, nil
	state.SoakingSince, state.FirstSoakingSince = nil, nil
	if phase == v1alpha1.RolloutComplete {
		state.Completed = state.Sequence
	}
	return state
}

// Over says whether a phase is terminal.
func Over(phase v1alpha1.RolloutPhase) bool {
	return phase == v1alpha1.RolloutComplete || phase == v1alpha1.RolloutRolledBack || phase == v1alpha1.RolloutSuperseded
}

// stamp rounds a time as the API server does.
func stamp(t time.Time) metav1.MicroTime { return metav1.NewMicroTime(t.Truncate(time.Microsecond)) }

// step is one call of Advance.
type step struct {
	*Policy
	Moment

	revision   string
	state      v1alpha1.RolloutState
	admittedAt map[v1alpha1.FacadeName]time.Time
	hasFailed  map[v1alpha1.FacadeName]bool

	counts []v1alpha1.WaveStatus
	// waiting holds the facades of each wave that are still to be admitted. touched says, for
	// each wave, whether this rollout has moved any of its facades.
	waiting [][]Facade
	touched []bool
	after   time.Duration
	// heldBy describes the first facade that is in progress with no deadline.
	heldBy string
	empty  []string
}

// Advance takes the rollout of the current revision as far as it can go now.
func (p *Policy) Advance(current *v1alpha1.CompositionRevision, fleet []Facade, at Moment) Result {
	s := &step{Policy: p, Moment: at, revision: current.Name, state: *current.Rollout.DeepCopy()}
	s.resume()
	s.observe(fleet)
	if !Over(s.state.Phase) {
		s.decide(len(fleet))
	}
	result := Result{State: s.state, Message: s.message(), Empty: s.empty, Status: v1alpha1.RolloutStatus{
		Phase: s.state.Phase, Waves: s.counts, Failures: s.state.Failures[:min(len(s.state.Failures), maxFailureMessages)],
	}}
	if s.state.Phase != v1alpha1.RolloutComplete {
		result.Status.Wave = s.waves[s.wave()].name
	}
	if !Over(s.state.Phase) {
		result.After = s.after
	}
	return result
}

func (s *step) resume() {
	switch {
	case s.state.Phase == v1alpha1.RolloutSuperseded: // the revision that superseded it has been deleted
		s.state = Begin(s.state, s.state.Sequence+1, s.state.Generation, s.Moment)
	case s.Resume == s.state.Resumed || s.state.Phase == v1alpha1.RolloutComplete:
	case s.Resume == "": // removing the annotation does not resume
		s.state.Resumed = ""
	case s.state.Phase == v1alpha1.RolloutRolledBack:
		s.state = Begin(s.state, s.state.Sequence+1, s.state.Generation, s.Moment)
	default:
		s.state.Resumed = s.Resume
		s.state.Started = stamp(s.Now)
		s.state.Failures = nil
		s.state.FirstSoakingSince = nil
	}
}

// observe counts the facades of each wave, and updates the state's admissions and
// failures.
func (s *step) observe(fleet []Facade) {
	s.admittedAt, s.hasFailed = map[v1alpha1.FacadeName]time.Time{}, map[v1alpha1.FacadeName]bool{}
	for _, admission := range s.state.Admitted {
		s.admittedAt[admission.FacadeName] = admission.Since.Time
	}
	for _, failure := range s.state.Failures {
		s.hasFailed[failure.FacadeName] = true
	}
	s.waiting, s.touched = make([][]Facade, len(s.waves)), make([]bool, len(s.waves))
	for _, w := range s.waves {
		s.counts = append(s.counts, v1alpha1.WaveStatus{Name: w.name})
	}

	fleet = slices.SortedFunc(slices.Values(fleet), func(a, b Facade) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	unreported := map[v1alpha1.FacadeName]bool{}
	for _, facade := range fleet {
		w := s.waveOf(facade)
		moved, counted := s.moved(facade)
		progress, cause := s.progressOf(facade)
		if progress == pending && s.hasFailed[facade.FacadeName] && s.state.Phase == v1alpha1.RolloutRolledBack {
			progress = failed
		}
		unreported[facade.FacadeName] = !moved || counted && !s.hasStatus(facade)
		s.touched[w] = s.touched[w] || counted
		s.count(w, facade, progress)
		if !Over(s.state.Phase) {
			s.recordFailure(facade, progress, cause)
		}
	}
	s.state.Admitted = slices.DeleteFunc(s.state.Admitted, func(a v1alpha1.Admission) bool { return !unreported[a.FacadeName] })
}

func (s *step) count(wave int, facade Facade, progress progress) {
	counts := &s.counts[wave]
	counts.Total++
	switch progress {
	case pending:
		s.waiting[wave] = append(s.waiting[wave], facade)
	case admitted, moving:
		counts.InProgress++
	case updated:
		counts.Updated++
	case failed:
		counts.Failed++
	case excused:
		counts.Excused++
	}
}

func (s *step) recordFailure(facade Facade, progress progress, cause string) {
	name := facade.FacadeName
	ready := facade.Plan != nil && meta.IsStatusConditionTrue(facade.Plan.Status.Conditions, v1alpha1.ConditionReady)
	failures := s.state.Failures
	switch {
	case progress == updated && s.hasFailed[name] && ready:
		s.state.Failures = slices.DeleteFunc(failures, func(f v1alpha1.FacadeFailure) bool { return f.FacadeName == name })
	case progress == failed && len(failures) < maxRecordedFailures:
		at := slices.IndexFunc(failures, func(f v1alpha1.FacadeFailure) bool { return f.FacadeName == name })
		if at < 0 {
			at = len(failures)
			failures = append(failures, v1alpha1.FacadeFailure{FacadeName: name})
		}
		// Keep the first cause, unless it only says that the facade had not begun to move. The
		// stored message is the only record of that.
		if at < maxFailureMessages && cause != "" && (failures[at].Message == "" || strings.HasPrefix(failures[at].Message, notBegun)) {
			failures[at].Message = cause
		}
		s.state.Failures = failures
	}
}

// wave returns the first wave that is not done.
func (s *step) wave() int {
	return slices.IndexFunc(s.waves, func(w wave) bool { return w.name == lastWave || !slices.Contains(s.state.WavesDone, w.name) })
}

func (s *step) decide(total int) {
	tooMany := len(s.state.Failures) > int(s.spec.MaxFailures)
	switch {
	case s.Paused, s.spec.Paused && !tooMany:
		s.state.Phase = v1alpha1.RolloutPaused
		s.state.SoakingSince, s.state.FirstSoakingSince = nil, nil
	case tooMany && s.spec.OnFailure == v1alpha1.OnFailureRollback:
		s.state.Phase = v1alpha1.RolloutRolledBack
		s.state.SoakingSince, s.state.FirstSoakingSince = nil, nil
		s.state.Admitted = nil
	case tooMany:
		s.state.Phase = v1alpha1.RolloutHalted
		s.state.SoakingSince = nil
	default:
		if s.state.Phase == v1alpha1.RolloutPaused {
			s.state.Started = stamp(s.Now)
			s.elapsed(s.Now, s.deadline)
		}
		if s.state.Phase == v1alpha1.RolloutHalted {
			s.state.FirstSoakingSince = nil
		}
		for i, admission := range s.state.Admitted {
			if s.state.Phase == v1alpha1.RolloutHalted && !s.hasFailed[admission.FacadeName] {
				s.state.Admitted[i].Since = stamp(s.Now)
				s.elapsed(s.Now, s.deadline)
			}
		}
		s.proceed(total)
	}
}

// proceed marks the waves that have soaked as done, and admits facades of the first that
// has not.
func (s *step) proceed(total int) {
	inProgress := onTheirWay(s.counts)
	for {
		at := s.wave()
		// An earlier wave may have got new facades.
		waiting := slices.Concat(s.waiting[:at+1]...)
		if onTheirWay(s.counts[:at+1]) > 0 || len(waiting) > 0 {
			s.state.Phase = v1alpha1.RolloutProgressing
			s.state.SoakingSince = nil
			if len(waiting) > 0 || s.heldBy != "" {
				s.state.FirstSoakingSince = nil // the delay is not caused by a facade losing Ready
			}
			s.admit(waiting, s.maxInProgress(total)-inProgress)
			return
		}
		w := s.waves[at]
		if w.name == lastWave {
			s.state = End(s.state, v1alpha1.RolloutComplete)
			return
		}
		if (s.touched[at] || s.state.SoakingSince != nil) && w.soak > 0 {
			s.state.Phase = v1alpha1.RolloutSoaking
			s.state.SoakingSince = cmp.Or(s.state.SoakingSince, new(stamp(s.Now)))
			s.state.FirstSoakingSince = cmp.Or(s.state.FirstSoakingSince, s.state.SoakingSince)
			if !s.elapsed(s.state.SoakingSince.Time, w.soak) {
				return
			}
		}
		warning := s.emptyWaveWarning(at)
		if warning != "" {
			s.empty = append(s.empty, warning)
		}
		s.state.WavesDone = append(s.state.WavesDone, w.name)
		s.state.SoakingSince, s.state.FirstSoakingSince = nil, nil
	}
}

// onTheirWay counts the facades that are in progress.
func onTheirWay(waves []v1alpha1.WaveStatus) (count int) {
	for _, wave := range waves {
		count += int(wave.InProgress)
	}
	return count
}

func (s *step) admit(waiting []Facade, room int) {
	for _, facade := range waiting[:max(0, min(len(waiting), room, maxAdmitted-len(s.state.Admitted)))] {
		s.state.Admitted = append(s.state.Admitted, v1alpha1.Admission{FacadeName: facade.FacadeName, Since: stamp(s.Now)})
		s.counts[s.waveOf(facade)].InProgress++
		s.elapsed(s.Now, s.deadline)
	}
}

// elapsed says whether a period has ended. If not, it schedules another step for when it
// does.
func (s *step) elapsed(since time.Time, period time.Duration) bool {
	left := max(since.Add(period).Sub(s.Now), s.Up.Add(min(period, startupGrace)).Sub(s.Now))
	if left > 0 && (s.after == 0 || left < s.after) {
		s.after = left
	}
	return left <= 0
}
