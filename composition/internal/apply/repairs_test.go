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

// fought returns Repairs that have used up the free ones, and their clock.
func fought(t *testing.T) (*Repairs, *time.Time) {
	t.Helper()
	now := time.Unix(1e9, 0)
	r := &Repairs{now: func() time.Time { return now }}
	for i := range freeRepairs {
		if err := errors.Join(r.admit(login, "digest", "rival"), r.made(login, "digest")); err != nil {
			t.Fatalf("repair %d: %v", i+1, err)
		}
	}
	return r, &now
}

func TestRepairsBackOffAndStayCapped(t *testing.T) {
	r, now := fought(t)
	for i, want := 0, time.Second; i < 100; i, want = i+1, min(2*want, 5*time.Minute) {
		if got := waitOf(r.admit(login, "digest", "rival")); got != want {
			t.Fatalf("pause %d is %s, want %s", i+1, got, want)
		}
		*now = now.Add(want)
		if err := r.admit(login, "digest", "rival"); err != nil {
			t.Fatalf("after pause %d: %v", i+1, err)
		}
		if err, ok := errors.AsType[*FieldConflictError](r.made(login, "digest")); !ok || *err != (FieldConflictError{Rival: "rival", Wait: proven}) {
			t.Fatalf("a repair that has not stood yet gives %v", err)
		}
	}
	if *now = now.Add(proven); r.holding(login, "digest") != nil {
		t.Error("a repair that has stood still holds the facade back")
	}
}

func TestWhatEndsARowOfRepairs(t *testing.T) {
	for name, test := range map[string]struct {
		after  time.Duration
		digest string
		ends   bool
	}{
		"a short peace":  {calm, "digest", false},
		"a long one":     {calm + 1, "digest", true},
		"a new manifest": {0, "other", true},
	} {
		r, now := fought(t)
		*now = now.Add(test.after)
		if err := errors.Join(r.admit(login, test.digest, ""), r.made(login, test.digest)); (err == nil) != test.ends {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOldFightsAreForgotten(t *testing.T) {
	r, now := fought(t)
	other := kube.Secrets.Ref("team", "other")
	if r.admit(login, "digest", "") == nil || r.admit(other, "digest", "") != nil {
		t.Fatal("the fight is not about just one object")
	}
	*now = now.Add(time.Hour)
	if err := r.made(other, "digest"); err != nil || len(r.fights) != 1 {
		t.Errorf("got %v, with %d fights", err, len(r.fights))
	}
}
