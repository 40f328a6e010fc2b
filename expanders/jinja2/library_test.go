package jinja2

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/inspect"
)

type files = map[string]string

func compileConfig(t *testing.T, config expanders.Config) *program {
	t.Helper()
	compiled, err := New().Compile(t.Context(), config)
	if err != nil {
		t.Fatalf("%s\ndoes not compile: %v", config.Template, err)
	}
	return compiled.(*program)
}

// chain returns files "0" to "n". Each but the last has the text link, in which NEXT names the next.
func chain(n int, link, last string) files {
	library := files{fmt.Sprint(n): last}
	for i := range n {
		library[fmt.Sprint(i)] = strings.ReplaceAll(link, "NEXT", fmt.Sprintf("'%d'", i+1))
	}
	return library
}

func joinPaths(paths [][]string) string {
	var joined []string
	for _, path := range paths {
		joined = append(joined, strings.Join(path, "/"))
	}
	slices.Sort(joined)
	return strings.Join(slices.Compact(joined), " ")
}

func TestLibraryCompileErrors(t *testing.T) {
	library := files{
		"labels.j2": "", "syntax": "a\r\n é {% if %}", "lexer": "\n{{ x", "bytes": "a\xff", "filter": "\n{{ 1 | zzz }}",
		"a": "{% include 'b' %}", "b": "\n{% import 'a' as a %}", "me": "{% if x %}{% include 'me' %}{% endif %}",
		"open": "\n{% for x in y %}\n{% endif %}", "outer": "\n\n {% include 'label.j2' %}",
	}
	for source, want := range map[string]string{
		"{% include 'syntax' %}":                         `syntax: line 2, column 10: expected`,
		"{% include 'labels.j2' %}{% include 'lexer' %}": `lexer: line 2, column 1: this "{{" is never closed`,
		"{% include 'bytes' %}":                          `bytes: line 1, column 2: the template is not valid UTF-8`,
		"{% import 'filter' as f %}":                     `filter: line 2, column 8: unknown filter "zzz"`,
		"{% include 'labels.j2' %}\n{{ 1 | zzz }}":       `line 2, column 8: unknown filter "zzz"`,
		"{% include 'open' %}":                           `open: line 3, column 4: unexpected "endif": the "for" on line 2`,
		"{% include 'outer' %}":                          `outer: line 3, column 5: the library has no file "label.j2" (did you mean "labels.j2"?)`,
		"{% include ['xxxxxxx', 'yyyyyyy'] %}":           `line 1, column 4: the library has no file "xxxxxxx" or "yyyyyyy"; it has "a", "b", "bytes"`,
		"{% include 'a' %}":                              `b: line 2, column 4: the library's files load each other in a cycle, a -> b -> a:`,
		"{% include 'me' %}":                             `me: line 1, column 14: the library's files load each other in a cycle, me -> me:`,
		"{% include facade.spec.file %}":                 `line 1, column 24: the name of a library file must be a quoted string`,
		"{% include ['a', b] %}":                         `line 1, column 18: the name of a library file must be a quoted string`,
		"{% from 'labels.j2' import _a %}":               `line 1, column 28: cannot import "_a"`,
	} {
		_, err := New().Compile(t.Context(), expanders.Config{Template: source, Library: library})
		checkError(t, source, err)
		if !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", source, err, want)
		}
	}
}

func TestLibraryRenderErrors(t *testing.T) {
	library := files{
		"lib":   "{% macro name() %}\n {{ facade.metadata.name }}{% endmacro %}{% macro ok() %}{% endmacro %}",
		"zero":  "\n{{ 1 // 0 }}",
		"outer": "{% from 'lib' import name with context %}{% macro go() %}{{ name() }}{% endmacro %}",
		"local": "{{ port + 1 }}",
	}
	const advice = `facade is undefined: add "with context" to the import of `
	for source, want := range map[string]string{
		"{% include 'zero' %}":                                    `zero: line 2, column 6: `,
		"{% import 'lib' as l %}{{ l.name() }}":                   `lib: line 2, column 5: ` + advice + `"lib"`,
		"{% import 'outer' as o %}{{ o.go() }}":                   `lib: line 2, column 5: ` + advice + `"outer"`,
		"{% set port = 1 %}{% include 'local' without context %}": `local: line 1, column 9: port is undefined: write "with context"`,
		"{% import 'lib' as l %}{{ l.ok() }}\n{{ 1 // 0 }}":       `line 2, column 6: `,
		"{% import 'lib' as l %}{{ l.ok(1) }}":                    `line 1, column 29: the macro ok takes at most 0 arguments`,
		"{% import 'lib' as l %}{{ l.namee() }}":                  `line 1, column 29: cannot call l.namee: the library file "lib" does not export "namee" (did you mean "name"?)`,
		"{% from 'lib' import namee %}{{ namee() }}":              `line 1, column 33: the import namee is undefined: the library file "lib" does not export "namee" (did you mean "name"?)`,
	} {
		_, err := compileConfig(t, expanders.Config{Template: source, Library: library}).Evaluate(t.Context(), sampleInput())
		checkError(t, source, err)
		if !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", source, err, want)
		}
	}
}

