package facade

import (
	"context"
	"fmt"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// findHold returns what keeps a deletion from running or deleting anything, or nil: the facade's label,
// its readers, or a facade that is to take its children. It makes no request if none of these is in use.
func (d deleter) findHold(ctx context.Context, s *Scope) *diag.Diagnostic {
	s.family = d.relatives.of(s)
	// The hand-over comes first, so that the taker can go on whatever else holds the deletion.
	handOver := d.awaitHandOver(ctx, s)
	if s.Facade != nil && s.Served != nil {
		if err := d.protector.sync(ctx, s); err != nil {
			return diag.ForRequest(v1alpha1.ReasonDeletionBlocked, err)
		}
	}
	if s.Facade != nil && manifest.Protected(s.Facade) {
		return held(describeProtection(s.Facade), nil)
	}
	if handOver != nil {
		return handOver
	}
	if problem := held(s.family.AwaitReaders(ctx)); problem != nil {
		return problem
	}
	problem := held(s.family.HoldTeardown(ctx))
	if problem != nil {
		problem.Requeue = problem.Requeue.Merge(requeue.WithBackoff(requeue.RelatedFacade))
	}
	return problem
}

// held turns the result of a check for a hold into a problem. message says what holds the deletion,
// and err that the check has failed. It returns nil if there is neither.
func held(message string, err error) *diag.Diagnostic {
	switch {
	case err != nil:
		return diag.ForRequest(v1alpha1.ReasonDeletionBlocked, err)
	case message == "":
		return nil
	}
	return diag.Wait(diag.DeletionHeld, v1alpha1.ReasonDeletionBlocked, message)
}

// awaitHandOver returns nil once the taker has all that it renders, or if there is no hand-over.
func (d deleter) awaitHandOver(ctx context.Context, s *Scope) *diag.Diagnostic {
	wasOffering := s.inventory.Relations().HandingOverTo.Name != ""
	problem := s.family.RecordHandOver(ctx)
	isOffering := s.inventory.Relations().HandingOverTo.Name != ""
	if isOffering {
		problem = s.family.AwaitTaker(ctx)
	}
	if wasOffering || isOffering {
		if err := d.children.of(s).ForgetMoved(ctx); err != nil {
			return diag.ForRequest(v1alpha1.ReasonDeletionBlocked, err)
		}
	}
	if isOffering && len(s.inventory.All()) == 0 {
		return nil // nothing is left to wait for
	} else if isOffering && problem == nil {
		problem = s.family.CheckAnyMoved()
	}
	if problem != nil && s.Facade != nil {
		problem.Message += fmt.Sprintf("; %s; without the annotation %s, what is left would be deleted", s.family.DescribeHandOver(), v1alpha1.AnnotationHandOverTo)
	}
	if problem != nil {
		problem.Reason = v1alpha1.ReasonDeletionBlocked
	}
	return problem
}
