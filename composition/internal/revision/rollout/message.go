package rollout

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
)

// message says where the rollout is, and which of the waves behind it are empty.
func (s *step) message() string {
	passed := s.wave()
	if s.state.Phase == v1alpha1.RolloutComplete {
		passed = len(s.waves) - 1
	}
	parts := []string{s.phaseMessage()}
	for at := range passed {
		warning := s.emptyWaveWarning(at)
		if warning != "" {
			parts = append(parts, "warning: "+warning)
		}
	}
	return strings.Join(parts, "; ")
}

// emptyWaveWarning returns a warning if a wave has no facade although another wave has,
// and otherwise "".
func (s *step) emptyWaveWarning(wave int) string {
	if s.counts[wave].Total > 0 || !slices.ContainsFunc(s.counts, func(c v1alpha1.WaveStatus) bool { return c.Total > 0 }) {
		return ""
	}
	return fmt.Sprintf("wave %q has no facade, so it tests nothing: check its selector, and whether its facades are paused or select a revision", s.waves[wave].name)
}

func (s *step) phaseMessage() string {
	w := s.waves[s.wave()]
	switch s.state.Phase {
	case v1alpha1.RolloutComplete:
		return fmt.Sprintf("the revision %s is rolled out", s.revision)
	case v1alpha1.RolloutSoaking:
		return fmt.Sprintf("wave %q has the revision %s, and soaks for %s", w.name, s.revision, w.soak)
	case v1alpha1.RolloutPaused:
		return fmt.Sprintf("the rollout of %s is paused at wave %q", s.revision, w.name)
	case v1alpha1.RolloutHalted, v1alpha1.RolloutRolledBack:
		verb := "halted"
		if s.state.Phase == v1alpha1.RolloutRolledBack {
			verb = "rolled back"
		}
		message := fmt.Sprintf("the rollout of %s is %s at wave %q: %d failed, and maxFailures is %d", s.revision, verb, w.name, len(s.state.Failures), s.spec.MaxFailures)
		if len(s.state.Failures) > 0 {
			first := s.state.Failures[0]
			message += fmt.Sprintf("; %s: %s", path.Join(first.Namespace, first.Name), first.Message)
		}
		return message
	default:
		message := fmt.Sprintf("wave %q is moving to the revision %s", w.name, s.revision)
		if s.heldBy != "" {
			message += "; it waits for " + s.heldBy
		}
		return message
	}
}
