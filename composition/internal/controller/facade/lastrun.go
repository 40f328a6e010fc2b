package facade

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/family"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// lastRun is what a facade's stored Plan was rendered from. A change to a Context, to a getter's source
// or to the facade's labels shows in no Plan until the facade has been reconciled.
type lastRun struct {
	inputs tracker.ReadSet
	// heldBack is what the stages that did not run had read when they last did.
	heldBack tracker.ReadSet
	// facade is the facadeDigest.
	facade string
	// planGeneration is that of the Plan which the reconcile has left.
	planGeneration int64
	// brokenOff says that a later reconcile may have rendered more than it has stored.
	brokenOff bool
}

// facadeDigest stands for a facade's spec, labels and annotations. Templates read all three, but only an
// edit of the spec raises the generation.
func facadeDigest(facade *kube.Object) string {
	return kube.Digest([]any{facade.GetGeneration(), facade.GetLabels(), facade.GetAnnotations()})
}

// inputsOf returns what a run's stages have read from the cluster.
func inputsOf(s *Scope, result pipeline.Result) tracker.ReadSet {
	kinds := map[schema.GroupKind]bool{kube.Contexts.GroupKind(): true}
	for _, stage := range result.Stages {
		for _, read := range stage.Reads {
			kinds[read.Kind.GroupKind()] = true
		}
	}
	return s.Request.Reader.ReadSet().Only(func(ref kube.Ref) bool { return kinds[ref.GroupKind()] && ref != s.Request.Ref })
}

// mergeReads returns the reads of two sets. For an object that both have, it keeps the preferred one.
func mergeReads(preferred, other tracker.ReadSet) tracker.ReadSet {
	all := tracker.ReadSet{}
	maps.Copy(all, other)
	maps.Copy(all, preferred)
	return all
}

func (run lastRun) allReads() tracker.ReadSet { return mergeReads(run.inputs, run.heldBack) }

// fromOutside leaves out a facade's reads of what is below it. Those objects change as a result of its
// own stages, and may do so because a prune is held. If the family cannot be read, all reads stay.
func fromOutside(ctx context.Context, s *Scope, reader *family.Member, reads tracker.ReadSet) tracker.ReadSet {
	if len(reads) == 0 {
		return reads
	}
	below, err := s.family.Below(ctx, reader)
	if err != nil {
		return reads
	}
	return reads.Only(func(ref kube.Ref) bool { return !below[ref] })
}

func (r relatives) lastRunOf(facade kube.Ref) (run lastRun, known bool) {
	value, _ := r.runs.Load(facade)
	run, known = value.(lastRun)
	return run, known
}

// recordUnrendered tells the family of a change that a reconcile may not have taken through all stages.
func (r relatives) recordUnrendered(ctx context.Context, s *Scope, result pipeline.Result) {
	if result.Visible {
		return
	}
	last, known := r.lastRunOf(s.Request.Ref)
	newReads := inputsOf(s, result).Without(last.allReads())
	if result.AppliedAll() {
		newReads = fromOutside(ctx, s, s.family.Self, newReads)
	}
	changed := s.Plan == nil || !plan.Describes(s.Plan, s.Facade) || s.Plan.Status.DesiredRevision != s.inventory.Revision.Desired ||
		!known || last.facade != facadeDigest(s.Facade) || len(newReads) > 0
	s.inventory.EditRelations(func(relations *plan.Relations) { relations.Unrendered = relations.Unrendered || changed })
}

// rememberRun runs once the Plan is stored.
func (r relatives) rememberRun(s *Scope, result pipeline.Result) {
	run := lastRun{inputs: inputsOf(s, result), facade: facadeDigest(s.Facade), planGeneration: s.Plan.Generation}
	if last, known := r.lastRunOf(s.Request.Ref); known && !result.AppliedAll() {
		run.heldBack = last.allReads().Only(func(ref kube.Ref) bool { _, readAgain := run.inputs[ref]; return !readAgain })
	}
	r.runs.Store(s.Request.Ref, run)
	s.remembered = true
}

// noteIfBrokenOff runs before the Plan's status is written. That status names the facade's generation
// even if the reconcile has stored nothing of what it has rendered.
func (r relatives) noteIfBrokenOff(s *Scope) {
	last, known := r.lastRunOf(s.Request.Ref)
	switch {
	case s.remembered, !known:
	case s.outcome == nil:
		r.runs.Delete(s.Request.Ref) // there is no telling what the reconcile has read
	default:
		last.inputs, last.brokenOff = mergeReads(last.allReads(), inputsOf(s, s.outcome.result)), true
		r.runs.Store(s.Request.Ref, last)
	}
}

// confirmLastRun returns kube.ErrStale unless a facade's Plan is from the inputs as the server has them
// now. It skips the reads that are confirmed already, and adds its own to those. Of a facade in
// another shard, only the Plan's status is known.
func (r relatives) confirmLastRun(ctx context.Context, m *family.Member, confirmed tracker.ReadSet) error {
	if shard.Of(m.Plan) != r.shard {
		if mayHaveBrokenOff(m.Plan.Status) {
			return kube.ErrStale
		}
		return nil
	}
	run, known := r.lastRunOf(m.Ref)
	if !known || run.brokenOff || run.planGeneration != m.Plan.Generation || run.facade != facadeDigest(m.Facade) {
		return kube.ErrStale
	}
	reads := mergeReads(run.inputs, fromOutside(ctx, r.scope, m, run.heldBack))
	if err := reads.Without(confirmed).Confirm(ctx); err != nil {
		return err
	}
	maps.Copy(confirmed, reads)
	return nil
}

// mayHaveBrokenOff says whether a Plan's status may be from a reconcile that has not stored its inventory.
// Such a reconcile reports an error, or that its revision is not available yet.
func mayHaveBrokenOff(status v1alpha1.PlanStatus) bool {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	return ready == nil || ready.Reason == v1alpha1.ReasonCompositionUnavailable || meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionError)
}
