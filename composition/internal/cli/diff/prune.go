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

// Remove implements pipeline.Target.
func (p *pass) Remove(ctx context.Context, entries []plan.Entry, how apply.DeleteMode) []apply.Removal {
	if p.guide != nil {
		return nil // a probe is only for what it renders
	}
	return p.remove(ctx, p.set, entries, how, "", 0)
}

// remove notes what becomes of a Plan's entries. Those of a nested facade's Plan
// count for the stage that held that facade.
func (p *pass) remove(ctx context.Context, set apply.Set, entries []plan.Entry, how apply.DeleteMode, stage string, depth int) []apply.Removal {
	removals := set.Remove(ctx, entries, how)
	for _, removal := range removals {
		if !removal.Acted {
			continue
		}
		c := p.note(removal.Ref, cmp.Or(stage, removal.Stage), report.Delete, "")
		switch {
		case removal.Result == apply.Released && p.cascaded && removal.ForOtherPlan:
			// That Plan may be a nested facade's, which would have gone by then.
			c.Uncertain, c.Note = true, "it is left only if "+removal.Reason
			continue
		case removal.Result == apply.Released:
			c.Action, c.Note = report.Release, removal.Reason
			continue
		case manifest.RankOf(removal.Ref).HoldsObjects():
			c.Note = "with all that it holds"
		case depth > 0:
			c.Note = "with its facade " + set.Inventory.Facade.Kind + " " + set.Inventory.Facade.Name
		}
		p.effects[removal.Ref] = &effect{changed: true, object: &manifest.Object{Ref: removal.Ref}}
		p.cascade(ctx, removal.Ref, c.Stage, depth)
	}
	return removals
}

// cascade notes the teardown of a deleted child, if that is a facade.
func (p *pass) cascade(ctx context.Context, ref kube.Ref, stage string, depth int) {
	kind, err := p.Kind(ctx, ref.GroupKind().WithVersion(""))
	if err != nil || !p.IsFacade(kind) || depth >= limits.Nesting {
		return
	}
	stored, err := p.planOf(ctx, ref, kind.Resource)
	if p.err = cmp.Or(p.err, err); stored == nil || stored.Inventory == nil {
		return
	}
	set, how := apply.Set{Client: p.client, Cache: p, Inventory: plan.Open(stored)}.DryRun(), apply.Prune
	if set.Inventory.DeletionConfig().DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
		how = apply.Release
	}
	p.cascaded = true
	for _, name := range slices.Backward(set.Inventory.Stages()) {
		p.removeAll(ctx, set, set.Inventory.InStage(name), how, stage, depth+1)
	}
}

// removeAll is remove outside the stage loop. An object whose fate cannot be found
// out may be deleted.
func (p *pass) removeAll(ctx context.Context, set apply.Set, entries []plan.Entry, how apply.DeleteMode, stage string, depth int) {
	for _, removal := range p.remove(ctx, set, entries, how, stage, depth) {
		if removal.Err != nil || removal.Result == apply.Queued {
			p.note(removal.Ref, cmp.Or(stage, removal.Stage), report.Delete, "").Uncertain = true
		}
	}
}

// mayRemove notes what a prune would do to entries that it may never come to.
func (p *pass) mayRemove(ctx context.Context, entries []plan.Entry) {
	from := len(p.changes)
	p.removeAll(ctx, p.set, entries, apply.Prune, "", 0)
	for _, c := range p.changes[from:] {
		c.Uncertain = true
	}
}
