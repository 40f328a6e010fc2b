package gotemplate_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/gotemplate"
)

type object = map[string]any

func input() expanders.Input {
	return expanders.Input{
		Facade: object{"metadata": object{"name": "shop"}, "spec": object{
			"image": "shop:1", "replicas": int64(2), "huge": int64(1) << 50, "note": "<no value>", "null": nil,
			"zones": []any{"b", "a"}, "env": object{"B": "2", "A": "1"},
			"tricky": []any{int64(1000000), int64(1<<53 + 1), "007", "true", "no", ""},
		}},
		Context: object{"spec": object{"project": "p"}},
		Values:  object{"service": object{"shop": object{"port": int64(80)}}},
		Stages:  object{"db": []any{object{"kind": "Secret"}}},
	}
}

func compile(t testing.TB, config expanders.Config) expanders.Program {
	t.Helper()
	config.Resource = "webapps"
	program, err := gotemplate.New().Compile(t.Context(), config)
	if err != nil {
		t.Fatalf("%s: %v", config.Template, err)
	}
	return program
}

// outcome returns the text, or the error of either step.
func outcome(t *testing.T, config expanders.Config, in expanders.Input) string {
	t.Helper()
	var result expanders.Result
	program, err := gotemplate.New().Compile(t.Context(), config)
	if err == nil {
		result, err = program.Evaluate(t.Context(), in)
	}
	if err == nil {
		return string(result.Manifests)
	}
	if _, ok := errors.AsType[*expanders.Error](err); !ok || result.Manifests != nil {
		t.Errorf("%s: got a %T with %q", config.Template, err, result.Manifests)
	}
	return err.Error()
}

func check(t *testing.T, strict bool, tests [][2]string) {
	t.Helper()
	for _, test := range tests {
		if got := outcome(t, expanders.Config{Template: test[0], Resource: "webapps", Strict: strict}, input()); got != test[1] {
			t.Errorf("%s\ngot  %.300s\nwant %s", test[0], got, test[1])
		}
	}
}

func TestRender(t *testing.T) {
	const tricky = `[1000000,9007199254740993,"007","true","no",""]`
	check(t, false, [][2]string{
		{"", ""},
		{`{{ define "a" }}x{{ end }}`, ""},
		{`{{ .facade.spec.image }} {{ .webapps.metadata.name }} {{ .context.spec.project }}`, "shop:1 shop p"},
		{`{{ .values.service.shop.port }} {{ (index .stages.db 0).kind }}`, "80 Secret"},
		{`[{{ .facade.spec.no }}{{ .facade.spec.null }}{{ (.facade.no).deeper }}{{ index .values "no" }}]`, "[]"},
		{`{{ .facade.spec.note }} {{ tpl "{{ .note }}{{ .no }}" .facade.spec }} <no value>`, "<no value> <no value> <no value>"},
		{`{{ range $k, $v := .facade.spec.env }}{{ $k }}={{ $v }} {{ end }}{{ range .facade.spec.replicas }}{{ . }}{{ end }}`, "A=1 B=2 01"},
		{`a:{{ toYaml .facade.spec.env | nindent .facade.spec.replicas }}`, "a:\n  A: \"1\"\n  B: \"2\""},
		{`{{ toJson .facade.spec.tricky }}`, tricky},
		{`{{ toYaml .facade.spec.tricky | fromYamlArray | toJson | fromJsonArray | toYamlPretty | fromYamlArray | toJson }}`, tricky},
		{`{{ (toYaml .facade.spec | fromYaml | toJson | fromJson | toJson | mustFromJson).tricky | toRawJson }}`, tricky},
		{`{{ index .facade.spec.tricky 0 }} {{ index .facade.spec.tricky 1 | add1 | quote }}`, `1000000 "9007199254740994"`},
		{`{{ define "a" }}<{{ . }}>{{ end }}{{ include "a" "x" | upper }}{{ tpl "{{ include \"a\" . }}" 1 }}`, "<X><1>"},
		{`{{ define "a" }}1{{ end }}{{ tpl "{{ define \"a\" }}2{{ end }}{{ include \"a\" . }}" . }}{{ include "a" . }}`, "21"},
		{`{{ tpl "a{{ tpl \"\" . }}b" . }}`, "ab"},
		{`{{ required "m" 0 }}{{ required "m" false }}{{ required "m" .facade.spec.zones }}`, "0false[b a]"},
		{`{{ durationSeconds "1m30s" }} {{ durationMinutes 90 }} {{ durationMilliseconds "1.5" }} {{ durationDays "x" }}`, "90 1.5 1500 0"},
		{`{{ durationRoundTo "100s" "1m" }} {{ durationTruncateTo (mustToDuration 100.5) 60 }}`, "2m0s 1m0s"},
	})
}

