package tracker

import (
	"context"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/composition/internal/kube"
)

// ReadSet is the inputs that a pass has read from caches, other than children.
type ReadSet map[kube.Ref]read

type read struct {
	client kube.Interface
	kind   kube.Kind
	// version is empty for an object that was missing.
	version string
	// misread is set for an object from a cache of whole objects. See kinds.misread.
	misread func(reply *kube.Object) bool
	// selector is set for a selection, which matched count objects. Each has its own read.
	selector labels.Selector
	count    int
}

func (s *Reader) rely(client kube.Interface, kind kube.Kind, ref kube.Ref, object *kube.Object) {
	r := read{client: client, kind: kind}
	if object != nil {
		r.version = object.GetResourceVersion()
	}
	s.note(ref, r)
}

func (s *Reader) relyOnWhole(kind kube.Kind, ref kube.Ref, object *kube.Object) {
	r, kinds := read{client: s.hub.client, kind: kind}, s.hub.kinds
	if object != nil {
		r.version = object.GetResourceVersion()
		r.misread = func(reply *kube.Object) bool { return kinds.misread(object, reply) }
	}
	s.note(ref, r)
}

func (s *Reader) relyOnSelection(kind kube.Kind, scope kube.Ref, selector labels.Selector, objects []*kube.Object) {
	s.note(selection(scope, selector.String()), read{client: s.hub.client, kind: kind, selector: selector, count: len(objects)})
}

// note keeps the first read of an object, which is the one that may be out of date.
func (s *Reader) note(ref kube.Ref, r read) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if _, noted := s.basis[ref]; !noted {
		s.basis[ref] = r
	}
}

func (s *Reader) forgetRead(ref kube.Ref) read {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	r := s.basis[ref]
	delete(s.basis, ref)
	return r
}

// ReadSet returns what the pass has read so far.
func (s *Reader) ReadSet() ReadSet {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	return maps.Clone(s.basis)
}

// Confirm asks the server about each input, and returns kube.ErrStale if one is not
// as it was read.
func (b ReadSet) Confirm(ctx context.Context) error {
	for ref, r := range b {
		if current, err := r.current(ctx, ref); err != nil {
			return fmt.Errorf("reading %s again: %w", ref, err)
		} else if !current {
			return kube.Stale(fmt.Errorf("%s has changed since it was read", ref))
		}
	}
	return nil
}

func (r read) current(ctx context.Context, ref kube.Ref) (bool, error) {
	if r.selector != nil {
		count := 0
		err := r.client.Visit(ctx, r.kind, ref.Namespace, r.selector.String(), func(*kube.Object) bool { count++; return true })
		return count == r.count, err
	}
	live, err := r.client.Get(ctx, r.kind, ref.Namespace, ref.Name)
	if live == nil {
		return r.version == "", err
	}
	return live.GetResourceVersion() == r.version && (r.misread == nil || !r.misread(live)), nil
}
