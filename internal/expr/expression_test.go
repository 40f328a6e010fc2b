package expr_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/internal/expr"
)

func holds(t *testing.T, source string) (bool, error) {
	t.Helper()
	condition, err := stageEnv(t).Condition(source)
	if err != nil {
		return false, err
	}
	return condition.Eval(t.Context(), expr.StageVars("webapps", input()))
}

func TestLibraries(t *testing.T) {
	for _, source := range []string{
		" ${facade.spec.replicas == 3} ",
		"facade.spec.replicas > facade.spec.ratio",
		"facade.spec.ports.map(p, p.port).sum() == 523 && [1, 2].isSorted()",
		"'a1b22'.findAll('[0-9]+') == ['1', '22'] && facade.metadata.name.matches('^w')",
		"url('https://example.com:8/').getPort() == '8'",
		"quantity('1Gi').isGreaterThan(quantity('1G'))",
		"cidr('10.0.0.0/8').containsIP(ip(values.service.web.spec.clusterIP))",
		"!format.dns1123Label().validate(facade.metadata.name).hasValue()",
		"semver('1.2.3').minor() == 2",
		"'%s-%d'.format([facade.metadata.name, 1]).upperAscii() == 'WEB-1'",
		"'a.b.c'.replace('.', '-') == 'a-b-c' && 'a.b.c'.replace('.', '-', 1) == 'a-b.c'",
		"['a', 'b'].join() == 'ab' && ['a', 'b'].join('-') == 'a-b'",
		"[[2, 1], [2]].flatten().distinct().sort() == [1, 2] && [[[1]]].flatten(2) == [1]",
		"facade.spec.ports.sortBy(p, -p.port)[0].port == 443",
		"sets.contains([1, 2], [1]) && sets.intersects([1], [1]) && sets.equivalent([1], [1, 1])",
		"math.greatest(1, facade.spec.replicas) == 3",
		"base64.encode(b'hi') == 'aGk=' && string(base64.decode('aGk=')) == 'hi'",
		"cel.bind(n, facade.spec.replicas, n + n == 6)",
		"facade.spec.labels.all(k, v, k > v) && facade.spec.ports.exists(i, p, i == 1)",
		"facade.spec.?replicas.optMap(n, n + 1).value() == 4",
		"lists.range(50000).all(i, i >= 0)",
	} {
		if got, err := holds(t, source); !got || err != nil {
			t.Errorf("%s gave %t, %v", source, got, err)
		}
	}
}

func TestConditionErrors(t *testing.T) {
	for source, want := range map[string]string{
		"":                     "the expression is empty",
		"1 + 1":                "1 + 1: a condition must be true or false, but this has type int",
		"facade.metadata.name": "this has type string",
		"facade.spec.?on":      ".orValue(false)",
		"facade.spec.on":       "facade.spec.on is not set",
	} {
		if _, err := holds(t, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", source, err, want)
		}
	}
}

func TestNewEnvRefusesUnknownVariables(t *testing.T) {
	env, err := expr.NewEnv("spec", "status")
	if err != nil {
		t.Fatal(err)
	}
	const want = `true && stauts.ok: column 9: unknown variable "stauts"; the variables are spec, status`
	if _, err := env.Condition("true && stauts.ok"); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestPluralsThatClash(t *testing.T) {
	for _, plural := range []string{"values", "stages", "lists", "sets", "strings", "bytes"} {
		env, err := expr.StageEnv(plural)
		if err != nil {
			t.Fatal(err)
		}
		condition, err := env.Condition("has(values.service) && has(stages.db) && sets.contains(lists.range(2), [1])")
		if err != nil {
			t.Fatalf("%s: %v", plural, err)
		}
		if got, err := condition.Eval(t.Context(), expr.StageVars(plural, input())); !got || err != nil {
			t.Errorf("%s gave %t, %v", plural, got, err)
		}
	}
}

func TestReads(t *testing.T) {
	for source, want := range map[string][]string{
		"facade.spec.values.x":                        nil,
		"values":                                      {"values"},
		"fetched.a['b.c'].d":                          {"values a b.c d"},
		"values.?a[?'b'].orValue({}).c":               {"values a b"},
		"has(values.a.b)":                             {"values a b"},
		"values.a[facade.metadata.name].b":            {"values a"},
		"values.a[values.k.v].b":                      {"values a", "values k v"},
		"facade.spec[stages.s[0].kind]":               {"stages s"},
		"values.a.b + values.a + values.ab":           {"values a", "values ab"},
		"'a' in values":                               {"values"},
		"(true ? values.a : stages).b":                {"stages", "values a"},
		"cel.bind(v, values, v.a)":                    {"values"},
		"values.l.map(x, x.y + stages.s.size())":      {"stages s", "values l"},
		"[1].map(values, .values.a)":                  {"values a"},
		"{values.k: [stages.s]}":                      {"stages s", "values k"},
		"values.?a.optMap(x, x.b)":                    {"values a"},
		"values.l.sortBy(x, x[values.k])":             {"values k", "values l"},
		"values.m.transformMap(k, v, v + nobody.x.y)": {"values m"},
	} {
		expression, err := stageEnv(t).Expression(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, reads := range [][][]string{
			expression.Reads(),
			compile(t, list{object{"a": "text ${" + source + "}"}}).Reads(),
			compile(t, object{"${" + source + "}": true}).Reads(),
		} {
			var got []string
			for _, path := range reads {
				got = append(got, strings.Join(path, " "))
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s: %s", source, diff)
			}
		}
	}
}
