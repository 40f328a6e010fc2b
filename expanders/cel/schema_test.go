package cel_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/cel"
)

func TestMismatches(t *testing.T) {
	const schema = `{"type": "object", "properties": {"spec": {"type": "object", "properties": {
		"replicas": {"type": "integer"},
		"ports": {"type": "array", "items": {"type": "object", "properties": {"port": {"type": "integer"}, "public": {"type": "boolean"}}}},
		"teams": {"type": "object", "additionalProperties": {"type": "string"}}}}}}`
	const template = `resources:
- name: a
  forEach: {in: "facade.spec.?ports", as: p, keyAs: i}
  when: p.pubilc
  definition:
    good: ${p.port + i}
    typo: ${p.prot}
- name: b
  forEach: {in: shops.spec.teams, keyAs: team}
  definition: {good: "${team + item}", sum: "${item + 1}"}
- name: c
  forEach: {in: facade.spec.replicas}
  definition: {a: "${item.a}"}
- name: d
  forEach: {in: "[facade.spec.?replicas]"}
  definition: {good: "${item + 1}"}`
	program, err := cel.New().Compile(t.Context(), expanders.Config{Template: template, Resource: "shops", Schema: []byte(schema)})
	if err != nil {
		t.Fatal(err)
	}
	want := []expanders.Error{
		{Line: 4, Message: `resource "a": when: p.pubilc: column 2: spec.ports[*].pubilc is not in the schema (did you mean spec.ports[*].public?)`},
		{Line: 7, Message: `resource "a": definition.typo: ${p.prot}: column 2: spec.ports[*].prot is not in the schema (did you mean spec.ports[*].port?)`},
		{Line: 10, Message: `resource "b": definition.sum: ${item + 1}: column 6: "+" cannot be applied to (string, int); convert an operand with string(), int() or double()`},
		{Line: 12, Message: `resource "c": forEach.in: facade.spec.replicas: a loop needs a list or a map, but this has type int; to count, use lists.range(n)`},
	}
	if diff := cmp.Diff(want, program.(expanders.Describer).Describe().Mismatches); diff != "" {
		t.Error(diff)
	}
	if got := compile(t, template).(expanders.Describer).Describe().Mismatches; got != nil {
		t.Errorf("without a schema: got %v", got)
	}
}

func TestPassword(t *testing.T) {
	program := compile(t, `resources: [{name: a, forEach: {in: "[8, 20]", as: password}, definition: {a: "${password(password)}", b: "${cel.bind(p, password(9), p + p)}"}}]`)
	if program.(expanders.Describer).Describe().Repeatable {
		t.Error("the program is described as repeatable")
	}
	seen := map[string]bool{}
	for range 2 {
		result, err := program.Evaluate(t.Context(), input)
		if err != nil || len(result.Secrets) != 4 {
			t.Fatalf("got %d secrets and the error %v", len(result.Secrets), err)
		}
		for i, length := range []int{8, 9, 20, 9} {
			secret := result.Secrets[i]
			if len(secret) != length || seen[secret] || !strings.Contains(string(result.Manifests), secret) {
				t.Errorf("secret %d is %q, in:\n%s", i, secret, result.Manifests)
			}
			seen[secret] = true
		}
	}
}

func TestPasswordIsListedWhenTheRenderFails(t *testing.T) {
	result, err := compile(t, `resources: [{name: a, definition: {a: "${facade[password(12)]}"}}]`).Evaluate(t.Context(), input)
	if err == nil || len(result.Secrets) != 1 || !strings.Contains(err.Error(), result.Secrets[0]) {
		t.Errorf("got the secrets %q and the error %v", result.Secrets, err)
	}
}

func TestPasswordErrors(t *testing.T) {
	for resource, want := range map[string]string{
		`when: "password(8) != ''", definition: {a: 1}`:                "when: password(8) != '': column 9: password() gives a new value each time",
		`forEach: {in: "[password(8)]"}, definition: {a: 1}`:           "forEach.in: [password(8)]: column 10: password() gives a new value each time",
		`definition: {a: "${password()}"}`:                             "password() takes one argument, the length",
		`definition: {a: "${password(7)}"}`:                            "column 10: the length of a password must be from 8 to 1024, not 7",
		`definition: {a: "${password(facade.spec.replicas)}"}`:         "must be from 8 to 1024, not 2",
		`definition: {a: "${password(facade.metadata.name)}"}`:         "must be an int, not a string",
		`definition: {a: "${lists.range(20000).map(i, password(8))}"}`: "the limit of 10000 passwords",
	} {
		program, err := cel.New().Compile(t.Context(), expanders.Config{Template: "resources: [{name: a, " + resource + "}]"})
		if err == nil {
			_, err = program.Evaluate(t.Context(), input)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", resource, err, want)
		}
	}
}
