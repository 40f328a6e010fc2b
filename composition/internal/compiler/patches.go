package compiler

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/patch"
	"github.com/segue-project/segue/internal/expr"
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

func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}
