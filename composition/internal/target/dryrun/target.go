// Package dryrun is the target of a run that is to show what the controller would do to a
// live cluster. It applies and deletes with the controller's code, by server-side dry runs.
//
// Its invariants:
//   - It writes nothing. Its transport lets only reads and dry runs through.
//   - A Snapshot makes no read twice, so all runs over it see the same cluster.
//   - It lists children by kind, and asks nothing about one that is as it was applied.
//   - A getter sees the Overlay in place of the cluster. An apply sees the cluster as it is.
package dryrun

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Target serves one run of one facade. It implements apply.Cache, and all of
// pipeline.Target but for CRDOf and the methods about nested facades. Its fields may be
// changed between calls.
type Target struct {
	Snapshot *Snapshot
	// Set is the facade's children. Open sets it.
	Set apply.Set
	// CRDs holds those that would be applied by now.
	CRDs CRDs
	// Overlay holds the objects as the run would leave them. A nil object is deleted. The
	// caller fills it in, since it decides what to assume where a dry run cannot tell.
	Overlay map[kube.Ref]*kube.Object
	// Input returns an object that would be applied before the run starts, or nil.
	Input func(kube.Ref) *kube.Object
	// Uncached says to read children one by one, because the snapshot's lists are stale.
	Uncached bool
}

// Open gives the target the children of an inventory, and the policies for applying them.
func (t *Target) Open(inventory *plan.Inventory, operation v1alpha1.Operation, ownerReferences bool) {
	t.Set = apply.Set{Client: t.Snapshot.Client(), Cache: t, Inventory: inventory, Operation: operation, OwnerReferences: ownerReferences}.DryRun()
}

// SetOf returns the children of another facade's Plan, for a dry run of their deletion.
func (t *Target) SetOf(stored *v1alpha1.Plan) apply.Set {
	return apply.Set{Client: t.Snapshot.Client(), Cache: t, Inventory: plan.Open(stored)}.DryRun()
}

// Version implements pipeline.Target.
func (t *Target) Version(ctx context.Context) (string, error) { return t.Snapshot.version(ctx) }

// APIs implements pipeline.Target.
func (t *Target) APIs(ctx context.Context) ([]string, error) { return t.Snapshot.apis(ctx) }

// Kind implements pipeline.Target.
func (t *Target) Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	return t.Snapshot.KindWith(ctx, t.CRDs, gvk)
}

// KindRemoved implements apply.Cache. It is asked only about a kind that discovery lacks.
func (t *Target) KindRemoved(context.Context, schema.GroupKind) (bool, error) { return true, nil }

// Child implements pipeline.Target.
func (t *Target) Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	// If discovery fails, GetListed reports that.
	stored, exists, _ := t.Snapshot.StoredKind(ctx, kind)
	if exists && t.Uncached {
		return t.Snapshot.Client().Get(ctx, stored, namespace, name)
	}
	return t.Snapshot.GetListed(ctx, kind, namespace, name, plan.MemberLabel)
}

// RecordChildWrite implements apply.Cache. A dry run leaves nothing to record.
func (t *Target) RecordChildWrite(kube.Kind, *kube.Object) {}

// InvalidateChild implements apply.Cache. A dry run makes nothing stale.
func (t *Target) InvalidateChild(kube.Kind, kube.Ref) {}

// IsChildInvalidated implements apply.Cache.
func (t *Target) IsChildInvalidated(kube.Kind, kube.Ref) bool { return false }

// FetchAs implements apply.Cache.
func (t *Target) FetchAs(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := kind.Ref(namespace, name)
	if object, ok := t.Overlay[ref]; ok {
		return object, nil
	}
	input := t.Input(ref)
	if input != nil {
		return input, nil
	}
	return t.Snapshot.get(ctx, client, kind, namespace, name)
}

// Fetch implements pipeline.Target.
func (t *Target) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return t.FetchAs(ctx, t.Set.Actor(), kind, namespace, name)
}

// Select implements pipeline.Target.
func (t *Target) Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	listed, err := t.Snapshot.list(ctx, t.Set.Actor(), kind, namespace, selector.String())
	if err != nil {
		return nil, err
	}
	objects := map[kube.Ref]*kube.Object{}
	maps.Copy(objects, listed)
	for ref, object := range t.Overlay {
		if ref == kind.Ref(namespace, ref.Name) {
			objects[ref] = object
		}
	}
	var selected []*kube.Object
	for _, object := range objects {
		if object != nil && selector.Matches(labels.Set(object.GetLabels())) {
			selected = append(selected, object)
		}
	}
	slices.SortFunc(selected, func(a, b *kube.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return selected, nil
}

// StoreInventory implements pipeline.Target. The Plan is kept nowhere.
func (t *Target) StoreInventory(context.Context) error { return nil }

// Apply implements pipeline.Target.
func (t *Target) Apply(ctx context.Context, stage string, objects []*manifest.Object) []apply.Result {
	return t.Set.Apply(ctx, stage, objects)
}

// Current implements pipeline.Target.
func (t *Target) Current(ctx context.Context, stage string, object *manifest.Object) *kube.Object {
	return t.Set.Current(ctx, stage, object)
}

// Remove implements pipeline.Target.
func (t *Target) Remove(ctx context.Context, entries []plan.Entry, mode apply.DeleteMode) []apply.Removal {
	return t.Set.Remove(ctx, entries, mode)
}
