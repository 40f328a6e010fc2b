package facade

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/shard"
)

// errPanic is the cause of a reconcile that has panicked.
var errPanic = errors.New("a bug in Segue has stopped the reconcile, so report it with the controller's log")

// Shard loads a Scope, and has it reconciled if the facade is this process's to act on.
type Shard interface {
	Reconcile(ctx context.Context, s *Scope) (requeue.Requeue, error)
}

// exit is the one way out of a facade's reconcile, however that ends. The steps only leave an
// outcome and events in the Scope, and return an error. The exit hides the Secret values in all
// three, and then writes the statuses, the events and the log.
type exit struct {
	next    Shard
	shard   shard.Name
	client  *kube.Client
	status  statusWriter
	secrets *secretMemory
	events  EventRecorder
}

// Reconcile implements queue.Reconciler.
func (e exit) Reconcile(ctx context.Context, request queue.Request) (requeue.Requeue, error) {
	s := &Scope{Request: request, secrets: e.secrets.recall(request.Ref)}
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		// The queue logs and counts the panic, and still sees where it began.
		defer panic(s.secrets.Hide(fmt.Sprint(cause)))
		s.outcome = nil
		_, _ = e.leave(ctx, s, requeue.Requeue{}, fmt.Errorf("%w: %v", errPanic, cause))
	}()
	next, err := e.next.Reconcile(ctx, s)
	return e.leave(ctx, s, next, err)
}

// leave ends a reconcile whose steps have returned a requeue and an error.
func (e exit) leave(ctx context.Context, s *Scope, next requeue.Requeue, err error) (requeue.Requeue, error) {
	if s.outcome != nil {
		next = next.Merge(s.outcome.result.Requeue())
		learnFromFailure(ctx, e.client, s, s.outcome.result.Blocker())
		s.announceRun(s.outcome.result)
	}
	o := conclude(s, next, err)
	if o != nil && ctx.Err() == nil {
		next, err = e.report(ctx, s, *o, next, err)
	}
	for _, event := range s.events {
		event.Message = s.secrets.Hide(event.Message)
		log.FromContext(ctx).Info(event.logLine(), event.logFields()...)
		if event.subject != nil {
			e.events.Record(event.subject, event.Event)
		}
	}
	if !s.left {
		e.secrets.remember(s.Request.Ref, s.secrets)
	}
	if err == nil {
		return next, nil
	}
	return next, redactedError{message: s.secrets.Hide(err.Error()), cause: err}
}

// conclude returns what the statuses are to show of a reconcile, or nil if they stay as they
// are: nothing was done and nothing failed, or a race has not lasted long enough to be reported.
func conclude(s *Scope, next requeue.Requeue, err error) *outcome {
	persists := s.Request.RacePersists
	switch {
	case err != nil && (persists || !requeue.IsRace(err)):
		failed := cmp.Or(s.outcome, &outcome{aborted: true}).failedWith(failureReason(s), err)
		return &failed
	case s.outcome != nil && (persists || !s.outcome.result.Requeue().Soon):
		return s.outcome
	case persists && next.Soon && next.Cause == requeue.RevisionPending:
		const message = "waiting for its revision to be made and compiled: read the Composition's status, and check that the default shard runs"
		return new(stopped(diag.Wait(diag.RevisionUnavailable, v1alpha1.ReasonCompositionUnavailable, message)))
	default:
		return nil
	}
}

// failureReason returns the reason for a failed request that no stage has made.
func failureReason(s *Scope) string {
	if s.Facade == nil && s.Plan != nil || s.Facade != nil && s.Facade.Deleting() {
		return v1alpha1.ReasonDeletionBlocked
	}
	return v1alpha1.ReasonApplyFailed
}

// report writes the statuses of a facade that is this shard's. It takes and returns the
// reconcile's requeue and error.
func (e exit) report(ctx context.Context, s *Scope, o outcome, next requeue.Requeue, err error) (requeue.Requeue, error) {
	if err != nil && s.Facade == nil {
		e.findFacade(ctx, s)
		o = *conclude(s, next, err) // its reason depends on the facade
	}
	if !s.isHeldBy(e.shard) {
		return next, err
	}
	if err != nil {
		learnFromFailure(ctx, e.client, s, o.result.Blocker())
	}
	o.result.RedactMessages(s.secrets)
	later, writeErr := e.status.write(ctx, s, o)
	if s.outcome != nil {
		next = next.AsBackoff()
	}
	return next.Merge(later), cmp.Or(err, writeErr, queue.ErrorFor(o.result.Blocker()))
}

// findFacade asks the server for a facade that the cache cannot show, because its kind cannot
// be watched, or because it has left the shard.
func (e exit) findFacade(ctx context.Context, s *Scope) {
	if !s.KindExists() && s.Served != nil {
		s.Kind = s.Served.Kind
	}
	if s.KindExists() {
		s.Facade, _ = e.client.Get(ctx, s.Kind, s.Request.Ref.Namespace, s.Request.Ref.Name) // the first error is the one to report
		s.uncached = s.Facade != nil
	}
}

// redactedError is an error whose text may be logged. Its cause is for errors.Is and errors.As.
type redactedError struct {
	message string
	cause   error
}

func (e redactedError) Error() string { return e.message }

func (e redactedError) Unwrap() error { return e.cause }
