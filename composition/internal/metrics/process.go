package metrics

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	strays = registry.NewGauge(prometheus.GaugeOpts{
		Name: "segue_stray_children", Help: "Objects that have a child's labels, and that no Plan lists.",
	})
	cacheResets = registry.NewCounter(prometheus.CounterOpts{
		Name: "segue_cache_resets_total", Help: "Times that all caches were dropped, because etcd may have been restored from a snapshot.",
	})
)

// SetStrays gives the count of the shard's strays.
func SetStrays(count int) { strays.Set(float64(count)) }

// CachesReset counts a fresh start, and drops the series that came from the old caches and queues.
func CachesReset() {
	cacheResets.Inc()
	strays.Set(0)
	for _, vector := range []*prometheus.MetricVec{
		compositionReady.MetricVec, facades.MetricVec, rolloutFacades.MetricVec, rolloutPhase.MetricVec,
		timeToReady.MetricVec, applies.MetricVec, repairs.MetricVec,
	} {
		vector.Reset()
	}
	if depth, err := QueueDepth(); err == nil {
		depth.Reset()
	}
}

// QueueDepth returns controller-runtime's workqueue_depth, which only its registry gives out.
func QueueDepth() (*prometheus.GaugeVec, error) {
	options := prometheus.GaugeOpts{Subsystem: metrics.WorkQueueSubsystem, Name: metrics.DepthKey, Help: "Current depth of workqueue by workqueue and priority"}
	err := metrics.Registry.Register(prometheus.NewGaugeVec(options, []string{"name", "controller", "priority"}))
	registered, _ := errors.AsType[prometheus.AlreadyRegisteredError](err)
	depth, ok := registered.ExistingCollector.(*prometheus.GaugeVec)
	if !ok {
		return nil, fmt.Errorf("finding controller-runtime's metric workqueue_depth: %w", err)
	}
	return depth, nil
}
