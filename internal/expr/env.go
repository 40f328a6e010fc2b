// Package expr compiles and evaluates CEL: conditions, expressions, and JSON
// values with ${...} in their strings.
//
// What is compiled is safe for concurrent use. An evaluation neither copies nor
// changes its variables, which are decoded JSON with integers as int64. It is
// repeatable: every map iterates in sorted order, no function reads a clock, and
// password() compiles only in an Env that asks for it. It is bounded by
// costBudget, limits.RenderBytes and its context. Every error is one line.
package expr

import (
	"fmt"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/apiserver/pkg/cel/library"

	"github.com/segue-project/segue/expanders"
)

// The variables of a stage.
const (
	facadeVar  = "facade"
	contextVar = "context"
	valuesVar  = "values"
	fetchedVar = "fetched"
	stagesVar  = "stages"
	// VariablesVar holds the Composition's variables, and exists only if it has some.
	VariablesVar = "variables"
)

// Env is the set of variables and functions that expressions may use.
type Env struct {
	cel       *cel.Env
	variables []string
	// lenient defers the error for an unknown variable until it is evaluated.
	lenient bool
	// passwords allows password().
	passwords bool
}

// baseEnv has every function and no variable. Unlike the API server's environment, it allows
// list and map literals of mixed types, which Kubernetes objects need.
var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.EagerlyValidateDeclarations(true),
		cel.DefaultUTCTimeZone(true),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableIdentifierEscapeSyntax(),
		cel.OptionalTypes(),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),

		library.Lists(library.ListsVersion(1)),
		library.Regex(),
		library.URLs(),
		library.Quantity(),
		library.IP(),
		library.CIDR(),
		library.Format(),
		library.SemverLib(library.SemverVersion(1)),

		ext.Strings(),
		ext.Lists(),
		ext.Sets(),
		ext.Math(),
		ext.Bindings(),
		ext.TwoVarComprehensions(),
		// The json.encode of later versions turns large integers into strings.
		ext.Encoders(ext.EncodersVersion(0)),
		jsonEncodeFunction(),
		marshalFunctions(),
		kroFunctions(),
		stableFunction(),
		passwordMacro(),
		passwordFunction(),
		cel.Variable(batchVar, cel.DynType),
	)
})

// NewEnv returns an Env with these variables, each of any type. Using another
// variable is a compile error.
func NewEnv(variables ...string) (*Env, error) {
	base, err := baseEnv()
	if err != nil {
		return nil, fmt.Errorf("loading the CEL libraries: %w", err)
	}
	return (&Env{cel: base}).With(variables...)
}

// stageEnvs maps a stageEnvKey to its *Env.
var stageEnvs sync.Map

type stageEnvKey struct {
	resource     string
	hasVariables bool
}

// StageEnv returns the Env of a stage whose facade has the plural resource, in a Composition
// that declares some variables. An unknown variable is an error only when it is evaluated.
func StageEnv(resource string, declared ...string) (*Env, error) {
	key := stageEnvKey{resource, len(declared) > 0}
	if env, found := stageEnvs.Load(key); found {
		return env.(*Env), nil
	}
	variables := []string{facadeVar, contextVar, valuesVar, fetchedVar, stagesVar}
	if resource != "" {
		variables = append(variables, resource)
	}
	if key.hasVariables {
		variables = append(variables, VariablesVar)
	}
	env, err := NewEnv(variables...)
	if err != nil {
		return nil, err
	}
	env.lenient = true
	stageEnvs.Store(key, env)
	return env, nil
}

// StageVars returns the variables that StageEnv declares, in a new map. What
// the input lacks is an empty map.
func StageVars(resource string, in expanders.Input) map[string]any {
	vars := make(map[string]any, 8)
	if resource != "" {
		vars[resource] = in.Facade
	}
	vars[facadeVar] = in.Facade
	vars[contextVar] = in.Context
	vars[valuesVar] = in.Values
	vars[fetchedVar] = in.Values
	vars[stagesVar] = in.Stages
	if in.Variables != nil {
		vars[VariablesVar] = in.Variables
	}
	return vars
}

// With returns an Env that also has these variables.
func (e *Env) With(variables ...string) (*Env, error) {
	extended := &Env{variables: slices.Clone(e.variables), lenient: e.lenient, passwords: e.passwords}
	var declarations []cel.EnvOption
	for _, name := range variables {
		if !slices.Contains(extended.variables, name) {
			extended.variables = append(extended.variables, name)
			declarations = append(declarations, cel.Variable(name, cel.DynType))
		}
	}
	var err error
	extended.cel, err = e.cel.Extend(declarations...)
	if err != nil {
		return nil, fmt.Errorf("declaring the CEL variables %q: %w", variables, err)
	}
	return extended, nil
}

// CheckNewVariable returns an error unless name can be given to a further
// variable without hiding anything.
func (e *Env) CheckNewVariable(name string) error {
	if slices.Contains(e.variables, name) {
		return fmt.Errorf("%q is already a variable; choose another name", name)
	}
	parsed, issues := e.cel.Parse(name)
	if issues.Err() != nil || name[0] == '.' || parsed.NativeRep().Expr().AsIdent() != name {
		return fmt.Errorf("%q cannot name a variable; use letters, digits and _, and no reserved word of CEL", name)
	}
	if _, isType := e.cel.CELTypeProvider().FindIdent(name); isType {
		return fmt.Errorf("%q is a CEL type; choose another name", name)
	}
	return nil
}
