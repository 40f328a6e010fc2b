package compiler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
)

// reservedOutputs are the fields of a facade's status that Segue fills itself.
var reservedOutputs = []string{"composition", "conditions", "observedGeneration"}

// Output is a field of the facade's status that the Composition computes.
type Output struct {
	Name     string
	Template *expr.Template

	variables variables
}

// Evaluate returns the output's value. present is false for an absent optional.
func (o Output) Evaluate(ctx context.Context, input expanders.Input) (value any, present bool, err error) {
	input, err = o.variables.evaluate(ctx, input, o.Template.Paths())
	if err != nil {
		return nil, false, err
	}
	return o.Template.Eval(ctx, expr.StageVars(o.variables.resource, input))
}

func compileOutputs(env *expr.Env, scope expr.Scope, variables variables, declared map[string]apiextensionsv1.JSON) (outputs []Output, problems diag.List) {
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		template, err := compileOutput(env, name, declared[name].Raw)
		if err == nil {
			err = firstMismatch(template.Mismatches(scope))
		}
		if err != nil {
			problems = append(problems, invalid(diag.OutputFailed, specField("outputs").Key(name), fmt.Errorf("outputs.%s: %w", name, err)))
		}
		outputs = append(outputs, Output{name, template, variables})
	}
	return outputs, problems
}

func compileOutput(env *expr.Env, name string, raw []byte) (*expr.Template, error) {
	if slices.Contains(reservedOutputs, name) {
		return nil, errors.New("this field of the status is Segue's own: choose another name")
	}
	var value any
	if len(raw) > 0 {
		if err := json.Unmarshal(raw, &value); err != nil {
			return nil, err
		}
	}
	return env.Template(value)
}
