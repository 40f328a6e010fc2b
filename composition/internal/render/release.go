package render

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/helmrelease"
)

// Release is the change to a chart that a render is for. v1alpha1.HelmRelease documents the fields.
type Release struct {
	Change   string
	Revision int32
}

func (r *Renderer) releaseOf(request Request, identity helmrelease.Identity) *Release {
	snapshot := r.snapshot()
	if snapshot.release != nil {
		return snapshot.release
	}
	secrets := request.Scope.secrets()
	for _, password := range identity.Generated {
		secrets.Add(password)
	}
	change := kube.Digest([]any{identity.Chart, identity.Name, identity.Namespace, secrets.Value(identity.Values)})
	var stored *v1alpha1.HelmRelease
	if r.StoredRelease != nil {
		stored = r.StoredRelease(request.Stage.Name)
	}
	snapshot.release = &Release{Change: change, Revision: revisionFor(change, stored, r.Facade.Deleting())}
	return snapshot.release
}

// revisionFor numbers a change. It is an install until the chart's own objects have been applied once.
func revisionFor(change string, stored *v1alpha1.HelmRelease, deleting bool) int32 {
	switch {
	case stored == nil:
		return 1
	case stored.Change == change || deleting || stored.Revision == 1 && stored.Phase == v1alpha1.HelmPreHooks:
		return stored.Revision
	}
	return stored.Revision + 1
}

// WithHooks returns the objects, followed by those of the hooks.
func (o *Output) WithHooks() []*manifest.Object {
	all := slices.Clip(o.Objects)
	for _, hook := range o.Hooks {
		all = append(all, hook.Object)
	}
	return all
}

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
