package sharding

import (
	"context"

	"github.com/segue-project/segue/composition/internal/controller/facade"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// NamedShard reconciles the facades of a shard other than the default. Its caches hold
// only that shard's facades and Plans.
type NamedShard struct {
	Facades  Facades
	Handover Handover
}

// Reconcile implements facade.Shard.
func (r NamedShard) Reconcile(ctx context.Context, s *facade.Scope) (requeue.Requeue, error) {
	request := s.Request
	found, err := r.Facades.Load(ctx, s)
	if !found {
		return awaitHandover(requeue.Requeue{}, err)
	}
	own := r.Handover.Shard
	holder, wanted := shardsOf(s)
	if holder != own {
		request.Reader.Trim()
		return requeue.Requeue{}, nil
	}

	// To these caches, a facade that has left the shard looks deleted. So the server is asked.
	if wanted != own && s.KindExists() {
		moved, err := r.Handover.move(ctx, s)
		switch {
		case err != nil:
			return requeue.Requeue{}, err
		case moved:
			r.Facades.HandedOver(s)
			return requeue.Requeue{}, nil
		case s.Facade != nil:
			return requeue.Soon(requeue.StaleRead), nil
		}
	}

	if s.RunsStages() && request.Reader.Generation(request.Ref.GroupKind()) != s.Served.Shape.Generation {
		// The default shard has changed the CRD, and has yet to store the revision for it.
		return requeue.Soon(requeue.RevisionPending), nil
	}
	return awaitHandover(r.Facades.Reconcile(ctx, s))
}
