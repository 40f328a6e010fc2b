package diff

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

const dependsOnUnknown = "it depends on values that the cluster has yet to choose"

// conclude tells what is certain from what is not, and fills in the finding.
func (p *pass) conclude(ctx context.Context, found *finding) error {
	p.outputsKnown = p.outcome.Blocker() == nil
	found.Failure = p.explainHalt(ctx)
	if err := p.vet(ctx); err != nil {
		return err
	}
	p.markDoubts(found)
	p.learnFromPlan()
	found.pass, found.changes, found.nested, found.Waits = p, p.changes, p.nested, append(found.Waits, p.waits...)
	destructive := false
	for _, c := range p.changes {
		e := p.effects[kube.Ref(c.Ref)]
		if (c.Action == report.Create || c.Action == report.Adopt) && !c.Uncertain && e.object.Policy.Mode != manifest.Shared {
			found.claims = append(found.claims, kube.Ref(c.Ref))
		}
		destructive = destructive || c.Action.Destructive()
	}
	if policy := p.composition.Spec.Approval; policy == v1alpha1.ApprovalAlways && len(p.changes) > 0 || policy == v1alpha1.ApprovalDestructive && destructive {
		found.Waits = append(found.Waits, report.Remark{Message: "the changes need an Approval"})
	}
	return p.err
}

// explainHalt returns the failure, if the pass has ended in one. Otherwise the stages
// that it has not reached are unknown, and any of their children may go.
func (p *pass) explainHalt(ctx context.Context) *report.Failure {
	halt := p.outcome.Blocker()
	if halt == nil {
		return nil
	}
	at := slices.Index(p.program.StageNames(), halt.Stage)
	if at < 0 { // an output
		if halt.Severity == diag.Waiting || p.anyEffect(func(e *effect) bool { return e.lacking && e.moving }) {
			return nil
		}
		return p.failure(halt)
	}
	stage := p.stages[at]
	p.assess(stage)
	failedBelow := slices.ContainsFunc(p.nested, func(n *finding) bool { return n.Failure != nil && !n.Failure.Already })
	unhealthy := halt.Reason == v1alpha1.ReasonResourceFailed && !failedBelow
	left := p.set.Inventory.Entries(func(entry plan.Entry) bool { return !p.renders(entry.Ref) })
	if halt.Severity != diag.Waiting && !unhealthy && (stage.applied || !stage.lacking) {
		// These have left their stages, and go once the fault is mended.
		failure := p.failure(halt)
		if !failure.Already || p.moved {
			p.mayRemove(ctx, slices.DeleteFunc(left, func(entry plan.Entry) bool {
				from := slices.Index(p.program.StageNames(), entry.Stage)
				return from >= 0 && !p.stages[from].applied
			}))
		}
		return failure
	}
	if !p.moved && !p.anyEffect(func(e *effect) bool { return e.changed }) {
		p.waits = append(p.waits, report.Remark{Stage: halt.Stage, Message: halt.Message})
		return nil
	}
	stage.doubt = halt.Message
	for _, later := range p.stages[at+1:] {
		later.distrust(true, "it comes after stage %q", stage.name)
	}
	p.mayRemove(ctx, left)
	return nil
}

// renders says whether a stage has rendered an object so far.
func (p *pass) renders(ref kube.Ref) bool {
	return slices.ContainsFunc(p.stages, func(stage *stageRun) bool { return stage.object(ref) != nil })
}

func (s *stageRun) object(ref kube.Ref) *manifest.Object {
	if i := slices.IndexFunc(s.objects, func(object *manifest.Object) bool { return object.Ref == ref }); i >= 0 {
		return s.objects[i]
	}
	return nil
}

