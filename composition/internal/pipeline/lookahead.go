package pipeline

import (
	"context"
	"maps"
	"slices"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/render"
)

// lookAhead finds out whether an object has moved to a stage that has not run yet. It renders
// those stages, applies nothing, and returns the objects that they claim.
//
// The claims are certain if the real renders will claim the same. That holds while no stage
// reads a value that may still change. A value is final if it comes from an object that is
// already as rendered, and healthy.
func (s *scheduler) lookAhead(ctx context.Context, stages []*compiler.Stage) (claimed map[kube.Ref]bool, certain bool) {
	claimed = map[kube.Ref]bool{}
	contributions := maps.Clone(s.contributions)
	// changing holds, for each stage, the paths of the values that it may still change.
	changing := map[string][][]string{}

	for _, stage := range stages {
		request := render.Request{Stage: stage, Scope: scopeOf(stage.Ancestors, contributions), Purpose: render.ForLookAhead}
		if s.checkReads(request, contributions) != nil {
			return nil, false
		}
		output, problem := s.renderer.Render(ctx, request)
		readsChanging := mayRead(stage, changing)

		waits := problem != nil && problem.Severity == diag.Waiting
		if stage.Description.ValuesOnly && (waits || problem == nil && readsChanging) {
			// A getter claims nothing, but there is no telling which values it will give.
			delete(contributions, stage.Name)
			changing[stage.Name] = [][]string{{"values"}, {"stages", stage.Name}}
			continue
		}
		if readsChanging || problem != nil || len(output.Unmapped) > 0 || s.validate(ctx, request, output) != nil {
			return nil, false
		}

		var paths [][]string
		if len(changing) > 0 {
			// A getter may have read an object that another stage is about to change.
			for key := range output.Values {
				paths = append(paths, []string{"values", key})
			}
		}
		for _, object := range output.WithHooks() {
			claimed[object.Ref] = true
		}
		final := make([]*kube.Object, len(output.Objects))
		for i, object := range output.Objects {
			live := s.target.Current(ctx, stage.Name, object)
			if live == nil && s.input.Family != nil && s.target.IsFacade(object.Kind) {
				return nil, false // there is no telling what that facade will render
			}
			if live != nil && s.health(ctx, object, live).State == health.Ready {
				final[i] = live
			} else {
				paths = append(paths, pathsOf(stage.Name, object)...)
			}
		}
		contributions[stage.Name] = render.Contribution{Stage: stage.Name, Output: output, Live: final}
		if len(paths) > 0 {
			changing[stage.Name] = paths
		}
	}
	return claimed, true
}

// pathsOf returns the paths at which a stage's descendants find one of its objects.
func pathsOf(stage string, object *manifest.Object) [][]string {
	return [][]string{{"values", render.KindKey(object.Ref.Kind), object.Name}, {"stages", stage}}
}

// mayRead says whether a stage may read one of the paths that are listed for its ancestors.
func mayRead(stage *compiler.Stage, paths map[string][][]string) bool {
	return slices.ContainsFunc(stage.Ancestors, func(ancestor string) bool {
		if !stage.Description.ReadsKnown {
			return len(paths[ancestor]) > 0
		}
		return overlap(stage.Description.Reads, paths[ancestor])
	})
}

// overlap says whether one of the paths lies within one of the others, or holds it.
func overlap(paths, others [][]string) bool {
	return slices.ContainsFunc(paths, func(a []string) bool {
		return slices.ContainsFunc(others, func(b []string) bool {
			n := min(len(a), len(b))
			return slices.Equal(a[:n], b[:n])
		})
	})
}
