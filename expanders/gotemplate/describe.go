package gotemplate

import (
	"cmp"
	"slices"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/facadeschema"
	"github.com/segue-project/segue/internal/gotext"
	"github.com/segue-project/segue/internal/inspect"
)

func (p *program) describe(schema []byte) (expanders.Description, error) {
	facade, err := facadeschema.Parse(schema)
	if err != nil {
		return expanders.Description{}, err
	}
	usage := p.linked.Analyze()
	description := expanders.Description{ReadsKnown: true, Repeatable: !usage.Random}
	for _, path := range usage.Reads {
		switch {
		case len(path) == 0:
			description.Reads = [][]string{{"stages"}, {"values"}}
		case path[0] == "stages" || path[0] == "values":
			description.Reads = append(description.Reads, path)
		}
	}
	found := append(unknownFields(usage, facade, p.resource), undeclaredVariables(usage, p.variables)...)
	slices.SortFunc(found, func(a, b expanders.Error) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	description.Mismatches = slices.Compact(found)
	return description, nil
}

// undeclaredVariables finds the reads of variables that the Composition does not declare. One
// that is only tested counts too, because the test would have the same result for every facade.
func undeclaredVariables(usage gotext.Usage, declared []string) []expanders.Error {
	if len(declared) == 0 {
		return nil
	}
	var found []expanders.Error
	for _, place := range usage.Named {
		if namesVariable(place.Path) && !slices.Contains(declared, place.Path[1]) && !usage.MaySet(place.Path) {
			found = append(found, *place.Source.ErrorAt(place.Offset, inspect.UnknownVariable(place.Path[1], declared)))
		}
	}
	return found
}

func namesVariable(path []string) bool { return len(path) > 1 && path[0] == "variables" }

// unknownFields finds the fields that the template prints and no facade can have.
func unknownFields(usage gotext.Usage, facade facadeschema.Field, resource string) []expanders.Error {
	var found []expanders.Error
	for _, place := range usage.Prints {
		if len(place.Path) == 0 || place.Path[0] != "facade" && place.Path[0] != resource {
			continue
		}
		// The template may have set the field itself, under the facade's other name.
		if usage.MaySet(append([]string{"facade"}, place.Path[1:]...)) || usage.MaySet(append([]string{resource}, place.Path[1:]...)) {
			continue
		}
		steps := make([]facadeschema.Step, len(place.Path)-1)
		for i, key := range place.Path[1:] {
			steps[i] = facadeschema.Key(key)
			if key == gotext.Any {
				steps[i] = facadeschema.Dynamic()
			}
		}
		if err := facade.Check(steps...); err != nil {
			found = append(found, *place.Source.ErrorAt(place.Offset, err.Error()))
		}
	}
	return found
}
