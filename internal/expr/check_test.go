package expr_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
)

const checkedSchema = `{"type": "object", "properties": {"spec": {"type": "object", "properties": {
	"image": {"type": "string"}, "replicas": {"type": "integer"}, "ratio": {"type": "number"}, "whole": {"type": "number"},
	"public": {"type": "boolean"}, "since": {"type": "string", "format": "date-time"},
	"port": {"x-kubernetes-int-or-string": true}, "max-age": {"type": "integer"}, "namespace": {"type": "string"},
	"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
	"tags": {"type": "array", "items": {"type": "string"}},
	"users": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}, "age": {"type": "integer"}}}},
	"zones": {"type": "object", "additionalProperties": {"type": "object", "properties": {"weight": {"type": "integer"}}}}}}}}`

var checkedSpec = map[string]any{
	"image": "12", "replicas": int64(1), "ratio": 0.5, "whole": int64(1), "public": true, "since": "2030-01-02T03:04:05Z",
	"port": "http", "max-age": int64(1), "namespace": "a", "free": map[string]any{"a": int64(1)}, "tags": []any{"a", "b"},
	"users": []any{map[string]any{"name": "a", "age": int64(1)}}, "zones": map[string]any{"a": map[string]any{"weight": int64(1)}},
}

func checkedScope(t testing.TB) expr.Scope {
	t.Helper()
	scope, err := expr.StageScope("webapps", []byte(checkedSchema))
	if err != nil {
		t.Fatal(err)
	}
	return scope
}

// checkAndEval returns the mismatches of a string in which S stands for the
// spec, and the error of evaluating it. It does not compile if compiled is false.
func checkAndEval(t *testing.T, text string) (mismatches string, compiled bool, err error) {
	t.Helper()
	template, err := stageEnv(t).Template(strings.ReplaceAll(text, "S.", "facade.spec."))
	if err != nil {
		return "", false, err
	}
	facade := map[string]any{"metadata": map[string]any{"namespace": "a"}, "spec": checkedSpec}
	_, _, err = template.Eval(t.Context(), expr.StageVars("webapps", expanders.Input{Facade: facade}))
	var messages []string
	for _, mismatch := range template.Mismatches(checkedScope(t)) {
		messages = append(messages, mismatch.Error())
	}
	return strings.Join(messages, "\n"), true, err
}

func TestMismatches(t *testing.T) {
	const name = "spec.users[*].naem is not in the schema (did you mean spec.users[*].name?)"
	for text, want := range map[string]string{
		"${S.imgae}":                                     "${facade.spec.imgae}: column 12: spec.imgae is not in the schema (did you mean spec.image?)",
		"${webapps['spec']['imgae'].x + 1}":              "spec.imgae is not",
		"${S.?imgae.orValue('a')}":                       "spec.imgae is not",
		"${has(S.imgae)}":                                "spec.imgae is not",
		"${S.?imgae.optMap(i, i)}":                       "spec.imgae is not",
		"${{'a': [values[S.imgae]]}}":                    "spec.imgae is not",
		"${facade.metadata.naem}":                        "did you mean metadata.name?",
		"${S.image.tag}":                                 "(spec.image is a string)",
		"${S.users[0].naem}":                             name,
		"${S.?users[0].naem}":                            name,
		"${S.users.map(u, u.naem)}":                      name,
		"${S.users.all(i, u, u.naem == '')}":             name,
		"${S.?users.orValue([]).map(u, u.naem)}":         name,
		"${S.users.filter(u, true).map(u, u.naem)}":      name,
		"${S.users.sortBy(u, u.age)[0].naem}":            name,
		"${S.users.first().value().naem}":                name,
		"${S.?users.optMap(l, l[0].naem)}":               name,
		"${cel.bind(u, S.users[0], u.naem)}":             name,
		"${(has(S.users) ? S.users : [])[0].naem}":       name,
		"${S.zones.map(z, S.zones[z].wieght)}":           "did you mean spec.zones[*].weight?",
		"${S.?zones.orValue({}).a.wieght}":               "did you mean spec.zones.a.weight?",
		"${S.image + S.replicas}":                        `column 19: "+" cannot be applied to (string, int)`,
		"${'a' + S.ratio}":                               `(string, int or double)`,
		"${S.users.map(u, u.age + 'a')}":                 `(int, string)`,
		"${S.zones.map(z, z + 1)}":                       `(string, int)`,
		"${S.replicas.startsWith('1')}":                  `"startsWith" cannot be applied to (int, string)`,
		"${S.since > timestamp('2020-01-01T00:00:00Z')}": `(string, timestamp)`,
		"${S.replicas ? 1 : 2}":                          "must be true or false, but this has type int",
		"${S.public && S.image}":                         "must be true or false, but this has type string",
		"${S.replicas.map(i, i)}":                        "a loop needs a list or a map, but this has type int",
		"a${S.users}":                                    "a list cannot be part of a string",
	} {
		if got, _, err := checkAndEval(t, text); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s\n got %s (error %v)\nwant one mismatch with %s", text, got, err, want)
		}
	}
}

