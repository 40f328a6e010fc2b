package tracker

import (
	"context"

	"github.com/segue-project/segue/composition/internal/kube"
)

// ChildByName returns a child that may lack the labels by which children are watched, or nil. It
// reads and tracks the child as FetchAs does, but does not count it among the reconcile's inputs.
func (r *Reader) ChildByName(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return r.fetch(ctx, client, kind, namespace, name)
}

// RecordChildByName keeps the server's reply to a client for ChildByName, if the child is tracked.
func (r *Reader) RecordChildByName(client kube.Interface, child *kube.Object) {
	t := r.tracker
	ref := child.Ref()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tracked[ref] != nil {
		t.keepFetched(ref, client.User(), child)
	}
}

// InvalidateChildByName makes ChildByName ask the server the next time.
func (r *Reader) InvalidateChildByName(ref kube.Ref) {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	delete(r.tracker.fetched, ref)
}
