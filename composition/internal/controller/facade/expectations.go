package facade

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Expectations holds what is known of deletions beyond what the caches show. An entry is
// kept for as long as a cache shows the facade or its Plan. The zero value is empty.
type Expectations struct {
	mu       sync.Mutex
	byFacade map[kube.Ref]expectation
}

// expectation is about the facades of one name. Each UID says which of them a fact is true of.
type expectation struct {
	// orphaned is set once the facade has been seen with the finalizer of an orphaning delete.
	orphaned types.UID
	// childrenDeleted is set once the inventory is empty. Only the finalizers remain.
	childrenDeleted types.UID
	// finished is set once the finalizers have been removed too.
	finished   types.UID
	foreground *foregroundWait
}

// Observe takes each version of a facade that its watch shows. The finalizer of an orphaning
// delete may be gone again before the facade is reconciled.
func (e *Expectations) Observe(facade *kube.Object) {
	if isOrphaning(facade) && slices.Contains(facade.GetFinalizers(), v1alpha1.Finalizer) {
		e.edit(facade.Ref(), func(next *expectation) { next.orphaned = facade.GetUID() })
	}
}

// isOrphaning says whether an object shows that it is being deleted with --cascade=orphan.
// It does so only for a moment.
func isOrphaning(object *kube.Object) bool {
	return object.Deleting() && slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// isLeftOver says whether the caches only show objects whose teardown has finished.
func (e expectation) isLeftOver(s *Scope) bool {
	return e.finished != "" && (s.Facade == nil || s.Facade.GetUID() == e.finished) && (s.Plan == nil || plan.FacadeUID(s.Plan) == e.finished)
}

func (e *Expectations) get(facade kube.Ref) expectation {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.byFacade[facade]
}

func (e *Expectations) edit(facade kube.Ref, edit func(*expectation)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	next := e.byFacade[facade]
	edit(&next)
	if next == (expectation{}) {
		delete(e.byFacade, facade)
		return
	}
	if e.byFacade == nil {
		e.byFacade = map[kube.Ref]expectation{}
	}
	e.byFacade[facade] = next
}

func (e *Expectations) forget(facade kube.Ref) {
	e.edit(facade, func(next *expectation) { *next = expectation{} })
}
