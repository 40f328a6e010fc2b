package controller

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/composition/internal/kube"
)

// note is what one pass over a facade leaves for the next, beyond what the API holds.
// Most facades have none. A UID in it is that of the facade which it is true of.
type note struct {
	// orphaned has been seen with the finalizer of an orphaning delete.
	orphaned types.UID
	// emptied has only its finalizer left to lose, and finished not even that.
	emptied, finished types.UID
	// unserved is the resource version at which it was told that its shard is vacant.
	unserved string
	drain    *drain
}

// notes holds each note for as long as a cache shows the facade or its Plan.
type notes struct {
	mu       sync.Mutex
	byFacade map[kube.Ref]note
}

func (n *notes) of(facade kube.Ref) note {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.byFacade[facade]
}

func (n *notes) edit(facade kube.Ref, edit func(*note)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	next := n.byFacade[facade]
	if edit(&next); next == (note{}) {
		delete(n.byFacade, facade)
	} else {
		n.byFacade[facade] = next
	}
}
