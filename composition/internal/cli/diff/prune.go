package diff

import (
	"cmp"
	"context"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/internal/limits"
)

// deletion says whose children are removed, and how.
type deletion struct {
	set  apply.Set
	mode apply.DeleteMode
	// stage and depth are set for the children of a nested facade. Their changes count for
	// the stage that held the outermost such facade.
	stage string
	depth int
}

// Remove implements pipeline.Target.
func (r *run) Remove(ctx context.Context, entries []plan.Entry, mode apply.DeleteMode) []apply.Removal {
	if r.isProbe() {
		return nil // only the renders of a probe matter
	}
	removals := r.Target.Remove(ctx, entries, mode)
	r.recordRemovals(ctx, deletion{set: r.Set, mode: mode}, removals)
	return removals
}

// recordRemovals records the objects that would be deleted or released.
func (r *run) recordRemovals(ctx context.Context, how deletion, removals []apply.Removal) {
	for _, removal := range removals {
		if !removal.Acted && removal.Result != apply.Protected {
			continue
		}
		c := r.addChange(removal.Ref, cmp.Or(how.stage, removal.Stage), report.Delete)
		c.holdsData = manifest.MayHoldData(removal.GroupKind(), manifest.LivePolicy(removal.Before))
		if how.depth > 0 {
			c.goesWith = plan.RefOf(how.set.Inventory.Facade.ObjectReference)
		}
		switch {
		case removal.Result == apply.Protected:
			c.Uncertain = true
			c.Note = "it stays for as long as " + removal.Reason
		case removal.Result == apply.Released && r.deletesFacade && removal.ForOtherPlan:
			// That Plan may be a nested facade's, which would have gone by then.
			c.Uncertain = true
			c.Note = "it is left only if " + removal.Reason
			continue
		case removal.Result == apply.Released:
			c.Action = report.Release
			c.Note = removal.Reason
			continue
		case manifest.RankOf(removal.Ref).HoldsObjects():
			c.Note = "with all that it holds"
		case how.depth > 0:
			facade := how.set.Inventory.Facade
			c.Note = "with its facade " + facade.Kind + " " + facade.Name
		}
		r.record(&effect{changed: true, object: &manifest.Object{Ref: removal.Ref}})
		r.tearDownNested(ctx, removal.Ref, c.Stage, how.depth)
	}
}

// tearDownNested records what goes with a deleted child, if that is a facade.
func (r *run) tearDownNested(ctx context.Context, ref kube.Ref, stage string, depth int) {
	kind, err := r.Kind(ctx, ref.GroupKind().WithVersion(""))
	if err != nil || !r.IsFacade(kind) || depth >= limits.Nesting {
		return
	}
	stored, err := r.differ.planOf(ctx, ref, kind.Resource)
	r.err = cmp.Or(r.err, err)
	if stored == nil || stored.Inventory == nil {
		return
	}
	how := deletion{set: r.SetOf(stored), mode: apply.Prune, stage: stage, depth: depth + 1}
	inventory := how.set.Inventory
	if inventory.DeletionConfig().DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
		how.mode = apply.Release
	}
	r.deletesFacade = true
	for _, name := range slices.Backward(inventory.Stages()) {
		r.removeAll(ctx, how, inventory.InStage(name))
	}
}

// removeAll makes a dry run of a removal that the pipeline does not come to. An object for
// which the dry run has no answer is reported as one that may be deleted.
func (r *run) removeAll(ctx context.Context, how deletion, entries []plan.Entry) {
	removals := how.set.Remove(ctx, entries, how.mode)
	r.recordRemovals(ctx, how, removals)
	for _, removal := range removals {
		if removal.Err != nil || removal.Result == apply.Queued {
			r.addChange(removal.Ref, cmp.Or(how.stage, removal.Stage), report.Delete).Uncertain = true
		}
	}
}

// mayPrune records, as uncertain, what a prune of some entries would do.
func (r *run) mayPrune(ctx context.Context, entries []plan.Entry) {
	first := len(r.changes)
	r.removeAll(ctx, deletion{set: r.Set, mode: apply.Prune}, entries)
	for _, c := range r.changes[first:] {
		c.Uncertain = true
	}
}
