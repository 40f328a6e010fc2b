package helm_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/testutil/charttest"
)

// wantError checks the whole message, or its start if want ends on "...".
func wantError(t *testing.T, err error, want string, temporary bool) {
	t.Helper()
	stageErr, ok := errors.AsType[*expanders.Error](err)
	if !ok || stageErr.Temporary != temporary {
		t.Fatalf("got %#v, want an *expanders.Error with Temporary %t", err, temporary)
	}
	if start, open := strings.CutSuffix(want, "..."); err.Error() != want && (!open || !strings.HasPrefix(err.Error(), start)) {
		t.Errorf("got  %s\nwant %s", err, want)
	}
}

func TestCompileErrors(t *testing.T) {
	const chart = "chart: {apiVersion: v2, name: app, version: 1.0.0}\n"
	for _, test := range []struct{ spec, want string }{
		{"values: {}", "line 1: there is no chart..."},
		{chart, "line 1: templates: required..."},
		{chart + "source: {url: 'https://example.com/a.tgz'}", "line 2: source: a fetched chart cannot have..."},
		{chart + "templates: [{name: ../../a.yaml}]", `line 2: templates[0]: the path "../../a.yaml" escapes the chart`},
		{chart + "crds: [{name: /a.yaml}]", `line 2: crds[0]: the path "/a.yaml" escapes the chart`},
		{chart + "files: [{name: 'a\\..\\..\\b'}]", `line 2: files[0]: the path "a\\..\\..\\b" escapes the chart`},
		{chart + "files: [{template: a}]", "line 2: files[0]: a file has no name"},
		{chart + "templates: [{name: a}, {name: ./a}]", `line 2: templates[1]: the chart has two files named "templates/a"`},
		{chart + "templates: [{name: a, template: a, content: {}}]", "line 2: templates[0]: a file has either content or template, not both"},
		{chart + "files: [{name: charts/a.tgz}]", "line 1: chart: charts/a.tgz: give an inline subchart as files, not as an archive"},
		{"chart: {name: app}\ntemplates: []", "line 1: chart: the chart is not valid: validation: chart.metadata.version is required"},
		{"chart: {apiVersion: v3, name: app, version: 1.0.0}\ntemplates: []", `line 1: chart: the chart app has the apiVersion "v3": use v2`},
		{"chart: {name: app, version: 1.0.0, type: library}\ntemplates: []", "line 1: chart: app is a library chart..."},
		{"chart: {name: app, version: 1.0.0, dependencies: [{name: db, version: 1.x}]}\ntemplates: []", "line 1: chart: the chart app depends on db 1.x, which is not in its charts directory..."},
		{printing("", "{{ if 1 }}"), "app/templates/out.yaml:3: unexpected end of the template..."},
		{printing("", `{{ env "HOME" }}`), `app/templates/out.yaml:3: function "env" not defined`},
		{printing("values: [a]", "a"), "line 2: values: expected a map of the chart's values"},
		{printing("values:\n  a: ${1 +}", "a"), "line 3: values.a: ${1 +}..."},
		{printing("annotate: [{kind: Job}]", "a"), "line 2: annotate[0]: a rule needs a kind and annotations"},
		{printing("annotate: [{kind: Job, name: '${a}', annotations: {a: b}}]", "a"), "line 2: annotate[0].name: this name cannot hold ${...}..."},
		{printing("annotate: [{kind: Job, annotations: {a b: c}}]", "a"), `line 2: annotate[0].annotations["a b"]: not a valid key...`},
		{withFiles("", "values.schema.json", `{"required": 1}`), "app/values.schema.json is not a valid schema: required: got number, want array"},
		{withFiles("", "crds/a.yaml", "a: b\n---\na: b\n c: d"), "app/crds/a.yaml: line 4 of its output is not valid YAML..."},
		{"source: {url: 'http://example.com/a.tgz'}", "line 1: source: the url must be oci://..."},
		{"source: {url: 'https://me:hunter2@example.com/a.tgz'}", "line 1: source: the url may not hold credentials: put them in a Secret, and name it in secretRef"},
		{"source: {url: 'oci://example.com/a'}", "line 1: source: an oci:// source needs a version or a digest"},
		{"source: {url: 'oci://example.com/a:1.0.0'}", "line 1: source: the url must end on the chart's name..."},
		{"source: {url: 'oci://127.0.0.1:1/a', version: ^one}", "line 1: source: the version must be exact..."},
		{"source: {url: 'oci://example.com/a', digest: abc}", "line 1: source: the digest must be sha256:..."},
	} {
		t.Run(test.want, func(t *testing.T) {
			_, err := compile(test.spec)
			wantError(t, err, test.want, false)
		})
	}
}

