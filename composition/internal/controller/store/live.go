package store

import (
	"context"
	"sync"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// LiveCompositions reads Compositions from the server. Callers that ask together share a
// request, but never one that began before they asked.
type LiveCompositions struct {
	Client kube.Interface

	// reads maps a Composition's name to its *liveRead.
	reads sync.Map
}

// liveRead is the last request for one Composition.
type liveRead struct {
	mu          sync.Mutex
	began       time.Time
	composition *v1alpha1.Composition
	err         error
}

// Get returns nil if there is no such Composition.
func (l *LiveCompositions) Get(ctx context.Context, name string) (*v1alpha1.Composition, error) {
	asked := time.Now()
	known, _ := l.reads.LoadOrStore(name, &liveRead{})
	read := known.(*liveRead)
	read.mu.Lock()
	defer read.mu.Unlock()
	if !read.began.After(asked) {
		read.began = time.Now()
		read.composition, read.err = l.request(ctx, name)
	}
	return read.composition, read.err
}

func (l *LiveCompositions) request(ctx context.Context, name string) (*v1alpha1.Composition, error) {
	live, err := l.Client.Get(ctx, kube.Compositions, "", name)
	if live == nil {
		return nil, err
	}
	return Decode[*v1alpha1.Composition](live)
}

// Forget frees what is kept for a Composition that has gone.
func (l *LiveCompositions) Forget(name string) { l.reads.Delete(name) }
