// Package registry holds the facade kinds that are served, with all that a facade's
// reconcile needs of its Composition.
//
// Only a Composition's reconcile writes its entry. An entry is replaced and never changed,
// so a facade's reconcile sees one consistent view without a lock.
package registry

import (
	"maps"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Served is a facade kind with the Composition that serves it.
type Served struct {
	Composition string
	UID         types.UID
	Kind        kube.Kind
	Shape       *crdschema.Shape
	// Operation is from the Composition as it is now, valid or not.
	Operation v1alpha1.Operation
	// Protection is the Operation's protectIf.
	Protection compiler.Protection
	Catalog    *revision.Catalog
	// Programs holds the revisions that facades need, by name.
	Programs map[string]*Compiled
	// Facades is about how many there are.
	Facades int

	// Generation is that of the Composition from which all this is derived. In a shard other
	// than the default, it is 0 until the revision of that generation has arrived.
	Generation int64
	// ReadSet holds the other objects from which all this is derived.
	ReadSet tracker.ReadSet
}

// Compiled is a revision that has been compiled, or has failed to.
type Compiled struct {
	// Program is nil if the revision has never compiled in this process.
	Program *compiler.Program
	// Error says why the last try failed.
	Error string
	// Retry says that another try may succeed.
	Retry bool
	// Expanders identifies the expanders of the last try.
	Expanders string
	// MissingField is a field that the revision may read and Shape lacks, or is empty.
	MissingField string
	Shape        *crdschema.Shape
}

// SameSettings says whether a facade that stays on its revision is served as it was by
// an earlier entry, which may be nil.
func (s *Served) SameSettings(earlier *Served) bool {
	settings := func(operation v1alpha1.Operation) v1alpha1.Operation {
		operation.Rollout = nil
		operation.RevisionHistoryLimit = nil
		return operation
	}
	return earlier != nil && s.UID == earlier.UID && s.Kind == earlier.Kind && s.Shape == earlier.Shape &&
		reflect.DeepEqual(settings(s.Operation), settings(earlier.Operation))
}

// Registry maps each served kind to its entry. The zero value is empty.
type Registry struct {
	mu     sync.RWMutex
	served map[schema.GroupKind]*Served
}

// Get returns nil if no Composition serves a kind.
func (r *Registry) Get(kind schema.GroupKind) *Served {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.served[kind]
}

// Set makes a Composition serve one kind, or none if next is nil.
func (r *Registry) Set(composition string, next *Served) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.served, func(_ schema.GroupKind, current *Served) bool { return current.Composition == composition })
	if next == nil {
		return
	}
	if r.served == nil {
		r.served = map[schema.GroupKind]*Served{}
	}
	r.served[next.Kind.GroupKind()] = next
}
