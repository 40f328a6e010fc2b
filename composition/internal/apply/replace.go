package apply

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/kube"
)

// immutableWordings are how the API server and webhooks refuse a change to an
// immutable field. No status code tells that from a policy that forbids all edits.
var immutableWordings = []string{
	"immutable", "may not change", "may not be changed", "cannot change", "cannot be changed", "can not be changed",
	"cannot be updated", "updates to statefulset spec", "updates to parameters", "updates to provisioner", "oldself",
}

// quoted matches the names and values in a message, which may hold any word.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// contentRefused says whether validation or admission has refused a write.
func contentRefused(err error) bool {
	refused := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err)
	return refused && !kube.IsPermissionDenied(err) && !invalidField(err, "metadata.uid")
}

// immutable says whether an update was refused for changing an immutable field.
func immutable(err error) bool {
	return contentRefused(err) && saysImmutable(err.Error())
}

func saysImmutable(message string) bool {
	message = strings.ToLower(quoted.ReplaceAllString(message, ""))
	return slices.ContainsFunc(immutableWordings, func(wording string) bool { return strings.Contains(message, wording) })
}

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
