package fault

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/segue-project/segue/api/v1alpha1"
)

// The parts of a script that are about rollouts.

const (
	// rolloutLength takes the place of scriptLength, since each edit reaches more facades.
	rolloutLength = 12
	// deadline is short, so a good revision too may miss it. The model allows for that.
	deadline    = 2 * time.Second
	canaryWave  = "canary"
	canaryLabel = "example.com/canary"
	// badVersion makes a Gate one that never becomes healthy.
	badVersion = -1
)

// fleet is the facades of a script with rollouts. The canaries come last, since
// Segue goes by name within a wave.
var fleet = []key{{apps, "a"}, {apps, "b"}, {apps, "c"}, {apps, "d"}}

// rolloutPolicy holds for a whole script.
type rolloutPolicy struct {
	canaries      []key
	maxInProgress int
	onFailure     v1alpha1.FailurePolicy
	soak          time.Duration
}

// rolloutMoves are chosen from along with moves.
var rolloutMoves = []move{
	{4, func(a *author) { a.rollOut(a.IntN(2) == 0) }},
	{5, (*author).pin},
}

func (a *author) chooseRollout() {
	a.facades, a.kinds, a.historyLimit = fleet, []resource{apps}, a.IntN(3)
	a.crashTargets = append([]string{"revision", "revision", "Plan"}, a.crashTargets...)
	a.rollout = &rolloutPolicy{
		canaries: fleet[len(fleet)-1-a.IntN(2):], maxInProgress: 1 + a.IntN(2),
		onFailure: pick(a, []v1alpha1.FailurePolicy{v1alpha1.OnFailureHalt, v1alpha1.OnFailureRollback}),
		soak:      pick(a, []time.Duration{0, 200 * time.Millisecond}),
	}
}

func (p *rolloutPolicy) spec() v1alpha1.Rollout {
	return v1alpha1.Rollout{
		Waves: []v1alpha1.Wave{{
			Name: canaryWave, Selector: metav1.LabelSelector{MatchLabels: map[string]string{canaryLabel: "true"}}, Soak: &metav1.Duration{Duration: p.soak},
		}},
		MaxInProgress: new(intstr.FromInt(p.maxInProgress)), ProgressDeadline: &metav1.Duration{Duration: deadline}, OnFailure: p.onFailure,
	}
}

func (p *rolloutPolicy) isCanary(facade key) bool {
	return p != nil && slices.Contains(p.canaries, facade)
}

// rollOut first heals the fleet, since a facade that was not Ready is excused. Then
// it lets a new revision run to its end under faults, or leaves it to the next moves.
func (a *author) rollOut(bad bool) {
	a.clearTheWay()
	if a.IntN(3) > 0 {
		a.crash()
	}
	next := a.edited(a.compositions[apps])
	if bad {
		// The next edit starts from the last good version.
		to := a.pickStage(next)
		to.slots = append(to.slots, slot{name: fmt.Sprint("z", a.next()), gate: true, version: badVersion})
	} else {
		a.compositions[apps] = next
	}
	a.compose(apps, next)
	switch a.IntN(6) {
	case 0:
		a.editComposition(apps)
	case 1:
		return
	}
	a.add("let the rollout run", (*world).watchRollout)
}

// watchRollout leaves the faults on until all is done, or nothing has happened for
// longer than a deadline explains.
func (w *world) watchRollout() error {
	return poll(w.ctx, pollInterval, func() (bool, error) {
		if err := w.revive(true); err != nil {
			return false, err
		}
		seen, err := w.observe()
		return time.Since(seen.last) > deadline+stepTimeout || len(seen.gaps()) == 0, err
	})
}

func (a *author) pin() {
	facade, age := a.facade(), a.IntN(4)
	text, choose := fmt.Sprintf("the revision %d before the current one, or the oldest", age), func(c catalog) string {
		if len(c.revisions) == 0 {
			return ""
		}
		return c.revisions[min(age, len(c.revisions)-1)].name
	}
	if a.IntN(6) == 0 {
		text, choose = "a revision that there is not", func(catalog) string { return "missing" }
	}
	a.add(fmt.Sprintf("pin %s to %s", facade, text), func(w *world) error {
		delete(w.settled, facade) // it may move and come back, which its generation would not show
		return w.annotate(facade, v1alpha1.AnnotationRevision, choose(w.catalogIn(w.history.now(), facade.resource)))
	})
	if a.IntN(4) > 0 {
		a.returns = append(a.returns, func() {
			a.add("unpin "+facade.String(), func(w *world) error {
				delete(w.settled, facade)
				return w.annotate(facade, v1alpha1.AnnotationRevision, "")
			})
		})
	}
}