func TestErrors(t *testing.T) {
	check(t, false, [][2]string{
		{"a\n{{ .a }", `line 2: unexpected "}" in operand`},
		{"{{ $x }}", `line 1: undefined variable "$x"`},
		{"\né {{ . | toyaml | nope }}", `line 2, column 10: unknown function "toyaml" (did you mean "toYaml"?)`},
		{`{{ facade.spec }}`, `line 1, column 4: unknown function "facade" (did you mean .facade?)`},
		{`{{ lookup "v1" "Secret" "" "" }}`, `line 1, column 4: unknown function "lookup": read the object in a getter stage`},
		{"{{ 1 }}\n{{ range 1 }}{{ 2 }} {{ fail \"no >: 100%\" }}{{ end }}", "line 2, column 25: no >: 100%"},
		{`{{ .facade.spec.no | required "set spec.no" }}`, "line 1, column 22: set spec.no"},
		{`{{ required "empty" "" }}`, "line 1, column 4: empty"},
		{"{{ define \"a\" }}\n{{ div 1 0 }}{{ end }}\n{{ include \"a\" . }}", "line 2, column 4: div: runtime error: integer divide by zero"},
		{`{{ include "a" . }}`, `line 1, column 4: include: template "a" not defined`},
		{`{{ range .values.no.items }}{{ end }}`,
			"line 1, column 10: .values.no.items: cannot read items of a missing value: test each level with if or with, or use dig"},
		{`{{ $.facade.spec.image.tag }}`, "line 1, column 4: $.facade.spec.image.tag: cannot read tag of a value that has no such field"},
		{`{{ upper .facade.no }}`, "line 1, column 4: upper: argument 1 is missing or null, but must be of type string: give it a default"},
		{`{{ tpl "\n{{ fail \"x\" }}" . }}`, "line 1, column 4: in the text given to tpl: line 2: x"},
		{`{{ tpl "{{ tpl . 1 }}" "{{ env 1 }}" }}`, `line 1, column 4: in the text given to tpl: line 1: function "env" not defined`},
		{`{{ tpl "{{ if }}" . }}`, "line 1, column 8: in the text given to tpl: line 1: missing value for if"},
		{`{{ first .facade.spec.absent }}`, "line 1, column 4: first: argument 1 is missing or null: give it a default, such as (default list .value), or test it with if"},
		{`{{ mustAppend .facade.spec.absent 1 }}`, "line 1, column 4: mustAppend: argument 1 is missing or null: give it a default, such as (default list .value), or test it with if"},
		{`{{ range 10001 }}{{ password 8 }}{{ end }}`, "line 1, column 21: password: the limit of 10000 passwords a render is exceeded"},
		{`{{ password 4 }}`, "line 1, column 4: password: the length of a password must be from 8 to 1024, not 4"},
		{`{{ password "16" }}`, "line 1, column 4: password: the length must be an integer, not string"},
		{`{{ mustToDuration "x" }}`, "line 1, column 4: mustToDuration: this string is no duration: write one such as 1h30m, or a number of seconds"},
		{"\n{{ until .facade.spec.huge }}", "line 2, column 4: a value exceeds the limit of 16 MiB"},
		{`{{ range .facade.spec.huge }}{{ repeat 9999 "a" }}{{ end }}`, "line 1, column 33: the output exceeds the limit of 16 MiB"},
		{`{{ $s := repeat 999 "a" }}{{ repeat 16777000 "a" }}{{ $s }}`, "line 1, column 55: the output exceeds the limit of 16 MiB"},
		{`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`, "line 1, column 4: templates nest deeper than the recursion limit of 200"},
		{`{{ tpl "{{ tpl . . }}" "{{ tpl . . }}" }}`, "line 1, column 4: templates nest deeper than the recursion limit of 200"},
		{`{{ set . "a" . }}`, "line 1, column 4: a value contains itself, or nests deeper than the recursion limit of 200"},
	})
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		if got := outcome(t, expanders.Config{Template: "{{ if 0 }}{{ " + name + ` "a" }}{{ end }}`}, input()); !strings.Contains(got, "reaches no environment") {
			t.Errorf("%s: got %s", name, got)
		}
	}
	if got := outcome(t, expanders.Config{Object: []byte("{}")}, input()); !strings.Contains(got, "takes no configref") {
		t.Errorf("got %s", got)
	}
}

