package controller

import (
	"reflect"
	"sync"
	"time"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// served is a facade kind with the Composition that serves it. It is replaced,
// never changed.
type served struct {
	composition string
	uid         types.UID
	kind        kube.Kind
	shape       *crdschema.Shape
	// operation is from the Composition as it is now, valid or not.
	operation v1alpha1.Operation
	catalog   *revision.Catalog
	// programs holds the revisions that facades need, by name.
	programs map[string]*compiled

	// facades is about how many there are.
	facades int

	// seen and basis are the generation and the other objects that all this was
	// derived from. In a shard, seen is 0 until that generation's revision has come.
	seen  int64
	basis tracker.ReadSet
}

// compiled is a revision that has been compiled, or has failed to. It never changes.
type compiled struct {
	// program is nil if the revision has never compiled in this process.
	program *compiler.Program
	// fault says why the last try failed, and retry that another may succeed.
	fault string
	retry bool
	// expanders identifies the expanders of that try.
	expanders string
	// lacking is a field that the revision has and that shape has not, or empty.
	lacking string
	shape   *crdschema.Shape
}

// sameTerms says whether a facade that stays on its revision has nothing new to do.
func (s *served) sameTerms(other *served) bool {
	terms := func(operation v1alpha1.Operation) v1alpha1.Operation {
		operation.Rollout, operation.RevisionHistoryLimit = nil, nil
		return operation
	}
	return other != nil && s.uid == other.uid && s.kind == other.kind && s.shape == other.shape && reflect.DeepEqual(terms(s.operation), terms(other.operation))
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
	program    *compiler.Program
	validation compiler.Validation
	// revision is the one that the program is of, and expanders identifies its expanders.
	revision  *v1alpha1.CompositionRevision
	expanders string
	programs  map[string]*compiled
	// unsure says that a write which failed may have changed a revision.
	unsure bool
	// announced is what the facades were last woken for.
	announced *served
	// mustered is when the facades were first known. None could move before that.
	mustered time.Time

	crdVersion string
	shape      *crdschema.Shape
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
