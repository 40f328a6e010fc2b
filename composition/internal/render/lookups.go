package render

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// lookups is the Cluster that a chart's lookup reads.
type lookups struct {
	*snapshot

	// child is Renderer.Child.
	child func(context.Context, kube.Ref) (*kube.Object, error)
}

// Fetch implements Cluster. A chart that missed the Secret which it has just been given would generate
// another password. So a child does not come from a watch, which may be behind.
func (l lookups) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (live *kube.Object, err error) {
	ref := kube.Ref{Group: kind.Group, Kind: kind.Kind, Name: name}
	if kind.Namespaced {
		ref.Namespace = namespace
	}
	if l.child != nil {
		live, err = l.children.get(ref, func() (*kube.Object, error) { return l.child(ctx, ref) })
	}
	if live == nil && err == nil {
		live, err = l.snapshot.Fetch(ctx, kind, namespace, name)
	}
	at := slices.IndexFunc(l.assumed, func(object *manifest.Object) bool { return object.Ref == ref })
	if err != nil || at < 0 {
		return live, err
	}
	return asApplied(l.assumed[at], live), nil
}

// Select implements Cluster.
func (l lookups) Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	found, err := l.snapshot.Select(ctx, kind, namespace, selector)
	found = slices.Clone(found)
	for _, object := range l.assumed {
		if object.GroupKind() != kind.GroupKind() || kind.Namespaced && object.Namespace != namespace {
			continue
		}
		at, exists := slices.BinarySearchFunc(found, object.Ref, func(live *kube.Object, ref kube.Ref) int { return manifest.Compare(live.Ref(), ref) })
		if exists {
			found[at] = asApplied(object, found[at])
		} else {
			found = slices.Insert(found, at, asApplied(object, nil))
		}
	}
	return found, err
}

// asApplied returns roughly what a live object, which may be nil, becomes by an apply.
func asApplied(object *manifest.Object, live *kube.Object) *kube.Object {
	switch {
	case live == nil:
		return kube.NewObject(object.Content)
	case object.Policy.KeepsLiveValues():
		return kube.NewObject(kube.Merge(object.Content, live.Object))
	}
	return kube.NewObject(kube.Merge(live.Object, object.Content))
}
