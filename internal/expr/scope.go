package expr

import (
	"fmt"
	"maps"
	"slices"

	"github.com/segue-project/segue/internal/facadeschema"
)

// Scope is what the facade's schema says about the variables of an expression.
// The zero Scope knows nothing.
type Scope struct {
	variables map[string]shape
	// onlyUnknown asks for unknown variables in place of mismatches.
	onlyUnknown bool
}

// UnknownVariables returns a Scope whose only mismatches are the variables that
// would be an error to evaluate.
func UnknownVariables() Scope { return Scope{onlyUnknown: true} }

// StageScope returns the Scope of a StageEnv. schema is as in expanders.Config,
// and may be empty.
func StageScope(resource string, schema []byte, declared ...string) (Scope, error) {
	facade, err := facadeschema.Parse(schema)
	variables := map[string]shape{facadeVar: shapeOf(facade)}
	if !slices.Contains([]string{contextVar, valuesVar, fetchedVar, stagesVar}, resource) {
		variables[resource] = shapeOf(facade)
	}
	if len(declared) > 0 {
		variables[VariablesVar] = shapeOf(facadeschema.WithKeys(VariablesVar, declared))
	}
	return Scope{variables: variables}, err
}

func (s Scope) with(name string, value shape) Scope {
	variables := make(map[string]shape, len(s.variables)+1)
	maps.Copy(variables, s.variables)
	variables[name] = value
	return Scope{variables, s.onlyUnknown}
}

// Loop returns the Scope inside a loop over in, and the mismatches of in. as
// names each item of a list or value of a map, and keyAs its index or key.
func (s Scope) Loop(in *Expression, as, keyAs string) (Scope, []*Error) {
	collection, mismatches := in.check(s)
	collection = collection.present()
	if !collection.kinds.mayBe(listKind | mapKind | optionalKind) {
		mismatches = append(mismatches, &Error{Source: in.source, Err: notIterable(collection)})
	}
	// Eval unwraps the optionals in a list.
	key, value := collection.entry()
	value = value.present()
	if value.kinds&optionalKind != 0 || value.inner != nil {
		value = shape{}
	}
	return s.with(keyAs, key).with(as, value), mismatches
}

func notIterable(s shape) error {
	return fmt.Errorf("a loop needs a list or a map, but this has type %s; to count, use lists.range(n)", s.kinds)
}

func (x *Expression) check(scope Scope) (shape, []*Error) {
	result, mismatches := x.program.check(scope)
	for _, mismatch := range mismatches {
		mismatch.Source = x.source
	}
	return result, mismatches
}

// Mismatches lists the fields that the facade cannot have, and the operations
// that fail for every facade.
func (x *Expression) Mismatches(scope Scope) []*Error {
	_, mismatches := x.check(scope)
	return mismatches
}

// Mismatches is like Expression.Mismatches, and also reports a result that can never be a
// bool.
func (c *Condition) Mismatches(scope Scope) []*Error {
	result, mismatches := c.expression.check(scope)
	if !result.kinds.mayBe(boolKind) {
		mismatches = append(mismatches, notBool(c.expression.source, result.kinds.String()))
	}
	return mismatches
}

// Mismatches is like Expression.Mismatches, in the order of the fields. It also reports a list
// or map that is used as a key or inside a longer string.
func (t *Template) Mismatches(scope Scope) []*Error {
	var all []*Error
	for _, code := range t.code {
		result, mismatches := code.program.check(scope)
		if kinds := result.present().kinds; code.inText && !kinds.mayBe(^(listKind | mapKind)) {
			mismatches = append(mismatches, &Error{Err: notText(kinds.String())})
		}
		for _, mismatch := range mismatches {
			mismatch.Field = code.field
			mismatch.Source = code.source
		}
		all = append(all, mismatches...)
	}
	return all
}
