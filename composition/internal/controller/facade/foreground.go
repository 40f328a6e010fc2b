package facade

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// foregroundWaitTime is how long a teardown waits for Pods to go before it stores its
// progress and reports the wait. That takes three writes, and the wait is often over at once.
const foregroundWaitTime = 5 * time.Second

// foregroundWait is the progress of a teardown that waits for workloads which are being
// deleted in the foreground. It is kept in memory, and not in the Plan. Without it, as after
// a restart, the server is asked about each object again.
type foregroundWait struct {
	facade types.UID
	until  time.Time
	// begun names the stages whose deletion has been announced.
	begun []string
	// workloads holds the children that are being deleted.
	workloads []plan.Entry
	// gone holds the children that have left the inventory, and that the Plan still lists.
	gone []kube.Ref
}

// newForegroundWait returns the wait for a blocked teardown. It returns nil if the teardown
// has to store its progress instead. earlier is the wait that this one continues, or nil.
func newForegroundWait(s *Scope, teardown pipeline.TeardownResult, earlier *foregroundWait, now time.Time) *foregroundWait {
	if len(teardown.AwaitingPods) == 0 || s.Facade == nil || s.Plan == nil || s.Plan.Inventory == nil || blockedStages(s.Plan) != nil {
		return nil
	}
	w := &foregroundWait{facade: s.Facade.GetUID(), until: now.Add(foregroundWaitTime), workloads: teardown.AwaitingPods}
	if earlier != nil && earlier.facade == w.facade {
		w.until = earlier.until
	}
	if !w.until.After(now) {
		return nil
	}
	for _, stage := range teardown.Stages {
		if stage.State != pipeline.Blocked {
			w.begun = append(w.begun, stage.Name)
		}
	}
	for _, stage := range s.Plan.Inventory.Stages {
		for _, object := range stage.Objects {
			ref := plan.RefOf(object.ObjectReference)
			if s.inventory.Entry(ref).Stage == "" {
				w.gone = append(w.gone, ref)
			}
		}
	}
	return w
}

// requeue returns the rest of the wait, if the cache shows that a workload is still being
// deleted. Otherwise, and for a nil wait, it returns no requeue and the teardown goes on.
func (w *foregroundWait) requeue(ctx context.Context, reader *tracker.Reader) requeue.Requeue {
	if w == nil || time.Until(w.until) <= 0 {
		return requeue.Requeue{}
	}
	for _, entry := range w.workloads {
		kind, err := reader.Kind(ctx, entry.GroupKind().WithVersion(entry.Version))
		if err != nil {
			return requeue.Requeue{}
		}
		workload, _ := reader.Child(ctx, kind, entry.Namespace, entry.Name) // the teardown reports an error
		if workload != nil && workload.Deleting() {
			return requeue.After(max(time.Until(w.until), time.Millisecond), requeue.ForegroundDeletion)
		}
	}
	return requeue.Requeue{}
}

// restore gives an inventory the progress that its Plan does not show.
func (w *foregroundWait) restore(inventory *plan.Inventory) {
	for _, ref := range w.gone {
		inventory.Forget(ref)
	}
}
