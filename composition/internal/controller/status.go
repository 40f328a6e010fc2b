package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
)

// report turns what a pass observed into status and events. It writes only what
// has changed.
func (p *facadePass) report(ctx context.Context, outcome pipeline.Result) error {
	if p.elsewhere {
		return errElsewhere
	}
	p.announce(ctx, outcome)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	next := outcome.Requeue()
	if next.Soon && !p.impatient {
		return kube.Stale(errors.New(outcome.Blocker().Error()))
	}
	p.retry = p.retry || next.Soon || next.Backoff
	if outcome.Blocker() != nil {
		p.after = next.After
	}

	var previous v1alpha1.PlanStatus
	if p.stored != nil {
		previous = p.stored.Status
	}
	state := verdictOn(outcome)
	status := p.planStatus(previous, outcome, state)
	news := state.isNews(previous.Conditions) || status.Stage != previous.Stage

	// The Plan goes first, so that it is Ready when the facade is. But only the old
	// Plan knows of an output that the facade has to lose.
	dropped := slices.DeleteFunc(slices.Collect(maps.Keys(previous.Outputs)), func(name string) bool { return status.Outputs[name].Raw != nil })
	writes := []func() error{
		func() error { return p.writePlanStatus(ctx, status, news, state) },
		func() error { return p.writeFacadeStatus(ctx, state, status, dropped) },
	}
	if len(dropped) > 0 {
		slices.Reverse(writes)
	}
	for _, write := range writes {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

func verdictOn(outcome pipeline.Result) *verdict {
	if halt := outcome.Blocker(); halt != nil && halt.Severity != diag.Waiting && halt.Reason != v1alpha1.ReasonResourceFailed {
		return wrong(halt.Reason, halt.Error())
	} else if halt != nil { // a refusal that a child quotes is not Segue's
		return &verdict{wrong: halt.Severity != diag.Waiting, reason: halt.Reason, message: halt.Error()}
	}
	state := &verdict{ready: true, reason: v1alpha1.ReasonProcessedAllStages, message: "all stages are applied and healthy"}
	if len(outcome.PendingPrune) > 0 {
		first := outcome.PendingPrune[0]
		state.message += fmt.Sprintf("; the prune of %s %s is %s", first.Kind, first.Name, first.Status)
	}
	return state
}

// planStatus derives the Plan's status. What the pass did not reach stays as it was.
func (p *facadePass) planStatus(previous v1alpha1.PlanStatus, outcome pipeline.Result, state *verdict) v1alpha1.PlanStatus {
	status := previous
	if p.stored != nil {
		status.Generation, status.PlanUID = p.stored.Generation, p.stored.UID
	}
	if p.facade != nil {
		status.InputGeneration = p.facade.GetGeneration()
	}
	status.Conditions = state.conditions(previous.Conditions, status.Generation)
	status.Stage = ""
	if outcome.Blocker() != nil {
		status.Stage = outcome.Blocker().Stage
	}
	p.trackProgress(&status, previous, outcome.Blocker())
	if p.draft == nil {
		return status
	}
	status.PendingApproval = outcome.Approval

	if state.reason != v1alpha1.ReasonPaused {
		status.PendingPrune = outcome.PendingPrune
	}
	if len(outcome.Pruned) > 0 {
		status.LastPruned = outcome.Pruned
	}
	status.Stages = map[string]v1alpha1.StageStatus{}
	applied := map[string]v1alpha1.StageStatus{}
	for _, stage := range outcome.Stages {
		if stage.Applied {
			applied[stage.Name] = stage.Status()
		}
	}
	for _, name := range p.draft.Stages() {
		if stage, ok := applied[name]; ok {
			status.Stages[name] = stage
		} else if stage, ok := previous.Stages[name]; ok {
			status.Stages[name] = p.draft.StillRecorded(name, stage)
		}
	}
	if outcome.Outputs != nil {
		status.CompositionUID, status.CompositionGeneration = p.served.uid, p.choice.Revision.Rollout.Generation
		status.Outputs = map[string]apiextensionsv1.JSON{}
		for _, name := range outcome.UndecidedOutputs {
			if last, ok := previous.Outputs[name]; ok {
				status.Outputs[name] = last
			}
		}
		for name, value := range outcome.Outputs {
			raw, _ := json.Marshal(value) // decoded JSON always encodes
			status.Outputs[name] = apiextensionsv1.JSON{Raw: raw}
		}
	}
	p.draft.FitStatus(&status)
	return status
}

// trackProgress derives what a rollout reads from a Plan's status.
func (p *facadePass) trackProgress(status *v1alpha1.PlanStatus, previous v1alpha1.PlanStatus, halt *diag.Diagnostic) {
	if p.ran {
		status.DesiredRevision, status.InstalledRevision = p.choice.Name(), p.standing.Installed
	}
	if p.installed {
		status.InstalledRevision = p.choice.Name()
	}
	status.Transient = halt != nil && halt.Transient
	switch {
	case halt == nil || suspends(halt.Reason):
		status.UnreadySince = nil
	case status.UnreadySince == nil, status.DesiredRevision != previous.DesiredRevision:
		status.UnreadySince = new(metav1.NewMicroTime(time.Now().Truncate(time.Microsecond)))
	}
}

func (p *facadePass) writePlanStatus(ctx context.Context, status v1alpha1.PlanStatus, news bool, state *verdict) error {
	if p.stored == nil || equality.Semantic.DeepEqual(status, p.stored.Status) {
		return nil
	}
	// The server takes only the status from this write.
	next := &v1alpha1.Plan{ObjectMeta: *p.stored.ObjectMeta.DeepCopy(), Status: *status.DeepCopy()}
	if err := p.plans.updateStatus(ctx, p.turn, next); err != nil {
		return err
	}
	if from := p.stored.Status.InstalledRevision; from != "" && from != status.InstalledRevision {
		p.events.record(p.subject(), pipeline.Event{Reason: "RevisionInstalled", Message: fmt.Sprintf("Moved from the revision %s to %s", from, status.InstalledRevision)})
	}
	if state.ready {
		p.timeReadiness(p.stored.Status, status, news)
	}
	p.stored = next
	p.recount(p.ref.GroupKind())
	if news {
		log.FromContext(ctx).Info("The facade's state has changed", "reason", state.reason, "message", state.message)
		p.events.record(p.subject(), state.notice())
	}
	return nil
}

// timeReadiness measures the way to Ready, if that is what a new status tells of.
func (p *facadePass) timeReadiness(before, now v1alpha1.PlanStatus, news bool) {
	if !news && before.InputGeneration == now.InputGeneration && before.InstalledRevision == now.InstalledRevision {
		return
	}
	since := p.queued
	if before.UnreadySince != nil {
		since = before.UnreadySince.Time
	}
	// The time of creation is rounded down to the second.
	if created := p.facade.GetCreationTimestamp().Add(time.Second); before.InstalledRevision == "" && created.Before(since) {
		since = created
	}
	metrics.Composition(p.served.composition).BecameReady(time.Since(since))
}

// subject is what a pass's events are about.
func (p *facadePass) subject() client.Object {
	if p.facade != nil {
		return p.facade.Unstructured
	}
	return p.stored
}

// announce records a pass's notices and, for a facade that asks, its every step.
func (p *facadePass) announce(ctx context.Context, outcome pipeline.Result) {
	for _, notice := range outcome.Events {
		log.FromContext(ctx).Info(notice.Message, "reason", notice.Reason)
		p.events.record(p.subject(), notice)
	}
	if p.facade == nil {
		return
	}
	if value, ok := p.facade.GetAnnotations()[v1alpha1.AnnotationDebug]; !ok || value == "false" {
		return
	}
	for _, step := range append(outcome.Trace, "the pass ends: "+verdictOn(outcome).message) {
		log.FromContext(ctx).Info(step, "debug", true)
		p.events.record(p.subject(), pipeline.Event{Reason: "Debug", Message: step})
	}
}
