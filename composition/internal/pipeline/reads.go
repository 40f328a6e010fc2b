package pipeline

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
)

// A stage sees only its ancestors. This file explains the reads of other stages' values that
// the compiler cannot see, because only a render tells which objects a stage has.

// unrelated returns the earlier stages that are not among a stage's ancestors.
func (s *scheduler) unrelated(stage *compiler.Stage) []string {
	if len(stage.Ancestors) == stage.Index {
		return nil
	}
	return slices.DeleteFunc(s.program.StageNames()[:stage.Index], func(name string) bool { return slices.Contains(stage.Ancestors, name) })
}

// checkReads refuses a read of a value that the scope lacks and an unrelated stage has. A
// template might otherwise print nothing for it, and carry on.
func (s *scheduler) checkReads(request render.Request, contributions map[string]render.Contribution) *diag.Diagnostic {
	unrelated := s.unrelated(request.Stage)
	if len(unrelated) == 0 {
		return nil
	}
	visible := s.renderer.Input(request.Scope).Values
	for _, read := range request.Stage.Description.Reads {
		if len(read) < 2 || read[0] != "values" {
			continue
		}
		path := read[1:min(len(read), 3)]
		if hasValue(visible, path) {
			continue
		}
		for _, other := range unrelated {
			if s.gives(other, path, contributions) {
				return missingDependsOn("values."+strings.Join(path, "."), other)
			}
		}
	}
	return nil
}

// gives says whether a stage has a value at a path below values. For a stage that has passed
// nothing on, it goes by the objects in the inventory.
func (s *scheduler) gives(stage string, path []string, contributions map[string]render.Contribution) bool {
	if contribution, passedOn := contributions[stage]; passedOn {
		// In a look-ahead, an object that is not there yet has no value so far.
		return hasValue(s.renderer.Input(scopeOf([]string{stage}, contributions)).Values, path) ||
			slices.ContainsFunc(contribution.Output.Objects, func(object *manifest.Object) bool { return isAt(object.Ref, path) })
	}
	return slices.ContainsFunc(s.input.Inventory.InStage(stage), func(entry plan.Entry) bool { return isAt(entry.Ref, path) })
}

// isAt says whether an object is found at a path below values.
func isAt(ref kube.Ref, path []string) bool {
	return render.KindKey(ref.Kind) == path[0] && (len(path) == 1 || ref.Name == path[1])
}

func hasValue(values map[string]any, path []string) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(values, path...)
	return found
}

// explainFailure returns a render's problem, or the missing dependsOn that is its cause. That
// is found by rendering with the values of all earlier stages, and then without each in turn.
func (s *scheduler) explainFailure(ctx context.Context, stage *compiler.Stage, problem *diag.Diagnostic) *diag.Diagnostic {
	mayBeARead := slices.Contains([]diag.Code{diag.ExpanderFailed, diag.WhenFailed, diag.ExpanderWaiting}, problem.Code)
	readsValues := !stage.Description.ReadsKnown || len(stage.Description.Reads) > 0
	unrelated := s.unrelated(stage)
	if !mayBeARead || !readsValues || len(unrelated) == 0 {
		return problem
	}
	rendersWithout := func(omitted string) bool {
		visible := slices.DeleteFunc(s.program.StageNames()[:stage.Index], func(name string) bool { return name == omitted })
		_, failure := s.renderer.Render(ctx, render.Request{Stage: stage, Scope: scopeOf(visible, s.contributions), Purpose: render.ForLookAhead})
		return failure == nil
	}
	if !rendersWithout("") {
		return problem
	}
	for _, other := range unrelated {
		if !rendersWithout(other) {
			return missingDependsOn("a value", other)
		}
	}
	return problem
}

func missingDependsOn(read, stage string) *diag.Diagnostic {
	return diag.Terminal(diag.MissingDependsOn, v1alpha1.ReasonEvaluateFailed, compiler.MissingDependsOn(read, stage))
}

// checkValues refuses a key of values that an unrelated stage has given. The outputs, and any
// stage that depends on both, would see only one of the two.
func (s *scheduler) checkValues(stage *compiler.Stage, output *render.Output) *diag.Diagnostic {
	if len(output.Values) == 0 {
		return nil
	}
	return scopeOf(s.unrelated(stage), s.contributions).CheckValues(output.Values)
}
