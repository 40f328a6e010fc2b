package jinja2

import (
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders"
)

func checkMessage(t *testing.T, source string, err error, want string) {
	t.Helper()
	checkError(t, source, err)
	if !strings.Contains(err.Error(), want) {
		t.Errorf("%.200s\n got %v\nwant %s", source, err, want)
	}
}

func TestCompileErrors(t *testing.T) {
	for source, want := range map[string]string{
		"a\n é {{ x | tojsno }}":                 `line 2, column 11: unknown filter "tojsno" (did you mean "tojson"?)`,
		"a\r\n{{ x | toYaml }}":                  `line 2, column 8: unknown filter "toYaml" (did you mean "toyaml"?)`,
		"{% if false %}{{ x | zzz }}{% endif %}": `line 1, column 22: unknown filter "zzz"`,
		"{{ x is defind }}":                      `line 1, column 9: unknown test "defind" (did you mean "defined"?)`,
		"{% fro x in y %}":                       `line 1, column 4: unknown tag "fro" (did you mean "for"?)`,
		"\n{% if x %}":                           `line 2, column 4: this "if" is never closed: add {% endif %}`,
		"{% for x in y %}\n{% endif %}":          `line 2, column 4: unexpected "endif": the "for" on line 1 needs {% endfor %}`,
		"{% if a %}{% else if b %}{% endif %}":   `write "elif"`,
		"a: {{ x":                                `line 1, column 4: this "{{" is never closed: add "}}"`,
		"{{ f(1] }}":                             `line 1, column 7: expected ")" to close "(", found "]"`,
		"{{ .Values.x }}":                        "put a Go template between {% raw %}",
		"{{ a && b }}":                           `the logical operators are "and"`,
		"echo ${#list}":                          "line 1, column 7: this comment is never closed",
		"{% include 'a' %}":                      `line 1, column 4: the library has no file "a": add it to the Composition's spec.library`,
		"{% import 'a' as b %}":                  `the library has no file "a"`,
		"{% from 'a' import b %}":                `the library has no file "a"`,
		"{% extends 'a' %}":                      `"extends" is not supported`,
		"{% set d['a'] = 1 %}":                   "use {% do d.update(",
		"{% continue %}":                         "only inside a for loop",
		"{{ 9223372036854775808 }}":              "integer overflow",
		`{{ '\N{BULLET}' }}`:                     "this escape is not supported",
		`{{ '\ud83d' }}`:                         "digits that name a character",
		"a\xff":                                  "line 1, column 2: the template is not valid UTF-8",
		"{{ dict(a=1, a=2) }}":                   `the argument "a" is given twice`,
		"{% macro m(a, b=1, c) %}{% endmacro %}": `the parameter "c" needs a default`,
	} {
		_, err := New().Compile(t.Context(), expanders.Config{Template: source})
		checkMessage(t, source, err, want)
	}
}

func TestRenderErrors(t *testing.T) {
	for source, want := range map[string]string{
		"a\n{{ facade.status.phase }}":                       "line 2, column 11: facade.status is undefined: check the spelling",
		"{{ nope.x }}":                                       "line 1, column 4: nope is undefined",
		"{{ values['a b'].c }}":                              `values["a b"] is undefined`,
		"{{ 1 + facade.spec.image }}":                        "line 1, column 6: cannot apply + to an integer and a string: join text with ~",
		"{% for x in 3 %}{% endfor %}":                       "line 1, column 13: cannot loop over an integer",
		"{{ 'a'.startsWith('a') }}":                          `has no method "startsWith" (did you mean "startswith"?)`,
		"{{ 'a' | indent(wdth=1) }}":                         `indent(width, first, blank) has no parameter "wdth"`,
		"{{ [1] | map('uper') | list }}":                     `unknown filter "uper" (did you mean "upper"?)`,
		"{% macro m(a) %}\n{{ a.b }}{% endmacro %}{{ m() }}": "line 2, column 4: the parameter a is undefined",
		"{% for k, v in facade %}{% endfor %}":               "use .items()",
		"{{ 1 | zzz if 'zzz' is not filter }}":               `unknown filter "zzz"`,

		// Python has larger integers.
		"{{ facade.spec.huge * 8 }}":             "integer overflow",
		"{{ 9223372036854775807 + 1 }}":          "integer overflow",
		"{{ -9223372036854775807 - 2 }}":         "integer overflow",
		"{{ (-9223372036854775807 - 1) // -1 }}": "integer overflow",
		"{{ (-9223372036854775807 - 1) * -1 }}":  "integer overflow",
		"{{ (-9223372036854775807 - 1) | abs }}": "integer overflow",
		"{{ 2 ** 63 }}":                          "integer overflow",
		"{{ 1e19 | int }}":                       "integer overflow",
		"{{ '9223372036854775808' | int }}":      "integer overflow",
		"{{ 9223372036854775807 | round(-1) }}":  "overflow",

		// Python gives an address, or something else that this package lacks.
		"{{ [1] | map('string') }}":                  "cannot print a lazy sequence (add | list)",
		"{{ 'a'.upper }}":                            "cannot print the method upper (add parentheses to call it)",
		"{% for k, v in facade.items %}{% endfor %}": "facade.items is undefined: add parentheses to call the method",
		"{{ facade.values | list }}":                 "facade.values is undefined: add parentheses",
		"{{ facade.keys | length }}":                 "facade.keys is undefined: add parentheses",
		"{{ 'a'.encode }}":                           `attribute "encode" of a string is not supported`,
		"{{ facade.__class__ }}":                     "is not supported",
		"{{ (-1) ** 0.5 }}":                          "complex",
		"{{ 'a' is sameas 'a' }}":                    "compare with ==",
		"{{ '²'.isdigit() }}":                        "use isdecimal",
		"{{ '{0.real}'.format(1) }}":                 "is not supported",
		"{{ 'nan' | float | tojson }}":               "nan cannot be part of a manifest",

		"{{ nope | quote }}":                      "nope is undefined",
		"{{ nope | toyaml }}":                     "nope is undefined",
		"{{ {'a': [nope]} | toyaml }}":            "nope is undefined",
		"{{ nope | b64encode }}":                  "nope is undefined",
		"{{ nope | b64decode }}":                  "nope is undefined",
		"{{ nope | sha256 }}":                     "nope is undefined",
		"{{ nope | regex_replace('a') }}":         "nope is undefined",
		"{{ range(2) | toyaml }}":                 "cannot write a range",
		"{{ 'YQ' | b64decode }}":                  "needs standard base64",
		"{{ '/w==' | b64decode }}":                "is not UTF-8",
		"{{ 'a' | regex_replace('(?=a)') }}":      "RE2 syntax",
		"{{ 'a' | regex_replace('a)(b') }}":       "RE2 syntax",
		`{{ 'a' | regex_replace('(a)', '\\2') }}`: `the group "2", which the pattern lacks`,
		`{{ 'a' | regex_replace('a', '\\q') }}`:   "unknown escape",
	} {
		result, err := compile(t, source).Evaluate(t.Context(), sampleInput())
		checkMessage(t, source, err, want)
		if result.Manifests != nil {
			t.Errorf("%s\nfailed, yet gave the output %q", source, result.Manifests)
		}
	}
}
