package tracker

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Reader is one pass of one reader. The reader is woken when anything that it
// read, or found missing, changes. A reader has one Session at a time.
type Reader struct {
	hub    *Tracker
	reader Subscriber
	held   *holdings
	// basis is guarded by the Hub's lock.
	basis ReadSet
	// awaiting says that the pass has found a cache filling.
	awaiting atomic.Bool
}

// Open begins a pass. What earlier passes read stays watched until Trim or Leave.
func (h *Tracker) Open(reader Subscriber) *Reader {
	h.mu.Lock()
	defer h.mu.Unlock()
	held := h.readers[reader]
	if held == nil {
		held = &holdings{interests: map[kube.Ref]int{}, informers: map[*informer]int{}}
		h.readers[reader] = held
	}
	held.pass++
	held.changes = map[change]bool{}
	return &Reader{hub: h, reader: reader, held: held, basis: ReadSet{}}
}

// Close ends the pass. If anything but its own writes came meanwhile, the reader
// is woken now.
func (s *Reader) Close() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	for _, own := range s.held.changes {
		if !own {
			s.reader.Enqueue()
			break
		}
	}
	s.held.changes = nil
}

// Trim says that the pass has read all that matters: the rest is watched no more.
func (s *Reader) Trim() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.hub.drop(s.reader, s.held.pass)
}

// Leave says that this is the reader's last pass: nothing is watched for it any more.
func (s *Reader) Leave() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.hub.drop(s.reader, s.held.pass+1)
	delete(s.hub.readers, s.reader)
}

// Track has the reader woken when the Hub learns of a change to an object.
func (s *Reader) Track(ref kube.Ref) {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.interests[ref] == nil {
		h.interests[ref] = map[Subscriber]struct{}{}
	}
	h.interests[ref][s.reader] = struct{}{}
	s.held.interests[ref] = s.held.pass
}

// Kind finds a kind, at the preferred version if none is given. It returns a
// *kube.UnknownKindError if the cluster does not serve it.
func (s *Reader) Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	s.Track(kube.Ref{Group: gvk.Group, Kind: gvk.Kind})
	s.Track(kube.Ref{Group: gvk.Group})
	return s.hub.kinds.find(ctx, gvk)
}

// KindRemoved says whether the cluster has no such kind, and so no objects of it.
// It asks the server; a failure to answer is an error.
func (s *Reader) KindRemoved(ctx context.Context, kind schema.GroupKind) (bool, error) {
	return s.hub.kinds.removed(ctx, kind)
}

// CRD returns what is known of the CRD of that name, or nil.
func (s *Reader) CRD(name string) *CRD {
	s.Track(kube.CRDs.Ref("", name))
	return s.hub.kinds.crds.Get("", name)
}

// GetCached returns an object of a kind that is cached in full, or nil.
func (s *Reader) GetCached(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := kind.Ref(namespace, name)
	i, err := s.following(ctx, kind, wholeView, ref)
	if err != nil {
		return nil, err
	}
	object := i.object(ref.Namespace, name)
	s.relyOnWhole(kind, ref, object)
	return object, nil
}

// ListCached returns every object of a kind that is cached in full. It keeps the kind
// watched, but does not follow its objects.
func (s *Reader) ListCached(ctx context.Context, kind kube.Kind) ([]*kube.Object, error) {
	i, err := s.informer(ctx, kind, wholeView, "")
	if err != nil {
		return nil, err
	}
	entries := i.List()
	objects := make([]*kube.Object, len(entries))
	for n, e := range entries {
		objects[n] = e.whole
	}
	return objects, nil
}

// Child returns a child that is in the Hub's scope, or nil if there is none or its
// copy is in doubt.
func (s *Reader) Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := kind.Ref(namespace, name)
	i, err := s.following(ctx, kind, childView, ref)
	if err != nil || i.IsInvalidated(ref.Namespace, name) {
		return nil, err
	}
	return i.object(ref.Namespace, name), nil
}

