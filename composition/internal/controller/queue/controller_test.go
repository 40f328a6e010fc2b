package queue

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

var (
	object      = kube.Ref{Kind: "App", Name: "web"}
	errRefused  = errors.New("refused")
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "web", errors.New("changed"))
)

// finish ends a reconcile as controller-runtime does, and returns the delay until the next.
func finish(ctx context.Context, q *Queue, next requeue.Requeue, err error) (time.Duration, error) {
	result, err := q.result(ctx, object, next, err)
	if err != nil {
		return q.delays.When(object), err
	}
	q.delays.Forget(object)
	return result.RequeueAfter, nil
}

func TestTheDelayAndTheErrorOfAReconcile(t *testing.T) {
	const ms = time.Millisecond
	type reconcile struct {
		next requeue.Requeue
		err  error
		// delay is what follows, and fails says that controller-runtime gets the error.
		delay time.Duration
		fails bool
	}
	race := requeue.Soon(requeue.StaleRead)
	backoff := requeue.WithBackoff(requeue.Unwatched)
	timer := func(wait time.Duration) requeue.Requeue { return requeue.After(wait, requeue.RolloutTimer) }

	for name, reconciles := range map[string][]reconcile{
		"nothing to wait for":         {{}},
		"a timer":                     {{next: timer(time.Hour), delay: time.Hour}},
		"races of any form":           {{next: race, delay: 20 * ms}, {err: kube.ErrStale, delay: 40 * ms}, {err: errConflict, delay: 80 * ms}},
		"a success ends the races":    {{next: race, delay: 20 * ms}, {}, {next: race, delay: 20 * ms}},
		"a race overrules a timer":    {{next: timer(ms), err: kube.ErrStale, delay: 20 * ms}},
		"a sync counts as no race":    {{err: kube.ErrNotSynced, delay: 5 * time.Second}, {next: requeue.Soon(requeue.CacheNotSynced), delay: 5 * time.Second}, {next: race, delay: 20 * ms}},
		"waits and errors back off":   {{next: backoff, delay: 250 * ms}, {err: errRefused, delay: 500 * ms, fails: true}, {next: backoff, delay: time.Second}},
		"a race keeps the backoff":    {{next: backoff, delay: 250 * ms}, {next: race, delay: 20 * ms}, {next: backoff, delay: 500 * ms}},
		"a success ends the backoff":  {{err: errRefused, delay: 250 * ms, fails: true}, {}, {err: errRefused, delay: 250 * ms, fails: true}},
		"a timer before the backoff":  {{next: backoff.Merge(timer(ms)), delay: ms}, {next: timer(ms), err: errRefused, delay: ms, fails: true}},
		"a timer after the backoff":   {{next: backoff.Merge(timer(time.Hour)), delay: 250 * ms}, {next: timer(time.Hour), err: errRefused, delay: 500 * ms, fails: true}},
		"an error beside a race wins": {{next: race, err: errRefused, delay: 250 * ms, fails: true}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			q := &Queue{name: "test", delays: newDelays()}
			for i, r := range reconciles {
				delay, err := finish(t.Context(), q, r.next, r.err)
				g.Expect(delay).To(Equal(r.delay), "reconcile %d", i)
				g.Expect(err != nil).To(Equal(r.fails), "reconcile %d", i)
				q.delays.due.Delete(object) // as if the delay had passed
			}
		})
	}
}

func TestAnEventDoesNotLengthenTheBackoff(t *testing.T) {
	g := NewWithT(t)
	q := &Queue{name: "test", delays: newDelays()}
	for range 20 {
		q.delays.due.Delete(object)
		_, _ = finish(t.Context(), q, requeue.Requeue{}, errRefused)
	}
	delay, _ := finish(t.Context(), q, requeue.Requeue{}, errRefused)
	g.Expect(delay).To(SatisfyAll(BeNumerically("<", time.Minute), BeNumerically(">", 30*time.Second)))
	g.Expect(q.delays.NumRequeues(object)).To(Equal(20))
}

func TestARacePersistsAfterTwelveReconciles(t *testing.T) {
	g := NewWithT(t)
	q := &Queue{name: "test", delays: newDelays()}
	for range 12 {
		g.Expect(q.delays.racePersists(object)).To(BeFalse())
		g.Expect(finish(t.Context(), q, requeue.Requeue{}, kube.ErrStale)).To(BeNumerically(">", 0))
	}
	g.Expect(q.delays.racePersists(object)).To(BeTrue())
}

func TestNothingFailsAtShutdown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	NewWithT(t).Expect(finish(ctx, &Queue{name: "test", delays: newDelays()}, requeue.Requeue{}, errRefused)).To(BeZero())
}

func TestErrorFor(t *testing.T) {
	denied := apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New(`User "u" cannot get the s3cret`))
	redacted := diag.ForRequest("Failed", denied)
	redacted.Stage = "db"
	redacted.Message = "denied"
	for name, test := range map[string]struct {
		problem *diag.Diagnostic
		want    error
	}{
		"no problem":             {},
		"a failed request":       {diag.ForRequest("Failed", errRefused), ReportedError("refused")},
		"only the message":       {redacted, ReportedError(`stage "db": denied`)},
		"a stale read":           {problem: diag.ForRequest("Failed", kube.ErrStale)},
		"a conflict":             {problem: diag.ForRequest("Failed", errConflict)},
		"an unknown kind":        {problem: diag.ForRequest("Failed", &kube.UnknownKindError{})},
		"an error in a template": {problem: diag.Terminal(diag.ExpanderFailed, "Failed", errRefused)},
	} {
		got := ErrorFor(test.problem)
		if !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %#v", name, got)
		}
	}
}
