package queue

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

func TestAFairQueueHandsOutEachFacadeOnceInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		below := New("fair")
		q, err := newFairQueue(below, 1)
		g.Expect(err).NotTo(HaveOccurred())
		defer func() {
			q.ShutDown()
			time.Sleep(time.Minute) // for the timers of the queue below
		}()
		handed := make(chan string, 10)
		go func() {
			for ref, priority, shutdown := q.GetWithPriority(); !shutdown; ref, priority, shutdown = q.GetWithPriority() {
				handed <- fmt.Sprint(ref.Name, " ", priority)
			}
		}()
		expect := func(want ...string) {
			t.Helper()
			synctest.Wait()
			for _, next := range want {
				g.Expect(handed).To(Receive(Equal(next)))
			}
			g.Expect(handed).NotTo(Receive())
		}
		facade := func(name string) kube.Ref { return kube.Ref{Kind: "App", Namespace: name[:1], Name: name} }

		for _, name := range []string{"a1", "a2", "a3"} {
			below.Subscriber(facade(name)).EnqueueLowPriority()
		}
		expect("a1 -100")
		below.Subscriber(facade("b1")).Enqueue()
		expect("b1 0")
		below.Subscriber(facade("a3")).Enqueue()
		below.Subscriber(facade("a2")).EnqueueLowPriority()
		expect()
		q.Done(facade("b1"))
		expect()
		q.Done(facade("a1"))
		expect("a3 0")
		q.Done(facade("a3"))
		expect("a2 -100")
		q.Done(facade("a2"))
		expect()
		g.Expect(q.turns).To(BeEmpty())
	})
}

func TestWhichRetriesYield(t *testing.T) {
	backoff := requeue.WithBackoff(requeue.RequestFailed)
	for name, test := range map[string]struct {
		took time.Duration
		next requeue.Requeue
		err  error
		want bool
	}{
		"a request that timed out": {time.Minute, backoff, errRefused, true},
		"an expander that did":     {time.Minute, backoff, nil, true},
		"a render that did":        {time.Minute, requeue.After(time.Minute, requeue.RenderTimeLimit), nil, true},
		"a quick failure":          {time.Millisecond, backoff, errRefused, false},
		"a race on a busy server":  {time.Minute, requeue.Soon(requeue.StaleRead).Merge(backoff), nil, false},
		"a timer":                  {time.Minute, requeue.After(time.Minute, requeue.StageTimeout), nil, false},
	} {
		if got := failedSlowly(test.took, test.next, test.err); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