func TestLibraryReads(t *testing.T) {
	library := files{
		"direct":  "{{ values.a.k }}",
		"x":       "{{ x.k }}",
		"nested":  "{% set x = y.a %}{% include 'x' %}",
		"through": "{% include 'x' %}",
		"macro":   "{% macro m() %}{{ values.a.k }}{% endmacro %}{% macro p(v) %}{{ v.k }}{% endmacro %}",
		"export":  "{% set e = values.a %}{% set _p = values.b %}{{ e.j }}{{ _p.k }}",
		"maybe":   "{% if false %}{% set x = 1 %}{% endif %}{{ x.k }}",
		"block":   "{% block b %}{{ x.k }}{% endblock %}",
		"unused":  "{{ values.c }}{{ .go }}",
	}
	leaf := func() object { return object{"j": "j", "k": "k"} }
	all := object{"values": object{"a": leaf(), "b": leaf(), "c": leaf()}, "stages": object{"s": []any{leaf()}}}
	for source, want := range map[string]string{
		"{% include 'direct' %}":                                                                 "values/a/k",
		"{% include ['nope', 'direct', 'unused'] %}":                                             "values/a/k",
		"{% set x = values.a %}{% include 'x' %}":                                                "values/a/k",
		"{% set x = values.a %}{{ x.j }}{% include 'through' %}":                                 "values/a/j values/a/k",
		"{% set y = values %}{% include 'nested' %}":                                             "values/a/k",
		"{% for x in stages.s %}{% include 'x' %}{% endfor %}":                                   "stages/s",
		"{% set x = values.a %}{% include 'x' %}{% set x = values.b %}{% include 'x' %}":         "values/a values/b",
		"{% set x = values.a %}{{ x.j }}{% with %}{% include 'x' %}{% set x = 1 %}{% endwith %}": "values/a",
		"{% set x = values.a %}{{ x.j }}{% include 'maybe' %}":                                   "values/a",
		"{% set x = values.a %}{{ x.j }}{% include 'block' %}":                                   "values/a/j values/a/k",
		"{% set x = values.a %}{% block b %}{% include 'x' %}{% endblock %}":                     "values/a",
		"{% include 'direct' %}{% set values = 1 %}":                                             "values",
		"{% with values = {'a': {}} %}{% include 'direct' %}{% endwith %}":                       "",
		"{% macro m() %}{% include 'x' %}{% endmacro %}{% set x = values.b %}{{ m() }}":          "values/b/k",
		"{% from 'macro' import m with context %}{{ m() }}":                                      "values/a/k",
		"{% import 'macro' as l %}{{ l.p(values.b) }}":                                           "values/b",
		"{% import 'export' as l with context %}{{ l.e.k }}":                                     "values/a values/b/k",
		"{% include 'export' %}{% from 'export' import e with context %}{{ e.k }}":               "values/a values/b/k",

		"{% with x = values.a %}{% include 'x' %}{% endwith %}{% with x = values.b %}{% include 'x' %}{% endwith %}": "values/a/k values/b/k",
	} {
		p := compileConfig(t, expanders.Config{Template: source, Library: library})
		if got := joinPaths(p.Describe().Reads); got != want || !p.Describe().ReadsKnown {
			t.Errorf("%s\n got the reads %q\nwant %q", source, got, want)
		}
		whole, err := p.Evaluate(t.Context(), inputOf(all))
		if err != nil {
			t.Fatalf("%s\nfailed: %v", source, err)
		}
		for _, paths := range [][][]string{p.Describe().Reads, p.Paths()} {
			part, err := p.Evaluate(t.Context(), inputOf(keepOnly(all, paths)))
			if err != nil || string(part.Manifests) != string(whole.Manifests) {
				t.Errorf("%s\nreads more than %v: got %q and error %v, want %q", source, paths, part.Manifests, err, whole.Manifests)
			}
		}
	}
}

