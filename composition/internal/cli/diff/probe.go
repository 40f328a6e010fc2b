package diff

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/dryrun"
)

const dependsOnUnknown = "it depends on values that the cluster has yet to choose"

// probeUnknowns repeats the run with other values in place of those that are still to come,
// if anything could have read one. It marks what then comes out differently.
func (r *run) probeUnknowns(ctx context.Context) error {
	anyUnknown := slices.ContainsFunc(r.stages, func(s *stageRun) bool { return s.unknown != "" })
	readsPending := slices.ContainsFunc(r.stages, func(s *stageRun) bool { return s.readsPending })
	outputsRead := r.input.parent != nil && len(r.changes) > 0
	var variations []variation
	if readsPending || outputsRead || r.input.job.live == nil {
		variations = append(variations, altered)
	}
	if anyUnknown || outputsRead {
		variations = append(variations, emptied)
	}

	r.outputsKnown = r.result.Blocker() == nil && !anyUnknown
	for _, v := range variations {
		probe := r.differ.newRun(r.input, r.CRDs)
		probe.original = r
		probe.variation = v
		probe.Uncached = r.Uncached
		probe.recordRelated(r.effects.related)
		if err := probe.execute(ctx); err != nil {
			return err
		}
		r.outputsKnown = r.outputsKnown && reflect.DeepEqual(r.result.Outputs, probe.result.Outputs)
		for _, stage := range r.stages {
			probed := probe.stage(stage.Name)
			switch {
			case !stage.rendered():
			case probed.rendered():
				r.compareWithProbe(ctx, stage, probed)
			case v == altered:
				stage.markUnknown(false, dependsOnUnknown)
			}
		}
	}
	return nil
}

// rendered says, once the run has ended, whether the stage's own render was applied.
func (s *stageRun) rendered() bool { return s.result.Applied && !s.skipped }

// applyInProbe is Apply in a probe. It sends no dry run, and derives each object from the
// original run's.
func (r *run) applyInProbe(stage *stageRun) []apply.Result {
	results := make([]apply.Result, len(stage.objects))
	for i, object := range stage.objects {
		e := effect{live: dryrun.Created(object.Content), object: object, changed: true, created: true}
		if original, ok := r.original.effects.own[object.Ref]; ok && original.live != nil {
			e = *original
			if varies(original, object) {
				e.live = dryrun.Remade(original.live, original.object.Content, object.Content)
				e.changed = true
				e.statusPending = e.live.Object["status"] != nil
			}
		}
		e.stage = stage
		r.record(&e)
		results[i] = apply.Result{Live: r.Overlay[object.Ref], Action: apply.Unchanged}
	}
	return results
}

// varies says whether another manifest would make another object of a child.
func varies(e *effect, other *manifest.Object) bool {
	neverUpdated := !e.created && e.object.Policy.KeepsLiveValues()
	return !neverUpdated && !reflect.DeepEqual(e.object.Content, other.Content)
}

// compareWithProbe marks the objects of a stage that a probe renders differently, or not at all.
func (r *run) compareWithProbe(ctx context.Context, stage, probed *stageRun) {
	if slices.ContainsFunc(probed.objects, func(object *manifest.Object) bool { return stage.object(object.Ref) == nil }) {
		stage.markUnknown(false, dependsOnUnknown)
	}
	for _, object := range stage.objects {
		e := r.effects.own[object.Ref]
		other := probed.object(object.Ref)
		switch {
		case e == nil || e.live == nil:
		case other == nil:
			stage.markUnknown(false, dependsOnUnknown)
			entry := r.Set.Inventory.Entry(object.Ref)
			if entry.Stage != "" {
				r.mayPrune(ctx, []plan.Entry{entry})
				r.record(e) // the object may just as well stay
			}
		case varies(e, other):
			r.maskChange(stage, object, other, e)
		}
	}
}

// maskChange shows as unknown the fields in which a probe's manifest differs from the run's.
// An object that had no change gets one.
func (r *run) maskChange(stage *stageRun, object, probed *manifest.Object, e *effect) {
	var c *change
	i := slices.IndexFunc(r.changes, func(c *change) bool { return kube.Ref(c.Ref) == object.Ref && c.after != nil })
	if i >= 0 {
		c = r.changes[i]
	} else {
		c = r.addChange(object.Ref, stage.Name, report.Update)
		c.before, c.after = e.live.Object, e.live.Object
	}
	c.after, _ = mask(c.after, object.Content, probed.Content).(map[string]any)

	// An update is certain only if a field that is known changes.
	known, _ := unmask(c.after, c.before).(map[string]any)
	if c.Action != report.Create && c.Action != report.Adopt && report.Same(c.before, known) {
		c.Uncertain = true
	}
	if c.Action == report.Update && object.Policy.Mode == manifest.Replace {
		c.Action = report.Replace
		c.Uncertain = true
	}
	e.markNestedUnknown()
	if e.nested == nil && r.IsFacade(object.Kind) {
		c.Note = cmp.Or(c.Note, "its own children may change with it")
	}
}