func TestStrict(t *testing.T) {
	const undefined = "the value is missing or null, and the stage is strict: give it a default, or test it with if"
	check(t, true, [][2]string{
		{`{{ if .facade.no }}a{{ end }}{{ with .facade.no }}b{{ end }}{{ range .facade.no }}c{{ end }}{{ $x := .facade.no }}`, ""},
		{`{{ .facade.no | default "d" | quote }}{{ toJson .facade.spec.zones }}{{ "" }}`, `"d"["b","a"]`},
		{"{{ 1 }}\nx: {{ .facade.no }}", "line 2, column 7: " + undefined},
		{`{{ index .values "no" }}`, "line 1, column 4: " + undefined},
		{`{{ .facade.no | quote }}`, "line 1, column 17: quote: " + undefined},
		{`{{ printf "%s" .facade.no }}`, "line 1, column 4: printf: " + undefined},
		{`{{ tpl "{{ .no }}" . }}`, "line 1, column 4: in the text given to tpl: line 1: " + undefined},
	})
}

func TestAbsentInput(t *testing.T) {
	config := expanders.Config{Template: `{{ if .context }}x{{ end }}{{ .values.a }}{{ len .stages }}{{ set .values "a" 1 }}`, Resource: "values"}
	if got := outcome(t, config, expanders.Input{Facade: object{"a": "facade"}}); got != "0map[a:1]" {
		t.Errorf("got %s", got)
	}
}

func TestInputIsNeverChanged(t *testing.T) {
	for text, want := range map[string]string{
		`{{ $_ := set .facade.spec "replicas" (add1 .facade.spec.replicas) }}{{ .webapps.spec.replicas }}`: "3",
		`{{ unset .context "spec" }}`:                                                       "map[]",
		`{{ merge (first .stages.db) (dict "a" 1) }}`:                                       "map[a:1 kind:Secret]",
		`{{ mustMergeOverwrite (dict) .values (dict "service" (dict "shop" 1)) }}`:          "map[service:map[shop:1]]",
		`{{ tpl "{{ unset .values \"service\" }}" . }}`:                                     "map[]",
		`{{ sortAlpha .facade.spec.zones }}{{ append (slice .facade.spec.zones 0 1) "c" }}`: "[a b][b c]",
	} {
		program, shared := compile(t, expanders.Config{Template: text}), input()
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				if result, err := program.Evaluate(t.Context(), shared); err != nil || string(result.Manifests) != want {
					t.Errorf("%s: got %s, %v", text, result.Manifests, err)
				}
			})
		}
		group.Wait()
		if diff := cmp.Diff(input(), shared); diff != "" {
			t.Errorf("%s changed its input:\n%s", text, diff)
		}
	}
}

func TestPassword(t *testing.T) {
	result, err := compile(t, expanders.Config{Template: `{{ password 16 }} {{ password (mul .facade.spec.replicas 8) }}`}).Evaluate(t.Context(), input())
	if err != nil || !regexp.MustCompile(`^[A-Za-z0-9]{16} [A-Za-z0-9]{16}$`).Match(result.Manifests) ||
		strings.Join(result.Secrets, " ") != string(result.Manifests) || result.Secrets[0] == result.Secrets[1] {
		t.Errorf("got %q with %q, %v", result.Manifests, result.Secrets, err)
	}
	result, err = compile(t, expanders.Config{Template: `{{ fail (password 16) }}`}).Evaluate(t.Context(), input())
	if err == nil || len(result.Secrets) != 1 || !strings.Contains(err.Error(), result.Secrets[0]) {
		t.Errorf("got %q, %v: want the password that the error quotes", result.Secrets, err)
	}
}

func TestEvaluateEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	program := compile(t, expanders.Config{Template: `{{ range .facade.spec.huge }}{{ end }}`})
	if _, err := program.Evaluate(ctx, input()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func describe(t *testing.T, text string) expanders.Description {
	t.Helper()
	const schema = `{"type": "object", "properties": {"spec": {"type": "object", "properties": {
		"image": {"type": "string"},
		"env": {"type": "object", "additionalProperties": {"type": "string"}},
		"ports": {"type": "array", "items": {"type": "object", "properties": {"port": {"type": "integer"}}}}}}}}`
	return compile(t, expanders.Config{Template: text, Schema: []byte(schema)}).(expanders.Describer).Describe()
}

func TestReadsAndRepeatable(t *testing.T) {
	for text, want := range map[string]string{
		`{{ .facade.spec.image }}{{ .context }}`:                                  "[] true",
		`{{ .values.a.b }}{{ range .stages.db }}{{ .kind }}{{ end }}`:             "[[stages db] [values a b]] true",
		`{{ index .values.service .facade.metadata.name "spec" }}`:                "[[values service]] true",
		`{{ define "a" }}{{ .values.a }}{{ end }}{{ include "a" . | nindent 2 }}`: "[[values a]] true",
		`{{ toYaml $ }}{{ .values.a }}`:                                           "[[stages] [values]] true",
		`{{ tpl .facade.spec.image . }}`:                                          "[[stages] [values]] false",
		`{{ password 16 }}`:                                                       "[] false",
	} {
		about := describe(t, text)
		if got := fmt.Sprint(about.Reads, about.Repeatable); got != want || !about.ReadsKnown {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestMismatches(t *testing.T) {
	const (
		image = "spec.imgae is not in the schema (did you mean spec.image?)"
		port  = "spec.ports[*].prot is not in the schema (did you mean spec.ports[*].port?)"
	)
	for _, test := range [][2]string{
		{"a\nimage: {{ .facade.spec.imgae }}", "line 2, column 11: " + image},
		{`{{ $.webapps.spec.imgae | default "a" | quote }}`, "line 1, column 4: " + image},
		{`{{ $s := .facade.spec }}{{ printf "%s" $s.imgae }}`, "line 1, column 40: " + image},
		{"{{ with .facade.spec }}{{ .imgae }}\n{{ range .ports }}{{ .prot }}{{ end }}{{ end }}", "line 1, column 27: " + image + "; line 2, column 22: " + port},
		{`{{ (index .facade.spec.ports 0).prot }}`, "line 1, column 32: " + port},
		{`{{ define "a" }}{{ .imgae }}{{ end }}{{ include "a" .facade.spec }}{{ template "a" .facade.spec }}`, "line 1, column 20: " + image},
		{`{{ .facade.spec.image }}{{ .facade.spec.env.ANY }}{{ .facade.metadata.name }}{{ .values.spec.imgae }}{{ .facade }}`, ""},
		{`{{ if .facade.spec.imgae }}x{{ end }}{{ hasKey .facade.spec "imgae" }}`, ""},
		{`{{ $_ := set .facade.spec "tag" "a" }}{{ .facade.spec.tag }}{{ .webapps.spec.tag }}`, ""},
		{`{{ $s := merge (deepCopy .facade.spec) (dict "tag" 1) }}{{ $s.tag }}{{ .facade.spec.imgae }}`, "line 1, column 72: " + image},
		{`{{ range .facade.spec.ports }}{{ $_ := set . "name" 1 }}{{ .name }}{{ end }}`, ""},
	} {
		var got []string
		for _, mismatch := range describe(t, test[0]).Mismatches {
			got = append(got, mismatch.Error())
		}
		if strings.Join(got, "; ") != test[1] {
			t.Errorf("%s\ngot  %s\nwant %s", test[0], got, test[1])
		}
	}
}

const benchmarkTemplate = `{{- define "labels" -}}
app: {{ .metadata.name | quote }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .facade.metadata.name }}
  labels: {{- include "labels" .facade | nindent 4 }}
spec:
  replicas: {{ .facade.spec.replicas | default 1 }}
  selector:
    matchLabels: {{- include "labels" .facade | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" .facade | nindent 8 }}
    spec:
      containers:
      - name: web
        image: {{ required "set spec.image" .facade.spec.image | quote }}
        args: {{- toYaml .facade.spec.zones | nindent 8 }}
        env:
        {{- range $name, $value := .facade.spec.env }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
`

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		compile(b, expanders.Config{Template: benchmarkTemplate})
	}
}

func BenchmarkEvaluate(b *testing.B) {
	program, in := compile(b, expanders.Config{Template: benchmarkTemplate}), input()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := program.Evaluate(b.Context(), in); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAWholeNumberServesAsAFloat(t *testing.T) {
	const text = `{{ $x := .facade.x }}{{ gt $x 0.5 }} {{ le $x 0.5 }} {{ eq $x 1.0 }} {{ ne $x 1.5 }} {{ printf "%d%% %.2f %v" $x $x $x }}`
	result, err := compile(t, expanders.Config{Template: text}).Evaluate(t.Context(), expanders.Input{Facade: map[string]any{"x": int64(1)}})
	if got, want := string(result.Manifests), "true false true true 1% 1.00 1"; err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}
