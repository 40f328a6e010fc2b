package controller

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// report derives the Composition's status, and writes it if it has changed.
func (p *compositionPass) report(ctx context.Context) error {
	state, previous := p.problem, p.composition.Status
	if state == nil {
		state = &verdict{ready: true, reason: v1alpha1.ReasonServing, message: "serving " + p.crdName}
		if warnings := p.memo.validation.Warnings; len(warnings) > 0 {
			state.message += "; warning: " + strings.Join(warnings, "; ")
		}
	}
	if p.composition.DeletionTimestamp != nil && state.ready {
		state.message = fmt.Sprintf("deleted, and serving %s until the last is gone: %d remain", p.crdName, len(p.facades))
	}

	next := p.composition.DeepCopy()
	next.Status = v1alpha1.CompositionStatus{
		Generation: p.composition.Generation,
		Conditions: state.conditions(previous.Conditions, p.composition.Generation),
		Stages:     map[string]v1alpha1.StageValidation{},
	}
	for name, stage := range p.memo.validation.Stages {
		stage.Message = pipeline.Shorten(stage.Message, ownMessageLimit)
		next.Status.Stages[name] = stage
	}
	if p.rival == "" {
		next.Status.CRD = p.crdName
	}
	if p.served != nil {
		next.Status.Facades = p.count()
	}
	if equality.Semantic.DeepEqual(next.Status, previous) {
		return nil
	}
	if err := p.compositions.updateStatus(ctx, p.turn, next); err != nil {
		return err
	}
	if state.isNews(previous.Conditions) {
		p.events.record(next, state.notice())
	}
	return nil
}

// count goes by the Plans, since a facade's CRD may keep no status.
func (p *compositionPass) count() *v1alpha1.FacadeCounts {
	counts := &v1alpha1.FacadeCounts{}
	for _, facade := range p.facades {
		counts.Total++
		stored := planOf(facade.Ref(), p.served.kind.Resource, p.plans.Get)
		if stored == nil || !plan.Describes(stored, facade) {
			continue
		}
		if meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionError) {
			counts.Failed++
		}
		if meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.ConditionReady) {
			counts.Ready++
			if stored.Status.CompositionUID == p.composition.UID && stored.Status.CompositionGeneration == p.composition.Generation {
				counts.Updated++
			}
		}
	}
	return counts
}
