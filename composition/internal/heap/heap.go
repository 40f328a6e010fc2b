// Package heap tunes the garbage collector of the controller and of every other command.
package heap

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"
)

const (
	// renderRoom is about what the renders that run at one time can hold.
	renderRoom = 320 << 20
	// heapGrowth is how far, in percent, the heap may grow beyond what is live. The caches
	// are most of that, and are cheap to scan.
	heapGrowth = 60
	// heapSamples is how many of the latest samples are kept.
	heapSamples    = 120
	sampleInterval = time.Second
)

// PaceCollector lowers the process's peak memory. Go lets the heap grow in proportion to
// what is live, which suits the caches but not a burst of large renders. So it sets a soft
// limit that follows the caches, with room for the renders on top. It adjusts that until ctx
// ends. GOGC and GOMEMLIMIT in the environment take precedence.
func PaceCollector(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(heapGrowth)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var recent []uint64
	for {
		live, overhead := measure()
		recent = append(recent[max(0, len(recent)+1-heapSamples):], live)
		debug.SetMemoryLimit(memoryLimit(recent, overhead))
		select {
		case <-ctx.Done():
			return
		case <-time.After(sampleInterval):
		}
	}
}

// measure returns the size of the live heap, and of what else counts towards the limit and no
// collection can free: stacks, the runtime's own data, and the gaps between objects.
func measure() (live, overhead uint64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	overhead = samples[1].Value.Uint64()
	for _, sample := range samples[2:] {
		overhead -= sample.Value.Uint64()
	}
	return samples[0].Value.Uint64(), overhead
}

// memoryLimit returns the soft limit for samples of the live heap, the latest last. The caches'
// share is the least sample of the later half. That is the last minute, or less just after a start,
// when the first samples show empty caches. The limit also leaves the heap room to grow beyond the
// latest sample. Otherwise the collector would run without pause while the caches fill.
func memoryLimit(recent []uint64, overhead uint64) int64 {
	latest := int64(recent[len(recent)-1])
	caches := int64(slices.Min(recent[len(recent)/2:]))
	return max(renderRoom+2*caches, int64(overhead)+latest+latest/3)
}
