package password

import (
	"math"
	"strings"
	"testing"
)

func TestLength(t *testing.T) {
	for length, valid := range map[int64]bool{math.MinInt64: false, 0: false, 7: false, 8: true, 33: true, 1024: true, 1025: false, math.MaxInt64: false} {
		got, err := New(length)
		if valid && (err != nil || int64(len(got)) != length) || !valid && (err == nil || !strings.Contains(err.Error(), "from 8 to 1024")) {
			t.Errorf("New(%d) = %q, %v", length, got, err)
		}
	}
}

// A plain remainder would make eight characters 21% too frequent. The margin
// here is twelve standard deviations.
func TestEveryCharacterIsEquallyLikely(t *testing.T) {
	const rounds = 1000
	counts := map[rune]float64{}
	for range rounds {
		password, _ := New(MaxLength)
		for _, r := range password {
			counts[r]++
		}
	}
	if len(counts) != 62 {
		t.Errorf("got %d different characters, want 62", len(counts))
	}
	for _, r := range alphabet {
		if share := counts[r] / (rounds * MaxLength / 62.0); math.Abs(share-1) > 0.1 {
			t.Errorf("%c has %.2f times its share", r, share)
		}
	}
}

func TestBatchRemembersUpToItsLimit(t *testing.T) {
	var batch Batch
	for i := range MaxCount {
		if password, err := batch.New(MinLength); err != nil || batch.Made()[i] != password {
			t.Fatalf("password %d: %v", i, err)
		}
	}
	if _, err := batch.New(MinLength); err == nil || len(batch.Made()) != MaxCount {
		t.Errorf("got %d passwords and the error %v", len(batch.Made()), err)
	}
}
