package pipeline

import (
	"context"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
)

// Target is where a run reads, and where its objects go: a live cluster, dry runs against
// one, or memory.
type Target interface {
	render.Cluster
	Remover
	ChildCache

	// StoreInventory stores the Plan, if its inventory has changed.
	StoreInventory(ctx context.Context) error
	// Apply applies objects that are in the stored inventory, and returns a result for each.
	Apply(ctx context.Context, stage string, objects []*manifest.Object) []apply.Result
	// Current returns the live object if Apply would leave it as it is, and otherwise nil.
	Current(ctx context.Context, stage string, object *manifest.Object) *kube.Object
	// FacadeHealth judges a child that is itself a facade.
	FacadeHealth(ctx context.Context, kind kube.Kind, live *kube.Object) health.Verdict
}

// ChildCache is the part of a Target that knows the live children.
type ChildCache interface {
	// Child returns a child of any facade from the cache, or nil. An error means that its
	// kind cannot be watched.
	Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error)
}

// Remover is the part of a Target that deletion needs.
type Remover interface {
	// Remove deletes or releases objects, and takes those that are done out of the inventory.
	Remove(ctx context.Context, entries []plan.Entry, mode apply.DeleteMode) []apply.Removal
}

// Simulator goes with a Target that stores nothing. There no controller makes an object
// healthy or fills in its status, so the Simulator says what to assume.
type Simulator interface {
	render.Evaluator

	// Health may overrule the verdict on an object that has just been applied.
	Health(object *manifest.Object, verdict health.Verdict) health.Verdict
}
