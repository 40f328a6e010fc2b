package compiler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
)

// Protection is a compiled protectIf. It is no part of a Program, because it holds for all
// revisions at once. The zero value never holds.
type Protection struct {
	resource  string
	condition *expr.Condition
	err       error
}

// CompileProtection compiles a protectIf for the facades of a resource. An error stays in the
// Protection, which then cannot be evaluated.
func CompileProtection(resource, text string) Protection {
	p := Protection{resource: resource}
	if strings.TrimSpace(text) == "" {
		return p
	}
	env, err := expr.StageEnv(resource)
	if err == nil {
		p.condition, err = env.Condition(text)
	}
	if err == nil && len(p.condition.Reads()) > 0 {
		err = errors.New("it is evaluated before any stage has run: read only facade and context")
	}
	p.err = err
	return p
}

// Holds says whether a facade is to be protected. It is true beside an error.
func (p Protection) Holds(ctx context.Context, input expanders.Input) (bool, error) {
	if p.err != nil || p.condition == nil {
		return p.err != nil, p.err
	}
	holds, err := p.condition.Eval(ctx, expr.StageVars(p.resource, input))
	return holds || err != nil, err
}

// checkDeletion checks the fields of a spec that bear on the deletion of facades.
func checkDeletion(definition *Definition, scope expr.Scope) (problems diag.List) {
	spec := definition.Spec
	if len(spec.OnDelete) > 0 && spec.OwnerReferences {
		err := errors.New("onDelete cannot be combined with ownerReferences, since the garbage collector could then delete the children first: set ownerReferences to false")
		problems = append(problems, invalid(diag.InvalidOnDelete, specField("ownerReferences"), err))
	}
	protection := CompileProtection(definition.API.Resource, spec.ProtectIf)
	err := protection.err
	if err == nil && protection.condition != nil {
		err = firstMismatch(slices.Concat(protection.condition.Mismatches(scope), protection.condition.Mismatches(expr.UnknownVariables())))
	}
	if err != nil {
		problems = append(problems, invalid(diag.InvalidProtectIf, specField("protectIf"), fmt.Errorf("protectIf: %w", err)))
	}
	return problems
}

// readsDeletion warns of a condition that waits for the facade's deletion.
func (s *Stage) readsDeletion(resource string) diag.List {
	isDeletion := func(path []string) bool {
		return len(path) > 2 && reachesField(path, resource, "metadata.deletionTimestamp")
	}
	if s.OnDelete || s.When == nil || !slices.ContainsFunc(s.variables.expand(s.When.Paths()), isDeletion) {
		return nil
	}
	err := errors.New("when: it reads deletionTimestamp, but no stage of expanders runs for a facade that is being deleted: move the stage to onDelete")
	problem := warning(diag.InvalidOnDelete, s.Path.Key("when"), err)
	problem.Stage = s.Name
	return diag.List{problem}
}
