package heap

import (
	"context"
	"math"
	"runtime/debug"
	"slices"
	"testing"
)

func TestTheSoftLimitIsSetUnlessTheOperatorHasOne(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	t.Setenv("GOMEMLIMIT", "8GiB")
	PaceCollector(ctx)
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		t.Error("the operator's limit was replaced")
	}
	t.Setenv("GOMEMLIMIT", "")
	PaceCollector(ctx)
	if limit := debug.SetMemoryLimit(-1); limit < renderRoom || limit > 2*renderRoom {
		t.Errorf("the limit is %d", limit)
	}
}

func TestTheLimitLeavesRoomAboveCachesThatHaveJustFilled(t *testing.T) {
	const caches = 2 * renderRoom
	for _, overhead := range []uint64{0, caches / 3} {
		limit := uint64(memoryLimit([]uint64{0, 0, caches}, overhead))
		if limit-overhead < caches*5/4 {
			t.Errorf("the limit is %d MiB for %d MiB that are live and %d MiB of overhead", limit>>20, caches>>20, overhead>>20)
		}
	}
}

func TestTheLimitSlowsRendersAndNotCaches(t *testing.T) {
	const caches, overhead = 200 << 20, 50 << 20
	held := func(size uint64, seconds int) []uint64 { return slices.Repeat([]uint64{size}, seconds) }
	for _, c := range []struct {
		name    string
		samples []uint64
		binds   bool
	}{
		{"caches that have filled after a start", slices.Concat([]uint64{0, caches / 4, caches / 2}, held(caches, 3)), false},
		{"caches at rest", held(caches, heapSamples), false},
		{"renders for most of a minute", slices.Concat(held(caches, heapSamples-55), held(caches+renderRoom, 55)), true},
		{"renders soon after a start", slices.Concat([]uint64{0}, held(caches, 10), held(caches+renderRoom, 5)), true},
	} {
		unlimited := overhead + int64(c.samples[len(c.samples)-1])*(100+heapGrowth)/100
		if limit := memoryLimit(c.samples, overhead); (limit < unlimited) != c.binds {
			t.Errorf("%s: the limit is %d MiB, and the heap would grow to %d MiB without it", c.name, limit>>20, unlimited>>20)
		}
	}
}
