package health

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/limits"
)

// Rules are a Composition's compiled readiness rules. They are safe for concurrent use.
type Rules struct {
	rules []rule
}

type rule struct {
	v1alpha1.ReadinessRule
	// field is where readyIf stands in the Composition's spec.
	field   string
	readyIf *expr.Condition
}

// Compile checks readiness rules and prepares them for evaluation.
func Compile(rules []v1alpha1.ReadinessRule) (*Rules, error) {
	env, err := expr.NewEnv("self", "metadata", "spec", "status")
	if err != nil {
		return nil, err
	}
	compiled := &Rules{}
	for i, spec := range rules {
		if spec.Kind == "" {
			return nil, fmt.Errorf("readiness[%d].kind: name the kind that the rule is for", i)
		}
		field := fmt.Sprintf("readiness[%d].readyIf", i)
		readyIf, err := env.Condition(spec.ReadyIf)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		compiled.rules = append(compiled.rules, rule{ReadinessRule: spec, field: field, readyIf: readyIf})
	}
	return compiled, nil
}

// Matches says whether a rule decides on an object.
func (r *Rules) Matches(object *unstructured.Unstructured) bool { return r.match(object) != nil }

// match returns the first rule for an object, or nil.
func (r *Rules) match(object *unstructured.Unstructured) *rule {
	if r == nil {
		return nil
	}
	gvk := object.GroupVersionKind()
	for i := range r.rules {
		rule := &r.rules[i]
		if rule.Group == gvk.Group && rule.Kind == gvk.Kind &&
			(rule.Version == "" || rule.Version == gvk.Version) &&
			(rule.Name == "" || rule.Name == object.GetName()) &&
			(rule.Namespace == "" || rule.Namespace == object.GetNamespace()) {
			return rule
		}
	}
	return nil
}

func (r *rule) check(ctx context.Context, object *unstructured.Unstructured) Verdict {
	vars := map[string]any{"self": object.Object}
	for _, name := range []string{"metadata", "spec", "status"} {
		// An empty map lets has(status.x) work before there is a status.
		if vars[name] = object.Object[name]; vars[name] == nil {
			vars[name] = map[string]any{}
		}
	}
	limited, cancel := context.WithTimeoutCause(ctx, limits.RenderTime, errTooSlow)
	defer cancel()
	ready, err := r.readyIf.Eval(limited, vars)
	if missing, ok := errors.AsType[*expr.MissingError](err); ok {
		return waiting("waiting for " + missing.Path + " to be set")
	}
	switch {
	case err != nil && ctx.Err() != nil: // Not the object's fault, nor the rule's.
		return waiting("waiting for its readiness to be checked")
	case err != nil:
		return failed(r.field+" cannot be evaluated", err.Error())
	case !ready:
		return waiting("waiting until " + expr.Abridge(r.ReadyIf))
	default:
		return Verdict{State: Ready}
	}
}

var errTooSlow = fmt.Errorf("it ran past the limit of %s", limits.RenderTime)
