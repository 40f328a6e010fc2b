package expr_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
)

type (
	object = map[string]any
	list   = []any
)

func input() expanders.Input {
	return expanders.Input{
		Facade: object{
			"metadata": object{"name": "web"},
			"spec": object{
				"replicas": int64(3), "big": int64(1<<53 + 1), "ratio": 0.5, "null": nil, "empty": list{},
				"code":   "${facade.metadata.name}",
				"labels": object{"e": "5", "b": "2", "d": "4", "a": "1", "c": "3"},
				"ports":  list{object{"port": int64(80), "name": "http"}, object{"port": int64(443)}},
			},
		},
		Values: object{"service": object{"web": object{"spec": object{"clusterIP": "10.0.0.1"}}}},
		Stages: object{"db": list{object{"kind": "Secret"}}},
	}
}

func stageEnv(t testing.TB) *expr.Env {
	t.Helper()
	env, err := expr.StageEnv("webapps")
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func compile(t testing.TB, value any) *expr.Template {
	t.Helper()
	template, err := stageEnv(t).Template(value)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func evaluate(t testing.TB, value any) (any, bool, error) {
	t.Helper()
	return compile(t, value).Eval(t.Context(), expr.StageVars("webapps", input()))
}

func TestTemplateValues(t *testing.T) {
	tests := []struct {
		name           string
		template, want any
	}{
		{"literals", list{"", "$", "{}", int64(1), 1.5, true, nil}, list{"", "$", "{}", int64(1), 1.5, true, nil}},
		{"integer", "${facade.spec.big}", int64(1<<53 + 1)},
		{"arithmetic", "${facade.spec.big + 2}", int64(1<<53 + 3)},
		{"null", "${facade.spec['null']}", nil},
		{"map", "${facade.spec.ports[1]}", object{"port": int64(443)}},
		{"text", "${facade.spec.big} ${facade.spec.ratio} ${1e6} ${true}", "9007199254740993 0.5 1000000 true"},
		{"space makes text", " ${1}", " 1"},
		{"every variable", "${[webapps == facade, fetched == values, stages.db[0].kind, context]}", list{true, true, "Secret", object{}}},
		{"no Context", "${context.?spec.project.orValue('none')}", "none"},
		{"escape", "$${HOME} $$ $${a:-${1}}", "${HOME} $$ ${a:-1}"},
		{"input is not code", "${facade.spec.code}", "${facade.metadata.name}"},
		{"nested braces", "${{'a': {'b': 1, 'c': 'x'}}}", object{"a": object{"b": int64(1), "c": "x"}}},
		{"braces in strings", `${"}" + '\'}' + r"\" + """}"}""" + '${'}`, `}'}\}"}${`},
		{"comment", "${1 + // it's }\n 2}", int64(3)},
		{"escaped field", "${{'a//b': 1}.`a//b`}", int64(1)},
		{"keys", object{"${facade.metadata.name}": "a", "p${1}": "b", "${2}": "c", "$${k}": "d"}, object{"web": "a", "p1": "b", "2": "c", "${k}": "d"}},
		{"absent field", object{"a": "${facade.spec.?no}", "b": "${facade.spec.?replicas}"}, object{"b": int64(3)}},
		{"absent item", list{"${facade.spec.?no}", "x"}, list{"x"}},
		{"absent key", object{"${facade.spec.?no}": "${facade.spec.no}"}, object{}},
		{"absent inside a result", "${{'a': facade.?no, 'b': facade.spec.ports.map(p, p.?name)}}", object{"b": list{"http"}}},
		{"unknown variable not reached", "${true ? 1 : nobody.x}", int64(1)},
		{"other scalars", "${[1u, b'hi', duration('1m'), timestamp(0)]}", list{int64(1), "aGk=", "60s", "1970-01-01T00:00:00Z"}},
		{
			"Kubernetes types", "${[quantity('1Gi').add(quantity('1Gi')), url('https://a/b'), ip('::1'), cidr('10.0.0.0/8'), semver('1.2.3')]}",
			list{"2Gi", "https://a/b", "::1", "10.0.0.0/8", "1.2.3"},
		},
		{"json.encode", "${json.encode({'n': facade.spec.big, 'm': 1000000, 's': '<007>'})}", `{"m":1000000,"n":9007199254740993,"s":"<007>"}`},
		{"sorted input", "${facade.spec.labels.map(k, k).join()}", "abcde"},
		{"sorted pairs", "${facade.spec.labels.transformList(k, v, k + v).join()}", "a1b2c3d4e5"},
		{"sorted literal", "${{10: 0, 9: 0, 'b': 0, 'a': 0, 1: 0}.map(k, k)}", list{int64(1), int64(9), int64(10), "a", "b"}},
		{"sorted result", "${facade.spec.labels.transformMapEntry(k, v, {v: k}).map(k, k).join()}", "12345"},
		{"sorted query", "${url('/?d=1&b=1&c=1&a=1').getQuery().map(k, k).join()}", "abcd"},
		{"nested loops", "${[1, 2].map(a, [1, 2, 3].filter(b, b > a).size())}", list{int64(2), int64(1)}},
		{"bound empty list", "${cel.bind(l, facade.spec.empty, [l + [1], l + [2], l])}", list{list{int64(1)}, list{int64(2)}, list{}}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got, present, err := evaluate(t, test.template)
			if err != nil || !present {
				t.Fatalf("present = %t, error = %v", present, err)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAbsentTemplate(t *testing.T) {
	if got, present, err := evaluate(t, "${facade.?status.url}"); got != nil || present || err != nil {
		t.Errorf("got %v, %t, %v", got, present, err)
	}
}

func TestResultIsTheCallers(t *testing.T) {
	in := input()
	got, _, err := compile(t, "${facade.spec}").Eval(t.Context(), expr.StageVars("webapps", in))
	if err != nil {
		t.Fatal(err)
	}
	clear(got.(object)["labels"].(object))
	if diff := cmp.Diff(input(), in); diff != "" {
		t.Error(diff)
	}
}

func TestCompileErrors(t *testing.T) {
	for source, want := range map[string]string{
		"${1 +}":                "spec.list[0]: ${1 +}: column 4: syntax error",
		"${1 +\n nope(2)}":      `spec.list[0]: ${1 + nope(2)}: line 2, column 6: unknown function "nope"`,
		"${nobody.nope()}":      `unknown function "nope"`,
		"${1 + 'a'}":            "no matching overload",
		"${ }":                  "the expression is empty",
		"a ${facade":            `spec.list[0]: ${facade: "${" has no closing "}"`,
		"${'}":                  "no closing",
		"${'a'.matches('[')}":   "invalid matches argument",
		"${duration('1 year')}": "invalid duration argument",
	} {
		_, err := stageEnv(t).Template(object{"spec": object{"list": list{source}}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gave %v, want %q on one line", source, err, want)
		}
	}
}

func TestEvalErrors(t *testing.T) {
	tests := []struct {
		template any
		want     string
	}{
		{"${nobody.x}", `field: ${nobody.x}: unknown variable "nobody"; the variables are facade, context, values, fetched, stages, webapps`},
		{"${facade.spec.imgae}", "field: ${facade.spec.imgae}: facade.spec.imgae is not set"},
		{"${facade.spec.replicas + 'a'}", "wrong type"},
		{"${facade.spec.replicas * 1.5}", "double() (a float field whose value is whole is an int)"},
		{"${url('db://' + facade.metadata.name + ':hunter22/a')}", "}: the text is not a URL: give an absolute URL"},
		{"${facade.spec.big * facade.spec.big}", "integer overflow"},
		{"a${facade.spec.ports}", "a list cannot be part of a string; use json.encode()"},
		{"a${null}", "a null cannot be part of a string"},
		{"a${b'x'}", "bytes cannot be part of a string"},
		{"a${facade.?no}", "give it a default with orValue()"},
		{"${0.0 / 0.0}", "NaN cannot be written as JSON"},
		{"${18446744073709551615u}", "does not fit"},
		{"${{1: 2}}", "key of type int"},
		{"${int}", "type type cannot be written as JSON"},
		{object{"${facade.metadata.name}": "input", "web": "fixed"}, `two keys of this map are "web"`},
	}
	for _, test := range tests {
		if _, _, err := evaluate(t, object{"field": test.template}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%v gave %v, want %q", test.template, err, test.want)
		}
	}
}

func TestMissingPaths(t *testing.T) {
	for source, want := range map[string]string{
		"facade.status.url":                                  "facade.status",
		"webapps.spec.no > 0":                                "webapps.spec.no",
		"facade.spec.labels['a.b/c']":                        `facade.spec.labels["a.b/c"]`,
		"facade.spec.empty[0].ip":                            "facade.spec.empty[0]",
		"facade.spec['null'].x":                              "facade.spec.null.x",
		"context.spec.project":                               "context.spec",
		"has(facade.status.url)":                             "facade.status",
		"facade.spec.x || has(facade.metadata.x)":            "facade.spec.x",
		"values.service[facade.metadata.name].status.ip":     "values.service.web.status",
		"values.service[facade.metadata.name + '-b']":        "values.service.web-b",
		"values.service[facade.metadata.nope]":               "facade.metadata.nope",
		"facade.spec.ports.map(p, p.name)":                   "facade.spec.ports[1].name",
		"facade.spec.ports.filter(p, p.port > 80)[0].name":   "facade.spec.ports[1].name",
		"(has(facade.a) ? facade.a : facade.spec).no":        "facade.spec.no",
		"cel.bind(m, {'a': {'b': 1}}, m.a.c)":                "m.a.c",
		"facade.spec.ports.filter(p, p.port > 443)[0].name ": "[0]",
	} {
		_, _, err := evaluate(t, "${"+source+"}")
		if missing, ok := errors.AsType[*expr.MissingError](err); !ok || missing.Path != want {
			t.Errorf("%s gave %v, want %s to be missing", source, err, want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"a${facade.metadata.name}b", "$${x}", "$$${", `${{'a': r"}\"}}`, "${[1].map(x, x.y)}", "${'''}'''}", "${1 //}\n}", "${{bytes(facade.metadata.name): 1}}"} {
		f.Add(seed)
	}
	env, scope, vars := stageEnv(f), checkedScope(f), expr.StageVars("webapps", input())
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 200 || !utf8.ValidString(text) {
			t.Skip()
		}
		// Any text can be written with escapes, or as a CEL string.
		for _, spelling := range []string{strings.ReplaceAll(text, "${", "$${"), "${" + strconv.Quote(text) + "}"} {
			if got, _, err := evaluate(t, spelling); err != nil || got != text {
				t.Errorf("%q gave %q, %v", spelling, got, err)
			}
		}
		// As it is, it gives JSON or a clean error.
		var value any
		template, err := env.Template(text)
		if err == nil {
			template.Mismatches(scope) // must not panic
			value, _, err = template.Eval(t.Context(), vars)
		}
		if err != nil && (strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "runtime error")) {
			t.Errorf("%q gave the error %q", text, err)
		}
		if _, err := json.Marshal(value); err != nil {
			t.Errorf("%q gave %#v: %v", text, value, err)
		}
	})
}
