package getter_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/getter"
)

type object = map[string]any

var facade = object{"metadata": object{"name": "shop", "namespace": "team"}}

type cluster map[expanders.Query]object

func (c cluster) Read(_ context.Context, query expanders.Query) ([]object, error) {
	if found, ok := c[query]; ok {
		return []object{found}, nil
	}
	return nil, nil
}

type brokenReader struct{ err error }

func (r brokenReader) Read(context.Context, expanders.Query) ([]object, error) { return nil, r.err }

func compile(t *testing.T, config expanders.Config) expanders.Program {
	t.Helper()
	program, err := getter.New().Compile(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func TestEvaluate(t *testing.T) {
	scalars := object{"million": int64(1000000), "big": int64(1<<53 + 1), "zeros": "007", "word": "true", "no": "no", "empty": ""}
	objects := cluster{
		{Kind: "Service", Namespace: "team", Name: "shop"}:                                 {"spec": object{"ports": []any{object{"port": int64(80)}}, "ip": nil}},
		{Kind: "Service", Namespace: "elsewhere", Name: "shop-db"}:                         {},
		{Group: "a.example", Version: "v2", Kind: "DB", Namespace: "team", Name: "shop-1"}: {"status": scalars},
		{Kind: "Secret", Namespace: "team", Name: "fixed"}:                                 {"data": object{"tls.crt": ""}},
	}
	tests := []struct {
		name, sources string
		want          expanders.Result
	}{
		{
			"the facade's name", "{name: s, resourceRef: {kind: Service}, fieldRef: [{path: '.spec.ports[0].port', as: port}]}",
			expanders.Result{Values: object{"s": object{"port": int64(80)}}},
		},
		{
			"a suffix, and a map whose values keep their types",
			"{name: db, resourceRef: {group: a.example, version: v2, resource: dbs, kind: DB, nameSuffix: '-1'}, fieldRef: [{path: status, as: all}]}",
			expanders.Result{Values: object{"db": object{"all": scalars}}},
		},
		{
			"a name wins over a suffix", `{name: s, resourceRef: {kind: Secret, name: fixed, nameSuffix: x}, fieldRef: [{path: '.data["tls.crt"]', as: crt}]}`,
			expanders.Result{Values: object{"s": object{"crt": ""}}},
		},
		{
			"the whole object", "{name: s, resourceRef: {kind: Secret, name: fixed}, fieldRef: [{path: ., as: all}]}",
			expanders.Result{Values: object{"s": object{"all": object{"data": object{"tls.crt": ""}}}}},
		},
		{
			"the whole of a missing object", "{name: s, resourceRef: {kind: Secret}, fieldRef: [{path: ., as: all}]}",
			expanders.Result{Wait: `waiting for Secret "shop" to exist`},
		},
		{
			"one of two objects is missing",
			"{name: a, resourceRef: {kind: Service}}, {name: b, resourceRef: {kind: Service, nameSuffix: -db}, fieldRef: [{path: .spec.ip, as: ip}]}",
			expanders.Result{Wait: `waiting for Service "shop-db" to exist and have .spec.ip`},
		},
		{
			"a missing field", "{name: s, resourceRef: {kind: Service}, fieldRef: [{path: .status.ip, as: ip}]}",
			expanders.Result{Wait: `waiting for Service "shop" to have .status.ip`},
		},
		{
			"a null field", "{name: s, resourceRef: {kind: Service}, fieldRef: [{path: .spec.ip, as: ip}]}",
			expanders.Result{Wait: `waiting for Service "shop" to have .spec.ip`},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			program := compile(t, expanders.Config{Template: "valuesFrom: [" + test.sources + "]"})
			got, err := program.Evaluate(t.Context(), expanders.Input{Facade: facade, Reader: objects})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

var configuration = expanders.Config{Object: []byte(`{"kind":"GetterConfiguration","spec":{"valuesFrom":[{"name":"s","resourceRef":{"kind":"Secret"}}]}}`)}

func TestReadErrors(t *testing.T) {
	program := compile(t, configuration)
	forbidden := errors.New("forbidden")
	_, err := program.Evaluate(t.Context(), expanders.Input{Facade: facade, Reader: brokenReader{forbidden}})
	if !errors.Is(err, forbidden) || err.Error() != `reading Secret "shop": forbidden` {
		t.Errorf("got %v", err)
	}
	if _, err := program.Evaluate(t.Context(), expanders.Input{Facade: facade}); err == nil {
		t.Error("no error without a Reader")
	}
}

func TestDescribe(t *testing.T) {
	got := compile(t, configuration).(expanders.Describer).Describe()
	if diff := cmp.Diff(expanders.Description{ReadsKnown: true, ValuesOnly: true, Repeatable: true}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCompileErrors(t *testing.T) {
	const start = "valuesFrom:\n- name: a\n  resourceRef: {kind: Secret}\n"
	for rest, want := range map[string]string{
		"- name: a":                        `line 4: valuesFrom[1].name: "a" is used twice`,
		"- resourceRef: {kind: Secret}":    "line 4: valuesFrom[1].name: required",
		"- name: b":                        "line 4: valuesFrom[1].resourceRef.kind: required",
		"  fieldRefs: []":                  "line 4: valuesFrom[0].fieldRefs: unknown field",
		"  fieldRef:\n  - {path: a..b}":    `line 5: valuesFrom[0].fieldRef[0].path: path "a..b", column 2`,
		"  fieldRef:\n  - {path: .data.a}": "line 5: valuesFrom[0].fieldRef[0].as: required",
		"  fieldRef:\n  - {path: a, as: x}\n  - {path: b, as: x}": `line 6: valuesFrom[0].fieldRef[1].as: "x" is used twice`,
	} {
		if _, err := getter.New().Compile(t.Context(), expanders.Config{Template: start + rest}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
