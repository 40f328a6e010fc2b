package metrics

import (
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

func TestCachesResetDropsTheOldSeries(t *testing.T) {
	names := func() (names []string) {
		families, err := metrics.Registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		for _, family := range families {
			names = append(names, family.GetName())
		}
		return names
	}
	queue := priorityqueue.New[string]("facade")
	queue.Add("waiting")
	if queue.Len() != 1 {
		t.Fatal("the item is not in the queue")
	}
	queue.ShutDown()
	Composition("lost").SetReady(true)

	before := names()
	CachesReset()
	for _, name := range []string{"workqueue_depth", "segue_composition_ready"} {
		if !slices.Contains(before, name) || slices.Contains(names(), name) {
			t.Errorf("%s is not there before the reset, or is after it", name)
		}
	}
}
