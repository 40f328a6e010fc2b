package sharding

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/facade"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/shard"
)

// DefaultShard reconciles the facades that have no shard label. Its caches hold all facades
// and Plans, so it also sees those that wait for a shard which no process serves. It then
// borrows that shard's lease, to hand the facade over or to tell it why it waits.
type DefaultShard struct {
	Facades  Facades
	Handover Handover
	Leases   *Leases
	Queue    *queue.Queue

	// told maps a facade to the resource version at which it was told that its shard is vacant.
	told sync.Map
}

// Reconcile implements facade.Shard.
func (r *DefaultShard) Reconcile(ctx context.Context, s *facade.Scope) (requeue.Requeue, error) {
	request := s.Request
	found, err := r.Facades.Load(ctx, s)
	switch {
	case errors.Is(err, facade.ErrOtherShard):
		// The read has put the Plan into the cache, where the next reconcile finds it.
		return requeue.Soon(requeue.OtherShard), nil
	case err != nil:
		return requeue.Requeue{}, err
	case !found:
		r.told.Delete(request.Ref)
		return requeue.Requeue{}, nil
	}
	holder, wanted := shardsOf(s)
	switch {
	case holder != shard.Default:
		request.Reader.Trim()
		return r.actForVacantShard(ctx, s, holder, wanted)
	case wanted != shard.Default:
		return requeue.Requeue{}, r.handOver(ctx, s)
	default:
		return awaitHandover(r.Facades.Reconcile(ctx, s))
	}
}

// handOver is for a facade that the cache shows in another shard than its Plan.
func (r *DefaultShard) handOver(ctx context.Context, s *facade.Scope) error {
	moved, err := r.Handover.move(ctx, s)
	if err != nil {
		return err
	} else if !moved {
		return kube.ErrStale
	}
	r.Facades.HandedOver(s)
	// The facade has come to this shard, or has gone to one that may be vacant.
	r.Queue.Subscriber(s.Request.Ref).Enqueue()
	return nil
}

// actForVacantShard does what another shard's facade waits for, if no process serves that shard.
func (r *DefaultShard) actForVacantShard(ctx context.Context, s *facade.Scope, holder, wanted shard.Name) (requeue.Requeue, error) {
	var act func(context.Context) error
	switch {
	case holder != wanted:
		act = func(ctx context.Context) error { return r.handOverForVacantShard(ctx, s) }
	case awaitsShard(s) && !r.wasTold(s):
		act = func(ctx context.Context) error { return r.reportVacant(ctx, s, holder) }
	default:
		return requeue.Requeue{}, nil
	}
	acted, err := r.Leases.borrow(ctx, holder, act)
	if !acted {
		return requeue.After(recheckInterval, requeue.ShardRecheck), err
	}
	return requeue.Requeue{}, err
}

// handOverForVacantShard shows a failure on the facade while the lease is still borrowed.
func (r *DefaultShard) handOverForVacantShard(ctx context.Context, s *facade.Scope) error {
	err := r.handOver(ctx, s)
	if err != nil && !requeue.IsRace(err) {
		return errors.Join(err, r.Facades.Report(ctx, s, conditions.For(diag.ForRequest(v1alpha1.ReasonApplyFailed, err))))
	}
	return err
}

// awaitsShard says whether a facade has work for its shard.
func awaitsShard(s *facade.Scope) bool {
	if s.Served == nil {
		return false
	}
	if s.Plan == nil || !plan.Describes(s.Plan, s.Facade) || s.Facade.Deleting() {
		return true
	}
	// The Plan of a paused facade keeps the annotation, although its shard is at work.
	return s.Plan.Annotations[v1alpha1.AnnotationMoved] != "" && pipeline.PauseOf(s.Facade) == "" && !s.Served.Operation.Paused
}

// wasTold says whether a facade, as it is now, has been told that its shard is vacant.
func (r *DefaultShard) wasTold(s *facade.Scope) bool {
	version, _ := r.told.Load(s.Request.Ref)
	return version == s.Facade.GetResourceVersion() || conditions.CurrentReady(s.Facade)["reason"] == v1alpha1.ReasonShardUnavailable
}

func (r *DefaultShard) reportVacant(ctx context.Context, s *facade.Scope, name shard.Name) error {
	message := fmt.Sprintf("no process serves %s: start segue controller --shard %s, or change the label %s", name, string(name), v1alpha1.LabelShard)
	if err := name.Check(); err != nil {
		message = fmt.Sprintf("the label %s: %v", v1alpha1.LabelShard, err)
	}
	if err := r.Facades.Report(ctx, s, conditions.Failed(v1alpha1.ReasonShardUnavailable, message)); err != nil {
		return err
	}
	r.told.Store(s.Request.Ref, s.Facade.GetResourceVersion())
	return nil
}
