package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/facadeschema"
	"github.com/segue-project/segue/internal/gotext"
)

func (p *program) describe(ctx context.Context, config expanders.Config, pin string) (expanders.Description, error) {
	about := expanders.Description{Repeatable: !p.templates.Random() && !p.release.LooksUp && p.mapping.template.Repeatable(), Pin: pin}
	scope, err := expr.StageScope(config.Resource, config.Schema, config.Variables...)
	if err != nil {
		return about, err
	}
	var mismatches []cause.Error
	for _, mismatch := range p.mapping.template.Mismatches(scope) {
		mismatches = append(mismatches, p.mapping.errorAt(mismatch))
	}
	about.Mismatches = cause.PublishAll(ctx, mismatches)
	if p.mapping.hasValues {
		about.ReadsKnown = !p.release.LooksUp // lookup can read any earlier stage's objects
		about.Reads = p.mapping.template.Reads()
		return about, nil
	}
	// The chart has all of the input. Its conditions and its schema can read that too,
	// so the templates alone do not tell what is read.
	facade, err := facadeschema.Parse(config.Schema)
	if err != nil {
		return about, err
	}
	schemas := map[string]facadeschema.Field{"facade": facade}
	if p.mapping.isFacade(p.mapping.plural) {
		schemas[p.mapping.plural] = facade
	}
	if len(config.Variables) > 0 {
		schemas[expr.VariablesVar] = facadeschema.WithKeys(expr.VariablesVar, config.Variables)
	}
	about.Mismatches = append(about.Mismatches, cause.PublishAll(ctx, p.printedMismatches(schemas))...)
	return about, nil
}

// printedMismatches lists the places where the top chart prints a field that cannot exist, and
// for which it has no default. schemas holds what is known of the values, by their keys.
func (p *program) printedMismatches(schemas map[string]facadeschema.Field) []cause.Error {
	var sources []*gotext.Source
	names := map[*gotext.Source]string{}
	for _, file := range p.templates.Files {
		if !file.InSubchart {
			sources = append(sources, file.Source)
			names[file.Source] = file.Name
		}
	}
	var found []cause.Error
	for _, printed := range gotext.Analyze(sources...).Prints {
		path := printed.Path
		if len(path) < 3 || path[0] != "Values" {
			continue
		}
		if _, hasDefault, _ := unstructured.NestedFieldNoCopy(p.chart.Values, path[1:]...); hasDefault {
			continue
		}
		var steps []facadeschema.Step
		for _, key := range path[2:] {
			if key == gotext.Any {
				steps = append(steps, facadeschema.Dynamic())
			} else {
				steps = append(steps, facadeschema.Key(key))
			}
		}
		if err := schemas[path[1]].Check(steps...); err != nil {
			position := &cause.ChartPosition{File: names[printed.Source], Line: printed.Source.ErrorAt(printed.Offset, "").Line}
			found = append(found, cause.Error{Public: expanders.Error{Message: fmt.Sprintf("%s: %v", position, err)}, Details: cause.Details{Chart: position}})
		}
	}
	slices.SortFunc(found, func(a, b cause.Error) int { return cmp.Compare(a.Public.Message, b.Public.Message) })
	return slices.CompactFunc(found, func(a, b cause.Error) bool { return a.Public == b.Public })
}
