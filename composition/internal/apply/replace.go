package apply

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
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

// immutable says whether an update was refused for changing an immutable field.
func immutable(err error) bool {
	if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsForbidden(err) || kube.IsPermissionDenied(err) || invalidField(err, "metadata.uid") {
		return false
	}
	message := strings.ToLower(quoted.ReplaceAllString(err.Error(), ""))
	return slices.ContainsFunc(immutableWordings, func(wording string) bool { return strings.Contains(message, wording) })
}

// replace deletes a child that cannot be updated, once the server has agreed that
// it would take the new one. A later pass creates that if the old one lingers.
func (c child) replace(ctx context.Context, live *kube.Object, refusal error) Result {
	remover := remover{Set: c.Set, owner: c.owner, how: Prune}
	why, err := remover.reasonToRelease(ctx, c.object.Kind, live)
	if err != nil {
		return Result{Err: err}
	}
	if c.object.Policy.Keep {
		why = asksToBeKept
	} else if why == "" && live.Annotation(v1alpha1.AnnotationDigest) == c.digest {
		// A webhook may have changed the field at creation, and would again.
		why = "its manifest has not changed (delete it to have it made anew)"
	}
	if why != "" {
		return Result{Err: fmt.Errorf("it is not replaced, since %s: %w", why, refusal)}
	}
	if err := c.Actor().CheckCreate(ctx, c.object.Kind, c.object.Namespace, c.content); err != nil {
		return Result{Err: fmt.Errorf("it is not replaced, since the new one would be refused: %w", err)}
	}
	if err := c.permit(v1alpha1.ChangeReplace, live); err != nil {
		return Result{Err: err}
	}
	if err := c.Inputs.ConfirmInputs(ctx); err != nil {
		return Result{Err: err}
	}
	if c.rehearsed {
		return Result{Live: live, Action: Replaced} // the old one is still in the way
	}
	c.Repairs.replacing(live.GetUID())
	if live, err = remover.delete(ctx, c.object.Kind, live); err != nil {
		return Result{Err: err}
	}
	if live == nil {
		if live, err = c.send(ctx, createOnly(c.content)); exists(err) {
			return Result{Err: kube.Stale(err)}
		} else if err != nil {
			return Result{Err: err}
		}
	}
	return Result{Live: live, Action: Replaced}
}