// vet probes the pass, if anything in it could have read a value that is to come.
func (p *pass) vet(ctx context.Context) error {
	inDoubt := slices.ContainsFunc(p.stages, func(s *stageRun) bool { return s.doubt != "" })
	exposed := slices.ContainsFunc(p.stages, func(s *stageRun) bool { return s.exposed })
	var variations []variation
	// A parent reads the outputs.
	if exposed || p.live == nil || p.parent != nil && len(p.changes) > 0 {
		variations = append(variations, altered)
	}
	if inDoubt || p.parent != nil && len(p.changes) > 0 {
		variations = append(variations, emptied)
	}
	p.outputsKnown = p.outputsKnown && !inDoubt
	for _, vary := range variations {
		probe, err := p.probe(ctx, vary)
		if err != nil {
			return err
		}
		p.outputsKnown = p.outputsKnown && reflect.DeepEqual(p.outcome.Outputs, probe.outcome.Outputs)
		for i, stage := range p.stages {
			switch other := probe.stages[i]; {
			case !stage.applied || stage.skipped:
			case other.applied && !other.skipped:
				p.contrast(ctx, stage, other)
			case vary == altered:
				stage.distrust(false, dependsOnUnknown)
			}
		}
	}
	return nil
}

// contrast marks the objects that a probe renders otherwise, or not at all.
func (p *pass) contrast(ctx context.Context, stage, probed *stageRun) {
	if slices.ContainsFunc(probed.objects, func(object *manifest.Object) bool { return stage.object(object.Ref) == nil }) {
		stage.distrust(false, dependsOnUnknown)
	}
	for _, object := range stage.objects {
		e, other := p.effects[object.Ref], probed.object(object.Ref)
		if e == nil || e.live == nil || other != nil && !varies(e, other) {
			continue
		}
		if other == nil {
			stage.distrust(false, dependsOnUnknown)
			if entry := p.set.Inventory.Entry(object.Ref); entry.Stage != "" {
				p.mayRemove(ctx, []plan.Entry{entry})
				p.effects[object.Ref] = e
			}
			continue
		}
		var c *change
		if i := slices.IndexFunc(p.changes, func(c *change) bool { return kube.Ref(c.Ref) == object.Ref && c.after != nil }); i >= 0 {
			c = p.changes[i]
		} else {
			c = p.note(object.Ref, stage.name, report.Update, "")
			c.before, c.after = e.live.Object, e.live.Object
		}
		c.after, _ = blur(c.after, object.Content, other.Content).(map[string]any)
		sure, _ := known(c.after, c.before).(map[string]any)
		c.Uncertain = c.Uncertain || c.Action != report.Create && c.Action != report.Adopt && report.Same(c.before, sure)
		if c.Action == report.Update && object.Policy.Mode == manifest.Replace {
			c.Action, c.Uncertain = report.Replace, true
		}
		if e.nested != nil && len(e.nested.Unknown) == 0 {
			e.nested.doubt()
		} else if e.nested == nil && p.IsFacade(object.Kind) {
			c.Note = cmp.Or(c.Note, "its own children may change with it")
		}
	}
}

// markDoubts makes the changes of a stage in doubt uncertain. So are the prunes up to
// that stage, since it might take their objects over.
func (p *pass) markDoubts(found *finding) {
	last := -1
	for _, stage := range p.stages {
		if stage.doubt == "" {
			continue
		}
		if !p.program.Stages[stage.index].Description.ValuesOnly {
			last = stage.index
		}
		found.Unknown = append(found.Unknown, report.Remark{Stage: stage.name, Message: stage.doubt})
	}
	if last < 0 {
		found.Unknown = nil // no object depends on it
	}
	order := func(c *change) int { return slices.Index(p.program.StageNames(), c.Stage) }
	for _, c := range p.changes {
		if at := order(c); c.after == nil {
			c.Uncertain = c.Uncertain || last >= 0 && at <= last
		} else if p.stages[at].doubt != "" {
			c.Uncertain = true
			if nested := p.effects[kube.Ref(c.Ref)].nested; nested != nil && len(nested.Unknown) == 0 {
				nested.doubt()
			}
		}
	}
	// Those of a stage that is gone come last, as their prune does.
	slices.SortStableFunc(p.changes, func(a, b *change) int { return cmp.Compare(uint(order(a)), uint(order(b))) })
}
