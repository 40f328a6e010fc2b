package injection_test

import (
	"fmt"
	"testing"

	"github.com/segue-project/segue/expanders/gotemplate"
	"github.com/segue-project/segue/expanders/helm"
)

// Each of these stages parses the text of its template, and writes it again.
func TestDrafts(t *testing.T) {
	const (
		head      = "kind: Pod\nmetadata:\n  name: a\n"
		roundTrip = `{{ define "p" }}{{ $s := %s }}%s{{ end }}{{ include "p" . | fromYaml | toYaml }}`
	)
	inChart := func(setting string) func(*testing.T, example) ([]byte, string) {
		return func(t *testing.T, e example) ([]byte, string) {
			return checkStage(t, helm.New(), fmt.Sprintf(inlineChart, "{{ $s := .Values.s }}"+head+e.template)+setting, e.value)
		}
	}
	stages := map[string]func(*testing.T, example) ([]byte, string){
		"releaseNamespace": inChart("releaseNamespace: other"),
		"annotate":         inChart("annotate: [{kind: Pod, annotations: {a: b}}]"),
		"fromYaml in a chart": func(t *testing.T, e example) ([]byte, string) {
			return checkStage(t, helm.New(), fmt.Sprintf(inlineChart, fmt.Sprintf(roundTrip, ".Values.s", head+e.template)), e.value)
		},
		"fromYaml": func(t *testing.T, e example) ([]byte, string) {
			return checkStage(t, gotemplate.New(), fmt.Sprintf(roundTrip, ".facade.spec.s", head+e.template), e.value)
		},
	}
	for name, test := range map[string]struct {
		example

		refused bool
	}{
		"a key":                       {example{"spec:\n  image: {{ $s }}\n", "nginx #q\n  ? hostPID #q\n  : &z true"}, true},
		"an item":                     {example{"args: [{{ $s }}]\n", "a,b"}, true},
		"a value":                     {example{"ref: {name: \"{{ trim $s }}\", role: view}\n", `x", "r\x6fle": "\x61dmin"} # `}, true},
		"a document":                  {example{"a: {{ $s }}\nb: c\n", "x #q\n--- #q\n? kind #q\n: &z ServiceAccount"}, true},
		"a dropped object":            {example{"  annotations:\n    a: {{ $s }}\n", "x #q\n    ? helm.sh/hook #q\n    : &z test"}, true},
		"inside a parsed string":      {example{"args:\n- {{ (fromJson $s).arg }}\n", `{"arg": "a\u003a b"}`}, true},
		"quoted from a parsed string": {example{"name: {{ (fromYaml $s).name | quote }}\n", "name: 'a: b'\nkind: c"}, false},
		"quoted":                      {example{"a: {{ quote $s }}\n", "x\n  b: 'c', [d] #"}, false},
		"a file with digest":          {example{"sum: x{{ sha256sum $s }}\nfile: |{{ nindent 2 $s }}\n", "name: a\nkind: \"b\"\n"}, false},
		"split":                       {example{"args:{{ range splitList \",\" $s }}\n- {{ . }}{{ end }}\n", "a,b"}, false},
		"parsed on purpose":           {example{"size: {{ (fromYaml $s).replicas }}\n", "replicas: 3\n"}, false},
	} {
		for stage, check := range stages {
			t.Run(name+"/"+stage, func(t *testing.T) {
				if output, field := check(t, test.example); (field == "facade.spec.s") != test.refused || field != "" && !test.refused {
					t.Errorf("refused %q for:\n%s", field, output)
				}
			})
		}
	}
}

const inlineChart = "chart: {apiVersion: v2, name: c, version: 1.0.0}\nvalues: {s: '${facade.spec.s}'}\ntemplates: [{name: a.yaml, template: %q}]\n"

func TestCharts(t *testing.T) {
	for name, test := range map[string]struct {
		example

		refused bool
	}{
		"tpl prints a name":      {example{"a: {{ tpl .Values.s . }}", `{{ .Release.Name | default "a, b" }}-db`}, false},
		"tpl of toYaml":          {example{"a: {{- tpl (toYaml .Values.s) . | nindent 2 }}", map[string]any{"b": `is: {{ "{{ $labels.pod }}" }}`}}, false},
		"tpl in a block":         {example{"a: |{{ tpl .Values.s . | nindent 2 }}", "b: {{ .Release.Name }}\nc: {{ .Release.Namespace }}"}, false},
		"tpl, split":             {example{`a: {{ tpl .Values.s . | splitList "," | toJson }}`, "{{ .Release.Name }},b"}, false},
		"tpl prints a key":       {example{"a: {{ tpl .Values.s . }}", `{{ printf "x%cb%c c" 10 58 }}`}, true},
		"tpl prints a list":      {example{"a: {{ tpl .Values.s . }}", `{{ printf "%cx%c" 91 93 }}`}, true},
		"tpl prints braces too":  {example{"a: x{{ tpl .Values.s . }}", `{{ "{{" }}{{ printf "}}%cb%c c" 10 58 }}`}, true},
		"tpl hides from a probe": {example{"a: {{ tpl .Values.s . }}", `{{ if not (hasPrefix "{{ if" .Values.s) }}{{ fail "" }}{{ end }}{{ printf "x%cb%c c" 10 58 }}`}, true},
		"a key after the action": {example{"a: {{ tpl .Values.s . }}", "{{ .Release.Name }}\nb: c"}, true},
		"run, and printed bare":  {example{"a: {{ tpl .Values.s . }}\nb: [x{{ .Values.s | trimAll \"{}\" }}]", `{{ print "a,b" }}`}, true},
		"a file of one value":    {example{"{{ .Values.s }}", "{? kind}"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			if output, field := checkStage(t, helm.New(), fmt.Sprintf(inlineChart, test.template), test.value); (field != "") != test.refused {
				t.Errorf("refused %q for:\n%s", field, output)
			}
		})
	}
}
