package jinja2

import (
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders"
)

func describeTemplate(t *testing.T, source string) expanders.Description {
	t.Helper()
	return compile(t, source).(expanders.Describer).Describe()
}

func TestReads(t *testing.T) {
	for source, want := range map[string]string{
		"{{ facade.spec.a }}{{ context.b }} values.c":                "",
		"{{ values.a.b }}{{ values['c-d'].e }}{{ stages.f }}":        "stages/f values/a/b values/c-d/e",
		"{{ values.a.b }}{{ values.a }}{{ values.ab }}":              "values/a values/ab",
		"{{ values }}{{ values.a }}":                                 "values",
		"{{ values.a[facade.n].b }}{{ stages.s[0].b }}":              "stages/s values/a",
		"{{ facade[values.k].x }}{{ values.a[values.b].c }}":         "values/a values/b values/k",
		"{{ values.a.get('b') }}{{ values.c.d.upper() }}":            "values/a values/c/d",
		"{{ values.a[1:].b }}{{ (values.c or values.d).e }}":         "values/a values/c values/d",
		"{{ 'a' in values }}":                                        "values",
		"{{ (values.a[values.k] | d({})).b }}":                       "values/a values/k",
		"{{ (values.a | d({})).b }}{{ (values.c | d({}, true)).d }}": "values/a/b values/c",
		"{{ values | attr('get') }}":                                 "values",
		"{{ dict(*values.a, k=values.b, **values.c) }}":              "values/a values/b values/c",
		"{{ 1 | default(values.a) }}{{ 1 is eq values.b }}":          "values/a values/b",
		"{% if false %}{{ values.a if values.b }}{% endif %}":        "values/a values/b",
		"{% filter indent(values.a) %}{{ values.b }}{% endfilter %}": "values/a values/b",
		"{% autoescape values.a %}{% endautoescape %}":               "values/a",

		"{% set get = values.get %}{{ get('a') }}":                                                 "values",
		"{{ values.a['items']() }}":                                                                "values/a",
		"{% set a = values.a %}{% set b = a.b %}{{ b.c }}":                                         "values/a/b/c",
		"{% set a = values.a.b %}":                                                                 "values/a/b",
		"{% set a = facade[values.k] %}{{ a.b }}":                                                  "values/k",
		"{% set a = values.a[values.k] %}{{ a.b }}":                                                "values/a values/k",
		"{% with v = values %}{{ v.a }}{% endwith %}":                                              "values/a",
		"{% set a = [values.a] %}{{ a[0].b }}":                                                     "values/a",
		"{% set a, b = values.a, 1 %}{{ a.b }}":                                                    "values/a",
		"{% set ns = namespace() %}{% set ns.a = values.a %}":                                      "values/a",
		"{% set a = values.a %}{% set a = a.b %}{{ a.c }}":                                         "values/a",
		"{% set a = a.b %}{{ a }}":                                                                 "",
		"{% macro m() %}{{ v.a }}{% endmacro %}{% set v = values %}{{ m() }}":                      "values/a",
		"{% macro m(v, w=values.w) %}{{ v.b }}{% endmacro %}{{ m(values.a) }}":                     "values/a values/w",
		"{% call(x=values.a) m(values.b) %}{{ values.c }}{% endcall %}":                            "values/a values/b values/c",
		"{% set v = values %}{{ v.a }}{% block b %}{{ v.b }}{% endblock %}":                        "values",
		"{% set v = values %}{% for i in [1] %}{% set v = v.b %}{% endfor %}{{ v.a }}":             "values/a values/b",
		"{% set v = values %}{% with %}{% if x %}{% set v = 1 %}{% endif %}{{ v.a }}{% endwith %}": "values",
		"{% for x in stages.s if values.a %}{{ x.b }}{% else %}{{ values.c }}{% endfor %}":         "stages/s values/a values/c",

		"{% set values = facade.spec %}{{ values.a }}":                    "",
		"{% for values in [1] %}{{ values.a }}{% endfor %}{{ values.b }}": "values/b",
		"{% macro m(values) %}{{ values.a }}{% endmacro %}":               "",
		"{% if facade.x %}{% set values = {} %}{% endif %}{{ values.a }}": "values",
		"{% set values = values.a %}{{ values.b }}":                       "values",
		"{% block b %}{{ values.a }}{% endblock %}{% set values = {} %}":  "values/a",
	} {
		description := describeTemplate(t, source)
		var paths []string
		for _, path := range description.Reads {
			paths = append(paths, strings.Join(path, "/"))
		}
		if got := strings.Join(paths, " "); got != want || !description.ReadsKnown || description.ValuesOnly {
			t.Errorf("%s\n got %+v\nwant the reads %q", source, description, want)
		}
	}
}

func TestRepeatable(t *testing.T) {
	for source, want := range map[string]bool{
		deployment: true,
		"{{ x | map('upper') }}{{ x | map(attribute='random') }}{{ x.random }}": true,
		"{% set lipsum = 1 %}{{ lipsum }}":                                      true,
		"{% set password = 'a' %}{{ password }}{{ x.password }}":                true,
		"{% set password = password(8) %}":                                      false,
		"{% macro m() %}{{ password(8) }}{% endmacro %}":                        false,
		"{{ x | random }}":                                        false,
		"{% filter random %}ab{% endfilter %}":                    false,
		"{% set f = lipsum %}":                                    false,
		"{% if x %}{% set lipsum = 1 %}{% endif %}{{ lipsum() }}": false,
		"{% block b %}{{ lipsum() }}{% endblock %}":               false,
		"{{ x | map('random') }}":                                 false,
		"{{ x | map('map', 'random') }}":                          false,
		"{{ x | map(name) }}":                                     false,
		"{{ x | map(*args) }}":                                    false,
		"{{ values[x | random] }}":                                false,
	} {
		if got := describeTemplate(t, source).Repeatable; got != want {
			t.Errorf("%s\nRepeatable is %v, want %v", source, got, want)
		}
	}
}
