package jinja2

import (
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/expanders"
)

type object = map[string]any

func sampleInput() expanders.Input {
	return expanders.Input{
		Facade: object{
			"metadata": object{"name": "shop", "labels": object{"tier": "web", "app": "shop"}},
			"spec": object{
				"image": "nginx:1.27", "replicas": int64(3), "huge": int64(1) << 60, "zones": []any{"b", "a"},
				"ports": []any{object{"name": "http", "port": int64(80)}, object{"name": "https", "port": int64(443)}},
			},
		},
		Context: object{"spec": object{"project": "p1", "values": object{"region": "north"}}},
		Values:  object{"db": object{"host": "db.local"}},
		Stages:  object{"first": []any{object{"kind": "Service"}}},
	}
}

func compile(t testing.TB, source string) expanders.Program {
	t.Helper()
	program, err := New().Compile(t.Context(), expanders.Config{Template: source, Resource: "webapps"})
	if err != nil {
		t.Fatalf("%s\ndoes not compile: %v", source, err)
	}
	return program
}

func render(t testing.TB, source string, input expanders.Input) string {
	t.Helper()
	result, err := compile(t, source).Evaluate(t.Context(), input)
	if err != nil {
		t.Fatalf("%s\nfailed: %v", source, err)
	}
	return string(result.Manifests)
}

func TestVariables(t *testing.T) {
	tests := []struct {
		name, resource, template, want string
		input                          expanders.Input
	}{
		{
			name: "all", resource: "webapps", input: sampleInput(), want: "shop shop p1 db.local Service",
			template: "{{ facade.metadata.name }} {{ webapps.metadata.name }} {{ context.spec.project }} " +
				"{{ values.db.host }} {{ stages.first[0].kind }}",
		},
		{name: "empty input", template: "{{ context is defined }} {{ values }} {{ stages }}", want: "False {} {}"},
		{name: "fixed name wins", resource: "values", input: sampleInput(), template: "{{ values | list }}", want: "['db']"},
		{name: "absent context wins", resource: "context", template: "{{ context is defined }}", want: "False"},
		{
			name: "plural is the same object", resource: "webapps", input: sampleInput(), want: "['b', 'a', 'c']",
			template: "{% do facade.spec.zones.append('c') %}{{ webapps.spec.zones }}",
		},
		{
			name: "absent key named like a method", input: sampleInput(), want: "False {} [] 0 False 1",
			template: "{% set s = facade.spec %}{% if s.update or s['copy'] %}true{% endif %}{{ s.keys is defined }} {{ s.values | default({}) }} " +
				"{{ [s] | selectattr('update') | list }} {% for i in s.items | default([]) %}{% else %}0{% endfor %} {{ (s.absent | default({})).update is defined }} " +
				"{% set get = s.get %}{{ get('absent', 1) }}",
		},
		{
			name: "key named like a method", input: sampleInput(), want: "north 2",
			template: "{{ context.spec.values.region }} {{ context.spec.values() | length }}",
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			program, err := New().Compile(t.Context(), expanders.Config{Template: tt.template, Resource: tt.resource})
			if err != nil {
				t.Fatal(err)
			}
			result, err := program.Evaluate(t.Context(), tt.input)
			if got := string(result.Manifests); err != nil || got != tt.want {
				t.Errorf("got %q and error %v, want %q", got, err, tt.want)
			}
		})
	}
}

func TestConfigurationObject(t *testing.T) {
	program, err := New().Compile(t.Context(), expanders.Config{Object: []byte(`{"spec": {"template": "{{ 1 + 1 }}"}}`)})
	if err != nil {
		t.Fatal(err)
	}
	if result, err := program.Evaluate(t.Context(), expanders.Input{}); err != nil || string(result.Manifests) != "2" {
		t.Errorf("got %q and error %v, want 2", result.Manifests, err)
	}
	for config, want := range map[string]string{
		`{"spec": {}}`:              "has no spec.template",
		`{"spec": {"template": 1}}`: "cannot read the Jinja2Configuration",
	} {
		_, err := New().Compile(t.Context(), expanders.Config{Object: []byte(config)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want %q", config, err, want)
		}
	}
}

func TestConcurrentRendersLeaveTheInputAlone(t *testing.T) {
	program := compile(t, `
{%- set spec, own = facade.spec, [0] %}
{%- do spec.zones.sort() %}{% do spec.zones.append('c') %}{% do spec.ports.reverse() %}
{%- do spec.ports[0].update(port=1) %}{% do spec.pop('image') %}{% do own.append(1) %}
{%- do values.db.clear() %}{% do stages.first.pop() %}{% do context.setdefault('k', 'v') %}
{%- set c = cycler(1, 2) %}
{{- [spec.zones, spec.ports[0], spec.image, own, values, stages, context.k, c.next()] }}`)
	const want = "[['a', 'b', 'c'], {'name': 'https', 'port': 1}, Undefined, [0, 1], {'db': {}}, {'first': []}, 'v', 1]"
	input := sampleInput()
	var renders sync.WaitGroup
	for range 8 {
		renders.Go(func() {
			for range 50 {
				if result, err := program.Evaluate(t.Context(), input); err != nil || string(result.Manifests) != want {
					t.Errorf("got %s and error %v, want %s", result.Manifests, err, want)
					return
				}
			}
		})
	}
	renders.Wait()
	if diff := cmp.Diff(sampleInput(), input); diff != "" {
		t.Errorf("the input changed:\n%s", diff)
	}
}

func TestUnreadInputCostsNothing(t *testing.T) {
	program := compile(t, "{{ values.db.host }}")
	allocations := func(input expanders.Input) float64 {
		return testing.AllocsPerRun(10, func() {
			if _, err := program.Evaluate(t.Context(), input); err != nil {
				t.Error(err)
			}
		})
	}
	large := sampleInput()
	for i := range 1000 {
		large.Values[strings.Repeat("k", i)] = object{"data": []any{object{}}}
	}
	if small, got := allocations(sampleInput()), allocations(large); got > small {
		t.Errorf("a large input takes %v allocations, and a small one %v", got, small)
	}
}

const deployment = `{%- macro labels() -%}
{%- for key, value in facade.metadata.labels.items() %}
{{ key }}: {{ value | quote }}
{%- endfor %}
{%- endmacro -%}
{%- set name = facade.metadata.name ~ '-web' -%}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ name }}
  labels: {{- labels() | indent(4) }}
spec:
  replicas: {{ facade.spec.replicas | default(1) }}
  template:
    spec:
      containers:
      - name: web
        image: {{ facade.spec.image }}
        env:
        - {name: DB, value: {{ values.db.host | tojson }}}
        - {name: ZONES, value: {{ facade.spec.zones | sort | join(',') | quote }}}
        ports:
        {%- for port in facade.spec.ports %}
        - {name: {{ port.name }}, containerPort: {{ port.port }}}
        {%- endfor %}
{%- for port in facade.spec.ports if port.port != 80 %}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ name }}-{{ loop.index }}
spec:
  ports:
  - {{ port | toyaml | indent(4) }}
{%- endfor %}
`

func BenchmarkCompile(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		compile(b, deployment)
	}
}

func BenchmarkEvaluate(b *testing.B) {
	program, input := compile(b, deployment), sampleInput()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := program.Evaluate(b.Context(), input); err != nil {
			b.Fatal(err)
		}
	}
}
