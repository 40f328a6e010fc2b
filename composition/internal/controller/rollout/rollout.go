// Package rollout advances the rollout of a Composition's current revision, and deletes the
// revisions that nothing needs. Package revision/rollout decides which facades move.
//
// It has no queue of its own. The Composition's reconcile calls it, because that has to
// publish each admission right after it is stored.
//
// Its invariants:
//   - An admission is stored before any facade hears of it, by a write that fails if the
//     revision has changed.
//   - A revision is deleted only after the server's own list shows that no facade selects it.
package rollout

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/events"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/revision"
	waves "github.com/segue-project/segue/composition/internal/revision/rollout"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Reconciler advances rollouts.
type Reconciler struct {
	Revisions *store.Revisions
	Events    *events.Recorder
}

// Input is what a rollout goes by.
type Input struct {
	Composition *v1alpha1.Composition
	// Invalid says that the Composition's spec has made no revision.
	Invalid bool
	Kind    kube.Kind
	Catalog *revision.Catalog
	Members []Member
	// KnownSince is when this process first listed the facades. None could move before that.
	KnownSince time.Time
}

// Advance takes the rollout of the current revision a step further, and ends those of all
// other revisions. The Result is nil unless the spec has a valid rollout.
func (r Reconciler) Advance(ctx context.Context, reader *tracker.Reader, input Input) (*waves.Result, error) {
	all := input.Catalog.All()
	if len(all) == 0 {
		return nil, nil
	}
	current := all[0]
	state, result := step(input, current, time.Now())
	changed, err := r.storeState(ctx, reader, current, state)
	if err != nil {
		return result, err
	}
	if changed && result != nil {
		for _, warning := range result.Empty {
			r.Events.Record(input.Composition, pipeline.Event{Warning: true, Reason: "EmptyWave", Message: warning})
		}
	}
	for _, older := range all[1:] {
		if waves.Over(older.Rollout.Phase) {
			continue
		}
		if _, err := r.storeState(ctx, reader, older, waves.End(older.Rollout, v1alpha1.RolloutSuperseded)); err != nil {
			return result, err
		}
	}
	return result, nil
}

func (r Reconciler) storeState(ctx context.Context, reader *tracker.Reader, stored *v1alpha1.CompositionRevision, state v1alpha1.RolloutState) (changed bool, err error) {
	if equality.Semantic.DeepEqual(state, stored.Rollout) {
		return false, nil
	}
	next := stored.DeepCopy()
	next.Rollout = state
	return true, r.Revisions.Update(ctx, reader, next)
}

// step returns the next state of the current revision's rollout.
func step(input Input, current *v1alpha1.CompositionRevision, now time.Time) (v1alpha1.RolloutState, *waves.Result) {
	spec := input.Composition.Spec.Rollout
	if spec == nil && input.Invalid {
		// An edit that removes the rollout and makes no revision is no consent to this one.
		return current.Rollout, nil
	} else if spec == nil {
		return waves.End(current.Rollout, v1alpha1.RolloutComplete), nil
	}
	policy, err := waves.Compile(*spec)
	if err != nil {
		return current.Rollout, nil // the Composition's status has the error, and nothing moves
	}
	var facades []waves.Facade
	for _, m := range input.Members {
		if m.takesPart(current.Name) {
			facades = append(facades, waves.Facade{FacadeName: m.Standing.FacadeName, Labels: m.Facade.GetLabels(), Edited: m.lastEdit(), Plan: m.Plan})
		}
	}
	result := policy.Advance(current, facades, momentOf(input.Composition, input.KnownSince, now))
	return result.State, &result
}

// Begin returns the state in which a revision becomes the current one. earlier is its state
// until now, and current the revision that it follows, or nil.
func Begin(composition *v1alpha1.Composition, earlier v1alpha1.RolloutState, current *v1alpha1.CompositionRevision, knownSince time.Time) v1alpha1.RolloutState {
	var sequence int64 = 1
	if current != nil {
		sequence = current.Rollout.Sequence + 1
	}
	state := waves.Begin(earlier, sequence, composition.Generation, momentOf(composition, knownSince, time.Now()))
	if current == nil || composition.Spec.Rollout == nil {
		return waves.End(state, v1alpha1.RolloutComplete)
	}
	return state
}

func momentOf(composition *v1alpha1.Composition, knownSince, now time.Time) waves.Moment {
	return waves.Moment{Now: now, Up: cmp.Or(knownSince, now), Paused: composition.Spec.Paused, Resume: composition.Annotations[v1alpha1.AnnotationResume]}
}