func TestReadsOfManyIncludes(t *testing.T) {
	// The last file is reached with 2^40 different paths.
	doubling := chain(40, "{% with x = x.a %}{% include NEXT %}{% endwith %}{% with x = x.b %}{% include NEXT %}{% endwith %}", "{{ x }}")
	reads := compileConfig(t, expanders.Config{Template: "{% set x = values.v %}{% include '0' %}", Library: doubling}).Describe().Reads
	for _, turns := range []string{strings.Repeat("a", 40), strings.Repeat("b", 40), strings.Repeat("ab", 20)} {
		read := "values/v/" + strings.Join(strings.Split(turns, ""), "/")
		if !slices.ContainsFunc(reads, func(path []string) bool { return strings.HasPrefix(read, strings.Join(path, "/")) }) {
			t.Errorf("%v does not cover %s", reads, read)
		}
	}

	var source strings.Builder
	for i := range 100 {
		fmt.Fprintf(&source, "{%% if values.on.n%d %%}{%% include 'a' %%}{%% endif %%}", i)
	}
	reads = compileConfig(t, expanders.Config{Template: source.String(), Library: files{"a": "{{ values.a }}"}}).Describe().Reads
	if len(reads) != 101 {
		t.Errorf("got the reads %v, want each condition and values.a", reads)
	}
}

func TestLibraryRepeatable(t *testing.T) {
	library := files{"password": "{% macro m() %}{{ password(8) }}{% endmacro %}", "outer": "{% include 'pick' %}", "pick": "{{ [1] | random }}", "plain": ""}
	for source, want := range map[string]bool{
		"{% include 'plain' %}":                   true,
		"{% from 'password' import m %}{{ m() }}": false,
		"{% include 'outer' without context %}":   false,
	} {
		if got := compileConfig(t, expanders.Config{Template: source, Library: library}).Describe().Repeatable; got != want {
			t.Errorf("%s\nRepeatable is %v, want %v", source, got, want)
		}
	}
}

func TestLibraryTypos(t *testing.T) {
	library := files{
		"typo":   "\n{{ facade.spec.imgae }}",
		"spec":   "{{ spec.imgae }}",
		"macros": "{% macro show(v) %}{{ v }}{% endmacro %}\n{% macro name() %}{{ inner() }}{% endmacro %}{% macro inner() %}\n{{ facade.kind }}{% endmacro %}",
	}
	const typo = ": spec.imgae is not in the schema (did you mean spec.image?)"
	const hidden = `macros: line 3, column 4: facade is undefined here: add "with context" to the import of "macros"`
	for source, want := range map[string][]string{
		"{% include 'typo' %}{% include 'typo' %}":                              {"typo: line 2, column 16" + typo},
		"{% if facade.spec.imgae %}{% include 'typo' %}{% endif %}":             nil,
		"{% with facade = {} %}{% include 'typo' %}{% endwith %}":               nil,
		"{% set spec = facade.spec %}{% include 'spec' %}":                      {"spec: line 1, column 9" + typo},
		"{% import 'macros' as m %}{{ m.show(facade.spec.imgae) }}":             {"line 1, column 49" + typo},
		"{% from 'macros' import show %}{{ show(facade.spec.imgae) }}":          {"line 1, column 52" + typo},
		"{% for spec in [] %}{% include 'spec' %}{% endfor %}":                  nil,
		"{% set spec = {} %}{% block b %}{% include 'spec' %}{% endblock %}":    nil,
		"{% from 'macros' import name with context %}{{ name() }}":              nil,
		"{% from 'macros' import name %}{{ name() }}":                           {hidden},
		"{% import 'macros' as m %}{% macro a() %}{{ m.name() }}{% endmacro %}": {hidden},
		"{% include 'spec' %}": {`spec: line 1, column 4: unknown variable "spec"; the variables are facade, context, values, stages, webapps`},
	} {
		p := compileConfig(t, expanders.Config{Template: source, Library: library, Resource: "webapps", Schema: []byte(webAppSchema)})
		if diff := cmp.Diff(want, problemsOf(p)); diff != "" {
			t.Errorf("%s\n%s", source, diff)
		}
	}
}

// problemsOf lists the mismatches, then the unknown variables.
func problemsOf(p *program) (problems []string) {
	for _, mismatch := range p.Describe().Mismatches {
		problems = append(problems, mismatch.Error())
	}
	for _, unknown := range p.Inspect().Unknown {
		problems = append(problems, unknown.Error())
	}
	return problems
}

