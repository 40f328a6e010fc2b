package composition

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/events"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// statusWriter writes a Composition's status, events and metrics.
type statusWriter struct {
	compositions *store.Compositions
	revisions    *store.Revisions
	denials      Denials
	events       *events.Recorder
}

// report writes the status if it has changed.
func (w statusWriter) report(ctx context.Context, s *scope) (requeue.Requeue, error) {
	previous := s.composition.Status
	state := stateOfComposition(s, w.denial(s))
	next := s.composition.DeepCopy()
	next.Status = statusOf(s, state, s.catalog(w.revisions).Current())
	var counts *metrics.Counts
	if s.members != nil {
		next.Status.Facades, counts = count(s.members, s.served.Catalog.Current())
	}
	metrics.Composition(next.Name).SetReady(state.Ready)
	metrics.Composition(next.Name).SetCounts(counts)
	if equality.Semantic.DeepEqual(next.Status, previous) {
		return requeue.Requeue{}, nil
	}
	if wait := countsGap(previous, next.Status) - time.Since(s.memo.statusWritten); wait > 0 {
		return requeue.After(wait, requeue.StatusPaced), nil
	}

	if err := w.compositions.UpdateStatus(ctx, s.request.Reader, next); err != nil {
		return requeue.Requeue{}, err
	}
	s.memo.statusWritten = time.Now()
	if state.DiffersFrom(previous.Conditions) {
		w.events.Record(next, state.Event())
	}
	if rolloutMoved(previous, next.Status) {
		phase := next.Status.Rollout.Phase
		failed := phase == v1alpha1.RolloutHalted || phase == v1alpha1.RolloutRolledBack
		w.events.Record(next, pipeline.Event{Warning: failed, Reason: "Rollout" + string(phase), Message: s.rollout.Message})
	}
	return requeue.Requeue{}, nil
}

// countsGap is how long after the last write of a status the next one waits. That is no time at
// all, unless only the counts of a fleet have changed. A failure and the end of the work are news.
func countsGap(previous, next v1alpha1.CompositionStatus) time.Duration {
	const perFacade, longest = 20 * time.Millisecond, 5 * time.Second
	before, after := previous.Facades, next.Facades
	previous.Facades, next.Facades = nil, nil
	if before == nil || after == nil || !equality.Semantic.DeepEqual(previous, next) {
		return 0
	}
	if before.Failed == 0 && after.Failed > 0 || before.Updated < before.Total && after.Updated == after.Total {
		return 0
	}
	return min(time.Duration(after.Total)*perFacade, longest)
}

// reportFailure tells of an error in an event. The status stays as it is, because the steps that
// it is derived from have not all run, or because writing it is what has failed.
func (w statusWriter) reportFailure(s *scope, err error) {
	w.events.Record(s.composition, pipeline.Event{Warning: true, Reason: "ReconcileFailed", Message: err.Error()})
}

// denial returns the missing permission of a facade that still exists, or "".
func (w statusWriter) denial(s *scope) string {
	if s.served == nil {
		return ""
	}
	facade, message := w.denials.Denial(s.served.Kind.GroupKind())
	if message == "" || !slices.ContainsFunc(s.members, func(m rollout.Member) bool { return m.Facade.Ref() == facade }) {
		return ""
	}
	return message
}
