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
		chart     = "chart: {apiVersion: v2, name: c, version: 1.0.0}\nvalues: {s: '${facade.spec.s}'}\ntemplates: [{name: a.yaml, template: %q}]\n"
	)
	inChart := func(setting string) func(*testing.T, example) ([]byte, string) {
		return func(t *testing.T, e example) ([]byte, string) {
			return checkStage(t, helm.New(), fmt.Sprintf(chart, "{{ $s := .Values.s }}"+head+e.template)+setting, e.value)
		}
	}
	stages := map[string]func(*testing.T, example) ([]byte, string){
		"releaseNamespace": inChart("releaseNamespace: other"),
		"annotate":         inChart("annotate: [{kind: Pod, annotations: {a: b}}]"),
		"fromYaml in a chart": func(t *testing.T, e example) ([]byte, string) {
			return checkStage(t, helm.New(), fmt.Sprintf(chart, fmt.Sprintf(roundTrip, ".Values.s", head+e.template)), e.value)
		},
		"fromYaml": func(t *testing.T, e example) ([]byte, string) {
			return checkStage(t, gotemplate.New(), fmt.Sprintf(roundTrip, ".facade.spec.s", head+e.template), e.value)
		},
	}
	for name, test := range map[string]struct {
		example

		refused bool
	}{
		"a key":              {example{"spec:\n  image: {{ $s }}\n", "nginx #q\n  ? hostPID #q\n  : &z true"}, true},
		"an item":            {example{"args: [{{ $s }}]\n", "a,b"}, true},
		"a value":            {example{"ref: {name: \"{{ trim $s }}\", role: view}\n", `x", "r\x6fle": "\x61dmin"} # `}, true},
		"a document":         {example{"a: {{ $s }}\nb: c\n", "x #q\n--- #q\n? kind #q\n: &z ServiceAccount"}, true},
		"a dropped object":   {example{"  annotations:\n    a: {{ $s }}\n", "x #q\n    ? helm.sh/hook #q\n    : &z test"}, true},
		"quoted":             {example{"a: {{ quote $s }}\n", "x\n  b: 'c', [d] #"}, false},
		"a file with digest": {example{"sum: x{{ sha256sum $s }}\nfile: |{{ nindent 2 $s }}\n", "name: a\nkind: \"b\"\n"}, false},
		"split":              {example{"args:{{ range splitList \",\" $s }}\n- {{ . }}{{ end }}\n", "a,b"}, false},
		"parsed on purpose":  {example{"size: {{ (fromYaml $s).replicas }}\n", "replicas: 3\n"}, false},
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
