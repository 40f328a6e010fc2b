package tracker

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

// The server prunes and defaults an object as it reads it, so a change to a CRD
// changes its objects without an event. The informers of the kind then start over.
// What is here lets the reader that changes a CRD order that against other readers.

// Suspend has every read of a kind's whole objects fail as stale, until this
// reader resumes, in this pass or a later one.
func (s *Reader) Suspend(kind schema.GroupKind) {
	k := s.hub.kinds
	k.mu.Lock()
	defer k.mu.Unlock()
	k.suspended[s.reader] = kind
}

// Resume ends the reader's suspension, if it has one. Whoever met it tries again
// as after any stale read.
func (s *Reader) Resume() {
	k := s.hub.kinds
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.suspended, s.reader)
}

// ReadAs makes Whole give the objects of a kind as one generation of its CRD has
// them: from a cache that began after it, and passed through complete, which prunes
// and defaults where a server had yet to learn of that generation. It
// returns kube.ErrStale if the Hub knows another generation.
func (s *Reader) ReadAs(kind schema.GroupKind, generation int64, complete func(*kube.Object) *kube.Object) error {
	k := s.hub.kinds
	k.mu.Lock()
	defer k.mu.Unlock()
	if crd := k.custom[kind]; crd == nil || crd.Generation != generation {
		return kube.ErrStale
	}
	k.completions[kind] = complete
	return nil
}

func (k *kinds) isSuspended(kind schema.GroupKind) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, suspended := range k.suspended {
		if suspended == kind {
			return true
		}
	}
	return false
}

func (k *kinds) completed(kind schema.GroupKind, object *kube.Object) *kube.Object {
	k.mu.Lock()
	complete := k.completions[kind]
	k.mu.Unlock()
	if complete == nil || object == nil {
		return object
	}
	return complete(object)
}

// misread says whether the cached copy of an object differs from the server's reply
// for the same generation, and then has the kind read anew. A watch that began just
// after a CRD changed can be served by the old schema, which drops the new fields.
func (k *kinds) misread(cached, reply *kube.Object) bool {
	kind := cached.Ref().GroupKind()
	if cached.GetUID() != reply.GetUID() || cached.GetGeneration() != reply.GetGeneration() ||
		reflect.DeepEqual(cached.Object["spec"], reply.Object["spec"]) ||
		reflect.DeepEqual(cached.Object["spec"], k.completed(kind, reply).Object["spec"]) {
		return false
	}
	k.hub.retireKind(kind)
	return true
}

// Generation returns that of a kind's CRD, or 0. Objects that Whole gave earlier are
// of no later one.
func (s *Reader) Generation(kind schema.GroupKind) int64 {
	k := s.hub.kinds
	k.mu.Lock()
	defer k.mu.Unlock()
	if crd := k.custom[kind]; crd != nil {
		return crd.Generation
	}
	return 0
}
