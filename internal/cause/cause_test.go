package cause_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/cel"
	"github.com/segue-project/segue/expanders/getter"
	"github.com/segue-project/segue/expanders/gotemplate"
	"github.com/segue-project/segue/expanders/helm"
	"github.com/segue-project/segue/expanders/jinja2"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/inspect"
)

type object = map[string]any

var builtIn = map[string]expanders.Expander{
	"cel": cel.New(), "getter": getter.New(), "gotemplate": gotemplate.New(), "helm": helm.New(), "jinja2": jinja2.New(),
}

// services has one Service, named web, which every selector matches.
type services struct{}

func (services) Read(_ context.Context, query expanders.Query) ([]object, error) {
	if query.Name != "" && query.Name != "web" {
		return nil, nil
	}
	return []object{{"metadata": object{"name": "web", "namespace": "team"}}}, nil
}

var input = expanders.Input{
	Facade: object{"metadata": object{"name": "shop", "namespace": "team"}, "spec": object{}},
	Values: object{"db": object{}, "list": []any{object{}}},
	Reader: services{},
}

func config(template string) expanders.Config {
	const schema = `{"type": "object", "properties": {"spec": {"type": "object", "properties": {"image": {"type": "string"}}}}}`
	return expanders.Config{Template: template, Resource: "shops", Strict: true, Schema: []byte(schema)}
}

func celValue(expression string) string {
	return "resources: [{name: a, definition: {kind: A}}, {name: b, definition: {x: '${" + expression + "}'}}]"
}

const chart = "chart: {apiVersion: v2, name: app, version: 1.0.0}\n"

func chartTemplate(text string) string {
	return chart + fmt.Sprintf("templates: [{name: a.yaml, template: %q}]", text)
}

func describe(details cause.Details) string {
	var parts []string
	if details.Field != nil {
		parts = append(parts, "field "+details.Field.String())
	}
	if details.Missing != nil {
		parts = append(parts, fmt.Sprintf("missing %s of %s", details.Missing.Path, details.Missing.Whole))
	}
	if details.Chart != nil {
		parts = append(parts, "chart "+details.Chart.String())
	}
	return strings.Join(parts, ", ")
}

func TestDetailsOfErrors(t *testing.T) {
	// wraps is set where the error keeps another one reachable. Every other error is a plain *expanders.Error.
	const wraps, plain = true, false
	for _, test := range []struct {
		expander, template, want string
		wraps                    bool
	}{
		{"cel", "resources: [{definition: {}}]", "field resources[0].name", plain},
		{"cel", "resources: [{name: a, when: '1 +', definition: {a: b}}]", "field resources[0].when", wraps},
		{"cel", celValue("1 / 0"), "field resources[1].definition.x", wraps},
		{"cel", celValue(`values.db.status.ips[0]["a.b"]`), `field resources[1].definition.x, missing values.db.status of values.db.status.ips[0]["a.b"]`, wraps},
		{"cel", celValue("values.db.status.host.size()"), "field resources[1].definition.x, missing values.db.status of values.db.status.host", wraps},
		{"cel", celValue("values.list[3].a"), "field resources[1].definition.x, missing values.list[3] of values.list[3].a", wraps},
		{"cel", celValue("values.list.map(v, v.a.b)"), "field resources[1].definition.x, missing values.list[0].a of values.list[0].a.b", wraps},
		{"getter", "valuesFrom: [{name: a, resourceRef: {}}]", "field valuesFrom[0].resourceRef.kind", plain},
		{"getter", "valuesFrom: [{name: a, resourceRef: {kind: A, name: '${1 / 0}'}}]", "field valuesFrom[0].resourceRef.name", plain},
		{"gotemplate", "{{ .values.db.status.host.name }}", "missing values.db.status of values.db.status.host.name", plain},
		{"gotemplate", "{{ $.context.spec.a }}", "missing context of context.spec.a", plain},
		{"gotemplate", `{{ define "a" }}{{ .values.a.b }}{{ end }}{{ include "a" . }}`, "missing values.a of values.a.b", plain},
		{"gotemplate", `{{ tpl "{{ .values.a.b }}" . }}`, "missing values.a of values.a.b", plain},
		{"gotemplate", `{{ fail "values.a is not set" }}`, "", plain},
		{"jinja2", "{{ values.db.status.host }}", "missing values.db.status of values.db.status", plain},
		{"jinja2", "{{ values['list'][0].a }}", "missing values.list[0].a of values.list[0].a", plain},
		{"jinja2", "{{ values[facade.metadata.name] }}", `missing values["\x00"] of values["\x00"]`, plain},
		{"jinja2", "{{ context.spec.a }}", "missing context of context", plain},
		{"jinja2", "{{ 1 / 0 }}", "", plain},
		{"helm", chart + "templates: [{name: ../../a}]", "field templates[0]", plain},
		{"helm", chartTemplate("") + "\nvalues: {a: '${values.x.y}'}", "field values.a, missing values.x of values.x.y", plain},
		{"helm", chartTemplate("\n{{ if 1 }}"), "chart app/templates/a.yaml:2", plain},
		{"helm", chartTemplate("\n\n{{ env 1 }}"), "chart app/templates/a.yaml:3", plain},
		{"helm", chartTemplate("\n{{ fail \"b.yaml:7: no\" }}"), "chart app/templates/a.yaml:2", wraps},
		{"helm", chartTemplate("\n{{ .Values.a.b }}"), "chart app/templates/a.yaml:2", wraps},
	} {
		t.Run(test.expander+" "+test.template, func(t *testing.T) {
			ctx, recorder := cause.Collect(t.Context())
			program, err := builtIn[test.expander].Compile(ctx, config(test.template))
			if err == nil {
				_, err = program.Evaluate(ctx, input)
			}
			if _, ok := errors.AsType[*expanders.Error](err); !ok {
				t.Fatalf("got %v, want an *expanders.Error", err)
			}
			if got := fmt.Sprintf("%T", err); !test.wraps && got != "*expanders.Error" {
				t.Errorf("the error is a %s, which a caller's type assertion would miss", got)
			}
			if got := describe(recorder.Of(fmt.Errorf("stage: %w", err))); got != test.want {
				t.Errorf("%v\ngot  %s\nwant %s", err, got, test.want)
			}
		})
	}
}

