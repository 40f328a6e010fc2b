package tracker

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/kube"
)

// checkSyncing says whether an informer still waits for its first list, and records that
// for Awaiting.
func (r *Reader) checkSyncing(i *informer) bool {
	if synced, err := i.State(); synced || err != nil || time.Since(i.started) >= syncTimeout {
		return false
	}
	r.awaiting.Store(true)
	return true
}

// Awaiting says whether this reconcile has read from a cache that had not synced. The
// subscriber is enqueued when it syncs.
func (r *Reader) Awaiting() bool { return r.awaiting.Load() }

// Prepare starts to cache the children of several kinds at once, and says whether
// none is still filling. Once that has held for a reader, it does nothing. Any other
// fault is left for the read of a child to report.
func (r *Reader) Prepare(kinds func() []kube.Kind) bool {
	if r.subscription.prepared {
		return true
	}
	prepared := true
	for _, kind := range kinds() {
		i := r.acquire(kind, childView, "")
		if _, err := i.State(); apierrors.IsForbidden(err) {
			r.tracker.stopForbidden(i)
		} else if r.checkSyncing(i) {
			prepared = false
		}
	}
	r.subscription.prepared = prepared
	return prepared
}
