package compiler

import (
	"context"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/patch"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/parsedtext"
)

// Wanted says whether the stage's condition holds.
func (s *Stage) Wanted(ctx context.Context, input expanders.Input) (bool, error) {
	if s.When == nil {
		return true, nil
	}
	input, err := s.variables.evaluate(ctx, input, s.When.Paths())
	if err != nil {
		return false, err
	}
	return s.When.Eval(ctx, expr.StageVars(s.variables.resource, input))
}

// WithVariables returns the input as the stage's program and patches see it.
func (s *Stage) WithVariables(ctx context.Context, input expanders.Input) (expanders.Input, error) {
	if len(s.variables.all) == 0 {
		return input, nil // this spares the analysis of the paths
	}
	return s.variables.evaluate(ctx, input, s.renderPaths())
}

// Evaluate runs the stage's expander, and applies its patches. It does not look at the condition.
func (s *Stage) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	input, err := s.WithVariables(ctx, input)
	if err != nil {
		return expanders.Result{}, err
	}
	result, err := s.Program.Evaluate(ctx, input)
	if err != nil || result.Wait != "" || len(s.patches) == 0 {
		return result, err
	}
	// The injection check has to see the text as the template has printed it.
	parsedtext.Record(ctx, "---\n"+string(result.Manifests))
	patches := make([]v1alpha1.Patch, len(s.patches))
	for i, compiled := range s.patches {
		patches[i], err = compiled.evaluate(ctx, i, expr.StageVars(s.variables.resource, input))
		if err != nil {
			return result, err
		}
	}
	result.Manifests, err = patch.Apply(result.Manifests, patches)
	return result, err
}
