package apply

import (
	"context"
	"fmt"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// abandon gives up on an object that a deleted facade has no permission to remove, if nobody
// can be expected to grant that permission again. Otherwise it leaves the Removal as it is.
// Segue never falls back on its own permissions to delete.
func (r remover) abandon(ctx context.Context, removal *Removal) {
	account := r.set.Inventory.DeletionConfig().Account
	facadeNamespace := r.set.Inventory.Facade.Namespace
	switch {
	case r.set.isNamespaceDeleted(ctx, removal.Namespace):
		removal.Result = Gone // it goes with its namespace
	case r.set.isNamespaceDeleted(ctx, facadeNamespace):
		removal.Result = Abandoned
		removal.Reason = fmt.Sprintf("the namespace %s is being deleted, and the permission to remove it went first", facadeNamespace)
	case account.Name != "" && (r.set.isNamespaceDeleted(ctx, account.Namespace) || r.isAccountGone(ctx, account)):
		removal.Result = Abandoned
		removal.Reason = fmt.Sprintf("the ServiceAccount %s/%s, which may remove it, is gone", account.Namespace, account.Name)
	default:
		return
	}
	removal.Err = r.releaseAbandonedJob(ctx, removal.Ref)
	if kube.IsPermissionDenied(removal.Err) {
		removal.Result = Abandoned
		removal.Reason = "there is no permission to remove it, and it keeps the finalizer " + v1alpha1.Finalizer + ": take that off by hand"
		removal.Err = nil
	}
}

// releaseAbandonedJob takes Segue's finalizer off an object if that is a Job which has it.
// Segue does this as itself, because the finalizer is its own and nobody else would.
func (r remover) releaseAbandonedJob(ctx context.Context, ref kube.Ref) error {
	if ref.GroupKind() != kube.Jobs.GroupKind() {
		return nil
	}
	live, _ := r.set.Cache.Child(ctx, kube.Jobs, ref.Namespace, ref.Name) // without a watch the Job is left as it is
	if live == nil || !hasJobFinalizer(live) || live.Label(plan.MemberLabel) != r.owner.setID {
		return nil
	}
	return r.set.Client.RemoveFinalizer(ctx, kube.Jobs, live, v1alpha1.Finalizer)
}

// isNamespaceDeleted says whether the server confirms that a namespace is gone or terminating.
func (s Set) isNamespaceDeleted(ctx context.Context, name string) bool {
	if name == "" {
		return false
	}
	namespace, err := s.Client.Get(ctx, kube.Namespaces, "", name)
	return err == nil && (namespace == nil || namespace.Deleting())
}

func (r remover) isAccountGone(ctx context.Context, account v1alpha1.ServiceAccountRef) bool {
	live, err := r.set.Client.Get(ctx, kube.ServiceAccounts, account.Namespace, account.Name)
	return err == nil && live == nil
}
