package apply

import (
	"context"
	"fmt"

	"github.com/segue-project/segue/composition/internal/kube"
)

// replace deletes a child whose update the server has refused, once the server has agreed
// that it would create the new one. If the old one lingers, a later reconcile creates the new.
func (c child) replace(ctx context.Context, live *kube.Object, refusal error) Result {
	r := remover{set: c.set, owner: c.owner, mode: Prune, replacing: true}
	removal, err := r.decide(ctx, live, c.entry)
	if err != nil {
		return Result{Err: err}
	}
	reason := reasonNotToReplace(c.desired, live, removal)
	if reason != "" {
		return Result{Err: fmt.Errorf("it is not replaced, since %s: %w", reason, refusal)}
	}
	if err := c.set.Actor().CheckCreate(ctx, c.kind(), c.ref().Namespace, c.desired.Content()); err != nil {
		return Result{Err: fmt.Errorf("it is not replaced, since the new one would be refused: %w", err)}
	}
	// Apply has found the object to be the facade's and not terminating, so only a missing
	// Approval is left to stand in the way.
	if removal.Step != RemovalDelete {
		return Result{Err: ErrNotApproved}
	}
	if err := c.set.Inputs.ConfirmInputs(ctx); err != nil {
		return Result{Err: err}
	}
	if c.set.dryRun {
		return Result{Live: live, Action: Replaced} // the old one would refuse the creation
	}

	c.set.Repairs.recordReplaced(live.GetUID())
	terminating, err := r.delete(ctx, c.kind(), live)
	if err != nil {
		return Result{Err: err}
	}
	if terminating != nil {
		return Result{Live: terminating, Action: Replaced}
	}
	created, err := c.sendCreate(ctx)
	if alreadyExists(err) {
		return Result{Err: kube.Stale(err)}
	}
	if err != nil {
		return Result{Err: err}
	}
	return Result{Live: created, Action: Replaced}
}
