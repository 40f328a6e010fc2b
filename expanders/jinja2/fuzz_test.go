package jinja2

import (
	"testing"

	"github.com/segue-project/segue/expanders"
)

// FuzzTemplate checks that any text gives output or a deliberate error, and that
// what Describe promises holds: without the values that a repeatable template
// does not read, it gives the same output.
func FuzzTemplate(f *testing.F) {
	var vars object
	for _, c := range pythonCases(f) {
		f.Add(c.Template)
		vars = c.Vars
	}
	f.Add(deployment)
	f.Add("{% set a = values.app %}{% for p in values.ports %}{{ a.spec[p.name] }}{% endfor %}{{ values.labels.tier }}")
	f.Add("{% set a = values.app | default({}) %}{{ a.spec }}{{ facade.spec.ports | map(attribute='a.0') | join }}{{ password(8) }}")
	f.Fuzz(func(t *testing.T, source string) {
		if _, err := renderWith(t.Context(), source, vars); err != nil {
			checkError(t, source, err)
		}
		program, err := New().Compile(t.Context(), expanders.Config{Template: source, Schema: []byte(webAppSchema)})
		if err != nil {
			return
		}
		description := program.(expanders.Describer).Describe()
		all := object{"values": vars, "stages": sampleInput().Stages}
		want, err := program.Evaluate(t.Context(), inputOf(all))
		if err != nil || !description.Repeatable {
			return
		}
		got, err := program.Evaluate(t.Context(), inputOf(keepOnly(all, description.Reads)))
		if err != nil || string(got.Manifests) != string(want.Manifests) {
			t.Errorf("%s\nreads more than %v: got %q and error %v, want %q",
				source, description.Reads, got.Manifests, err, want.Manifests)
		}
	})
}

func inputOf(roots any) expanders.Input {
	input := sampleInput()
	input.Values, _ = roots.(object)["values"].(object)
	input.Stages, _ = roots.(object)["stages"].(object)
	return input
}

// keepOnly returns the parts of v that lie on or below the paths.
func keepOnly(v any, paths [][]string) any {
	fields, ok := v.(object)
	if !ok {
		return v
	}
	below := map[string][][]string{}
	for _, path := range paths {
		if len(path) == 0 {
			return v
		}
		below[path[0]] = append(below[path[0]], path[1:])
	}
	kept := object{}
	for key, rest := range below {
		if field, ok := fields[key]; ok {
			kept[key] = keepOnly(field, rest)
		}
	}
	return kept
}