// InvalidateChild is Cache.Doubt for a child.
func (s *Reader) InvalidateChild(kind kube.Kind, ref kube.Ref) {
	for _, i := range s.hub.running(kind, childView, ref.Namespace) {
		i.Invalidate(ref.Namespace, ref.Name)
	}
}

// RecordChildWrite puts a child from a reply into the cache, and wakes its other readers.
func (s *Reader) RecordChildWrite(kind kube.Kind, object *kube.Object) {
	s.saw(kind, childView, object)
}

// RecordWrite is RecordChildWrite for an object that was read with Whole. It returns the object
// as Whole would, or kube.ErrStale if the reply shows that Whole was wrong.
func (s *Reader) RecordWrite(kind kube.Kind, object *kube.Object) (*kube.Object, error) {
	if earlier := s.forgetRead(object.Ref()); earlier.misread != nil && earlier.misread(object) {
		return nil, kube.ErrStale
	}
	s.saw(kind, wholeView, object)
	object = s.hub.kinds.completed(kind.GroupKind(), object)
	s.relyOnWhole(kind, object.Ref(), object)
	return object, nil
}

func (s *Reader) saw(kind kube.Kind, view view, object *kube.Object) {
	news := false
	e, _ := view.entryOf(object) // it fails only for what is no object
	for _, i := range s.hub.running(kind, view, object.GetNamespace()) {
		news = i.Put(e) || news
	}
	s.RecordVersion(object.Ref(), object.GetResourceVersion(), news)
}

// RecordVersion says that the reader has acted on this version of an object. If that was
// news to the object's cache, its other readers are woken.
func (s *Reader) RecordVersion(ref kube.Ref, version string, news bool) {
	s.hub.mu.Lock()
	// A later stage has written what a getter read: the pass has not acted on that.
	read, relied := s.basis[ref]
	s.held.changes[change{ref, version}] = version != "" && (!relied || read.version == version)
	s.hub.mu.Unlock()
	if news {
		s.hub.Notify(ref, Event{Version: version})
	}
}

// running returns the working informers that cover a namespace.
func (h *Tracker) running(kind kube.Kind, view view, namespace string) []*informer {
	h.mu.Lock()
	defer h.mu.Unlock()
	var found []*informer
	for _, scope := range []string{"", namespace} {
		if i := h.informers[informerKey{kind.GroupVersionKind, view, scope}]; i != nil {
			if filled, err := i.State(); filled && !apierrors.IsForbidden(err) {
				found = append(found, i)
			}
		}
	}
	return found
}

// following follows an object, and returns the informer to read it from.
func (s *Reader) following(ctx context.Context, kind kube.Kind, view view, ref kube.Ref) (*informer, error) {
	s.Track(ref)
	return s.covering(ctx, kind, view, ref.Namespace)
}

// covering returns the informer of the whole cluster or, where that is forbidden,
// of one namespace.
func (s *Reader) covering(ctx context.Context, kind kube.Kind, view view, namespace string) (*informer, error) {
	i, err := s.informer(ctx, kind, view, "")
	if apierrors.IsForbidden(err) && namespace != "" {
		// All has no namespace to fall back on, so the whole view goes on trying.
		if view != wholeView {
			s.hub.shelve(i)
		}
		return s.informer(ctx, kind, view, namespace)
	}
	return i, err
}

// informer returns an informer, also when it is not usable.
func (s *Reader) informer(ctx context.Context, kind kube.Kind, view view, namespace string) (*informer, error) {
	i := s.use(kind, view, namespace)
	err := i.usable(ctx)
	if err != nil {
		s.await(i)
	}
	return i, err
}

// use starts an informer if it is not running, and holds it.
func (s *Reader) use(kind kube.Kind, view view, namespace string) *informer {
	h, key := s.hub, informerKey{kind.GroupVersionKind, view, namespace}
	h.mu.Lock()
	defer h.mu.Unlock()
	i := h.informers[key]
	if i == nil {
		i = h.startInformer(kind, key)
	}
	s.hold(i)
	return i
}

// hold keeps an informer running for the reader. It needs the Hub's lock.
func (s *Reader) hold(i *informer) {
	i.readers[s.reader] = struct{}{}
	s.held.informers[i] = s.held.pass
}
