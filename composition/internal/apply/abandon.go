package apply

import (
	"context"
	"fmt"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// abandon gives up on an object that a deleted facade has no right to remove, if
// nobody can be expected to grant that right again. Segue never falls back on its
// own rights to delete.
func (r remover) abandon(ctx context.Context, removal *Removal) {
	account := r.Inventory.DeletionConfig().Account
	switch {
	case r.leavingNamespace(ctx, removal.Namespace):
		removal.Result = Gone // it goes with its namespace
	case r.leavingNamespace(ctx, r.Inventory.Facade.Namespace):
		removal.Result, removal.Reason = Abandoned, fmt.Sprintf("the namespace %s is being deleted, and the right to remove it went first", r.Inventory.Facade.Namespace)
	case account.Name != "" && (r.leavingNamespace(ctx, account.Namespace) || r.accountGone(ctx, account)):
		removal.Result, removal.Reason = Abandoned, fmt.Sprintf("the ServiceAccount %s/%s, which may remove it, is gone", account.Namespace, account.Name)
	default:
		return
	}
	removal.Err = nil
	if removal.GroupKind() != kube.Jobs.GroupKind() {
		return
	}
	// The finalizer is Segue's own, and nobody else would take it off.
	if live, _ := r.Cache.Child(ctx, kube.Jobs, removal.Namespace, removal.Name); live != nil && heldJob(live) && live.Label(plan.MemberLabel) == r.owner.setID {
		if err := r.Client.RemoveFinalizer(ctx, kube.Jobs, live, v1alpha1.Finalizer); kube.IsPermissionDenied(err) {
			removal.Result, removal.Reason = Abandoned, "there is no right to remove it, and it keeps the finalizer "+v1alpha1.Finalizer+": take that off by hand"
		} else {
			removal.Err = err
		}
	}
}

func (s Set) leavingNamespace(ctx context.Context, name string) bool {
	if name == "" {
		return false
	}
	namespace, err := s.Client.Get(ctx, kube.Namespaces, "", name)
	return err == nil && (namespace == nil || namespace.Deleting())
}

func (r remover) accountGone(ctx context.Context, account v1alpha1.ServiceAccountRef) bool {
	live, err := r.Client.Get(ctx, kube.ServiceAccounts, account.Namespace, account.Name)
	return err == nil && live == nil
}
