package apply

import (
	"errors"
	"testing"
	"time"

	"github.com/segue-project/segue/composition/internal/kube"
)

func waitOf(err error) time.Duration {
	if contested, ok := errors.AsType[*FieldConflictError](err); ok {
		return contested.Wait
	}
	return 0
}

// withoutFreeRepairs returns Repairs that have used up the free ones, and their clock.
func withoutFreeRepairs(t *testing.T) (*Repairs, *time.Time) {
	t.Helper()
	now := time.Unix(1e9, 0)
	r := &Repairs{now: func() time.Time { return now }}
	for i := range freeRepairs {
		if err := errors.Join(r.allow(login, "digest", "editor"), r.record(login, "digest")); err != nil {
			t.Fatalf("repair %d: %v", i+1, err)
		}
	}
	return r, &now
}

func TestRepairsBackOffAndStayCapped(t *testing.T) {
	r, now := withoutFreeRepairs(t)
	for i, want := 0, time.Second; i < 100; i, want = i+1, min(2*want, 5*time.Minute) {
		got := waitOf(r.allow(login, "digest", "editor"))
		if got != want {
			t.Fatalf("pause %d is %s, want %s", i+1, got, want)
		}
		*now = now.Add(want)
		if err := r.allow(login, "digest", "editor"); err != nil {
			t.Fatalf("after pause %d: %v", i+1, err)
		}
		if err, ok := errors.AsType[*FieldConflictError](r.record(login, "digest")); !ok || *err != (FieldConflictError{Manager: "editor", Wait: stableAfter}) {
			t.Fatalf("a repair that has not stood yet gives %v", err)
		}
	}
	*now = now.Add(stableAfter)
	if r.checkStable(login, "digest") != nil {
		t.Error("a repair that has stood still holds the facade back")
	}
}

func TestWhatEndsAStreakOfRepairs(t *testing.T) {
	for name, test := range map[string]struct {
		after  time.Duration
		digest string
		ends   bool
	}{
		"a short quiet time": {resetAfter, "digest", false},
		"a long one":         {resetAfter + 1, "digest", true},
		"a new manifest":     {0, "other", true},
	} {
		r, now := withoutFreeRepairs(t)
		*now = now.Add(test.after)
		if err := errors.Join(r.allow(login, test.digest, ""), r.record(login, test.digest)); (err == nil) != test.ends {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOldStreaksAreForgotten(t *testing.T) {
	r, now := withoutFreeRepairs(t)
	other := kube.Secrets.Ref("team", "other")
	if r.allow(login, "digest", "") == nil || r.allow(other, "digest", "") != nil {
		t.Fatal("the streak is not about just one object")
	}
	*now = now.Add(time.Hour)
	if err := r.record(other, "digest"); err != nil || len(r.streaks) != 1 {
		t.Errorf("got %v, with %d streaks", err, len(r.streaks))
	}
}
