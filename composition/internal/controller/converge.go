package controller

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
)

// converge takes a live facade through the stages of its revision.
func (p *facadePass) converge(ctx context.Context) error {
	if !p.runsFleet() && p.Generation(p.ref.GroupKind()) != p.served.shape.Generation {
		return kube.ErrStale // another process has changed the CRD, and the revision for it is to come
	}
	// Else a restart would render the whole fleet once for each cache that is still filling.
	if !p.Prepare(func() []kube.Kind { return p.recordedKinds(ctx) }) && plan.Describes(p.stored, p.facade) {
		return kube.ErrStale
	}
	proceed, err := p.openPlan(ctx)
	if err != nil {
		return p.report(ctx, pipeline.Stopped(diag.ForRequest(v1alpha1.ReasonApplyFailed, err)))
	} else if !proceed {
		return nil
	}
	p.standing = revision.StandingOf(p.facade, p.stored)
	p.choice = p.served.catalog.Choose(p.standing)
	p.draft.Revision = p.standing.Move

	var outcome pipeline.Result
	switch compiled := p.served.programs[p.choice.Name()]; {
	case pipeline.PauseOf(p.facade) != "":
		outcome = pipeline.Stopped(diag.Wait(diag.Paused, v1alpha1.ReasonPaused, pipeline.PauseOf(p.facade)))
	case p.served.operation.Paused:
		outcome = pipeline.Stopped(diag.Wait(diag.Paused, v1alpha1.ReasonPaused, "paused, with all facades of the Composition "+p.served.composition))
	case p.choice.Revision == nil:
		outcome = pipeline.Stopped(diag.Terminal(diag.RevisionUnavailable, v1alpha1.ReasonRevisionUnavailable, p.choice.Problem))
	case compiled == nil:
		p.compositionQueue.reader(kube.Compositions.Ref("", p.served.composition)).Enqueue()
		return kube.ErrStale // until that has compiled the revision
	case compiled.lacking != "" && p.served.seen == 0:
		return kube.ErrStale // until the revision for the new schema has come
	case compiled.program == nil:
		outcome = pipeline.Stopped(&diag.Diagnostic{
			Code: diag.RevisionUnavailable, Reason: v1alpha1.ReasonCompositionUnavailable, Transient: compiled.retry,
			Message: fmt.Sprintf("the revision %s cannot be used: %s", p.choice.Name(), compiled.fault),
		})
	default:
		outcome = p.run(ctx, compiled)
	}
	if !outcome.Requeue().Soon {
		if err := p.record(ctx); err != nil {
			outcome.Override(diag.ForRequest(v1alpha1.ReasonApplyFailed, err))
			p.ran, p.installed = false, false
		}
	}
	if err := p.report(ctx, outcome); err != nil {
		return err
	}
	if outcome.Blocker() != nil && !outcome.Requeue().Soon {
		holding, err := p.children().ReleaseJobFinalizers(ctx)
		if err != nil {
			return err
		}
		p.retry = p.retry || holding
	}
	return p.answerApprovals(ctx)
}

// recordedKinds returns those kinds of the Plan's children that can be found.
func (p *facadePass) recordedKinds(ctx context.Context) (kinds []kube.Kind) {
	if p.stored == nil || p.stored.Inventory == nil {
		return nil
	}
	seen := map[schema.GroupVersionKind]bool{}
	for _, stage := range p.stored.Inventory.Stages {
		for _, object := range stage.Objects {
			gvk := schema.GroupVersionKind{Group: object.Group, Version: object.Version, Kind: object.Kind}
			if seen[gvk] {
				continue
			}
			seen[gvk] = true
			if kind, err := p.Kind(ctx, gvk); err == nil {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

func (p *facadePass) run(ctx context.Context, compiled *compiled) pipeline.Result {
	input := pipeline.Input{Facade: p.facade, Inventory: p.draft, Meter: metrics.Composition(p.served.composition)}
	if p.ref.Namespace != "" {
		var err error
		if input.Context, err = p.GetCached(ctx, kube.Contexts, p.ref.Namespace, pipeline.ContextName); err != nil {
			return pipeline.Stopped(diag.ForRequest(v1alpha1.ReasonApplyFailed, err))
		}
	}
	children := p.children()
	// The stages go on without a child that cannot be relabelled, since they may prune it.
	var unmoved *diag.Diagnostic
	if p.draft.Moved {
		if err := children.Relabel(ctx); err == nil {
			p.draft.MarkRelabelled()
		} else if unmoved = diag.ForRequest(v1alpha1.ReasonApplyFailed, err); unmoved.Requeue.Soon {
			return pipeline.Stopped(unmoved)
		}
	}
	p.draft.Revision = p.standing.MoveTo(p.choice, p.wasHealthy())
	children.OwnerReferences = p.choice.Revision.Spec.OwnerReferences
	if input.Approval = p.gate(children); compiled.lacking != "" {
		children.Operation.Approval = v1alpha1.ApprovalAlways
		input.Approval = &pipeline.ApprovalPolicy{Always: true, Previewer: children, Refusal: fmt.Sprintf(
			"the revision %s changes nothing, since the schema no longer has its field %s: move the facade to a newer revision", p.choice.Name(), compiled.lacking)}
	}

	input.CheckOutput = p.served.shape.CheckOutput
	outcome := pipeline.Run(ctx, compiled.program, liveCluster{p, children}, input)
	if unmoved != nil {
		outcome.Problems = append(outcome.Problems, *unmoved)
	}
	// An output that the schema refuses does not keep the revision from being installed.
	blocker := outcome.Blocker()
	if p.ran, p.installed = true, blocker == nil || blocker.Code == diag.OutputInvalid && unmoved == nil; p.installed {
		p.Trim()
	}
	if problem := p.choice.Problem; problem != nil && !outcome.Requeue().Soon {
		halt := cmp.Or(blocker, &diag.Diagnostic{Message: "all its stages are healthy"})
		halt.Message = fmt.Sprintf("%v; the facade stays on the revision %s: %s", problem, p.choice.Name(), halt.Error())
		halt.Code, halt.Reason, halt.Severity, halt.Stage = diag.RevisionUnavailable, v1alpha1.ReasonRevisionUnavailable, diag.Error, ""
		outcome.Override(halt)
	}
	return outcome
}

// wasHealthy says whether nothing is known to be wrong with the facade's stages.
func (p *facadePass) wasHealthy() bool {
	if p.stored == nil {
		return false
	}
	ready := meta.FindStatusCondition(p.stored.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && (ready.Status == metav1.ConditionTrue || p.standing.Installed != "" && (p.stored.Status.Transient || suspends(ready.Reason)))
}

// suspends says whether a facade that has this reason waits for a person, not for
// its children.
func suspends(reason string) bool {
	return reason == v1alpha1.ReasonPaused || reason == v1alpha1.ReasonWaitingForApproval ||
		reason == v1alpha1.ReasonRevisionUnavailable || reason == v1alpha1.ReasonCompositionUnavailable
}
