package compiler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision/rollout"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/helmrelease"
	"github.com/segue-project/segue/internal/limits"
)

// Compile checks all of a definition. It returns a Program only if there is no error.
func Compile(ctx context.Context, definition *Definition) (*Program, Validation) {
	spec := definition.Spec
	env, err := expr.StageEnv(definition.API.Resource, variableNames(spec.Variables)...)
	if err != nil {
		return nil, Validation{Diagnostics: diag.List{invalid(diag.InvalidSchema, nil, err)}}
	}
	if len(spec.Expanders) == 0 || len(definition.declared) > limits.Stages {
		err := fmt.Errorf("there are %d stages: the least is 1, and the limit is %d stages", len(definition.declared), limits.Stages)
		return nil, Validation{Diagnostics: diag.List{invalid(diag.LimitExceeded, specField("expanders"), err)}}
	}
	scope, err := expr.StageScope(definition.API.Resource, definition.API.Schema, variableNames(spec.Variables)...)
	if err != nil {
		return nil, Validation{Diagnostics: diag.List{invalid(diag.InvalidSchema, nil, err)}}
	}

	program := &Program{Resource: definition.API.Resource, NamespaceMode: spec.NamespaceMode}
	result := Validation{Stages: map[string]v1alpha1.StageValidation{}}
	if definition.API.ClusterScoped {
		program.NamespaceMode = v1alpha1.NamespaceModeExplicit
		result.Diagnostics = checkClusterScoped(spec)
	}
	variables, found := compileVariables(env, scope, definition.API.Resource, spec.Variables)
	result.Diagnostics = append(result.Diagnostics, found...)
	for i, declared := range definition.declared {
		stage, found := compileStage(ctx, env, scope, definition, i)
		if stage != nil {
			stage.variables = variables
			found = stage.schedule(definition.declared, program, found)
		}
		result.addStage(declared.Name, found)
		switch {
		case found.Failed():
		case stage.OnDelete:
			program.OnDelete = append(program.OnDelete, stage)
		default:
			program.Stages = append(program.Stages, stage)
		}
	}
	result.Diagnostics = append(result.Diagnostics, checkDeletion(definition, scope)...)
	program.Readiness, err = health.Compile(spec.Readiness)
	if err != nil {
		result.Diagnostics = append(result.Diagnostics, invalid(diag.InvalidReadinessRule, diag.PathOf(err), err))
	}
	if spec.Rollout != nil {
		if _, err := rollout.Compile(*spec.Rollout); err != nil {
			result.Diagnostics = append(result.Diagnostics, invalid(diag.InvalidRollout, diag.PathOf(err), err))
		}
	}
	outputs, found := compileOutputs(env, scope, variables, spec.Outputs)
	program.Outputs = outputs
	result.Diagnostics = append(result.Diagnostics, found...)

	if result.Diagnostics.Failed() {
		return nil, result
	}
	return program, result
}

// checkClusterScoped lists the fields that ask for the namespace of a facade that has none.
func checkClusterScoped(spec v1alpha1.CompositionSpec) diag.List {
	var problems diag.List
	if spec.NamespaceMode == v1alpha1.NamespaceModeInherit {
		err := errors.New("namespaceMode: a cluster-scoped facade has no namespace to inherit: write explicit, or leave it out")
		problems = append(problems, invalid(diag.NoNamespace, specField("namespaceMode"), err))
	}
	if spec.ServiceAccount != nil && spec.ServiceAccount.Namespace == "" {
		err := errors.New("serviceAccount.namespace: a cluster-scoped facade has no namespace: name the account's")
		problems = append(problems, invalid(diag.NoNamespace, specField("serviceAccount").Key("namespace"), err))
	}
	return problems
}

