package heap

import (
	"context"
	"math"
	"runtime/debug"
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
		limit := uint64(memoryLimit([]uint64{0, caches / 2, caches}, overhead))
		if limit-overhead < caches*5/4 {
			t.Errorf("the limit is %d MiB for %d MiB that are live and %d MiB of overhead", limit>>20, caches>>20, overhead>>20)
		}
	}
}
