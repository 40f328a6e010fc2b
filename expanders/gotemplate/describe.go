package gotemplate

import (
	"cmp"
	"slices"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/facadeschema"
	"github.com/segue-project/segue/internal/gotext"
)

func describe(source *gotext.Source, resource string, schema []byte) (expanders.Description, error) {
	facade, err := facadeschema.Parse(schema)
	if err != nil {
		return expanders.Description{}, err
	}
	usage := gotext.Analyze(source)
	description := expanders.Description{ReadsKnown: true, Repeatable: !usage.Random}
	for _, path := range usage.Reads {
		switch {
		case len(path) == 0:
			description.Reads = [][]string{{"stages"}, {"values"}}
		case path[0] == "stages" || path[0] == "values":
			description.Reads = append(description.Reads, path)
		}
	}
	description.Mismatches = mismatches(usage, facade, resource)
	return description, nil
}

func mismatches(usage gotext.Usage, facade facadeschema.Field, resource string) []expanders.Error {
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
	slices.SortFunc(found, func(a, b expanders.Error) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(found)
}
