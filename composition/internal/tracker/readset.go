package tracker

import (
	"context"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/composition/internal/kube"
)

// ReadSet is the inputs that a reconcile has read from caches. It leaves out children.
type ReadSet map[kube.Ref]read

type read struct {
	client kube.Interface
	kind   kube.Kind
	// version is empty for an object that was missing.
	version string
	// staleSchema is set for an object from GetCached. It says whether the server's reply
	// shows that the object was cached with an outdated schema.
	staleSchema func(reply *kube.Object) bool
	// selector is set for a read by label, which matched count objects. Each of those has
	// its own entry in the ReadSet.
	selector labels.Selector
	count    int
}

func (r *Reader) recordFetch(client kube.Interface, kind kube.Kind, ref kube.Ref, object *kube.Object) {
	input := read{client: client, kind: kind}
	if object != nil {
		input.version = object.GetResourceVersion()
	}
	r.addRead(ref, input)
}

func (r *Reader) recordCachedRead(kind kube.Kind, ref kube.Ref, object *kube.Object) {
	input := read{client: r.tracker.client, kind: kind}
	kinds := r.tracker.kinds
	if object != nil {
		input.version = object.GetResourceVersion()
		input.staleSchema = func(reply *kube.Object) bool { return kinds.restartIfStaleSchema(object, reply) }
	}
	r.addRead(ref, input)
}

func (r *Reader) recordSelection(kind kube.Kind, scope kube.Ref, selector labels.Selector, objects []*kube.Object) {
	r.addRead(selectorKey(scope, selector.String()), read{client: r.tracker.client, kind: kind, selector: selector, count: len(objects)})
}

// addRead adds a read to the read set. It keeps the first read of an object, which is the
// most likely to be stale.
func (r *Reader) addRead(ref kube.Ref, input read) {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	if _, ok := r.readSet[ref]; !ok {
		r.readSet[ref] = input
	}
}

func (r *Reader) removeRead(ref kube.Ref) read {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	input := r.readSet[ref]
	delete(r.readSet, ref)
	return input
}

// ReadSet returns what the reconcile has read so far.
func (r *Reader) ReadSet() ReadSet {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	return maps.Clone(r.readSet)
}

// Confirm reads each input again from the API server, and returns kube.ErrStale if one has
// changed.
func (s ReadSet) Confirm(ctx context.Context) error {
	for ref, input := range s {
		current, err := input.current(ctx, ref)
		if err != nil {
			return fmt.Errorf("reading %s again: %w", ref, err)
		}
		if !current {
			return kube.Stale(fmt.Errorf("%s has changed since it was read", ref))
		}
	}
	return nil
}

// current says whether the API server still has what was read.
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
	return live.GetResourceVersion() == r.version && (r.staleSchema == nil || !r.staleSchema(live)), nil
}

// Only returns the reads of the objects and selectors that match.
func (s ReadSet) Only(match func(kube.Ref) bool) ReadSet {
	part := maps.Clone(s)
	maps.DeleteFunc(part, func(ref kube.Ref, _ read) bool { return !match(ref) })
	return part
}

// Without returns the reads that another set does not have with the same outcome.
func (s ReadSet) Without(other ReadSet) ReadSet {
	return s.Only(func(ref kube.Ref) bool {
		theirs, both := other[ref]
		return !both || theirs.version != s[ref].version || theirs.count != s[ref].count
	})
}
