package controller

import (
	"reflect"
	"sync"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/schema"
	"github.com/segue-project/segue/composition/internal/watch"
)

// served is a facade kind with the Composition that serves it. It is replaced,
// never changed.
type served struct {
	composition string
	uid         types.UID
	kind        kube.Kind
	shape       *schema.Shape
	// program is the Composition as it last was valid, at generation. It is nil
	// if this process has never seen it valid.
	program    *pipeline.Program
	generation int64
	// operation is from the Composition as it is now, valid or not.
	operation v1alpha1.Operation

	// seen and basis are the generation and the other objects that all this was
	// derived from.
	seen  int64
	basis watch.Basis
}

// same says whether a facade's pass would do the same with both.
func (s *served) same(other *served) bool {
	return other != nil && s.uid == other.uid && s.kind == other.kind && s.shape == other.shape &&
		s.program == other.program && s.generation == other.generation && reflect.DeepEqual(s.operation, other.operation)
}

// registry holds what the Compositions' passes prepare for those of the facades.
type registry struct {
	mu     sync.RWMutex
	served map[runtimeschema.GroupKind]*served
	memos  map[string]*memo
}

// memo spares a Composition's pass the work that an earlier one did. Only that
// Composition's pass uses it.
type memo struct {
	digest     string
	program    *pipeline.Program
	validation pipeline.Validation

	crdVersion string
	shape      *schema.Shape
}

func (r *registry) byKind(kind runtimeschema.GroupKind) *served {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.served[kind]
}

func (r *registry) memo(composition string) *memo {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memos == nil {
		r.memos = map[string]*memo{}
	}
	if r.memos[composition] == nil {
		r.memos[composition] = &memo{}
	}
	return r.memos[composition]
}

// set makes a Composition serve one kind, or with nil none.
func (r *registry) set(composition string, next *served) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for kind, current := range r.served {
		if current.composition == composition {
			delete(r.served, kind)
		}
	}
	if r.served == nil {
		r.served = map[runtimeschema.GroupKind]*served{}
	}
	if next != nil {
		r.served[next.kind.GroupKind()] = next
	}
}

func (r *registry) forget(composition string) {
	r.set(composition, nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memos, composition)
}
