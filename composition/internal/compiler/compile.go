package compiler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision/rollout"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/limits"
)

// Validation is what Compile found.
type Validation struct {
	// Stages holds the result for each stage, by name.
	Stages map[string]v1alpha1.StageValidation
	// Errors lists all that is wrong, in the order of the spec.
	Errors []string
	// Warnings lists what looks wrong and does not stop the Composition.
	Warnings []string
	// Findings tells again, one by one, what Faults and Warnings say of stages.
	Findings []Finding
	// Retry says that a stage could not be checked, and may pass another time.
	Retry bool
}

// Compile checks all of a definition. It returns a Program only if nothing is wrong.
func Compile(ctx context.Context, definition *Definition) (*Program, Validation) {
	spec := definition.Spec
	program := &Program{Resource: definition.API.Resource, NamespaceMode: spec.NamespaceMode}
	result := Validation{Stages: map[string]v1alpha1.StageValidation{}}
	env, err := expr.StageEnv(definition.API.Resource)
	if err != nil {
		return nil, Validation{Errors: []string{err.Error()}}
	}
	if len(spec.Expanders) == 0 || len(spec.Expanders) > limits.Stages {
		return nil, Validation{Errors: []string{fmt.Sprintf("there are %d stages: the least is 1, and the limit is %d stages", len(spec.Expanders), limits.Stages)}}
	}
	if definition.API.ClusterScoped {
		program.NamespaceMode, result.Errors = v1alpha1.NamespaceModeExplicit, checkClusterScoped(spec)
	}
	scope, err := expr.StageScope(definition.API.Resource, definition.API.Schema)
	if err != nil {
		return nil, Validation{Errors: []string{err.Error()}}
	}

	for i, declared := range spec.Expanders {
		compiled, err := compileStage(ctx, env, scope, declared, definition.stages[i])
		if first := slices.IndexFunc(spec.Expanders, func(s v1alpha1.Stage) bool { return s.Name == declared.Name }); first < i {
			err = fmt.Errorf("expanders[%d] has the same name as expanders[%d]: give each stage its own", i, first)
		}
		// Compositions written for KCC Compositions print fields that their CRDs lack.
		lenient := spec.InputAPIGroup != "" && !declared.Strict
		result.note(i, compiled, err, lenient)
		if !result.judge(declared.Name, compiled, err, lenient) {
			continue
		}
		compiled.Index = i
		compiled.Ancestors = program.StageNames()
		program.Stages = append(program.Stages, compiled)
	}
	if program.Readiness, err = health.Compile(spec.Readiness); err != nil {
		result.Errors = append(result.Errors, err.Error())
	}
	if spec.Rollout != nil {
		if _, err := rollout.Compile(*spec.Rollout); err != nil {
			result.Errors = append(result.Errors, err.Error())
		}
	}
	var faults []string
	program.Outputs, faults = compileOutputs(env, scope, spec.Outputs)
	if result.Errors = append(result.Errors, faults...); len(result.Errors) > 0 {
		return nil, result
	}
	return program, result
}

// checkClusterScoped lists what asks for the namespace of a facade that has none.
func checkClusterScoped(spec v1alpha1.CompositionSpec) (faults []string) {
	if spec.NamespaceMode == v1alpha1.NamespaceModeInherit {
		faults = append(faults, "namespaceMode: a cluster-scoped facade has no namespace to inherit: write explicit, or leave it out")
	}
	if spec.ServiceAccount != nil && spec.ServiceAccount.Namespace == "" {
		faults = append(faults, "serviceAccount.namespace: a cluster-scoped facade has no namespace: name the account's")
	}
	return faults
}

func firstMismatch(mismatches []*expr.Error) error {
	if len(mismatches) == 0 {
		return nil
	}
	return mismatches[0]
}

// judge notes the result of compiling a stage, and says whether the stage is usable.
func (v *Validation) judge(name string, compiled *Stage, err error, lenient bool) bool {
	status := v1alpha1.StageValidation{ValidationStatus: v1alpha1.ValidationSuccess, Reason: "ValidationPassed"}
	if err == nil {
		if err = compiled.mismatches(); err != nil && lenient {
			v.Warnings = append(v.Warnings, fmt.Sprintf("stage %q: %v", name, err))
			status.Reason, status.Message, err = v1alpha1.ReasonValidationWarning, err.Error(), nil
		}
	}
	if err != nil {
		v.Errors = append(v.Errors, fmt.Sprintf("stage %q: %v", name, err))
		status = v1alpha1.StageValidation{ValidationStatus: v1alpha1.ValidationFailed, Reason: v1alpha1.ReasonValidationFailed, Message: err.Error()}
		if IsTemporary(err) {
			status.ValidationStatus, v.Retry = v1alpha1.ValidationError, true
		}
	}
	v.Stages[name] = status
	return err == nil
}

// mismatches joins the places where a stage does not fit the facade's schema.
func (s *Stage) mismatches() error {
	if len(s.Description.Mismatches) == 0 {
		return nil
	}
	messages := make([]string, len(s.Description.Mismatches))
	for i := range s.Description.Mismatches {
		messages[i] = s.Description.Mismatches[i].Error()
	}
	return s.Locate(errors.New(strings.Join(messages, "; ")))
}

// IsTemporary says whether an expander's error may pass by itself.
func IsTemporary(err error) bool {
	fault, ok := errors.AsType[*expanders.Error](err)
	return ok && fault.Temporary || errors.Is(err, limits.ErrBusy) || errors.Is(err, kube.ErrStale)
}

func compileStage(ctx context.Context, env *expr.Env, scope expr.Scope, declared v1alpha1.Stage, resolved resolvedStage) (compiled *Stage, err error) {
	defer RecoverAs(&err)
	if declared.Name == "" || len(validation.IsValidLabelValue(declared.Name)) > 0 {
		return nil, errors.New("the name must be 1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end")
	}
	if resolved.err != nil {
		return nil, resolved.err
	}
	compiled = &Stage{Name: declared.Name, Type: cmp.Or(declared.Type, defaultType), Source: resolved.source, Remote: resolved.expander.Remote, TrustInput: declared.TrustInput}
	if compiled.Program, err = resolved.expander.Compile(ctx, resolved.config); err != nil {
		return nil, compiled.Locate(err)
	}
	if describer, ok := compiled.Program.(expanders.Describer); ok {
		compiled.Description = describer.Describe()
	}
	if strings.TrimSpace(declared.When) != "" {
		if compiled.When, err = env.Condition(declared.When); err == nil {
			err = firstMismatch(compiled.When.Mismatches(scope))
		}
		if err != nil {
			return nil, fmt.Errorf("when: %w", err)
		}
		compiled.Description.Reads = slices.Concat(compiled.Description.Reads, compiled.When.Reads())
	}
	return compiled, nil
}

// RecoverAs turns an expander's panic into an error, so that it fails one object
// and not the controller.
func RecoverAs(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the expander crashed: %v", cause)
	}
}

// Finding is one error or warning of a stage, for pointing into the author's file.
type Finding struct {
	// Stage is the index in the spec.
	Stage int
	// Err wraps an *expanders.Error if the position is known.
	Err     error
	Warning bool
}

// note adds a stage's error, or else each of its mismatches.
func (v *Validation) note(index int, compiled *Stage, err error, lenient bool) {
	if err != nil {
		v.Findings = append(v.Findings, Finding{Stage: index, Err: err})
		return
	}
	for _, mismatch := range compiled.Description.Mismatches {
		v.Findings = append(v.Findings, Finding{Stage: index, Err: compiled.Locate(&mismatch), Warning: lenient})
	}
}
