package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/limits"
)

var errOutputsTooSlow = fmt.Errorf("the limit of %s for all outputs is exceeded", limits.RenderTime)

// evaluateOutputs gives each output its value. While a stage is not healthy, an output that
// may read a stage which has passed nothing on is left undecided, so that it does not flicker.
func (s *scheduler) evaluateOutputs(ctx context.Context) {
	s.result.Outputs = map[string]any{}
	if len(s.program.Outputs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limits.RenderTime, errOutputsTooSlow)
	defer cancel()
	input := s.renderer.Input(scopeOf(s.program.StageNames(), s.contributions))
	allHealthy := s.isLast(nil) && len(s.unsettled) == 0 && !s.awaitsHandOver

	room := plan.MaxOutputBytes
	for _, output := range s.program.Outputs {
		reads := output.Template.Reads()
		if !allHealthy && !s.hasAll(input, reads) {
			s.result.UndecidedOutputs = append(s.result.UndecidedOutputs, output.Name)
			continue
		}
		value, present, err := output.Evaluate(ctx, input)
		encoded, _ := json.Marshal(value) // decoded JSON always encodes
		room -= len(encoded)
		if room < 0 && err == nil {
			err = fmt.Errorf("the limit of %d KiB for all outputs is exceeded", plan.MaxOutputBytes>>10)
		}
		switch {
		case err != nil:
			s.result.Problems = append(s.result.Problems, s.outputProblem(output.Name, err, input))
			s.result.UndecidedOutputs = append(s.result.UndecidedOutputs, output.Name)
		case present && value != nil:
			s.result.Outputs[output.Name] = value
		case !present && !allHealthy && len(reads) > 0:
			s.result.UndecidedOutputs = append(s.result.UndecidedOutputs, output.Name)
		}
	}
}

func (s *scheduler) outputProblem(name string, err error, input expanders.Input) diag.Diagnostic {
	problem := diag.Diagnostic{Code: diag.OutputFailed, Reason: v1alpha1.ReasonEvaluateFailed, Path: outputPath(name), Cause: err}
	if missing, ok := errors.AsType[*expr.MissingError](err); ok {
		problem.Code = diag.OutputWaiting
		problem.Severity = diag.Waiting
		problem.Reason = v1alpha1.ReasonEvaluateWait
		problem.Message = fmt.Sprintf("output %q: waiting for %s", name, missing.Path)
	} else {
		problem.Message = fmt.Sprintf("output %q: %s", name, s.renderer.Redact(err.Error(), input))
	}
	return problem
}

func outputPath(name string) fieldpath.Path { return fieldpath.Path{}.Key("outputs").Key(name) }

// hasAll says whether the stages have passed on all that the paths read.
func (s *scheduler) hasAll(input expanders.Input, paths [][]string) bool {
	root := map[string]any{"values": input.Values, "stages": input.Stages}
	for _, path := range paths {
		if len(path) < 2 {
			return false
		}
		if _, found, _ := unstructured.NestedFieldNoCopy(root, path[:2]...); !found {
			return false
		}
		// A stage that has passed nothing on may have more objects of the same kind.
		missing := s.input.Inventory.Entries(func(entry plan.Entry) bool {
			_, passedOn := s.contributions[entry.Stage]
			return !passedOn && path[0] == "values" && render.KindKey(entry.Kind) == path[1] && (len(path) == 2 || entry.Name == path[2])
		})
		if len(missing) > 0 {
			return false
		}
	}
	return true
}

// checkOutputs drops each output for which the API server would refuse the facade's whole
// status. It judges the redacted values, since those are what is written.
func (s *scheduler) checkOutputs() {
	if s.input.CheckOutput == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(s.result.Outputs)) {
		if err := s.input.CheckOutput(name, s.result.Outputs[name]); err != nil {
			delete(s.result.Outputs, name)
			problem := diag.Terminal(diag.OutputInvalid, v1alpha1.ReasonEvaluateFailed, fmt.Errorf("output %q does not fit the schema: %w", name, err))
			problem.Path = outputPath(name)
			s.result.Problems = append(s.result.Problems, *problem)
		}
	}
}
