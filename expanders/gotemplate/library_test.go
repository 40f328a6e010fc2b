package gotemplate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/gotemplate"
	"github.com/segue-project/segue/internal/inspect"
)

var library = map[string]string{
	"_helpers.tpl": `{{- define "name" }}{{ .facade.metadata.name | upper }}{{ end }}
{{- define "labels" }}app: {{ include "name" . }}{{ end }}
{{- define "port" }}{{ .service.shop.port }}{{ end }}
{{- define "random" }}{{ randAlpha 3 }}{{ end }}
{{- define "change" }}{{ $_ := set .facade.spec "image" "other" }}{{ end }}
{{- define "missing" }} é {{ .facade.status.url }}{{ end }}
{{- define "lost" }}{{ include "lables" . }}{{ end }}
{{- define "loop" }}{{ include "loop" . }}{{ end }}
{{- define "huge" }}{{ range 100000 }}{{ repeat 1000 "x" }}{{ end }}{{ end }}`,
	"image.yaml": "image: {{ .facade.spec.image }}\n",
	"100% a:b":   "\n{{ fail \"no\" }}",
	"blank":      "",
	"same":       `{{ define "same" }}s{{ end }}`,
	"clash":      `text{{ define "clash" }}{{ end }}`,
	"one.tpl":    `{{ define "twice" }}1{{ end }}{{/* {{ define "name" }} */}}`,
	"two.tpl":    "\n" + `{{ define "twice" }}2{{ end }}`,
	"again.tpl":  `{{ define "again" }}1{{ end }}` + "\n" + `{{ define "again" }}2{{ end }}`,
	"broken.tpl": `{{ define "broken" }}` + "\n" + `{{ if }}{{ end }}`,
	"func.tpl":   "\n{{ toyaml . }}",
	"macros.j2":  `{% raw %}{{ define "name" }}{{ end }}{% endraw %}{{ a | b(1) }}`,
	"plain.j2":   "plain",
	"jinja":      `{{ facade.spec['a'] }}`,
	"typos":      "\n{{ .facade.spec.imgae }}{{ if .facde }}{{ end }}",
	"variable":   "{{ .variables.name }}",
	"misspelt":   "{{ .variables.lables }}",
}

func TestLibrary(t *testing.T) {
	for _, test := range [][2]string{
		{`own`, "own"},
		{`{{ include "labels" . }} {{ template "labels" . }}`, "app: SHOP app: SHOP"},
		{`{{ include "image.yaml" . | trim }} {{ template "image.yaml" . }}`, "image: shop:1 image: shop:1\n"},
		{`{{ include "blank" . }}{{ include "_helpers.tpl" . }}{{ include "same" . }}{{ include "plain.j2" . }}`, "splain"},
		{`{{ define "name" }}own{{ end }}{{ include "labels" . }}`, "app: own"},
		{`{{ define "twice" }}own{{ end }}{{ include (print "tw" "ice") . }}`, "own"},
		{`{{ include (print "na" "me") . }} {{ tpl "{{ template \"labels\" . }}" . }}`, "SHOP app: SHOP"},
		{`{{ include "missing" . }}`, "_helpers.tpl: line 6, column 30: .facade.status.url: cannot read url of a missing value: test each level with if or with, or use dig"},
		{`{{ template "100% a:b" }}`, "100% a:b: line 2, column 4: no"},
		{`{{ tpl "{{ include \"100% a:b\" . }}" . }}`, "100% a:b: line 2, column 4: no"},
		{`{{ include "name" . }}{{ fail "no" }}`, "line 1, column 26: no"},
		{`{{ include (print "func.tpl") . }}`, `func.tpl: line 2, column 4: unknown function "toyaml" (did you mean "toYaml"?)`},
		{`{{ tpl "{{ template \"twice\" }}" . }}`, `two.tpl: line 2, column 1: template "twice" is also defined in one.tpl: rename one`},
		{`{{ include (print "lables") . }}`, `line 1, column 4: include: template "lables" not defined (did you mean "labels"?)`},
		{`{{ include "loop" . }}`, "_helpers.tpl: line 8, column 5: templates nest deeper than the recursion limit of 200"},
	} {
		if got := outcome(t, expanders.Config{Template: test[0], Library: library}, input()); got != test[1] {
			t.Errorf("%s\ngot  %.300s\nwant %s", test[0], got, test[1])
		}
	}
}

func TestLibraryIsBounded(t *testing.T) {
	got := outcome(t, expanders.Config{Template: `{{ template "huge" }}`, Library: library}, input())
	if !strings.HasPrefix(got, "_helpers.tpl: line 9, ") || !strings.Contains(got, "16 MiB") {
		t.Errorf("got %.300s, want the limit of the output", got)
	}
}

func TestLibraryChangesOnlyACopy(t *testing.T) {
	in := input()
	if got := outcome(t, expanders.Config{Template: `{{ include "change" . }}{{ .facade.spec.image }}`, Library: library}, in); got != "other" {
		t.Errorf("got %s, want other", got)
	}
	if diff := cmp.Diff(input(), in); diff != "" {
		t.Error(diff)
	}
}

