// Package rollout decides which facades move to a revision next. It makes no
// request and reads no clock.
//
// Its invariants:
//   - All that it knows is in the revision and the Plans, so a restart loses nothing.
//   - A facade is admitted only while fewer than maxInProgress are in progress, no
//     more than maxFailures have failed, and all earlier waves have soaked.
//   - A failure is forgotten only when the facade becomes Ready on the revision, or
//     when someone resumes the rollout. Pausing or deleting the facade does not clear it.
package rollout

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/internal/fieldpath"
)

const (
	// lastWave holds the facades that no wave selects.
	lastWave        = "rest"
	defaultDeadline = 10 * time.Minute
)

// Policy is a validated spec.rollout.
type Policy struct {
	spec     v1alpha1.Rollout
	waves    []wave
	deadline time.Duration
}

type wave struct {
	name     string
	selector labels.Selector
	soak     time.Duration
}

// Compile validates a spec.rollout and applies its defaults.
func Compile(spec v1alpha1.Rollout) (*Policy, error) {
	p := &Policy{spec: spec, deadline: defaultDeadline}
	if spec.ProgressDeadline != nil {
		p.deadline = spec.ProgressDeadline.Duration
	}
	for i, declared := range spec.Waves {
		path := fieldpath.Path{}.Key("rollout").Key("waves").Index(i)
		selector, err := metav1.LabelSelectorAsSelector(&declared.Selector)
		if err != nil {
			return nil, diag.InField(path.Key("selector"), fmt.Errorf("rollout.waves[%d].selector: %w", i, err))
		}
		if declared.Name == lastWave || slices.ContainsFunc(p.waves, func(w wave) bool { return w.name == declared.Name }) {
			return nil, diag.InField(path.Key("name"), fmt.Errorf("rollout.waves[%d].name: %q is taken: give each wave its own, and leave %s to the last", i, declared.Name, lastWave))
		}
		w := wave{name: declared.Name, selector: selector}
		if declared.Soak != nil {
			w.soak = declared.Soak.Duration
		}
		p.waves = append(p.waves, w)
	}
	p.waves = append(p.waves, wave{name: lastWave, selector: labels.Everything()})
	return p, nil
}

func (p *Policy) waveOf(facade Facade) int {
	return slices.IndexFunc(p.waves, func(w wave) bool { return w.selector.Matches(facade.Labels) })
}

func (p *Policy) maxInProgress(total int) int {
	if p.spec.MaxInProgress == nil {
		return total
	}
	most, _ := intstr.GetScaledValueFromIntOrPercent(p.spec.MaxInProgress, total, true) // the CRD has checked it
	return max(most, 1)
}
