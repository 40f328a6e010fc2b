package tracker

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/kube"
)

// await says whether an informer's first list is on its way.
func (s *Reader) await(i *informer) bool {
	if filled, err := i.State(); filled || err != nil || time.Since(i.started) >= fillLimit {
		return false
	}
	s.awaiting.Store(true)
	return true
}

// Awaiting says whether the pass has found a cache filling. The end of that wakes the reader.
func (s *Reader) Awaiting() bool { return s.awaiting.Load() }

// Prepare starts to cache the children of several kinds at once, and says whether
// none is still filling. Once that has held for a reader, it does nothing. Any other
// fault is left for the read of a child to report.
func (s *Reader) Prepare(kinds func() []kube.Kind) bool {
	if s.held.prepared {
		return true
	}
	prepared := true
	for _, kind := range kinds() {
		i := s.use(kind, childView, "")
		if _, err := i.State(); apierrors.IsForbidden(err) {
			s.hub.shelve(i)
		} else if s.await(i) {
			prepared = false
		}
	}
	s.held.prepared = prepared
	return prepared
}