func TestLibraryCompileErrors(t *testing.T) {
	for name, want := range map[string]string{
		"lables":   `line 1, column 12: template "lables" not defined (did you mean "labels"?)`,
		"zzzzzzzz": `line 1, column 12: template "zzzzzzzz" not defined; the library has "100% a:b", "_helpers.tpl", `,
		"lost":     `_helpers.tpl: line 7, column 32: template "lables" not defined (did you mean "labels"?)`,
		"twice":    `two.tpl: line 2, column 1: template "twice" is also defined in one.tpl: rename one`,
		"again":    `again.tpl: line 2: multiple definition of template "again"`,
		"clash":    `clash: line 1, column 5: template "clash" is also a file of the library: rename one`,
		"broken":   `broken.tpl: line 2: missing value for if`,
		"func.tpl": `func.tpl: line 2, column 4: unknown function "toyaml"`,
		"jinja":    `jinja: line 1: `,
	} {
		_, err := gotemplate.New().Compile(t.Context(), expanders.Config{Template: `{{ include "` + name + `" . }}`, Library: library})
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", name, err, want)
		}
	}
}

func joinPaths(paths [][]string) string {
	var joined []string
	for _, path := range paths {
		joined = append(joined, "."+strings.Join(path, "."))
	}
	slices.Sort(joined)
	return strings.Join(joined, " ")
}

// problemsOf lists the mismatches, then the unknown variables.
func problemsOf(program expanders.Program) (problems []string) {
	for _, mismatch := range program.(expanders.Describer).Describe().Mismatches {
		problems = append(problems, mismatch.Error())
	}
	for _, unknown := range program.(inspect.Program).Inspect().Unknown {
		problems = append(problems, unknown.Error())
	}
	return problems
}

func TestLibraryIsDescribed(t *testing.T) {
	const schema = `{"type": "object", "properties": {"spec": {"type": "object", "properties": {"image": {"type": "string"}}}}}`
	tests := []struct {
		template, reads, paths string
		random                 bool
		problems               []string
	}{
		{template: `own`},
		{template: `{{ include "labels" . }}`, paths: ".facade.metadata.name"},
		{template: `{{ template "port" .values }}`, reads: ".values.service.shop.port", paths: ".values.service.shop.port"},
		{template: `{{ if 1 }}{{ (dict "a" (.values | include "port")).a }}{{ end }}`, reads: ".values.service.shop.port", paths: ".values.service.shop.port"},
		{template: `{{ include "random" . }}`, random: true},
		{template: `{{ include (print "port") .values }}`, reads: ".values", paths: ".values", random: true},
		{template: `{{ include "typos" . }}`, paths: ".facade.spec.imgae .facde", problems: []string{
			"typos: line 2, column 4: spec.imgae is not in the schema (did you mean spec.image?)",
			`typos: line 2, column 31: unknown variable "facde" (did you mean facade?)`,
		}},
	}
	for _, test := range tests {
		program := compile(t, expanders.Config{Template: test.template, Library: library, Schema: []byte(schema)})
		description := program.(expanders.Describer).Describe()
		if joinPaths(description.Reads) != test.reads || !description.ReadsKnown || description.Repeatable == test.random {
			t.Errorf("%s\ngot %+v", test.template, description)
		}
		if got := joinPaths(inspect.PathsOf(program)); got != test.paths {
			t.Errorf("%s\ngot the paths %q, want %q", test.template, got, test.paths)
		}
		if diff := cmp.Diff(test.problems, problemsOf(program)); diff != "" {
			t.Errorf("%s\n%s", test.template, diff)
		}
	}
}

func TestCompositionVariables(t *testing.T) {
	declared := []string{"labels", "name"}
	const typo = `unknown variable "lables" (did you mean labels?)`
	tests := []struct {
		name, template, resource string
		declared                 []string
		want, paths              string
		problems                 []string
	}{
		{name: "read", template: `{{ .variables.labels.a }}{{ index . "variables" "name" }}`, declared: declared, want: "bn", paths: ".variables.labels.a .variables.name"},
		{name: "included", template: `{{ include "variable" . }}`, declared: declared, want: "n", paths: ".variables.name"},
		{name: "computed", template: `{{ index .variables (print "name") }}`, declared: declared, want: "n", paths: ".variables"},
		{name: "everything", template: `{{ len . }}`, declared: declared, want: "5", paths: ". .variables"},
		{name: "never used", template: `{{ $a := .variables.labels.a }}`, declared: declared, paths: ".variables.labels"},
		{name: "none", template: `{{ len . }}`, want: "4", paths: "."},
		{name: "plural", template: `{{ .variables.metadata.name }}`, resource: "variables", want: "shop", paths: ".variables.metadata.name"},
		{name: "both", template: `{{ .variables.name }}`, resource: "variables", declared: declared, want: "n", paths: ".variables.name"},
		{name: "tested typo", template: `{{ if .variables.lables }}{{ end }}`, declared: declared, paths: ".variables.lables", problems: []string{"line 1, column 7: " + typo}},
		{name: "included typo", template: `{{ include "misspelt" . }}`, declared: declared, paths: ".variables.lables", problems: []string{"misspelt: line 1, column 4: " + typo}},
		{name: "added", template: `{{ $_ := set .variables "z" 1 }}{{ .variables.z }}`, declared: declared, want: "1", paths: ".variables"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			config := expanders.Config{Template: test.template, Resource: test.resource, Variables: test.declared, Library: library}
			program, err := gotemplate.New().Compile(t.Context(), config)
			if err != nil {
				t.Fatal(err)
			}
			in := input()
			in.Variables = object{"labels": object{"a": "b"}, "name": "n"}
			result, err := program.Evaluate(t.Context(), in)
			if err != nil || string(result.Manifests) != test.want || len(in.Variables) != 2 {
				t.Errorf("got %q and error %v, want %q", result.Manifests, err, test.want)
			}
			if got := joinPaths(inspect.PathsOf(program)); got != test.paths {
				t.Errorf("got the paths %q, want %q", got, test.paths)
			}
			if diff := cmp.Diff(test.problems, problemsOf(program)); diff != "" {
				t.Error(diff)
			}
		})
	}
}
