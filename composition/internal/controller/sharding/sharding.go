// Package sharding divides the facades among processes, and gives each shard one leader.
// Its two reconcilers wrap the facade reconciler, and decide whether that may act.
//
// A facade's label says which shard is to serve it, and its Plan's label which one does.
//
// Its invariants:
//   - A process writes for a shard only while it holds that shard's lease. The default shard
//     may run without one, because no other process ever acts for it. The transport checks
//     that for each write; see Fence.
//   - A shard's last write for a facade is the one that changes the Plan's label. So no two
//     processes write for a facade at a time.
//   - A lease is given up only after the work under it has ended.
package sharding

import (
	"context"
	"errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/facade"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/shard"
)

// Facades is the reconciler that is wrapped.
type Facades interface {
	Load(ctx context.Context, s *facade.Scope) (bool, error)
	Reconcile(ctx context.Context, s *facade.Scope) (requeue.Requeue, error)
	Report(ctx context.Context, s *facade.Scope, state conditions.State) error
	HandedOver(s *facade.Scope)
}

// shardsOf returns the shard that serves a facade, and the one that is to.
func shardsOf(s *facade.Scope) (holder, wanted shard.Name) {
	switch {
	case s.Plan == nil:
		return shard.Of(s.Facade), shard.Of(s.Facade)
	case s.Facade == nil:
		// Any process can tear down what a facade has left behind.
		return shard.Of(s.Plan), shard.Default
	default:
		return shard.Of(s.Plan), shard.Of(s.Facade)
	}
}

// awaitHandover turns facade.ErrOtherShard into a requeue. A timer is needed, because an
// event shows it if the Plan arrives, but not if it is deleted in the other shard.
func awaitHandover(next requeue.Requeue, err error) (requeue.Requeue, error) {
	if errors.Is(err, facade.ErrOtherShard) {
		return requeue.WithBackoff(requeue.OtherShard), nil
	}
	return next, err
}

// TrimForeignPlan drops from another shard's Plan all that counts and rollouts do not read.
func TrimForeignPlan(own shard.Name, stored *v1alpha1.Plan) {
	if shard.Of(stored) == own || stored.Inventory == nil {
		return
	}
	stored.Spec.Stages = nil
	stored.Inventory.Stages = nil
	stored.Approved = nil
	stored.Status.Stages = nil
	stored.Status.Outputs = nil
	stored.Status.LastPruned = nil
}
