package cel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/cel"
)

type object = map[string]any

var input = expanders.Input{
	Facade: object{
		"metadata": object{"name": "shop"},
		"spec": object{
			"replicas": int64(2),
			"ports":    []any{object{"port": int64(80), "public": true}, object{"port": int64(90)}},
			"teams":    object{"c": "view", "a": "edit", "b": "view"},
			"text":     strings.Repeat("x", 1<<20),
			"none":     nil,
		},
	},
	Values: object{"db": object{"host": "db.example"}},
}

func compile(t testing.TB, template string) expanders.Program {
	t.Helper()
	program, err := cel.New().Compile(t.Context(), expanders.Config{Template: template, Resource: "shops"})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func TestRender(t *testing.T) {
	tests := []struct{ name, resources, want string }{
		{"nothing", "", ""},
		{
			"layout", `{name: a, template: ignored, definition: {
				kind: Pod, metadata: {name: "${shops.metadata.name}-web"},
				spec: {ports: "${facade.spec.ports}", host: "${fetched.db.host}", big: 9007199254740993, grid: [[1, 2], [], {}], skipped: "${facade.?no}"}}}`,
			"kind: Pod\nmetadata:\n  name: shop-web\nspec:\n  big: 9007199254740993\n  grid:\n  - - 1\n    - 2\n  - []\n  - {}\n" +
				"  host: db.example\n  ports:\n  - port: 80\n    public: true\n  - port: 90\n",
		},
		{
			"when", `{name: a, when: facade.spec.replicas > 2, definition: {a: "${facade.no}"}}, {name: b, when: "${facade.spec.replicas == 2}", definition: {b: 1}}`,
			"b: 1\n",
		},
		{"a list", `{name: a, forEach: {in: facade.spec.ports}, definition: {p: "${item.port}"}}`, "p: 80\n---\np: 90\n"},
		{"an index", `{name: a, forEach: {in: "['u', 'v']", as: s, keyAs: i}, definition: {"${s}": "${i + 1}"}}`, "u: 1\n---\nv: 2\n"},
		{
			"a map with when", `{name: a, forEach: {in: facade.spec.teams, as: role, keyAs: team}, when: "team != 'b'", definition: {"${team}": "${role}"}}`,
			"a: edit\n---\nc: view\n",
		},
		{"absent", `{name: a, forEach: {in: "facade.spec.?no"}, definition: {a: 1}}`, ""},
		{"null", `{name: a, forEach: {in: facade.spec.none}, definition: {a: 1}}`, ""},
		{"only rendered objects count", `{name: a, forEach: {in: lists.range(3000)}, when: item == 2999, definition: {a: "${item}"}}`, "a: 2999\n"},
		{"the most objects", `{name: a, forEach: {in: lists.range(2000)}, definition: {a: 1}}`, strings.Repeat("a: 1\n---\n", 1999) + "a: 1\n"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			program := compile(t, "resources: ["+test.resources+"]")
			var group sync.WaitGroup
			for range 4 {
				group.Go(func() {
					result, err := program.Evaluate(t.Context(), input)
					if diff := cmp.Diff(test.want, string(result.Manifests)); err != nil || diff != "" {
						t.Errorf("error %v, difference %s", err, diff)
					}
				})
			}
			group.Wait()
		})
	}
}

