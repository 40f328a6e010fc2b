package cases

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/internal/expr"
)

// checkAssertions returns a message for each assertion that does not hold.
func checkAssertions(ctx context.Context, assertions []files.Value, rendering *offline.Rendering) (failures []string) {
	variables := variablesOf(rendering)
	env, err := expr.NewEnv(slices.Sorted(maps.Keys(variables))...)
	if err != nil {
		return []string{err.Error()}
	}
	for _, assertion := range assertions {
		text, _ := assertion.Data.(string)
		holds := false
		condition, err := env.Condition(text)
		if err == nil {
			holds, err = condition.Eval(ctx, variables)
		}
		problem := diag.Diagnostic{Code: diag.TestFailed, Position: assertion.Source.Place()}
		switch {
		case err != nil:
			problem.Message = err.Error()
		case !holds:
			problem.Message = "the assertion is false" + leftSide(ctx, env, text, variables)
		default:
			continue
		}
		failures = append(failures, offline.Format(problem))
	}
	return failures
}

// leftSide returns a clause that gives the value on the left of a simple comparison.
func leftSide(ctx context.Context, env *expr.Env, assertion string, variables map[string]any) string {
	const longest = 400
	// An == within a macro, as in filter(o, o.kind == "Job"), leaves a side that does not compile.
	for end := len(assertion); end > 0; {
		end = strings.LastIndex(assertion[:end], "==")
		if end < 0 {
			break
		}
		side := strings.TrimSpace(assertion[:end])
		left, err := env.Expression(side)
		if err != nil {
			continue
		}
		if value, _, err := left.Eval(ctx, variables); err == nil && !strings.Contains(side, "&&") && !strings.Contains(side, "||") {
			encoded, _ := json.Marshal(value) // decoded JSON always encodes
			return fmt.Sprintf(": the left side is %s", diag.Shorten(string(encoded), longest))
		}
	}
	return ""
}

// variablesOf returns the variables of an assertion. facade, stages and values mean what
// they do in a stage, but hold the objects as rendered and not as applied.
func variablesOf(rendering *offline.Rendering) map[string]any {
	stages, values := map[string]any{}, map[string]any{}
	for _, stage := range rendering.Stages {
		stages[stage.Name] = list(stage.Objects)
		maps.Copy(values, stage.Values)
	}
	for _, object := range rendering.Objects() {
		named := unstructured.Unstructured{Object: object}
		kind := strings.ToLower(named.GetKind())
		earlier, _ := values[kind].(map[string]any)
		byName := map[string]any{named.GetName(): object}
		maps.Copy(byName, earlier) // the first keeps a name
		values[kind] = byName
	}
	return map[string]any{
		"facade": rendering.Facade.Object, "objects": list(rendering.Objects()), "stages": stages, "values": values,
		"outputs": rendering.Outputs, "unready": list(rendering.Unready),
	}
}

func list[T any](items []T) []any {
	all := make([]any, len(items))
	for i, item := range items {
		all[i] = item
	}
	return all
}