// compileStage compiles the stage at an index. The list has its first error, or else each
// place where it does not fit the facade's schema.
func compileStage(ctx context.Context, env *expr.Env, scope expr.Scope, definition *Definition, index int) (*Stage, diag.List) {
	declared := definition.declared[index]
	resolved := definition.stages[index]
	path := StagePath(definition.Spec.Content, index)
	fail := func(code diag.Code, path fieldpath.Path, err error) (*Stage, diag.List) {
		return nil, diag.List{invalid(code, path, err)}
	}

	if err := checkName(definition, index); err != nil {
		return fail(diag.InvalidStageName, path, err)
	}
	if resolved.err != nil {
		return fail(diag.UnresolvedStage, slices.Concat(path, diag.PathOf(resolved.err)), resolved.err)
	}
	stage := &Stage{
		Name: declared.Name, Index: index, Path: path, OnDelete: index >= len(definition.Spec.Expanders), Type: cmp.Or(declared.Type, defaultType),
		Source: resolved.source, Remote: resolved.expander.Remote, TrustInput: declared.TrustInput, Strict: declared.Strict,
	}
	if err := stage.compileProgram(ctx, resolved); IsTemporary(err) {
		return fail(diag.ExpanderUnavailable, path, err)
	} else if err != nil {
		return fail(diag.ExpanderFailed, path, err)
	}
	if err := stage.compileWhen(env, scope, declared.When); err != nil {
		return fail(diag.WhenFailed, path.Key("when"), fmt.Errorf("when: %w", err))
	}
	for i, declared := range ptr.Deref(declared.Patches, nil) {
		if err := stage.compilePatch(env, scope, declared); err != nil {
			return fail(diag.InvalidPatch, path.Key("patches").Index(i), fmt.Errorf("patches[%d]: %w", i, err))
		}
	}
	stage.renderPaths = sync.OnceValue(stage.listRenderPaths)
	if stage.OnDelete && stage.Chart != nil && stage.Chart.RunsHooks {
		return fail(diag.InvalidOnDelete, path, errors.New("an onDelete stage cannot run a chart's hooks: set hooks to Flatten or Skip"))
	}

	var mismatches diag.List
	for _, mismatch := range stage.Description.Mismatches {
		problem := invalid(diag.SchemaMismatch, path, stage.Locate(&mismatch))
		// Compositions written for KCC Compositions print fields that their CRDs do not have.
		if definition.Spec.InputAPIGroup != "" && !declared.Strict {
			problem.Severity = diag.Warning
			problem.Reason = v1alpha1.ReasonValidationWarning
		}
		mismatches = append(mismatches, problem)
	}
	return stage, mismatches
}

// checkName checks that the name of the stage at an index is its own, and can be a label's value.
func checkName(definition *Definition, index int) error {
	stages, content := definition.declared, definition.Spec.Content
	name := stages[index].Name
	first := slices.IndexFunc(stages, func(stage v1alpha1.Stage) bool { return stage.Name == name })
	switch {
	case first < index:
		return fmt.Errorf("%s has the same name as %s: give each stage its own", StagePath(content, index), StagePath(content, first))
	case name == "" || len(validation.IsValidLabelValue(name)) > 0:
		return errors.New("the name must be 1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end")
	}
	return nil
}

// compileProgram has the expander compile the stage's configuration.
func (s *Stage) compileProgram(ctx context.Context, resolved resolvedStage) (err error) {
	defer RecoverAs(&err)
	s.Program, err = resolved.expander.Compile(ctx, resolved.config)
	if err != nil {
		return s.Locate(err)
	}
	if describer, ok := s.Program.(expanders.Describer); ok {
		s.Description = describer.Describe()
	}
	s.Chart = helmrelease.ChartOf(s.Program)
	return nil
}

// compileWhen compiles the stage's condition, if it has one.
func (s *Stage) compileWhen(env *expr.Env, scope expr.Scope, text string) (err error) {
	defer RecoverAs(&err)
	if strings.TrimSpace(text) == "" {
		return nil
	}
	s.When, err = env.Condition(text)
	if err != nil {
		return err
	}
	s.Description.Reads = slices.Concat(s.Description.Reads, s.When.Reads())
	return firstMismatch(s.When.Mismatches(scope))
}

func firstMismatch(mismatches []*expr.Error) error {
	if len(mismatches) == 0 {
		return nil
	}
	return mismatches[0]
}

// IsTemporary says whether an expander's error may go away by itself.
func IsTemporary(err error) bool {
	fromExpander, ok := errors.AsType[*expanders.Error](err)
	return ok && fromExpander.Temporary || errors.Is(err, limits.ErrBusy) || errors.Is(err, kube.ErrStale)
}

// RecoverAs turns an expander's panic into an error, so that it fails one object
// and not the controller.
func RecoverAs(err *error) {
	cause := recover()
	if cause != nil {
		*err = fmt.Errorf("the expander crashed: %v", cause)
	}
}
