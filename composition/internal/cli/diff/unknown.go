package diff

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
)

// A stage is rendered with today's values in place of those that only a real apply would
// bring. Two things tell where that matters. This file goes by what a stage is known to
// read. A probe renders again with other values.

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

// readPaths is what a stage or an output reads under values and stages.
type readPaths struct {
	paths [][]string
	// anything says that the paths are not all that it reads.
	anything bool
}

// overlap says whether one of the reads lies within a path, or holds it.
func (p readPaths) overlap(path ...string) bool {
	return p.anything || slices.ContainsFunc(p.paths, func(read []string) bool {
		n := min(len(read), len(path))
		return slices.Equal(read[:n], path[:n])
	})
}

// valuesOf says whether the reads may include a value that a stage passes on.
func (p readPaths) valuesOf(stage *stageRun) bool {
	// There is no telling which values a skipped stage would give.
	return p.overlap("stages", stage.Name) || stage.skipped && p.overlap("values") ||
		slices.ContainsFunc(stage.valueKeys, func(key string) bool { return p.overlap("values", key) })
}

// object says whether the reads may include an applied object, or one of its fields.
func (p readPaths) object(e *effect, field ...string) bool {
	return p.overlap("stages", e.stage.Name) || p.overlap(append(valuePath(e), field...)...)
}

// missingField says whether one of the reads is of a field that a new object does not have yet.
func (p readPaths) missingField(e *effect) bool {
	path := valuePath(e)
	return e.created && slices.ContainsFunc(p.paths, func(read []string) bool {
		if len(read) <= len(path) || !slices.Equal(read[:len(path)], path) {
			return false
		}
		_, found, err := unstructured.NestedFieldNoCopy(e.live.Object, read[len(path):]...)
		return !found && err == nil
	})
}

func valuePath(e *effect) []string {
	return []string{"values", render.KindKey(e.object.Ref.Kind), e.object.Name}
}

var namesStatus = regexp.MustCompile(`(\b|\\n)status\b`)

// mayReadStatus goes by a stage's text, since its known reads end at the first list or
// computed key. A stage that reads a status without naming it reads the whole object, which
// a probe shows.
func (c *compiled) mayReadStatus(stage *compiler.Stage) bool {
	_, described := stage.Program.(expanders.Describer)
	text, _ := json.Marshal(c.revision.Spec.Expanders[stage.Index]) // the API's types always encode
	for _, resolved := range c.revision.Spec.Resolved {
		if resolved.Name != stage.Name {
			continue
		}
		if resolved.Configuration != nil {
			text = append(text, resolved.Configuration.Raw...)
		}
		// A chart that was fetched has text of its own.
		described = described && (resolved.Digest == "" || stage.Description.ReadsKnown)
	}
	return !described || namesStatus.Match(text)
}

// mayHaveStatus is false only for the built-in kinds that have none.
func mayHaveStatus(kind kube.Kind) bool {
	typed, err := scheme.Scheme.New(kind.GroupVersionKind)
	return err != nil || reflect.ValueOf(typed).Elem().FieldByName("Status").IsValid()
}
