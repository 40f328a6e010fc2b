package controller

import (
	"context"
	"sync"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// reading is the last request for one Composition.
type reading struct {
	mu          sync.Mutex
	began       time.Time
	composition *v1alpha1.Composition
	err         error
}

// liveComposition asks the server, and returns nil if there is no such Composition.
// Passes that ask together share a request, but never one that began before they asked.
func (e *engine) liveComposition(ctx context.Context, name string) (*v1alpha1.Composition, error) {
	asked := time.Now()
	known, _ := e.readings.LoadOrStore(name, &reading{})
	r, _ := known.(*reading)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.began.After(asked) {
		r.began, r.composition = time.Now(), nil
		var live *kube.Object
		if live, r.err = e.kube.Get(ctx, kube.Compositions, "", name); live != nil {
			r.composition, r.err = decode[*v1alpha1.Composition](live.Object)
		}
	}
	return r.composition, r.err
}
