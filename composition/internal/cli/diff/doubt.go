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

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
)

// A stage is rendered with today's values in place of those that are still to come.
// Two things tell where that matters: what the stage is known to read, which is
// here, and a probe, which renders again with other values.

// stageRun is one stage in one pass.
type stageRun struct {
	name  string
	index int

	applied bool
	// skipped says that it could not be rendered, and was taken to render nothing.
	skipped   bool
	objects   []*manifest.Object
	values    []string
	generated []string
	// fetched lists what it has read through a getter, and missed says that it has
	// looked for something in vain.
	fetched []kube.Ref
	missed  bool

	// exposed says that it reads an object which has values still to come.
	exposed bool
	// doubt says why its render may not be the real one. It is empty if it is.
	doubt string
	// lacking says that it may fail or wait only for want of such values.
	lacking bool
}

func (s *stageRun) distrust(lacking bool, format string, args ...any) {
	if s.doubt == "" || lacking && !s.lacking {
		s.doubt = fmt.Sprintf(format, args...)
	}
	s.lacking = s.lacking || lacking
}

// Evaluate lets a stage that only lacks what is still to come render nothing, so
// that the stages which do not depend on it are foreseen all the same.
func (p *pass) Evaluate(ctx context.Context, evaluation render.Evaluation) (expanders.Result, error) {
	stage := p.stages[evaluation.Stage.Index]
	if stage.skipped {
		return expanders.Result{}, nil
	}
	own := evaluation.Purpose == render.ForApply
	result, err := evaluation.Stage.Program.Evaluate(ctx, evaluation.Input)
	for _, secret := range result.Secrets {
		p.secrets.Add(secret)
	}
	if evaluation.Purpose != render.ForLookAhead {
		stage.generated = append(stage.generated, result.Secrets...)
	}
	if !own || ctx.Err() != nil {
		return result, err
	}
	for _, read := range evaluation.Reads() {
		stage.missed = stage.missed || len(read.Found) == 0
		stage.fetched = append(stage.fetched, read.Found...)
	}
	stage.values = slices.Sorted(maps.Keys(result.Values))
	p.assess(stage)
	if result.Wait != "" && (stage.exposed || stage.doubt != "") {
		stage.doubt, stage.lacking = "it is "+strings.TrimPrefix(result.Wait, "it is "), true
	}
	if stage.skipped = (err != nil || result.Wait != "") && (stage.lacking || p.guide != nil); stage.skipped {
		return expanders.Result{}, nil
	}
	return result, err
}

// assess finds whether a stage, in its turn, reads what is not known yet.
func (p *pass) assess(stage *stageRun) {
	about := p.program.Stages[stage.index].Description
	reads := func(path ...string) bool {
		return !about.ReadsKnown || slices.ContainsFunc(about.Reads, func(read []string) bool {
			n := min(len(read), len(path))
			return slices.Equal(read[:n], path[:n])
		})
	}
	for _, earlier := range p.stages[:stage.index] {
		for _, object := range earlier.objects {
			path := []string{"values", strings.ToLower(object.Ref.Kind), object.Name}
			if e := p.effects[object.Ref]; e != nil && e.live != nil && (reads(path...) || reads("stages", earlier.name)) {
				p.expose(stage, e)
				if e.fresh && slices.ContainsFunc(about.Reads, func(read []string) bool { return breaksOff(e.live, path, read) }) {
					stage.distrust(true, "it reads a field that %s does not have yet", object.Ref)
				}
			}
		}
		given := slices.ContainsFunc(earlier.values, func(key string) bool { return reads("values", key) })
		if earlier.doubt != "" && (given || reads("stages", earlier.name) || earlier.skipped && reads("values")) {
			stage.distrust(earlier.lacking, "it depends on stage %q", earlier.name)
		}
	}
	for _, ref := range stage.fetched {
		if e := p.effectOn(ref); e != nil {
			p.expose(stage, e)
		}
	}
	// An operator, or a Job, may make what a getter looks for.
	if stage.missed && p.anyEffect(func(e *effect) bool { return e.changed && e.moving }) {
		stage.distrust(true, "it looks for an object that does not exist yet")
	}
}

func (p *pass) expose(stage *stageRun, e *effect) {
	stage.exposed = stage.exposed || e.fresh || e.changed || e.moving
	switch {
	case e.moving && p.mayReadStatus(stage.index):
		why := "is about to change"
		if e.fresh {
			why = "is about to be created"
		} else if !e.changed {
			why = "is not healthy yet"
		}
		stage.distrust(e.lacking, "it reads the status of %s, which %s", e.object.Ref, why)
	case e.stage != nil && e.stage.doubt != "":
		stage.distrust(e.stage.lacking, "it depends on stage %q", e.stage.name)
	}
}

// breaksOff says whether a read goes into the object at a path, and finds nothing.
func breaksOff(object *kube.Object, path, read []string) bool {
	if len(read) <= len(path) || !slices.Equal(read[:len(path)], path) {
		return false
	}
	_, found, err := unstructured.NestedFieldNoCopy(object.Object, read[len(path):]...)
	return !found && err == nil
}

var namesStatus = regexp.MustCompile(`(\b|\\n)status\b`)

// mayReadStatus goes by the stage's text, since its known reads end at the first
// list or computed key. One that takes a status in without naming it takes all of
// it, which a probe sees.
func (s *subject) mayReadStatus(index int) bool {
	declared := s.revision.Spec.Expanders[index]
	_, described := s.program.Stages[index].Program.(expanders.Describer)
	text, _ := json.Marshal(declared) // the API's types always encode
	for _, resolved := range s.revision.Spec.Resolved {
		if resolved.Name != declared.Name {
			continue
		}
		if resolved.Configuration != nil {
			text = append(text, resolved.Configuration.Raw...)
		}
		// A chart that was fetched has text of its own.
		described = described && (resolved.Digest == "" || s.program.Stages[index].Description.ReadsKnown)
	}
	return !described || namesStatus.Match(text)
}

// mayHaveStatus is false only for the built-in kinds that have none.
func mayHaveStatus(kind kube.Kind) bool {
	typed, err := scheme.Scheme.New(kind.GroupVersionKind)
	return err != nil || reflect.ValueOf(typed).Elem().FieldByName("Status").IsValid()
}
