package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// report derives the Composition's status, and writes it if it has changed.
func (p *compositionPass) report(ctx context.Context) error {
	state, previous := cmp.Or(p.problem, p.refused()), p.composition.Status
	if state == nil {
		state = &verdict{ready: true, reason: v1alpha1.ReasonServing, message: "serving " + p.crdName}
		if warnings := slices.Concat(p.memo.validation.Warnings(), p.revisionFaults()); len(warnings) > 0 {
			state.message += "; warning: " + strings.Join(warnings, "; ")
		}
	}
	if p.composition.DeletionTimestamp != nil && state.ready {
		state.message = fmt.Sprintf("deleted, and serving %s until the last is gone: %d remain", p.crdName, len(p.facades))
	}

	next := p.composition.DeepCopy()
	next.Status = v1alpha1.CompositionStatus{
		ObservedGeneration: p.composition.Generation, Generation: p.composition.Generation, ConfigurationsDigest: p.configurations,
		Conditions: state.conditions(previous.Conditions, p.composition.Generation),
		Stages:     map[string]v1alpha1.StageValidation{},
	}
	for name, stage := range p.memo.validation.Stages {
		stage.Message = diag.Shorten(stage.Message, ownMessageLimit)
		next.Status.Stages[name] = stage
	}
	if p.rival == "" {
		next.Status.CRD = p.crdName
	}
	if current := p.catalog().Current(); current != nil && p.rival == "" {
		next.Status.CurrentRevision = current.Name
	}
	var census *metrics.Fleet
	if p.fleet != nil {
		next.Status.Facades, census = p.count()
	}
	metrics.Composition(next.Name).SetReady(state.ready)
	metrics.Composition(next.Name).SetFleet(census)
	p.describeRollout(&next.Status)
	if equality.Semantic.DeepEqual(next.Status, previous) {
		return nil
	}
	if err := p.compositions.updateStatus(ctx, p.turn, next); err != nil {
		return err
	}
	if state.isNews(previous.Conditions) {
		p.events.record(next, state.notice())
	}
	if now, before := next.Status.Rollout, previous.Rollout; now != nil && before != nil &&
		(now.Phase != before.Phase || now.Wave != before.Wave || next.Status.CurrentRevision != previous.CurrentRevision) {
		failed := now.Phase == v1alpha1.RolloutHalted || now.Phase == v1alpha1.RolloutRolledBack
		p.events.record(next, pipeline.Event{Warning: failed, Reason: "Rollout" + string(now.Phase), Message: p.rollout.Message})
	}
	return nil
}

// revisionFaults lists the revisions in use that no longer compile.
func (p *compositionPass) revisionFaults() (faults []string) {
	for _, name := range slices.Sorted(maps.Keys(p.memo.programs)) {
		if fault := p.memo.programs[name].fault; fault != "" {
			faults = append(faults, fmt.Sprintf("the revision %s: %s", name, fault))
		}
	}
	return faults
}

func (p *compositionPass) describeRollout(status *v1alpha1.CompositionStatus) {
	if p.rollout == nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionRolledOut)
		return
	}
	status.Rollout = p.rollout.Status.DeepCopy()
	phase := p.rollout.Status.Phase
	state := verdict{reason: string(phase), message: p.rollout.Message}
	switch stranded := p.stranded(); {
	case phase != v1alpha1.RolloutComplete:
	case p.problem != nil:
		// Whoever waits for the spec to be rolled out must not take the last one for it.
		state = verdict{reason: p.problem.reason, message: "the spec has made no revision; " + state.message}
	case stranded != "":
		state = verdict{reason: v1alpha1.ReasonRevisionUnavailable, message: stranded}
	default:
		state.ready = true
	}
	meta.SetStatusCondition(&status.Conditions, state.condition(v1alpha1.ConditionRolledOut, state.ready, p.composition.Generation, ownMessageLimit))
}

// stranded tells of the facades that cannot leave a withdrawn revision, or is "".
func (p *compositionPass) stranded() string {
	var causes []string
	for _, m := range p.fleet {
		if m.choice.Stranded && !m.facade.Deleting() {
			causes = append(causes, fmt.Sprintf("%s: %v", path.Join(m.standing.Namespace, m.standing.Name), m.choice.Problem))
		}
	}
	if len(causes) == 0 {
		return ""
	}
	return fmt.Sprintf("the rollout has left %d on a revision that never completed; %s", len(causes), slices.Min(causes))
}

// count goes by the Plans, since a facade's CRD may keep no status.
func (p *compositionPass) count() (*v1alpha1.FacadeCounts, *metrics.Fleet) {
	counts, census := &v1alpha1.FacadeCounts{}, &metrics.Fleet{States: map[metrics.State]int{}}
	var current string
	if r := p.served.catalog.Current(); r != nil {
		current, census.Phase = r.Name, r.Rollout.Phase
	}
	for _, m := range p.fleet {
		counts.Total++
		state, updated := m.state(), m.plan != nil && m.plan.Status.InstalledRevision == current
		switch state {
		case metrics.Failed:
			counts.Failed++
		case metrics.Ready:
			counts.Ready++
			if updated {
				counts.Updated++
			}
		}
		switch {
		case m.facade.Deleting():
			state = metrics.Deleting
		case m.choice.Follows && updated:
			census.Updated++
		case m.choice.Follows:
			census.Pending++
		}
		census.States[state]++
	}
	return counts, census
}

// state is what the facade's last pass came to.
func (m member) state() metrics.State {
	if m.plan == nil || !plan.Describes(m.plan, m.facade) {
		return metrics.Progressing
	}
	switch ready := meta.FindStatusCondition(m.plan.Status.Conditions, v1alpha1.ConditionReady); {
	case meta.IsStatusConditionTrue(m.plan.Status.Conditions, v1alpha1.ConditionError):
		return metrics.Failed
	case ready != nil && ready.Status == metav1.ConditionTrue:
		return metrics.Ready
	case ready != nil && ready.Reason == v1alpha1.ReasonPaused:
		return metrics.Paused
	}
	return metrics.Progressing
}
