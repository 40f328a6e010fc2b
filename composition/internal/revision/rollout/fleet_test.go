package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/segue-project/segue/api/v1alpha1"
)

// simulated is what a facade does on the new revision, and what it has done so far.
type simulated struct {
	name string
	// behaviour is ready, fails, or waits for ever.
	behaviour          string
	admitted, finished time.Time
}

// A fleet's facades move at random paces while the controller restarts and is paused.
// The rules are checked against the simulation's own record, not the rollout's counts.
func TestARandomFleetKeepsTheRules(t *testing.T) {
	ends := map[v1alpha1.RolloutPhase]int{}
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { ends[simulate(t, rand.New(rand.NewPCG(seed, 0)))]++ })
	}
	if len(ends) != 3 {
		t.Errorf("the rollouts ended as %v: want some that are complete, halted and rolled back", ends)
	}
}

func simulate(t *testing.T, random *rand.Rand) v1alpha1.RolloutPhase {
	const (
		soak, deadline = 5 * time.Minute, 30 * time.Minute
		spec           = `{maxInProgress: %d, maxFailures: %d, onFailure: %s, progressDeadline: 30m, waves: [
			{name: a, selector: {matchLabels: {ring: a}}, soak: 5m}, {name: b, selector: {matchLabels: {ring: b}}, soak: 5m}]}`
	)
	maxInProgress, maxFailures, bad := 1+random.IntN(5), random.IntN(3), 0
	w := newWorld(t, fmt.Sprintf(spec, maxInProgress, maxFailures, []string{"Halt", "Rollback"}[random.IntN(2)]))
	var fleet []*simulated
	for i := range random.IntN(20) {
		f := &simulated{name: fmt.Sprintf("%c%d", "abcc"[random.IntN(4)], i), behaviour: "ready"}
		// Each ring begins with a good one, so that only the count of failures can end the rollout.
		if random.IntN(4) == 0 && slices.ContainsFunc(fleet, func(other *simulated) bool { return other.name[0] == f.name[0] }) {
			f.behaviour, bad = []string{"fails", "waits"}[random.IntN(2)], bad+1
		}
		fleet = append(fleet, f)
		w.happen(f.name + ":returns")
	}

	for range 1000 {
		w.Now = w.Now.Add(time.Minute)
		if random.IntN(30) == 0 {
			w.happen("restart")
		}
		w.Paused = random.IntN(30) == 0
		failures := 0
		for _, f := range fleet {
			switch {
			case f.admitted.IsZero() || !f.finished.IsZero():
			case f.behaviour == "waits":
				if w.reconcile(f.name, f.behaviour); w.Now.Sub(w.plans[f.name].Status.UnreadySince.Time) >= deadline && w.Now.After(w.Up) {
					f.finished = w.Now
				}
			case random.IntN(2) == 0 || w.Now.Sub(f.admitted) > deadline/2:
				w.reconcile(f.name, f.behaviour)
				f.finished = w.Now
			case random.IntN(2) == 0:
				w.reconcile(f.name, []string{"waits", "stumbles"}[random.IntN(2)])
			}
			if f.behaviour != "ready" && !f.finished.IsZero() {
				failures++
			}
		}

		state := w.advance().State
		if again := w.advance().State; !equality.Semantic.DeepEqual(state, again) {
			t.Fatalf("a second step writes again: %+v, then %+v", state, again)
		}
		for _, admission := range state.Admitted {
			f := fleet[slices.IndexFunc(fleet, func(f *simulated) bool { return f.name == admission.Name })]
			if !f.admitted.IsZero() {
				continue
			}
			f.admitted = w.Now
			inProgress := 0
			for _, other := range fleet {
				if other.name[0] < f.name[0] && (other.finished.IsZero() || w.Now.Sub(other.finished) < soak) {
					t.Fatalf("%s is admitted before %s has soaked", f.name, other.name)
				}
				if !other.admitted.IsZero() && other.finished.IsZero() {
					inProgress++
				}
			}
			if inProgress > maxInProgress || failures > maxFailures || w.Paused {
				t.Fatalf("%s is admitted with %d in progress, %d failed and paused = %t", f.name, inProgress, failures, w.Paused)
			}
		}
		if state.Phase == v1alpha1.RolloutHalted || Over(state.Phase) {
			complete := state.Phase == v1alpha1.RolloutComplete
			if complete != (bad <= maxFailures) || complete && slices.ContainsFunc(fleet, func(f *simulated) bool { return f.finished.IsZero() }) {
				t.Fatalf("with %d bad facades: %s", bad, w.advance().Message)
			}
			if message := w.advance().Message; !complete && !strings.Contains(message, state.Failures[0].Name+": ") {
				t.Errorf("%q names no facade", message)
			}
			return state.Phase
		}
	}
	t.Fatalf("it never ends: %s", w.advance().Message)
	return ""
}