func TestEvaluateErrors(t *testing.T) {
	const at = "app/templates/out.yaml:3: "
	subchart := []string{"charts/s/Chart.yaml", "{name: s, version: 1.0.0}", "charts/s/values.schema.json", `{"properties": {"size": {"minimum": 1}}, "required": ["size"]}`}
	for _, test := range []struct{ spec, want string }{
		{printing("", `{{ required "set a size" .Values.size }}`), at + "set a size"},
		{printing("", "{{ .Values.a.b }}"), at + "at <.Values.a.b>: nil pointer evaluating interface {}.b"},
		{printing("", `{{ gt .Values.a 1 }}`), at + "at <gt .Values.a 1>: error calling gt: incompatible types for comparison: <nil> and int"},
		{
			withFiles("", "templates/a.yaml", `{{ include "b" . }}`, "templates/_b.tpl", "{{ define \"b\" }}\n{{ .a.b }}{{ end }}"),
			`app/templates/a.yaml:1: at <include "b" .>: error calling include: app/templates/_b.tpl:2: at <.a.b>: nil pointer evaluating interface {}.b`,
		},
		{withFiles("", "templates/NOTES.txt", `{{ fail "bad values" }}`), "app/templates/NOTES.txt:1: bad values"},
		{printing("", "a\n---\n\na: b\n c: hunter2"), "app/templates/out.yaml: line 7 of its output is not valid YAML: mapping values are not allowed in this context"},
		{printing("", "a\n---\nhunter2"), "app/templates/out.yaml: line 5 of its output is not an object: it needs apiVersion, kind and metadata"},
		{printing("", "*hunter2"), "app/templates/out.yaml: line 1 of its output is not valid YAML: unknown anchor"},
		{printing("", "a\r--- {a: b}"), "app/templates/out.yaml: line 1 of its output is not valid YAML: a document starts in the middle of a line"},
		{printing("values:\n  a: ${facade.spec.absent}", "a"), "line 3: values.a: ${facade.spec.absent}: facade.spec.absent is not set"},
		{printing("releaseName: Not_A_Name", "a"), `line 2: releaseName: "Not_A_Name" is not a release name...`},
		{printing("releaseNamespace: ${1}", "a"), "line 2: releaseNamespace: 1 is not a namespace..."},
		{"chart: {name: app, version: 1.0.0, kubeVersion: '>=1.35'}\ntemplates: []", "the chart app needs the kubeVersion >=1.35, but the cluster has v1.34.3"},
		{withFiles("values: {s: hunter2}", subchart...), "the values of the subchart s must be a map"},
		{withFiles("values: {s: {size: 0}}", subchart...), "the values do not fit app/charts/s/values.schema.json: s.size: minimum: got 0, want 1"},
		{
			withFiles("values: {a: 1, b: 1, c: 1, d: 1, e: 1}", "values.schema.json", `{"additionalProperties": false, "properties": {"a": {"type": "string"}, "b": {"type": "string"}}}`),
			"the values do not fit app/values.schema.json: a: got number, want string; additional properties 'c', 'd', 'e' not allowed; b: got number, want string",
		},
		{printing("", `{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`), at + "templates nest deeper than the recursion limit of 200"},
		{printing(`values: {a: "{{ tpl .Values.a . }}"}`, "{{ tpl .Values.a . }}"), at + "templates nest deeper than the recursion limit of 200"},
		{printing("", `{{ repeat 1000000000 "a" }}`), at + "a value exceeds the limit of 16 MiB"},
		{printing("", `{{ $a := repeat 1000000 "a" }}{{ range 100 }}{{ $a }}{{ end }}`), at + "the output exceeds the limit of 16 MiB"},
		{printing("", `[{{ repeat 300000 "a," }}}`), "app/templates/out.yaml: line 1 of its output: the limit of 250000 commas..."},
		{printing("", `{{ print "[" (repeat 300000 "a,") | fromYamlArray }}`), at + "the limit of 250000 commas..."},
		{printing("", "a{{ range 3 }}\n---\na: [{{ repeat 200000 `a,` }}]{{ end }}"), "app/templates/out.yaml: the limit of 500000 values..."},
		{printing("", "a{{ range 3000 }}\n---\na: b{{ end }}"), "app/templates/out.yaml renders more than the limit of 2000 objects a facade"},
	} {
		t.Run(test.want, func(t *testing.T) {
			in := input("")
			in.Cluster = &cluster{version: "v1.34.3"}
			_, err := must(compile(test.spec)).Evaluate(t.Context(), in)
			wantError(t, err, test.want, false)
		})
	}
}

func TestEvaluateStopsWithItsContext(t *testing.T) {
	const loop = "{{ range 1000000000000 }}{{ end }}"
	for _, text := range []string{loop, fmt.Sprintf("{{ tpl %q . }}", loop)} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := must(compile(printing("", text))).Evaluate(ctx, input(""))
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestSchemaLoadsNothing(t *testing.T) {
	const refuseAll = `{"not": {}, "$defs": {"a": false}}`
	server := charttest.NewPlainServer()
	defer server.Close()
	address := server.Put("/schema.json", []byte(refuseAll))
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(refuseAll), 0o600); err != nil {
		t.Fatal(err)
	}
	schema := fmt.Sprintf(`{"$schema": %[1]q, "$id": "https://example.com/app.json", "$defs": {"size": {"type": "integer"}}, "properties": {
		"web": {"$ref": "%[1]s#/$defs/a"}, "file": {"$ref": "file://%[2]s"},
		"size": {"$ref": "#/$defs/size"}, "count": {"$ref": "https://example.com/app.json#/$defs/size"}}}`, address, filepath.ToSlash(file))
	program := must(compile(withFiles("values: {web: 1, file: 1, size: '${facade.spec.size}', count: '${facade.spec.size}'}", "values.schema.json", schema)))
	evaluate(t, program, input("size: 1"))
	_, err := program.Evaluate(t.Context(), input("size: a"))
	wantError(t, err, "the values do not fit app/values.schema.json: count: got string, want integer; size: got string, want integer", false)
	if requests := server.Requests(); len(requests) > 0 {
		t.Errorf("the server was asked for %v", requests)
	}
}
