package requeue

import (
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

func TestForError(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("changed"))
	for name, test := range map[string]struct {
		err    error
		want   Requeue
		isRace bool
	}{
		"no error":           {},
		"a stale read":       {fmt.Errorf("reading: %w", kube.ErrStale), Soon(StaleRead), true},
		"a marked conflict":  {kube.Stale(conflict), Soon(StaleRead), true},
		"a cache that syncs": {fmt.Errorf("reading: %w", kube.ErrNotSynced), Soon(CacheNotSynced), true},
		"a plain conflict":   {conflict, WithBackoff(RequestFailed), true},
		"any other error":    {errors.New("refused"), WithBackoff(RequestFailed), false},
	} {
		NewWithT(t).Expect(ForError(test.err)).To(Equal(test.want), name)
		NewWithT(t).Expect(IsRace(test.err)).To(Equal(test.isRace), name)
	}
}

func TestMerge(t *testing.T) {
	for name, test := range map[string]struct{ a, b, want Requeue }{
		"nothing":               {},
		"one of the two":        {a: WithBackoff(Unwatched), want: WithBackoff(Unwatched)},
		"the sooner timer":      {After(time.Hour, RolloutTimer), After(time.Second, RolloutTimer), After(time.Second, RolloutTimer)},
		"a timer and a backoff": {After(time.Hour, RolloutTimer), WithBackoff(Unwatched), Requeue{Cause: Unwatched, Backoff: true, After: time.Hour}},
		"a backoff and a race":  {WithBackoff(Unwatched), Soon(StaleRead), Requeue{Cause: StaleRead, Soon: true, Backoff: true}},
		"a race and a sync":     {Soon(StaleRead), Soon(CacheNotSynced), Soon(CacheNotSynced)},
	} {
		NewWithT(t).Expect(test.a.Merge(test.b)).To(Equal(test.want), name)
		NewWithT(t).Expect(test.b.Merge(test.a)).To(Equal(test.want), name)
		NewWithT(t).Expect(test.want.IsZero()).To(Equal(name == "nothing"), name)
	}
}

func TestAsBackoff(t *testing.T) {
	timer := After(time.Hour, RolloutTimer)
	for from, want := range map[Requeue]Requeue{
		{}:                           {},
		timer:                        timer,
		WithBackoff(Unwatched):       WithBackoff(Unwatched),
		Soon(StaleRead).Merge(timer): {Cause: StaleRead, Backoff: true, After: time.Hour},
	} {
		NewWithT(t).Expect(from.AsBackoff()).To(Equal(want))
	}
}
