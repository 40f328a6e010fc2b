package diff

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
)

// A stage is rendered with today's values in place of those that only a real apply would
// bring. This file finds where that matters from what a stage is known to read. probe.go
// finds the rest with a probe: a further run, with other values in their place.

// stageRun is one stage in one run.
type stageRun struct {
	*compiler.Stage

	// result is set when the run has ended.
	result pipeline.StageResult
	// reads, valueKeys and objects are recorded as the stage runs, because whether a
	// descendant can be rendered depends on them.
	reads     []render.Read
	valueKeys []string
	objects   []*manifest.Object
	// generated holds the passwords that its renders have made.
	generated []string
	// unhealthy has a message for each child that is only taken to be healthy.
	unhealthy []string
	// manifestChanges says that one of its objects changes for another reason than a repair.
	manifestChanges bool

	// skipped says that the stage could not be rendered, and was taken to render nothing.
	skipped bool
	// readsPending says that it reads an object which has values still to come.
	readsPending bool
	// unknown says why its render may not be the real one. It is empty if the render is.
	unknown string
	// lacksValues says that it may fail or wait only for want of such values.
	lacksValues bool
}

// markUnknown records why the stage's render may not be the real one. The first reason
// stays, unless another is the first to explain missing values.
func (s *stageRun) markUnknown(lacksValues bool, reason string) {
	if s.unknown == "" || lacksValues && !s.lacksValues {
		s.unknown = reason
	}
	s.lacksValues = s.lacksValues || lacksValues
}

func (s *stageRun) dependOn(other *stageRun) {
	s.markUnknown(other.lacksValues, fmt.Sprintf("it depends on stage %q", other.Name))
}

// object returns what the stage has rendered under a name, or nil.
func (s *stageRun) object(ref kube.Ref) *manifest.Object {
	i := slices.IndexFunc(s.objects, func(object *manifest.Object) bool { return object.Ref == ref })
	if i < 0 {
		return nil
	}
	return s.objects[i]
}

// Evaluate implements pipeline.Simulator. A stage that fails or waits only for want of values
// that are still to come renders nothing, so that its descendants are diffed all the same.
func (r *run) Evaluate(ctx context.Context, evaluation render.Evaluation) (expanders.Result, error) {
	stage := r.stage(evaluation.Stage.Name)
	if stage.skipped {
		return expanders.Result{}, nil
	}
	result, err := evaluation.Stage.Evaluate(ctx, evaluation.Input)
	for _, secret := range result.Secrets {
		r.input.secrets.Add(secret)
	}
	if evaluation.Purpose != render.ForLookAhead {
		stage.generated = append(stage.generated, result.Secrets...)
	}
	if evaluation.Purpose != render.ForApply || ctx.Err() != nil {
		return result, err
	}

	stage.reads = append(stage.reads, evaluation.Reads()...)
	stage.valueKeys = slices.Collect(maps.Keys(result.Values))
	r.assess(stage)
	if result.Wait != "" && (stage.readsPending || stage.unknown != "") {
		stage.unknown = "it is " + strings.TrimPrefix(result.Wait, "it is ")
		stage.lacksValues = true
	}
	stage.skipped = (err != nil || result.Wait != "") && (stage.lacksValues || r.isProbe())
	if stage.skipped && err != nil && !r.isProbe() {
		stage.skipped = !evaluation.IsMisspelt(err)
	}
	if stage.skipped {
		return expanders.Result{}, nil
	}
	return result, err
}

// assess finds out whether a stage, whose ancestors have run, reads what is not known yet.
func (r *run) assess(stage *stageRun) {
	reads := readPaths{paths: stage.Description.Reads, anything: !stage.Description.ReadsKnown}
	for _, name := range stage.Ancestors {
		ancestor := r.stage(name)
		for _, e := range r.liveEffects(ancestor) {
			if !reads.object(e) {
				continue
			}
			r.assessRead(stage, e)
			if reads.missingField(e) {
				stage.markUnknown(true, fmt.Sprintf("it reads a field that %s does not have yet", e.object.Ref))
			}
		}
		if ancestor.unknown != "" && reads.valuesOf(ancestor) {
			stage.dependOn(ancestor)
		}
	}

	missed := false
	for _, read := range stage.reads {
		missed = missed || len(read.Found) == 0
		for _, ref := range read.Found {
			e := r.effects.on(ref)
			if e != nil {
				r.assessRead(stage, e)
			}
		}
	}
	// An operator, or a Job, may make what a getter looks for.
	if missed && r.effects.any(func(e *effect) bool { return e.changed && e.statusPending }) {
		stage.markUnknown(true, "it looks for an object that does not exist yet")
	}
}

// liveEffects returns the effects on the objects that a stage has applied.
func (r *run) liveEffects(stage *stageRun) []*effect {
	var live []*effect
	for _, object := range stage.objects {
		if e, ok := r.effects.own[object.Ref]; ok && e.live != nil {
			live = append(live, e)
		}
	}
	return live
}

// assessRead records what it means for a stage that it reads an object.
func (r *run) assessRead(stage *stageRun, e *effect) {
	stage.readsPending = stage.readsPending || e.created || e.changed || e.statusPending
	switch {
	case e.statusPending && r.input.compiled.mayReadStatus(stage.Stage):
		why := "is about to change"
		if e.created {
			why = "is about to be created"
		} else if !e.changed {
			why = "is not healthy yet"
		}
		stage.markUnknown(e.fieldsPending, fmt.Sprintf("it reads the status of %s, which %s", e.object.Ref, why))
	case e.stage != nil && e.stage.unknown != "":
		stage.dependOn(e.stage)
	}
}

// checkOutput says why the facade's schema would refuse an output. If the output reads what
// is not known yet, its real value may fit, so the mismatch is only reported as a wait.
func (r *run) checkOutput(name string, value any) error {
	compiled := r.input.compiled
	err := compiled.view.CheckOutput(name, value)
	if err == nil {
		return nil
	}
	i := slices.IndexFunc(compiled.program.Outputs, func(output compiler.Output) bool { return output.Name == name })
	if !r.input.job.guessed && !r.readsUnknown(readPaths{paths: compiled.program.Outputs[i].Template.Reads()}) {
		return err
	}
	r.wait("", fmt.Sprintf("output %q does not fit the schema yet, and depends on values that are still to come: %v", name, err))
	return nil
}

// readsUnknown says whether an output reads a value whose form is not known yet. A new UID
// or address is no such value, since the dry run's has the form of the real one.
func (r *run) readsUnknown(reads readPaths) bool {
	for _, stage := range r.stages {
		if stage.unknown != "" && reads.valuesOf(stage) {
			return true
		}
		for _, e := range r.liveEffects(stage) {
			if stage.unknown != "" && reads.object(e) || e.statusPending && reads.object(e, "status") || reads.missingField(e) {
				return true
			}
		}
	}
	return false
}
