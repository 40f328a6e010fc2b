package jinja2

import (
	"errors"
	"maps"
	"slices"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/usage"
	"github.com/segue-project/segue/internal/facadeschema"
	"github.com/segue-project/segue/internal/inspect"
)

// mostMismatches keeps a template for some other schema from flooding a status.
const mostMismatches = 50

func describe(template *syntax.Template) expanders.Description {
	report := usage.Walk(template, "values", "stages")
	paths := make([][]string, len(report.Uses))
	for i, use := range report.Uses {
		paths[i] = use.Path.Keys()
	}
	// Sorting puts each path just before those that it covers.
	slices.SortFunc(paths, slices.Compare)
	description := expanders.Description{ReadsKnown: true, Repeatable: !report.Random}
	var last []string
	for _, path := range paths {
		if last == nil || !slices.Equal(last, path[:min(len(last), len(path))]) {
			description.Reads = append(description.Reads, path)
			last = path
		}
	}
	return description
}

// mismatches lists the fields and variables that the template names and no render can have,
// each at the position of its name.
func mismatches(template *syntax.Template, config expanders.Config) ([]expanders.Error, error) {
	facade, err := facadeschema.Parse(config.Schema)
	if err != nil {
		return nil, err
	}
	found := map[syntax.Pos]string{}
	maps.Copy(found, unknownFields(template, facade, config))
	maps.Copy(found, undeclaredVariables(template, config.Variables))
	var all []expanders.Error
	for _, pos := range slices.Sorted(maps.Keys(found)) {
		all = append(all, *template.ErrorAt(pos, found[pos]))
	}
	return all, nil
}

// undeclaredVariables finds the reads of variables that the Composition does not declare. One
// that is only tested counts too, because the test would have the same result for every facade.
func undeclaredVariables(template *syntax.Template, declared []string) map[syntax.Pos]string {
	if len(declared) == 0 {
		return nil
	}
	report := usage.Walk(template, "variables")
	if slices.ContainsFunc(report.Extended, func(p usage.Path) bool { return len(p) == 1 }) {
		return nil
	}
	found := map[syntax.Pos]string{}
	for _, use := range report.Uses {
		keys := use.Path.Keys()
		if len(keys) > 1 && !slices.Contains(declared, keys[1]) && len(found) < mostMismatches {
			found[use.Path[1].Pos] = inspect.UnknownVariable(keys[1], declared)
		}
	}
	return found
}

// unknownFields finds the fields that the template prints and no facade can have. A field with
// a default filter counts too, because the default would always apply and hide the facade's value.
func unknownFields(template *syntax.Template, facade facadeschema.Field, config expanders.Config) map[syntax.Pos]string {
	if facade.Type() == facadeschema.Unknown {
		return nil
	}
	names := []string{"facade"}
	if !slices.Contains(fixedNames(len(config.Variables) > 0), config.Resource) {
		names = append(names, config.Resource)
	}
	report := usage.Walk(template, names...)
	found := map[syntax.Pos]string{}
	for _, use := range report.Uses {
		if !use.Printed || len(found) == mostMismatches {
			continue
		}
		mismatch, ok := errors.AsType[*facadeschema.Mismatch](check(facade, use.Path[1:]))
		if !ok {
			continue
		}
		missing := use.Path[:mismatch.Step+2]
		// Both names of the facade are the same dict.
		added := slices.ContainsFunc(report.Extended, func(p usage.Path) bool { return missing[1:].HasPrefix(p[1:]) && len(p) < len(missing) })
		if tested := use.Guarded >= len(missing); !tested && !added {
			found[missing[len(missing)-1].Pos] = mismatch.Error()
		}
	}
	return found
}

// check follows a path for as long as it stays within the facade.
func check(facade facadeschema.Field, path usage.Path) error {
	steps := make([]facadeschema.Step, 0, len(path))
	for _, step := range path {
		if step.Kind == usage.Key {
			steps = append(steps, facadeschema.Key(step.Name))
			continue
		}
		// A loop over a dict gives its keys, not its values.
		if field, _ := facade.Follow(steps...); step.Kind == usage.Element && field.Type() != facadeschema.Array {
			break
		}
		steps = append(steps, facadeschema.Dynamic())
	}
	return facade.Check(steps...)
}
