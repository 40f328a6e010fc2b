package facade

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// statusWriter writes the statuses and the events of a facade and its Plan.
type statusWriter struct {
	client       *kube.Client
	plans        planStore
	compositions *store.Compositions
	events       EventRecorder
	recount      func(schema.GroupKind)
}

// report writes what has changed, and returns the outcome's requeue. If that is Soon, the
// reconcile has met a race and no status is written. The error is that of a write.
func (w statusWriter) report(ctx context.Context, s *Scope, o outcome) (requeue.Requeue, error) {
	if err := w.plans.checkShard(s); err != nil {
		return requeue.Requeue{}, err
	}
	w.announce(ctx, s, o.result)
	if err := ctx.Err(); err != nil {
		return requeue.Requeue{}, err
	}
	next := o.result.Requeue()
	if next.Soon && !s.Request.RacePersists {
		return next, nil
	}
	return next.AsBackoff(), w.writeStatuses(ctx, s, o)
}

// reportFailure ends a reconcile in which a request has failed before any stage was taken.
func (w statusWriter) reportFailure(ctx context.Context, s *Scope, problem *diag.Diagnostic) (requeue.Requeue, error) {
	next, err := w.report(ctx, s, stopped(problem))
	return next, cmp.Or(err, queue.ErrorFor(problem))
}

func (w statusWriter) writeStatuses(ctx context.Context, s *Scope, o outcome) error {
	state := stateOf(o.result)
	status := planStatus(s, o, state, time.Now())
	var dropped []string
	if s.Plan != nil {
		dropped = droppedOutputs(s.Plan.Status, status)
	}
	if len(dropped) > 0 {
		// Only the old Plan knows of an output that the facade has to lose, so it is written last.
		if err := w.writeFacadeStatus(ctx, s, state, status, dropped); err != nil {
			return err
		}
		return w.writePlanStatus(ctx, s, state, status)
	}
	// The Plan goes first, so that it is Ready when the facade is.
	if err := w.writePlanStatus(ctx, s, state, status); err != nil {
		return err
	}
	return w.writeFacadeStatus(ctx, s, state, status, nil)
}

func (w statusWriter) writePlanStatus(ctx context.Context, s *Scope, state conditions.State, status v1alpha1.PlanStatus) error {
	if s.Plan == nil || equality.Semantic.DeepEqual(status, s.Plan.Status) {
		return nil
	}
	previous := s.Plan.Status
	if err := w.plans.storeStatus(ctx, s, status); err != nil {
		return err
	}
	moved := previous.InstalledRevision != status.InstalledRevision
	if moved && previous.InstalledRevision != "" {
		message := fmt.Sprintf("Moved from the revision %s to %s", previous.InstalledRevision, status.InstalledRevision)
		w.events.Record(s.eventSubject(), pipeline.Event{Reason: "RevisionInstalled", Message: message})
	}
	stateChanged := state.DiffersFrom(previous.Conditions) || status.Stage != previous.Stage
	if state.Ready && (stateChanged || moved || previous.InputGeneration != status.InputGeneration) {
		metrics.Composition(s.Served.Composition).BecameReady(time.Since(unreadySince(s, previous)))
	}
	w.recount(s.Request.Ref.GroupKind())
	if stateChanged {
		log.FromContext(ctx).Info("The facade's state has changed", "reason", state.Reason, "message", state.Message)
		w.events.Record(s.eventSubject(), state.Event())
	}
	return nil
}

// writeFacadeStatus shows a Plan's status on the facade, as far as the facade's CRD allows.
func (w statusWriter) writeFacadeStatus(ctx context.Context, s *Scope, state conditions.State, from v1alpha1.PlanStatus, dropped []string) error {
	if !keepsStatus(s) {
		return nil
	}
	status, err := facadeStatus(s, state, from, dropped, time.Now())
	if err != nil {
		return err
	}
	if s.Served != nil {
		status = s.Served.Shape.Stored(status)
	}
	current, _ := s.Facade.Object["status"].(map[string]any)
	if len(status) == 0 && len(current) == 0 || kube.Digest(status) == kube.Digest(current) {
		return nil
	}

	updated, err := w.client.SetStatus(ctx, s.Kind, s.Facade, status)
	if apierrors.IsInvalid(err) {
		// Asking again would change nothing, and the Plan has the status.
		w.events.Record(s.eventSubject(), pipeline.Event{Warning: true, Reason: "StatusRefused", Message: "The CRD refuses this status, so read the Plan's: " + err.Error()})
		return nil
	} else if err != nil {
		return staleIfChanged(fmt.Errorf("writing the facade's status: %w", err))
	}
	return recordFacadeWrite(s, updated)
}

// keepsStatus says whether there is a facade whose CRD has a status.
func keepsStatus(s *Scope) bool {
	switch {
	case s.Facade == nil:
		return false
	case s.Served == nil:
		// Only a Composition reads the CRD, so the facade's conditions are the only sign.
		return len(conditions.OfFacade(s.Facade)) > 0
	default:
		return s.Served.Shape.HasStatus
	}
}

// reportNoComposition tells a facade that nothing will act on its spec. A facade whose spec
// has been acted on is left as it is.
func (w statusWriter) reportNoComposition(ctx context.Context, s *Scope) error {
	if s.Plan != nil && plan.Describes(s.Plan, s.Facade) {
		return nil
	}
	message := "no Composition serves this kind: ask the platform team"
	if s.Served != nil {
		message = fmt.Sprintf("the Composition %s is not valid: its status says why", s.Served.Composition)
	} else if len(crdschema.Claimants(w.compositions.List(), s.crdName())) > 0 {
		return nil // the Composition's first reconcile is still to come, and enqueues the facade
	}
	if s.Plan == nil && s.hasFinalizer() {
		// The Plan may be in another shard.
		if err := w.plans.loadLive(ctx, s); err != nil {
			return err
		}
	}
	return w.writeFacadeStatus(ctx, s, conditions.Failed(v1alpha1.ReasonCompositionUnavailable, message), v1alpha1.PlanStatus{}, nil)
}

// reportOnFacade writes a state to the facade alone.
func (w statusWriter) reportOnFacade(ctx context.Context, s *Scope, state conditions.State) error {
	if err := w.writeFacadeStatus(ctx, s, state, v1alpha1.PlanStatus{}, nil); err != nil {
		return err
	}
	// The event is all that a facade gets whose CRD keeps no conditions.
	w.events.Record(s.eventSubject(), state.Event())
	return nil
}

// announce logs and records a result's events. For a facade with the debug annotation, it
// does the same with every step.
func (w statusWriter) announce(ctx context.Context, s *Scope, result pipeline.Result) {
	for _, event := range result.Events {
		log.FromContext(ctx).Info(event.Message, "reason", event.Reason)
		w.events.Record(s.eventSubject(), event)
	}
	if s.Facade == nil {
		return
	}
	if value, ok := s.Facade.GetAnnotations()[v1alpha1.AnnotationDebug]; !ok || value == "false" {
		return
	}
	for _, step := range append(result.Trace, "the reconcile ends: "+stateOf(result).Message) {
		log.FromContext(ctx).Info(step, "debug", true)
		w.events.Record(s.eventSubject(), pipeline.Event{Reason: "Debug", Message: step})
	}
}
