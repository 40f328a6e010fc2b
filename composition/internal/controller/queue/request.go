package queue

import (
	"context"
	"time"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Request asks for one reconcile of one object.
type Request struct {
	Ref kube.Ref
	// Reader has the object enqueued again when anything that was read through it changes.
	Reader *tracker.Reader
	// Enqueued is when the reconcile was asked for.
	Enqueued time.Time
	// RacePersists says that so many reconciles in a row have met a race that the next one
	// is to be reported in the object's status.
	RacePersists bool
}

// Reconciler reconciles the objects of one queue.
type Reconciler interface {
	// Reconcile returns when to come back, and the request that failed, if one did. Both
	// count: after an error, the next try is no later than the Requeue's After. The error is
	// logged, so it must not hold a Secret's value.
	Reconcile(ctx context.Context, request Request) (requeue.Requeue, error)
}

// ReportedError is a failed request that an object's status tells of. It is only the
// Diagnostic's message, because the cause may hold a Secret's value.
type ReportedError string

func (e ReportedError) Error() string { return string(e) }

// ErrorFor returns a ReportedError if a problem is a failed request. It returns nil for no
// problem, for a race, and for a problem of any other kind, such as an invalid template.
func ErrorFor(problem *diag.Diagnostic) error {
	if problem == nil || problem.Code != diag.RequestFailed && problem.Code != diag.PermissionDenied {
		return nil
	}
	if problem.Requeue.Soon || requeue.IsRace(problem.Cause) {
		return nil
	}
	return ReportedError(problem.Error())
}
