package health

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/limits"
)

// Rules are a Composition's compiled readiness rules. They are safe for concurrent use.
type Rules struct {
	rules []rule
}

// rule has readyIf, failedIf or both. The zero rule decides nothing.
type rule struct {
	v1alpha1.ReadinessRule

	readyIf, failedIf *condition
}

// condition is CEL over one object.
type condition struct {
	// field says where the expression was written, for messages.
	field, text string
	compiled    *expr.Condition
}

var ruleEnv = sync.OnceValues(func() (*expr.Env, error) { return expr.NewEnv("self", "metadata", "spec", "status") })

func newCondition(field, text string) (*condition, error) {
	env, err := ruleEnv()
	if err != nil {
		return nil, err
	}
	compiled, err := env.Condition(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return &condition{field: field, text: text, compiled: compiled}, nil
}

// Compile checks readiness rules and prepares them for evaluation.
func Compile(rules []v1alpha1.ReadinessRule) (_ *Rules, err error) {
	compiled := &Rules{}
	for i, spec := range rules {
		path := fieldpath.Path{}.Key("readiness").Index(i)
		if spec.Kind == "" {
			return nil, diag.InField(path.Key("kind"), fmt.Errorf("readiness[%d].kind: name the kind that the rule is for", i))
		}
		r := rule{ReadinessRule: spec}
		if spec.ReadyIf != "" || spec.FailedIf == "" {
			r.readyIf, err = newCondition(fmt.Sprintf("readiness[%d].readyIf", i), spec.ReadyIf)
			if err != nil {
				return nil, diag.InField(path.Key("readyIf"), err)
			}
		}
		if spec.FailedIf != "" {
			r.failedIf, err = newCondition(fmt.Sprintf("readiness[%d].failedIf", i), spec.FailedIf)
			if err != nil {
				return nil, diag.InField(path.Key("failedIf"), err)
			}
		}
		compiled.rules = append(compiled.rules, r)
	}
	return compiled, nil
}

// ownRules caches compiled ready-if annotations, since many facades render the same one.
var ownRules = lru.New(256)

func ownRule(text string) (*condition, error) {
	if cached, ok := ownRules.Get(text); ok {
		return cached.(*condition), nil
	}
	compiled, err := newCondition("the annotation "+v1alpha1.AnnotationReadyIf, text)
	if err == nil {
		ownRules.Add(text, compiled)
	}
	return compiled, err
}

// CheckReadyIf returns an error if the value of a ready-if annotation does not compile.
func CheckReadyIf(text string) error {
	_, err := ownRule(text)
	return err
}

// match returns the first rule for an object, or the zero rule.
func (r *Rules) match(object *unstructured.Unstructured) rule {
	if r == nil {
		return rule{}
	}
	gvk := object.GroupVersionKind()
	for _, rule := range r.rules {
		if rule.Group == gvk.Group && rule.Kind == gvk.Kind &&
			(rule.Version == "" || rule.Version == gvk.Version) &&
			(rule.Name == "" || rule.Name == object.GetName()) &&
			(rule.Namespace == "" || rule.Namespace == object.GetNamespace()) {
			return rule
		}
	}
	return rule{}
}

// checkFailed evaluates the rule's failedIf. decided is true if that holds or cannot be
// evaluated. A field that is not set yet does not count as a failure.
func (r rule) checkFailed(ctx context.Context, object *unstructured.Unstructured) (verdict Verdict, decided bool) {
	if r.failedIf == nil {
		return Verdict{}, false
	}
	holds, err := r.failedIf.eval(ctx, object)
	_, missing := errors.AsType[*expr.MissingError](err)
	if err != nil && !missing {
		return r.failedIf.unusable(ctx, err), true
	}
	return failed("failed, since " + expr.Abridge(r.failedIf.text)), holds
}

func (c *condition) checkReady(ctx context.Context, object *unstructured.Unstructured) Verdict {
	ready, err := c.eval(ctx, object)
	missing, isMissing := errors.AsType[*expr.MissingError](err)
	switch {
	case isMissing:
		return waiting("waiting for " + missing.Path + " to be set")
	case err != nil:
		return c.unusable(ctx, err)
	case !ready:
		return waiting("waiting until " + expr.Abridge(c.text))
	default:
		return Verdict{State: Ready}
	}
}

func (c *condition) unusable(ctx context.Context, err error) Verdict {
	if ctx.Err() != nil { // The evaluation was cancelled, which says nothing about the object or the rule.
		return waiting("waiting for its readiness to be checked")
	}
	return failed(c.field+" cannot be evaluated", err.Error())
}

func (c *condition) eval(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	vars := map[string]any{"self": object.Object}
	for _, name := range []string{"metadata", "spec", "status"} {
		// An empty map lets has(status.x) work before there is a status.
		vars[name] = object.Object[name]
		if vars[name] == nil {
			vars[name] = map[string]any{}
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limits.RenderTime, errTooSlow)
	defer cancel()
	return c.compiled.Eval(ctx, vars)
}

var errTooSlow = fmt.Errorf("it ran past the limit of %s", limits.RenderTime)