func TestWhatEvaluatesIsNoMismatch(t *testing.T) {
	for _, text := range []string{
		"${S.ratio * 2.0} ${S.whole * 2} ${S.ratio < S.replicas} ${S.replicas == 1.0} ${S.image != null}",
		"${S.since + 'a'} ${timestamp(S.since).getFullYear()} ${S.port + 'a'}",
		"${S.`max-age` + facade.spec['max-age']} ${S.namespace + facade.metadata.namespace}",
		"${S.free.a + 1} ${S.free.?b.c.orValue(1)} ${values.?a.orValue(1)}",
		"${size(facade.spec)} ${'nope' in facade.spec} ${facade.spec.all(k, facade.spec[k] != null)}",
		"${S.public ? S.image : S.replicas} ${(S.public ? S.replicas : S.image) + 1}",
		"${[{'x': 1}].map(facade, facade.x)[0]} ${cel.bind(facade, {'x': 1}, facade.x)}",
		"${(S.users + [{'x': 1}])[1].x} ${S.users.map(u, {'x': u.name})[0].x}",
		"${(S.public ? dyn({'x': 1}) : S.users[0]).x} ${S.zones.?b.orValue({'x': 1}).x}",
		"${S.tags[0.0]} ${S.tags.transformMap(i, t, t)[1]} ${S.zones.transformList(k, z, z.weight)[0] + 1}",
		"${[?S.?replicas][0] + 1} ${S.?replicas.optMap(n, string(n)).value() + 'a'}",
		"${type(S.replicas) == string ? S.replicas + 'a' : 'b'}",
		"${has(dyn(facade.spec).nope)} ${quantity(S.image).add(S.replicas)}",
	} {
		if got, _, err := checkAndEval(t, text); got != "" || err != nil {
			t.Errorf("%s\ngot %q and the error %v", text, got, err)
		}
	}
}

// The checker relies on the functions' declarations. This test compares it with what they
// really do.
func TestOnlyOperationsThatFailAreMismatches(t *testing.T) {
	unary := strings.Fields(`-A !A size(A) A.size() int(A) uint(A) double(A) string(A) bytes(A) bool(A) timestamp(A) duration(A)
		A.trim() A.reverse() A.join() A.sum() A.min() A.sort() A.flatten() A.distinct() A.first() A.getHours() A.all(x,true)
		math.abs(A) math.ceil(A) math.sqrt(A) math.greatest(A) lists.range(A) json.encode(A) quantity(A) isURL(A) strings.quote(A)`)
	binary := append(strings.Fields(`A+B A-B A*B A/B A%B A<B A>=B A==B A[B] A.contains(B) A.matches(B) A.indexOf(B)
		A.split(B) A.join(B) A.charAt(B) A.format(B) math.least(A,B) sets.contains(A,B)`), "A in B")
	fields := slices.Sorted(maps.Keys(checkedSpec))
	flagged := 0
	try := func(form, a, b string) {
		text := "${" + strings.NewReplacer("charAt", "charAt", "A", "facade.spec['"+a+"']", "B", "facade.spec['"+b+"']").Replace(form) + "}"
		got, compiled, err := checkAndEval(t, text)
		if got != "" {
			flagged++
		}
		if !compiled || got != "" && err == nil {
			t.Errorf("%s\ngot %q and the error %v", text, got, err)
		}
	}
	for _, a := range fields {
		for _, form := range unary {
			try(form, a, "")
		}
		for _, form := range binary {
			for _, b := range []string{"image", "replicas", "ratio", "public", "tags", "zones"} {
				try(form, a, b)
			}
		}
	}
	if flagged < 1000 {
		t.Errorf("only %d operations are mismatches", flagged)
	}
}

func TestConditionMismatches(t *testing.T) {
	for source, want := range map[string]string{
		"facade.spec.public":      "[]",
		"facade.spec.free.a":      "[]",
		"${facade.spec.pubilc}":   "[${facade.spec.pubilc}: column 12: spec.pubilc is not in the schema (did you mean spec.public?)]",
		"facade.spec.replicas":    "[facade.spec.replicas: a condition must be true or false, but this has type int; compare it with something]",
		"context.spec.any.at.all": "[]",
	} {
		condition, err := stageEnv(t).Condition(source)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(condition.Mismatches(checkedScope(t))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if got := condition.Mismatches(expr.Scope{}); got != nil {
			t.Errorf("without a schema: got %v", got)
		}
	}
}

func TestPasswordIsRefusedUnlessAskedFor(t *testing.T) {
	rules, err := expr.NewEnv("self")
	if err != nil {
		t.Fatal(err)
	}
	for _, env := range []*expr.Env{stageEnv(t), rules} {
		_ = env.WithPasswords() // must leave env as it is
		_, inCondition := env.Condition("[1].all(i, password(8) != '')")
		_, inExpression := env.Expression("password(8)")
		_, inTemplate := env.Template(map[string]any{"a": "x${password(8)}"})
		for _, err := range []error{inCondition, inExpression, inTemplate} {
			if err == nil || !strings.Contains(err.Error(), "password() gives a new value each time, so it is not allowed here") {
				t.Errorf("got %v", err)
			}
		}
	}
}
