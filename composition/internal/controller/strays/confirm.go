package strays

import (
	"context"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	applyset "sigs.k8s.io/kubebuilder-declarative-pattern/applylib/forked/github.com/kubernetes/kubectl/pkg/cmd/apply"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// parentLabel has, on a Plan, the value that plan.MemberLabel has on its children.
const parentLabel = applyset.ApplySetParentIDLabel

// isStray asks the server. The object is read last: if it is there before and after the Plan
// is read, then that Plan should have listed it.
func (f *Finder) isStray(ctx context.Context, reader *tracker.Reader, s *suspect) (bool, error) {
	accounted, err := f.isAccountedFor(ctx, reader, s)
	if accounted || err != nil {
		return false, err
	}
	live, err := f.Client.Find(ctx, s.Kind, s.GetNamespace(), s.GetName())
	if live == nil {
		return false, err
	}
	return live.GetUID() == s.GetUID() && live.Label(plan.MemberLabel) == s.Label(plan.MemberLabel), nil
}

// isAccountedFor says whether a Plan lists an object, or may yet: a facade that has lost its
// Plan rebuilds it from its children's labels.
func (f *Finder) isAccountedFor(ctx context.Context, reader *tracker.Reader, s *suspect) (bool, error) {
	selector := labels.Set{parentLabel: s.Label(plan.MemberLabel)}.String()
	parents, err := f.Client.ListObjects(ctx, plan.Kind, plan.Namespace(s.facade), selector)
	if err != nil {
		return false, err
	}
	if len(parents) == 0 {
		return f.mayRebuild(ctx, reader, s.facade)
	}
	for _, parent := range parents {
		stored, err := store.Decode[*v1alpha1.Plan](parent)
		if err != nil {
			return false, err
		}
		if stored.Inventory == nil || slices.Contains(slices.Collect(entries(stored)), s.Ref()) {
			return true, nil
		}
	}
	return false, nil
}

// mayRebuild says whether a facade exists that Segue has not finished with. The reference comes
// from an annotation that anyone may have written, so it may name an object of any kind.
func (f *Finder) mayRebuild(ctx context.Context, reader *tracker.Reader, facade kube.Ref) (bool, error) {
	kind, err := reader.Kind(ctx, facade.GroupKind().WithVersion(""))
	if kube.IsUnknownKind(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	// Only a custom resource can be a facade, so nothing else is read.
	if reader.CRD(kind.GroupVersionResource().GroupResource().String()) == nil {
		return false, nil
	}
	live, err := f.Client.Find(ctx, kind, facade.Namespace, facade.Name)
	return isServed(live), err
}

// isServed is false for nil, and for a facade that only the finalizers of others still hold.
func isServed(facade *kube.Object) bool {
	return facade != nil && (!facade.Deleting() || slices.Contains(facade.GetFinalizers(), v1alpha1.Finalizer))
}

// entries yields the objects in a Plan's inventory.
func entries(stored *v1alpha1.Plan) iter.Seq[kube.Ref] {
	return func(yield func(kube.Ref) bool) {
		if stored.Inventory == nil {
			return
		}
		for _, stage := range stored.Inventory.Stages {
			for _, entry := range stage.Objects {
				if !yield(plan.RefOf(entry.ObjectReference)) {
					return
				}
			}
		}
	}
}
