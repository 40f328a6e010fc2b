// Package apply is the only code that writes to children.
//
// It keeps deciding apart from doing. Decide (decide.go) says what a rendered object needs,
// and DecideRemoval (decide_removal.go) what becomes of one that is no longer wanted. Both
// are pure. Apply, Current, Preview, Remove, WouldDelete and the dry run all ask them, and
// child.go and remove.go make the requests that follow.
//
// A new policy for children is parsed into manifest.Policy, and becomes a case in one of the
// two decisions. docs/internals/architecture.md lists what else it may need.
//
// Its invariants:
//   - It changes or deletes only what the facade owns, and every such request names the UID
//     or the resource version that was checked.
//   - It takes another facade's child only if that offers it, in one write that names the version that was read.
//   - It creates with a request that fails if the object exists.
//   - It makes no request for a child that is as it was applied.
//   - It takes an object for gone only when the server says so.
//   - It prunes or replaces only when the server confirms the render's inputs.
//   - With a ServiceAccount, it writes as that account.
package apply

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// parallelism is how many requests one facade may have in flight.
const parallelism = 8

// Cache is what is known of the cluster without a request. It may be behind.
type Cache interface {
	// Kind finds a kind, or returns a *kube.UnknownKindError.
	Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error)
	// KindRemoved says whether the cluster has no such kind, and so no objects of it.
	KindRemoved(ctx context.Context, kind schema.GroupKind) (bool, error)
	// Child returns an object that has some Plan's label, or nil. An error means that the
	// kind cannot be watched.
	Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error)
	// RecordChildWrite puts a child from the server's reply into the cache.
	RecordChildWrite(kind kube.Kind, object *kube.Object)
	// InvalidateChild makes Child return nil until the cache has learnt the child's state.
	InvalidateChild(kind kube.Kind, ref kube.Ref)
	// IsChildInvalidated says whether that is why Child returns nil.
	IsChildInvalidated(kind kube.Kind, ref kube.Ref) bool
	// FetchAs returns any object that a client may read, or nil.
	FetchAs(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error)
}

// InventoryStore stores a Set's inventory.
type InventoryStore interface {
	// StoreInventory stores the Plan, if its inventory has changed.
	StoreInventory(ctx context.Context) error
}

// InputConfirmer is asked before a prune or a replacement. Caches lag independently, and so
// can show a mix of inputs that never existed at one time.
type InputConfirmer interface {
	// ConfirmInputs fails unless the API server still has what the reconcile rendered from.
	ConfirmInputs(ctx context.Context) error
}

// Set is the children of one facade.
type Set struct {
	// Client has Segue's own permissions.
	Client    kube.Interface
	Cache     Cache
	Inventory *plan.Inventory
	Store     InventoryStore
	Inputs    InputConfirmer
	// Operation gives the policies for applying. Those for deleting are in the Inventory.
	Operation v1alpha1.Operation
	// OwnerReferences makes the children name the Plan as their owner.
	OwnerReferences bool
	Repairs         *Repairs
	// Givers is nil if no other facade's child may be taken.
	Givers Givers
	// MakesOnlyNew refuses every existing object that is not a child, also one that the facade has
	// kept. An old backup must not pass for a new one.
	MakesOnlyNew bool

	// dryRun is set by DryRun.
	dryRun bool
}

// Actor returns the client that acts for the facade.
func (s Set) Actor() kube.Interface {
	account := s.Inventory.DeletionConfig().Account
	if account.Name == "" {
		return s.Client
	}
	return s.Client.As(account.Namespace, account.Name)
}

// read asks the server for an object, and returns nil if there is none. If the facade's
// account may not get it, Segue lists it by name: an object that the account could not even
// create must not hold up the facade's deletion.
func (s Set) read(ctx context.Context, kind kube.Kind, ref kube.Ref) (*kube.Object, error) {
	live, err := s.Actor().Get(ctx, kind, ref.Namespace, ref.Name)
	if kube.IsPermissionDenied(err) {
		return s.Client.Find(ctx, kind, ref.Namespace, ref.Name)
	}
	return live, err
}

// kindOf finds an entry's kind, at another version if the recorded one is not served. If
// removed is true, the kind is gone from the cluster, and the object with it.
func (s Set) kindOf(ctx context.Context, entry plan.Entry) (kind kube.Kind, removed bool, err error) {
	kind, err = s.Cache.Kind(ctx, entry.GroupKind().WithVersion(entry.Version))
	unknown, ok := errors.AsType[*kube.UnknownKindError](err)
	if !ok {
		return kind, false, err
	}
	if len(unknown.Served) > 0 {
		kind, err = s.Cache.Kind(ctx, entry.GroupKind().WithVersion(""))
		return kind, false, err
	}
	removed, err = s.Cache.KindRemoved(ctx, entry.GroupKind())
	if err == nil && !removed {
		err = fmt.Errorf("the kind %s exists but is not served: serve a version of its CRD", entry.GroupKind())
	}
	return kind, removed, err
}

// span is the indexes from start up to, and not including, end.
type span struct{ start, end int }

// spansByRank splits a list that is sorted by rank into the spans that have one rank each.
func spansByRank[T any](items []T, refOf func(T) kube.Ref) []span {
	var spans []span
	for i, item := range items {
		if i == 0 || manifest.RankOf(refOf(item)) != manifest.RankOf(refOf(items[i-1])) {
			spans = append(spans, span{start: i})
		}
		spans[len(spans)-1].end = i + 1
	}
	return spans
}

// inParallel calls do for each index of the span, and waits for all the calls.
func (s span) inParallel(do func(index int)) {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i := s.start; i < s.end; i++ {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // do reports its own errors
}
