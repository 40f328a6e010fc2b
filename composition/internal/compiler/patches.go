package compiler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/patch"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/parsedtext"
)

// compilePatch adds one patch to the stage.
func (s *Stage) compilePatch(env *expr.Env, scope expr.Scope, declared v1alpha1.Patch) error {
	if err := patch.Check(declared); err != nil {
		return err
	}
	if s.Description.ValuesOnly {
		return errors.New("this stage renders no objects: remove its patches")
	}
	var value any
	if err := convert(declared, &value); err != nil {
		return err
	}
	template, err := env.Template(value)
	if err != nil {
		return err
	}
	s.patches = append(s.patches, template)
	s.Description.Reads = slices.Concat(s.Description.Reads, template.Reads())
	s.Description.Repeatable = s.Description.Repeatable && template.Repeatable()
	return firstMismatch(slices.Concat(template.Mismatches(scope), template.Mismatches(expr.UnknownVariables())))
}

// Evaluate runs the stage's expander, and applies its patches. It does not look at the condition.
func (s *Stage) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	result, err := s.Program.Evaluate(ctx, input)
	if err != nil || result.Wait != "" || len(s.patches) == 0 {
		return result, err
	}
	// The injection check has to see the text as the template has printed it.
	parsedtext.Record(ctx, "---\n"+string(result.Manifests))
	patches := make([]v1alpha1.Patch, len(s.patches))
	for i, template := range s.patches {
		value, _, err := template.Eval(ctx, expr.StageVars(s.resource, input))
		if err != nil {
			return result, fmt.Errorf("patches[%d].%w", i, err)
		}
		if convert(value, &patches[i]) != nil {
			return result, fmt.Errorf("patches[%d]: an expression in its target or in a path gives no string", i)
		}
	}
	result.Manifests, err = patch.Apply(result.Manifests, patches)
	return result, err
}

func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}
