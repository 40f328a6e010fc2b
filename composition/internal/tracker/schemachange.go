package tracker

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

// The API server prunes and defaults a custom object as it reads it, so a change to a CRD
// changes its objects without an event. The kind's informers are therefore restarted. This
// file lets the subscriber that updates a CRD keep others from reading the objects in
// between.

// Suspend makes GetCached and ListCached return kube.ErrStale for a kind until this
// subscriber calls Resume, in this reconcile or a later one.
func (r *Reader) Suspend(kind schema.GroupKind) {
	k := r.tracker.kinds
	k.mu.Lock()
	defer k.mu.Unlock()
	k.suspended[r.subscriber] = kind
}

// Resume ends the subscriber's suspension, if it has one. It enqueues nobody: a reconcile
// that got kube.ErrStale is requeued anyway.
func (r *Reader) Resume() {
	k := r.tracker.kinds
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.suspended, r.subscriber)
}

// ReadAs makes GetCached pass a kind's objects through normalizer, for as long as the CRD
// has the given generation. normalizer prunes and defaults an object, in case it came from
// an API server that still had the previous schema. ReadAs returns kube.ErrStale if the
// cached CRD has another generation.
func (r *Reader) ReadAs(kind schema.GroupKind, generation int64, normalizer func(*kube.Object) *kube.Object) error {
	k := r.tracker.kinds
	k.mu.Lock()
	defer k.mu.Unlock()
	if crd := k.custom[kind]; crd == nil || crd.Generation != generation {
		return kube.ErrStale
	}
	k.normalizers[kind] = normalizer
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

// normalize applies the function that ReadAs has set for a kind, if there is one.
func (k *kinds) normalize(kind schema.GroupKind, object *kube.Object) *kube.Object {
	k.mu.Lock()
	normalizer := k.normalizers[kind]
	k.mu.Unlock()
	if normalizer == nil || object == nil {
		return object
	}
	return normalizer(object)
}

// restartIfStaleSchema says whether the cached copy of an object has another spec than the
// server's reply for the same generation, and if so restarts the kind's informers. A watch
// that starts just after a CRD has changed can be served with the old schema, which drops
// the new fields.
func (k *kinds) restartIfStaleSchema(cached, reply *kube.Object) bool {
	kind := cached.Ref().GroupKind()
	if cached.GetUID() != reply.GetUID() || cached.GetGeneration() != reply.GetGeneration() ||
		reflect.DeepEqual(cached.Object["spec"], reply.Object["spec"]) ||
		reflect.DeepEqual(cached.Object["spec"], k.normalize(kind, reply).Object["spec"]) {
		return false
	}
	k.tracker.removeInformers(kind)
	return true
}

// Generation returns the generation of a kind's CRD, or 0. No object that GetCached has
// returned so far was read with a later generation.
func (r *Reader) Generation(kind schema.GroupKind) int64 {
	k := r.tracker.kinds
	k.mu.Lock()
	defer k.mu.Unlock()
	if crd := k.custom[kind]; crd != nil {
		return crd.Generation
	}
	return 0
}