func TestConfigurationObject(t *testing.T) {
	config := expanders.Config{Object: []byte(`{"kind":"CELConfiguration","spec":{"resources":[
		{"name":"a","definition":{"big":9007199254740993,"name":"${facade.metadata.name}"}}]}}`)}
	program, err := cel.New().Compile(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	result, err := program.Evaluate(t.Context(), input)
	if err != nil || string(result.Manifests) != "big: 9007199254740993\nname: shop\n" {
		t.Errorf("got %q, %v", result.Manifests, err)
	}
	if _, err := program.Evaluate(t.Context(), expanders.Input{}); err == nil || !strings.HasPrefix(err.Error(), `resource "a": definition.name:`) {
		t.Errorf("got %v", err)
	}
}

// first is lines 1 to 4; what the tests add to it starts on line 5.
const first = "resources:\n- name: a\n  definition:\n    kind: Pod\n"

func TestCompileErrors(t *testing.T) {
	for template, want := range map[string]string{
		"{}":                                          "line 1: resources: required",
		first + "- definition: {a: 1}":                "line 5: resources[1].name: required",
		first + "- name: b":                           "line 5: resources[1].definition: expected an object",
		first + "- {name: b, definition: [1]}":        "line 5: resources[1].definition: expected an object",
		first + "  foreach: {}":                       "line 5: resources[0].foreach: unknown field",
		first + "  forEach: x":                        "line 5: resources[0].forEach: expected a map with the fields in, as, keyAs",
		first + "    spec:\n    - ok\n    - ${1 +}":   `line 7: resource "a": definition.spec[1]: ${1 +}: column 4: syntax error`,
		first + "  when: nope()":                      `line 5: resource "a": when: nope(): column 5: unknown function "nope"`,
		first + "  forEach: {}":                       `line 5: resource "a": forEach.in: the expression is empty`,
		first + "  forEach: {in: x, as: values}":      `line 5: resource "a": forEach.as: "values" is already a variable`,
		first + "  forEach: {in: x, keyAs: item}":     `line 5: resource "a": forEach.keyAs: "item" is already a variable`,
		first + "  forEach: {in: x, as: a-b}":         `line 5: resource "a": forEach.as: "a-b" cannot name a variable`,
		first + "  forEach: {in: x, as: namespace}":   `line 5: resource "a": forEach.as: "namespace" cannot name a variable`,
		first + "  forEach: {in: x, keyAs: 'string'}": `line 5: resource "a": forEach.keyAs: "string" is a CEL type`,
	} {
		_, err := cel.New().Compile(t.Context(), expanders.Config{Template: template})
		if _, ok := errors.AsType[*expanders.Error](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEvaluateErrors(t *testing.T) {
	for rest, want := range map[string]string{
		"    a: ${facade.spec.imgae}":                                     `line 5: resource "a": definition.a: ${facade.spec.imgae}: facade.spec.imgae is not set`,
		"    a: ${item.public}\n  forEach: {in: facade.spec.ports}":       `line 5: resource "a", item 1: definition.a: ${item.public}: item.public is not set`,
		"  when: item\n  forEach: {in: facade.spec.teams}":                `line 5: resource "a", item "a": when: item: a condition must be true or false`,
		"  forEach: {in: facade.spec.replicas}":                           `line 5: resource "a": forEach.in: expected a list or a map`,
		"  forEach: {in: '[1]'}\n- {name: b, definition: {a: '${item}'}}": `unknown variable "item"`,
		"  forEach: {in: lists.range(2001)}":                              "forEach.in: the stage renders more than the limit of 2000 objects",
		"  forEach: {in: lists.range(2001)}\n  when: 'true'":              "item 2000: the stage renders more than the limit of 2000 objects",
		"    a: ${facade.spec.text}\n  forEach: {in: lists.range(99)}":    "item 15: the output exceeds the limit of 16 MiB",
	} {
		if _, err := compile(t, first+rest).Evaluate(t.Context(), input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := compile(t, first).Evaluate(ctx, input); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestDescribe(t *testing.T) {
	program := compile(t, first+"    a: ${fetched.db.host}\n  when: has(values.flag)\n  forEach: {in: stages.setup}")
	want := expanders.Description{
		ReadsKnown: true, Repeatable: true, Structured: true,
		Reads: [][]string{{"stages", "setup"}, {"values", "db", "host"}, {"values", "flag"}},
	}
	if diff := cmp.Diff(want, program.(expanders.Describer).Describe()); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkEvaluate(b *testing.B) {
	const template = `
resources:
- name: worker
  forEach: {in: lists.range(%d)}
  definition:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: "${facade.metadata.name}-${item}"}
    spec:
      replicas: ${facade.spec.replicas * 2}
      selector: {matchLabels: {app: "${facade.metadata.name}"}}
      template:
        metadata: {labels: {app: "${facade.metadata.name}"}}
        spec:
          containers:
          - name: worker
            image: example.com/worker:1.0
            env: [{name: DB, value: "${values.db.host}"}]
            ports: "${facade.spec.ports.map(p, {'containerPort': p.port})}"
`
	for _, objects := range []int{1, 100} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			program := compile(b, fmt.Sprintf(template, objects))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := program.Evaluate(b.Context(), input); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
