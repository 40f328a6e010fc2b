package facade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// statusWriter writes the statuses of a facade and its Plan for the exit.
type statusWriter struct {
	client *kube.Client
	plans  planStore
	pacer  *pacer
}

// write writes what has changed. If the Plan's status is refused, the facade shows that. The
// requeue is for progress that has to wait its turn.
func (w statusWriter) write(ctx context.Context, s *Scope, o outcome) (requeue.Requeue, error) {
	var wait time.Duration
	// Both statuses take the same turn, and only one that has progress to show asks for it.
	mustWait := sync.OnceValue(func() bool {
		wait = w.pacer.wait(s.Request.Ref, time.Now())
		return wait > 0
	})
	err := w.writeBoth(ctx, s, o, mustWait)
	if err != nil {
		// A retry that was held back would succeed at writing nothing, and so hide the failure.
		w.pacer.forget(s.Request.Ref)
	}
	if wait > 0 {
		return requeue.After(wait, requeue.StatusPaced), err
	}
	return requeue.Requeue{}, err
}

func (w statusWriter) writeBoth(ctx context.Context, s *Scope, o outcome, mustWait func() bool) error {
	update := facadeUpdate{state: stateOf(o.result), mustWait: mustWait}
	if o.facadeOnly {
		return w.writeFacadeStatus(ctx, s, update)
	}
	status := planStatus(s, o, update.state, time.Now())
	update.from = status
	if s.Plan == nil {
		return w.writeFacadeStatus(ctx, s, update)
	}

	// The Plan goes first, so that it is Ready when the facade is. But only the old Plan knows
	// of an output that the facade has to lose.
	update.dropped = droppedOutputs(s.Plan.Status, status)
	update.planAnnounces = true
	if hasAnyField(s.Facade, update.dropped) {
		if err := w.writeFacadeStatus(ctx, s, update); err != nil {
			return err
		}
	}
	planErr := w.writePlanStatus(ctx, s, update.state, status, mustWait)
	if requeue.IsRace(planErr) && !s.Request.RacePersists {
		return planErr
	} else if planErr != nil {
		failed := o.failedWith(failureReason(s), planErr)
		failed.result.RedactMessages(s.secrets)
		update = facadeUpdate{state: stateOf(failed.result), from: s.Plan.Status, mustWait: mustWait}
		update.from.Outputs = nil // the facade keeps those that it has
	}
	return cmp.Or(planErr, w.writeFacadeStatus(ctx, s, update))
}

// hasAnyField says whether there is a facade whose status has one of these fields.
func hasAnyField(facade *kube.Object, names []string) bool {
	if facade == nil {
		return false
	}
	status, _ := facade.Object["status"].(map[string]any)
	return slices.ContainsFunc(names, func(name string) bool { return status[name] != nil })
}

func (w statusWriter) writePlanStatus(ctx context.Context, s *Scope, state conditions.State, status v1alpha1.PlanStatus, mustWait func() bool) error {
	previous := s.Plan.Status
	if equality.Semantic.DeepEqual(status, previous) {
		return nil
	}
	if !isPlanProgress(previous, status) {
		w.pacer.forget(s.Request.Ref)
	} else if mustWait() {
		return nil
	}
	if err := w.plans.storeStatus(ctx, s, status); err != nil {
		return err
	}
	moved := previous.InstalledRevision != status.InstalledRevision
	if moved && previous.InstalledRevision != "" {
		message := fmt.Sprintf("Moved from the revision %s to %s", previous.InstalledRevision, status.InstalledRevision)
		s.announce(pipeline.Event{Reason: "RevisionInstalled", Message: message})
	}
	stateChanged := state.DiffersFrom(previous.Conditions) || status.Stage != previous.Stage
	if state.Ready && (stateChanged || moved || previous.InputGeneration != status.InputGeneration) {
		metrics.Composition(s.Served.Composition).BecameReady(time.Since(unreadySince(s, previous)))
	}
	if stateChanged {
		s.announceState(state)
	}
	return nil
}

// facadeUpdate is what a facade's status is to show.
type facadeUpdate struct {
	state conditions.State
	// from is the Plan's status, and dropped names the outputs that it has lost.
	from    v1alpha1.PlanStatus
	dropped []string
	// planAnnounces says that the Plan takes the same state, and that its write has the event.
	planAnnounces bool
	// mustWait says whether a write of mere progress has to wait.
	mustWait func() bool
}

// writeFacadeStatus shows a state on the facade, as far as the facade's CRD allows. What the
// status cannot show is in an event.
func (w statusWriter) writeFacadeStatus(ctx context.Context, s *Scope, update facadeUpdate) error {
	announce := func() {
		if !update.planAnnounces && s.Facade != nil {
			s.announceState(update.state)
		}
	}
	if !keepsStatus(s) {
		announce()
		return nil
	}
	status, err := facadeStatus(s, update.state, update.from, update.dropped, time.Now())
	if err != nil {
		return err
	}
	if s.Served != nil {
		status = s.Served.Shape.Stored(status)
	}
	current, _ := s.Facade.Object["status"].(map[string]any)
	if len(status) == 0 && len(current) == 0 || kube.Digest(status) == kube.Digest(current) {
		if len(conditions.OfFacade(s.Facade)) == 0 {
			announce()
		}
		return nil
	}
	changing := update.from.Outputs
	if update.state.Ready {
		changing = nil
	}
	if isFacadeProgress(current, status, changing) && update.mustWait() {
		return nil
	}

	updated, err := w.client.SetStatus(ctx, s.Kind, s.Facade, status)
	if err != nil {
		err = staleIfChanged(fmt.Errorf("writing the facade's status: %w", err))
	}
	if requeue.IsRace(err) && !s.Request.RacePersists {
		return err
	}
	announce()
	switch {
	case violatesSchema(err):
		// Asking again would change nothing, and the Plan has the status.
		s.announce(pipeline.Event{Warning: true, Reason: "StatusRefused", Message: "The CRD refuses this status, so read the Plan's: " + err.Error()})
		return nil
	case err != nil:
		s.announce(pipeline.Event{Warning: true, Reason: "StatusRefused", Message: "The status is out of date, so read the Plan's and the events: " + err.Error()})
		return err
	case s.uncached:
		return nil
	default:
		return recordFacadeWrite(s, updated)
	}
}

// violatesSchema says whether validation has refused a write. Admission can give the same
// status code, but its causes have no type, and it may change its mind.
func violatesSchema(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil || strings.HasPrefix(status.ErrStatus.Message, "admission webhook") {
		return false
	}
	return slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Type != "" })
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