func TestLibraryLimits(t *testing.T) {
	var names strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&names, "{{ v%d }}", i)
	}
	const twice = "{% include NEXT %}{% include NEXT %}"
	tests := []struct {
		name    string
		library files
		want    string
	}{
		{"output", chain(10, twice, strings.Repeat("x", 1<<15)), "16 MiB"},
		{"allocation", chain(60, twice, ""), "allocation limit"},
		{"steps", chain(10, twice, "{% for i in range(100000) %}{% endfor %}"), "steps"},
		{"depth of files", chain(300, "{% include NEXT %}", ""), "recursion depth limit"},
		{"depth of calls", files{"0": "{% macro m() %}{% include '1' %}{% endmacro %}{{ m() }}", "1": "{{ m() }}"}, "recursion depth limit"},
		{"passed variables", chain(1, strings.Repeat("{% include NEXT %}", 1000), names.String()), "limit of 200000 variables"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p, err := New().Compile(t.Context(), expanders.Config{Template: "{% include '0' %}", Library: test.library})
			if err == nil {
				_, err = p.Evaluate(t.Context(), sampleInput())
			}
			checkMessage(t, test.name, err, test.want)
		})
	}
	t.Run("time", func(t *testing.T) {
		p := compileConfig(t, expanders.Config{Template: "{% include '0' %}", Library: chain(60, twice, "")})
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := p.Evaluate(ctx, sampleInput()); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's error", err)
		}
	})
}

func TestRendersShareNoModule(t *testing.T) {
	p := compileConfig(t, expanders.Config{
		Template: "{% from 'state' import seen %}{% do seen.append(1) %}{{ seen }}",
		Library:  files{"state": "{% set seen = [] %}"},
	})
	for range 2 {
		if result, err := p.Evaluate(t.Context(), sampleInput()); err != nil || string(result.Manifests) != "[1]" {
			t.Errorf("got %q and error %v, want [1]", result.Manifests, err)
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
		{name: "read", template: "{{ variables.labels.a }}{{ variables['name'] }}", declared: declared, want: "bn", paths: "variables/labels/a variables/name"},
		{name: "included", template: "{% include 'name' %}", declared: declared, want: "n", paths: "variables/name"},
		{name: "computed", template: "{{ variables['na' ~ 'me'] }}{{ variables.get('name') }}", declared: declared, want: "nn", paths: "variables variables/name"},
		{name: "never used", template: "{% set a = variables.labels.a %}", declared: declared, paths: "variables/labels/a"},
		{name: "none", template: "{{ variables is defined }}", resource: "webapps", want: "False", problems: []string{
			`line 1, column 4: unknown variable "variables"; the variables are facade, context, values, stages, webapps`,
		}},
		{name: "plural", template: "{{ variables.metadata.name }}", resource: "variables", want: "shop", paths: "variables/metadata/name"},
		{name: "both", template: "{{ variables.name }}", resource: "variables", declared: declared, want: "n", paths: "variables/name"},
		{name: "tested typo", template: "{% if variables.lables %}{% endif %}", declared: declared, paths: "variables/lables", problems: []string{"line 1, column 17: " + typo}},
		{name: "included typo", template: "{% include 'typo' %}", declared: declared, paths: "variables/lables", problems: []string{"typo: line 1, column 14: " + typo}},
		{name: "added", template: "{% do variables.update(z=1) %}{{ variables.z }}", declared: declared, want: "1", paths: "variables variables/z"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := compileConfig(t, expanders.Config{
				Template: test.template, Resource: test.resource, Variables: test.declared, Schema: []byte(webAppSchema),
				Library: files{"name": "{{ variables.name }}", "typo": "{{ variables.lables }}"},
			})
			input := sampleInput()
			input.Variables = object{"labels": object{"a": "b"}, "name": "n"}
			result, err := p.Evaluate(t.Context(), input)
			if err != nil || string(result.Manifests) != test.want || len(input.Variables) != 2 {
				t.Errorf("got %q and error %v, want %q", result.Manifests, err, test.want)
			}
			if got := joinPaths(inspect.PathsOf(p)); got != test.paths {
				t.Errorf("got the paths %q, want %q", got, test.paths)
			}
			if diff := cmp.Diff(test.problems, problemsOf(p)); diff != "" {
				t.Error(diff)
			}
		})
	}
}