func TestDetailsOfMismatches(t *testing.T) {
	for _, test := range []struct{ expander, template, want string }{
		{"cel", celValue("facade.spec.imgae"), "field resources[1].definition.x"},
		{"getter", "valuesFrom: [{name: a, resourceRef: {kind: A, name: '${facade.spec.imgae}'}}]", "field valuesFrom[0].resourceRef.name"},
		{"helm", chartTemplate("") + "\nvalues: {a: '${facade.spec.imgae}'}", "field values.a"},
		{"helm", chartTemplate("\n{{ .Values.facade.spec.imgae }}"), "chart app/templates/a.yaml:2"},
	} {
		ctx, recorder := cause.Collect(t.Context())
		program, err := builtIn[test.expander].Compile(ctx, config(test.template))
		if err != nil {
			t.Fatal(err)
		}
		mismatches := program.(expanders.Describer).Describe().Mismatches
		if len(mismatches) != 1 {
			t.Fatalf("%s: got %v, want one mismatch", test.template, mismatches)
		}
		if got := describe(recorder.Of(&mismatches[0])); got != test.want {
			t.Errorf("%s: got %s, want %s", test.template, got, test.want)
		}
	}
}

func TestDetailsOfUnknownVariables(t *testing.T) {
	program, err := cel.New().Compile(t.Context(), config(celValue("facde.spec")))
	if err != nil {
		t.Fatal(err)
	}
	unknown := program.(inspect.Program).Inspect().Unknown
	if len(unknown) != 1 || describe(cause.Of(&unknown[0])) != "field resources[1].definition.x" {
		t.Errorf("got %+v, want one error at resources[1].definition.x", unknown)
	}
}

func TestDetailsOfWaits(t *testing.T) {
	const ip = ", fieldRef: [{path: .status.ip, as: ip}]"
	for _, test := range []struct{ source, name, field, missing string }{
		{source: "{kind: Service, name: web}" + ip, name: "web", field: "status.ip"},
		{source: "{kind: Service, name: db}" + ip, name: "db", field: "status.ip"},
		{source: "{kind: Service, name: db}", name: "db"},
		{source: "{kind: Service, selector: {}}" + ip, name: "web", field: "status.ip"},
		{source: "{kind: Service, selector: {}, minMatches: 2}" + ip},
		{source: "{kind: Service, name: '${values.db.name}'}", missing: "values.db.name"},
	} {
		ctx, recorder := cause.Collect(t.Context())
		program, err := getter.New().Compile(ctx, config("valuesFrom: [{name: a, resourceRef: "+test.source+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		result, err := program.Evaluate(ctx, input)
		wait, ok := recorder.Wait(result.Wait)
		if err != nil || !ok {
			t.Fatalf("%s: got %+v and %v, want a wait with details", test.source, result, err)
		}
		missing := ""
		if wait.Missing != nil {
			missing = wait.Missing.Path.String()
		}
		if wait.Object.Name != test.name || wait.Field.String() != test.field || missing != test.missing {
			t.Errorf("%s: got %+v", test.source, wait)
		}
	}
}
