package compiler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/patch"
	"github.com/segue-project/segue/internal/expr"
)

// compiledPatch is a patch whose expressions have yet to be evaluated.
type compiledPatch struct {
	*expr.Template

	// hasName says that the target has a name as it is written.
	hasName bool
}

// evaluate never turns a patch for a name into one for every object of a kind.
func (c compiledPatch) evaluate(ctx context.Context, index int, variables map[string]any) (v1alpha1.Patch, error) {
	var evaluated v1alpha1.Patch
	value, _, err := c.Eval(ctx, variables)
	switch {
	case err != nil:
		return evaluated, fmt.Errorf("patches[%d].%w", index, err)
	case convert(value, &evaluated) != nil:
		return evaluated, fmt.Errorf("patches[%d]: an expression in its target or in a path gives no string", index)
	case !c.hasName || evaluated.Target.Name != "":
		return evaluated, nil
	case evaluated.Optional:
		return v1alpha1.Patch{Optional: true}, nil // it does nothing
	default:
		return evaluated, fmt.Errorf("patches[%d] matches nothing, since target.name is empty: give the name a default, or set optional", index)
	}
}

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
	s.patches = append(s.patches, compiledPatch{Template: template, hasName: declared.Target.Name != ""})
	s.Description.Reads = slices.Concat(s.Description.Reads, template.Reads())
	s.Description.Repeatable = s.Description.Repeatable && template.Repeatable()
	return firstMismatch(slices.Concat(template.Mismatches(scope), template.Mismatches(expr.UnknownVariables())))
}

func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}
