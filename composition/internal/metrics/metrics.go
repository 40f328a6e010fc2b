// Package metrics is what the controller tells Prometheus.
//
// No label names a facade, a namespace or a revision, so the number of series grows
// only with the Compositions, and a deleted one takes its series with it.
package metrics

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

const compositionLabel = "composition"

var (
	registry = promauto.With(metrics.Registry)

	compositionReady = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "segue_composition_ready", Help: "1 if the Composition is valid and serves its kind, else 0.",
	}, []string{compositionLabel})
	facades = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "segue_facades", Help: "Facades by state, in all shards.",
	}, []string{compositionLabel, "state"})
	rolloutFacades = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "segue_rollout_facades", Help: "Facades that are to have the current revision, by whether they have installed it.",
	}, []string{compositionLabel, "state"})
	rolloutPhase = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "segue_rollout_phase", Help: "1 for the phase that the rollout of the current revision is in, else 0.",
	}, []string{compositionLabel, "phase"})

	timeToReady = registry.NewHistogramVec(prometheus.HistogramOpts{
		Name: "segue_facade_time_to_ready_seconds", Help: "Time from a facade's creation, edit, move or error until it is Ready.",
		Buckets: []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600},
	}, []string{compositionLabel})
	renderTime = registry.NewHistogramVec(prometheus.HistogramOpts{
		Name: "segue_render_duration_seconds", Help: "Time that an expander takes to evaluate one stage.",
		Buckets: []float64{0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5},
	}, []string{"expander"})
	applies = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "segue_applies_total", Help: "Rendered objects, by whether an apply was made, was skipped as needless, or failed.",
	}, []string{compositionLabel, "result"})
	repairs = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "segue_repairs_total", Help: "Children restored after someone edited or deleted them.",
	}, []string{compositionLabel})
	requeues = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "segue_requeues_total", Help: "Reconciles that asked to be repeated without an event, by the cause.",
	}, []string{"controller", "cause"})
)

// Requeued counts a reconcile that is to be repeated.
func Requeued(controller string, cause requeue.Cause) {
	requeues.WithLabelValues(controller, string(cause)).Inc()
}

// State is what a facade counts as.
type State string

// The states. A facade is in exactly one.
const (
	Ready       State = "ready"
	Progressing State = "progressing"
	Failed      State = "failed"
	Paused      State = "paused"
	Deleting    State = "deleting"
)

// Counts is a count of one Composition's facades.
type Counts struct {
	States map[State]int
	// Updated and Pending count those that are to have the current revision.
	Updated, Pending int
	Phase            v1alpha1.RolloutPhase
}

// Composition is the name of a Composition, and stands for its series.
type Composition string

// SetReady says whether the Composition is Ready.
func (c Composition) SetReady(ready bool) {
	compositionReady.WithLabelValues(string(c)).Set(oneIf(ready))
}

// SetCounts gives the count of the facades, or nil while they are not known.
func (c Composition) SetCounts(counts *Counts) {
	if counts == nil {
		c.drop(facades.MetricVec, rolloutFacades.MetricVec, rolloutPhase.MetricVec)
		return
	}
	for _, state := range []State{Ready, Progressing, Failed, Paused, Deleting} {
		facades.WithLabelValues(string(c), string(state)).Set(float64(counts.States[state]))
	}
	rolloutFacades.WithLabelValues(string(c), "updated").Set(float64(counts.Updated))
	rolloutFacades.WithLabelValues(string(c), "pending").Set(float64(counts.Pending))
	for _, phase := range []v1alpha1.RolloutPhase{
		v1alpha1.RolloutProgressing, v1alpha1.RolloutSoaking, v1alpha1.RolloutPaused,
		v1alpha1.RolloutHalted, v1alpha1.RolloutRolledBack, v1alpha1.RolloutComplete,
	} {
		rolloutPhase.WithLabelValues(string(c), string(phase)).Set(oneIf(phase == counts.Phase))
	}
}

// BecameReady records how long a facade took.
func (c Composition) BecameReady(took time.Duration) {
	timeToReady.WithLabelValues(string(c)).Observe(max(took, 0).Seconds())
}

// Rendered implements pipeline.Meter.
func (Composition) Rendered(expander string, took time.Duration) {
	renderTime.WithLabelValues(expander).Observe(took.Seconds())
}

// Applied counts what became of a stage's objects.
func (c Composition) Applied(results []apply.Result) {
	var made, skipped, failed, repaired float64
	for _, result := range results {
		switch {
		case errors.Is(result.Err, kube.ErrStale): // the reconcile is repeated
		case result.Err != nil:
			failed++
		case result.Action == apply.Unchanged:
			skipped++
		default:
			made++
		}
		if result.Action == apply.Repaired || result.Action == apply.Recreated {
			repaired++
		}
	}
	applies.WithLabelValues(string(c), "made").Add(made)
	applies.WithLabelValues(string(c), "skipped").Add(skipped)
	applies.WithLabelValues(string(c), "failed").Add(failed)
	repairs.WithLabelValues(string(c)).Add(repaired)
}

// Forget drops all the series.
func (c Composition) Forget() {
	c.SetCounts(nil)
	c.drop(compositionReady.MetricVec, timeToReady.MetricVec, applies.MetricVec, repairs.MetricVec)
}

func (c Composition) drop(vectors ...*prometheus.MetricVec) {
	for _, vector := range vectors {
		vector.DeletePartialMatch(prometheus.Labels{compositionLabel: string(c)})
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
