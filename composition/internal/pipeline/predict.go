package pipeline

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// A stage's objects are stored in the Plan before they are applied, which takes a write for each
// stage. But an inventory may name more than exists, and the new facades of one kind mostly get
// the same objects under their own names. So the first write also names those that the first runs
// of the facades before it have applied. A wrong prediction costs no more than the write that it
// was to save, and never makes an object a child.

// mostPredicted bounds the objects of a prediction.
const mostPredicted = 100

// own stands for the facade's name or namespace in a prediction. No name holds it.
const own = "/"

// Predictions holds what the first runs of each kind's latest facades have applied. The zero value
// is empty, and it is safe for concurrent use.
type Predictions struct {
	// byKind maps a schema.GroupKind to its prediction.
	byKind sync.Map
}

// latest returns the prediction for a facade's kind, which is empty if there is none.
func (p *Predictions) latest(facade kube.Ref) prediction {
	known, _ := p.byKind.Load(facade.GroupKind())
	found, _ := known.(prediction)
	return found
}

type prediction struct {
	objects []predicted
	// confirmed says that two facades in a row have had them.
	confirmed bool
}

type predicted struct {
	stage           string
	kind            kube.Kind
	namespace, name string
}

// isFirstRun says whether the facade has no Plan, and has never had one.
func (s *scheduler) isFirstRun() bool {
	return s.input.Predictions != nil && s.input.Stored == nil && !slices.Contains(s.input.Facade.GetFinalizers(), v1alpha1.Finalizer)
}

func (s *scheduler) usePrediction(ctx context.Context) {
	// Related facades read each other's inventories as what those render.
	if !s.isFirstRun() || s.input.Family != nil && s.input.Family.Exists(ctx) {
		return
	}
	facade := s.input.Facade.Ref()
	latest := s.input.Predictions.latest(facade)
	if !latest.confirmed {
		return
	}
	stages := s.program.StageNames()
	var entries []plan.Entry
	for _, object := range latest.objects {
		ref := object.kind.Ref(strings.Replace(object.namespace, own, facade.Namespace, 1), strings.ReplaceAll(object.name, own, facade.Name))
		if !slices.Contains(stages, object.stage) || s.target.IsFacade(object.kind) || !s.canWatch(ctx, object.kind, ref) {
			return
		}
		entries = append(entries, plan.Entry{Ref: ref, Version: object.kind.Version, Stage: object.stage})
	}
	s.input.Inventory.SetPredicted(entries)
}

// endPrediction takes what was predicted in vain out of the inventory, and learns from the run.
func (s *scheduler) endPrediction() {
	s.input.Inventory.SetPredicted(nil)
	if !s.isFirstRun() {
		return
	}
	facade := s.input.Facade.Ref()
	var objects []predicted
	applied := 0
	for _, stage := range s.result.Stages {
		if stage.Applied {
			applied++
		}
		for _, object := range stage.Objects {
			if object.entry.Stage != stage.Name {
				continue
			}
			next := predicted{stage.Name, object.Desired.Kind, object.Desired.Namespace, strings.ReplaceAll(object.Desired.Name, facade.Name, own)}
			if next.namespace == facade.Namespace {
				next.namespace = own
			}
			objects = append(objects, next)
		}
	}
	// With two stages, the second write is needed for the text in any case.
	if applied < 3 || len(objects) > mostPredicted {
		s.input.Predictions.byKind.Delete(facade.GroupKind())
		return
	}
	latest := s.input.Predictions.latest(facade)
	s.input.Predictions.byKind.Store(facade.GroupKind(), prediction{objects: objects, confirmed: slices.Equal(objects, latest.objects)})
}
