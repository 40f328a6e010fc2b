// Package live is the pipeline's Target for a real cluster.
//
// It reads through the tracker, so the facade is reconciled again when anything that its
// stages have read changes. It writes only through package apply.
package live

import (
	"context"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Target serves one run for one facade.
type Target struct {
	Reader   *tracker.Reader
	Children apply.Set
	Facades  Facades
	Meter    Meter

	recheck requeue.Requeue
}

var _ pipeline.Target = (*Target)(nil)

// Meter counts the results of applies.
type Meter interface {
	Applied(results []apply.Result)
}

// Requeue says when to run again because of a read that failed and has not stopped the run:
// one that it could only show as a child's health, or the search for a lost Plan's children.
func (t *Target) Requeue() requeue.Requeue {
	if t.Children.Inventory.UnsearchedGroups() != "" {
		return t.recheck.Merge(requeue.WithBackoff(requeue.RequestFailed))
	}
	return t.recheck
}

// Version implements pipeline.Target.
func (t *Target) Version(ctx context.Context) (string, error) { return t.Reader.Version(ctx) }

// APIs implements pipeline.Target.
func (t *Target) APIs(ctx context.Context) ([]string, error) { return t.Reader.APIs(ctx) }

// Kind implements pipeline.Target.
func (t *Target) Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	return t.Reader.Kind(ctx, gvk)
}

// Fetch implements pipeline.Target. It reads with the permissions that the facade acts with.
func (t *Target) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return t.Reader.FetchAs(ctx, t.Children.Actor(), kind, namespace, name)
}

// Select implements pipeline.Target. It reads with the permissions that the facade acts with.
func (t *Target) Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	return t.Reader.SelectAs(ctx, t.Children.Actor(), kind, namespace, selector)
}

// CRDOf implements pipeline.Target. It reads with Segue's own permissions.
func (t *Target) CRDOf(ctx context.Context, kind kube.Kind) (*apiextensionsv1.CustomResourceDefinition, error) {
	return t.Reader.WholeCRD(ctx, kind.Resource+"."+kind.Group)
}

// Child implements pipeline.Target.
func (t *Target) Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return t.Children.Cache.Child(ctx, kind, namespace, name)
}

// StoreInventory implements pipeline.Target.
func (t *Target) StoreInventory(ctx context.Context) error {
	return t.Children.Store.StoreInventory(ctx)
}

// Apply implements pipeline.Target.
func (t *Target) Apply(ctx context.Context, stage string, objects []*manifest.Object) []apply.Result {
	results := t.Children.Apply(ctx, stage, objects)
	t.Meter.Applied(results)
	return results
}

// Current implements pipeline.Target.
func (t *Target) Current(ctx context.Context, stage string, object *manifest.Object) *kube.Object {
	return t.Children.Current(ctx, stage, object)
}

// Remove implements pipeline.Target.
func (t *Target) Remove(ctx context.Context, entries []plan.Entry, mode apply.DeleteMode) []apply.Removal {
	return t.Children.Remove(ctx, entries, mode)
}
