package memory

import (
	"context"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Target implements pipeline.Target for one facade. It applies and deletes with the code
// that the controller uses, and stores the Plan as an object of the Cluster.
type Target struct {
	*Cluster

	// Set is the facade's children. Its policies may be changed between calls.
	Set apply.Set
	// Facades has a health check for each kind whose objects are facades.
	Facades map[schema.GroupKind]func(*kube.Object) health.Verdict
	// StaleInputs is what ConfirmInputs returns.
	StaleInputs error
	// Stateless makes every run the facade's first: no Plan is stored, and no object is
	// current, so each render gets every check.
	Stateless bool
}

// NewTarget returns the target of the facade that an inventory belongs to.
func NewTarget(cluster *Cluster, inventory *plan.Inventory) *Target {
	t := &Target{Cluster: cluster}
	t.Set = apply.Set{Client: cluster, Cache: cluster, Inventory: inventory, Store: t, Inputs: t, Repairs: &apply.Repairs{}}
	return t
}

// Apply implements pipeline.Target.
func (t *Target) Apply(ctx context.Context, stage string, objects []*manifest.Object) []apply.Result {
	return t.Set.Apply(ctx, stage, objects)
}

// Current implements pipeline.Target.
func (t *Target) Current(ctx context.Context, stage string, object *manifest.Object) *kube.Object {
	if t.Stateless {
		return nil
	}
	return t.Set.Current(ctx, stage, object)
}

// Remove implements pipeline.Target.
func (t *Target) Remove(ctx context.Context, entries []plan.Entry, mode apply.DeleteMode) []apply.Removal {
	return t.Set.Remove(ctx, entries, mode)
}

// CRDOf implements pipeline.Target. A cluster in memory has kinds without schemas.
func (t *Target) CRDOf(context.Context, kube.Kind) (*apiextensionsv1.CustomResourceDefinition, error) {
	return nil, nil
}

// IsFacade implements pipeline.Target.
func (t *Target) IsFacade(kind kube.Kind) bool { return t.Facades[kind.GroupKind()] != nil }

// FacadeHealth implements pipeline.Target.
func (t *Target) FacadeHealth(_ context.Context, kind kube.Kind, live *kube.Object) health.Verdict {
	return t.Facades[kind.GroupKind()](live)
}

// ConfirmInputs implements apply.InputConfirmer.
func (t *Target) ConfirmInputs(context.Context) error { return t.StaleInputs }

// StoreInventory implements pipeline.Target and apply.InventoryStore.
func (t *Target) StoreInventory(ctx context.Context) error {
	if t.Stateless || !t.Set.Inventory.Changed() {
		return nil
	}
	return t.StorePlan(ctx)
}

// StorePlan stores the Plan if anything in it has changed, as the end of a reconcile does.
// That is a request, which the hooks see. It stores no status.
func (t *Target) StorePlan(ctx context.Context) error {
	stored, err := t.StoredPlan()
	if err != nil {
		return err
	}
	next := t.Set.Inventory.ToPlan(stored, true)
	if next == nil {
		return nil
	}
	next.SetGroupVersionKind(plan.Kind.GroupVersionKind)
	content, err := normalize(next)
	if err != nil {
		return err
	}
	request := Request{Verb: Update, Ref: t.planRef(), ResourceVersion: next.ResourceVersion, Body: content.DeepCopy().Object}
	if stored == nil {
		request.Verb = Create
	}
	reply, err := send(ctx, t.client, request, func() (*kube.Object, error) {
		current, err := t.existing(request)
		if err != nil && (stored != nil || !apierrors.IsNotFound(err)) {
			return nil, err
		}
		return t.commit(current, content, false)
	})
	if err != nil {
		return err
	}
	t.Set.Inventory.MarkStored(reply.GetUID())
	return nil
}

// StoredPlan returns the Plan as it was last stored, or nil. After a simulated crash,
// plan.Open gives the inventory that a new process would start from.
func (t *Target) StoredPlan() (*v1alpha1.Plan, error) {
	object := t.Object(t.planRef())
	if object == nil {
		return nil, nil
	}
	stored := &v1alpha1.Plan{}
	return stored, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, stored)
}

func (t *Target) planRef() kube.Ref {
	inventory := t.Set.Inventory
	return plan.Kind.Ref(plan.Namespace(plan.RefOf(inventory.Facade.ObjectReference)), inventory.Name)
}
