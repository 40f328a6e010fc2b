package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/limits"
)

// maxOutputBytes bounds the outputs together, which both the facade and its Plan store.
const maxOutputBytes = 128 << 10

// reservedOutputs are the fields of a facade's status that Segue fills itself.
var reservedOutputs = []string{"composition", "conditions", "observedGeneration"}

type output struct {
	name     string
	template *expr.Template
}

func compileOutputs(env *expr.Env, scope expr.Scope, declared map[string]apiextensionsv1.JSON) (outputs []output, faults []string) {
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		template, err := compileOutput(env, name, declared[name].Raw)
		if err == nil {
			err = firstMismatch(template.Mismatches(scope))
		}
		if err != nil {
			faults = append(faults, fmt.Sprintf("outputs.%s: %v", name, err))
		}
		outputs = append(outputs, output{name, template})
	}
	return outputs, faults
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

// evaluateOutputs gives each output its value. After a halt, one that may read a
// stage which was not reached is left undecided, so that it does not flicker.
func (p *pass) evaluateOutputs(ctx context.Context) *Halt {
	ctx, cancel := context.WithTimeout(ctx, limits.RenderTime)
	defer cancel()
	variables := expr.StageVars(p.resource, p.variables(p.scope))
	p.Outputs = map[string]any{}
	var halts []*Halt
	room := maxOutputBytes
	for _, output := range p.outputs {
		if p.Halt != nil && !p.decided(output.template.Reads()) {
			p.Undecided = append(p.Undecided, output.name)
			continue
		}
		value, present, err := output.template.Eval(ctx, variables)
		encoded, _ := json.Marshal(value) // decoded JSON always encodes
		if room -= len(encoded); room < 0 && err == nil {
			err = fmt.Errorf("the limit of %d KiB for all outputs is exceeded", maxOutputBytes>>10)
		}
		missing, isMissing := errors.AsType[*expr.MissingError](err)
		switch {
		case isMissing:
			halts = append(halts, waiting(v1alpha1.ReasonEvaluateWait, fmt.Sprintf("output %q: waiting for %s", output.name, missing.Path)))
		case err != nil:
			halts = append(halts, fault(v1alpha1.ReasonEvaluateFailed, fmt.Errorf("output %q: %w", output.name, p.redacted(err, p.variables(p.scope)))))
		case present && value != nil:
			p.Outputs[output.name] = value
		}
		if err != nil || !present && p.Halt != nil && len(output.template.Reads()) > 0 {
			p.Undecided = append(p.Undecided, output.name)
		}
	}
	return merge(halts)
}

// decided says whether the stages reached so far have given all that the paths read.
func (p *pass) decided(paths [][]string) bool {
	root := map[string]any{"values": p.scope.values, "stages": p.scope.stages}
	return !slices.ContainsFunc(paths, func(path []string) bool {
		if len(path) < 2 {
			return true
		}
		if _, found, _ := unstructured.NestedFieldNoCopy(root, path[:2]...); !found {
			return true
		}
		// A stage that was not reached may have more objects of the same kind.
		return path[0] == "values" && len(p.Inventory.Entries(func(entry plan.Entry) bool {
			_, reached := p.scope.stages[entry.Stage]
			return !reached && kindKey(entry.Kind) == path[1] && (len(path) == 2 || entry.Name == path[2])
		})) > 0
	})
}
