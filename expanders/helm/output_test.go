package helm_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm"
)

func TestHooks(t *testing.T) {
	for hook, kept := range map[string]bool{
		"pre-install": true, "post-install": true, "pre-upgrade": true, "test, Post-Upgrade": true,
		"test": false, "test-success": false, "pre-delete,post-delete": false, "pre-rollback": false, "post-rollback": false, "crd-install": false,
	} {
		program := must(compile(withFiles("", "templates/a.yaml", `{kind: Job, metadata: {name: a, annotations: {helm.sh/hook: "`+hook+`"}}}`)))
		if got := len(evaluate(t, program, input(""))) == 1; got != kept {
			t.Errorf("%s: kept is %t", hook, got)
		}
	}
}

func metadataOf(objects map[string]object) object {
	all := object{}
	for name, o := range objects {
		metadata, _ := o["metadata"].(object)
		delete(metadata, "name")
		all[name] = metadata
	}
	return all
}

func TestAnnotateAndPlace(t *testing.T) {
	program := must(compile(withFiles(`
releaseNamespace: other
annotate:
- {kind: Job, annotations: {a: all, b: all}}
- {kind: Job, name: "*-migrate", annotations: {b: one}}
- {kind: Secret, name: x.y, annotations: {c: "true"}}`,
		"templates/a.yaml", `
{kind: Job, metadata: {name: books-migrate, annotations: {a: own, own: kept}}}
---{kind: Job, metadata: {name: books-migrate-2, namespace: own, annotations: null}}
--- # nothing
---
{kind: Secret, metadata: {name: x-y}}
---
{kind: List, items: [{kind: Secret, metadata: {name: x.y}}]}`)))
	objects := evaluate(t, program, input(""))
	objects["x.y"] = objects[""]["items"].([]any)[0].(object)
	delete(objects, "")
	want := parse(`
books-migrate: {namespace: other, annotations: {a: all, b: one, own: kept}}
books-migrate-2: {namespace: own, annotations: {a: all, b: all}}
x-y: {namespace: other}
x.y: {namespace: other, annotations: {c: "true"}}`)
	if diff := cmp.Diff(want, metadataOf(objects)); diff != "" {
		t.Error(diff)
	}
}

func TestCRDs(t *testing.T) {
	program := must(compile(`
chart:
  apiVersion: v2
  name: app
  version: 1.0.0
  dependencies: [{name: sub, version: 1.x, alias: one, condition: extra}, {name: sub, version: 1.x, alias: two, condition: extra}]
values: {extra: "${facade.spec.extra}"}
crds:
- {name: own.yaml, content: {kind: CustomResourceDefinition, metadata: {name: own, labels: {a: "{{ no template }}"}}}}
- {name: README.md, template: "not: [an object"}
files:
- {name: charts/sub/Chart.yaml, content: {apiVersion: v2, name: sub, version: 1.0.0}}
- {name: charts/sub/crds/sub.yaml, content: {kind: CustomResourceDefinition, metadata: {name: sub}}}`))
	want := parse(`
own: {annotations: {compositions.google.com/apply: shared}, labels: {a: "{{ no template }}"}}
sub: {annotations: {compositions.google.com/apply: shared}}`)
	if diff := cmp.Diff(want, metadataOf(evaluate(t, program, input("extra: true")))); diff != "" {
		t.Error(diff)
	}
	if got := slices.Collect(maps.Keys(evaluate(t, program, input("extra: false")))); !slices.Equal(got, []string{"own"}) {
		t.Errorf("without the subcharts, got %v", got)
	}
}

func TestCapabilities(t *testing.T) {
	for _, test := range []struct {
		text, want string
		asks       int
	}{
		{`{{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.KubeVersion.GitVersion }}`, "v1.33.4 33 v1.33.4-gke.1", 0},
		{`{{ .Capabilities.HelmVersion.Version | trunc 2 }}{{ if false }}{{ .Capabilities.APIVersions }}{{ end }}`, "v4", 0},
		{`{{ .Capabilities.APIVersions.Has "a.example.com/v1/A" }} {{ .Capabilities.APIVersions.Has "apps/v1" }}`, "true false", 1},
		{`{{ range (deepCopy $).Capabilities.APIVersions }}{{ . }}{{ end }}`, "a.example.com/v1/A", 1},
		{`{{ tpl (print "{{ first .Capabilities.API" "Versions }}") . }}`, "a.example.com/v1/A", 1},
		{`{{ (toYaml .Capabilities | fromYaml).APIVersions | first }}`, "a.example.com/v1/A", 1},
		{`{{ (toYamlPretty .Capabilities | fromYaml).apiversions | first }}`, "a.example.com/v1/A", 1},
		{`{{ toString .Capabilities | regexFind "\\[.*\\] {v4" | quote }}`, "[a.example.com/v1/A] {v4", 1},
	} {
		t.Run(test.text, func(t *testing.T) {
			program, in := must(compile(printing("", test.text))), input("")
			c := &cluster{version: "v1.33.4-gke.1", apis: []string{"a.example.com/v1/A"}}
			in.Cluster = c
			if got := evaluate(t, program, in)["out"]["out"]; got != test.want || c.asked != test.asks {
				t.Errorf("got %q after %d questions, want %q after %d", got, c.asked, test.want, test.asks)
			}
			down := errors.New("discovery is down")
			if test.asks > 0 {
				c.apiErr = down
			} else {
				c.versionErr = down
			}
			_, err := program.Evaluate(t.Context(), in)
			if stageErr, ok := errors.AsType[*expanders.Error](err); !ok || !stageErr.Temporary || !errors.Is(err, down) {
				t.Errorf("got %v, want a temporary failure", err)
			}
		})
	}
	offline := must(compile(printing("", `{{ .Capabilities.APIVersions.Has "apps/v1" }}`)))
	if got := evaluate(t, offline, input(""))["out"]["out"]; got != true {
		t.Errorf("without a cluster, apps/v1 is %v", got)
	}
}

func TestDescribe(t *testing.T) {
	const schema = `{"type": "object", "properties": {"spec": {"type": "object", "properties": {"image": {"type": "string"}}}}}`
	for _, test := range []struct {
		name, spec string
		want       expanders.Description
	}{
		{"unmapped", printing("", "{{ .Values.fetched }}"), expanders.Description{Repeatable: true}},
		{"random", printing("", "{{ randAlphaNum 8 }}"), expanders.Description{}},
		{"tpl", printing("", "{{ tpl .Values.x . }}"), expanders.Description{}},
		{"random subchart", withFiles("", "charts/s/Chart.yaml", "{name: s, version: 1.0.0}", "charts/s/templates/a.yaml", "{{ now }}"), expanders.Description{}},
		{
			"mapped", printing("values: {a: '${fetched.db.host}'}\nreleaseName: ${stages.first[0].metadata.name}\nreleaseNamespace: ${values.home}", "a"),
			expanders.Description{Repeatable: true, ReadsKnown: true, Reads: [][]string{{"stages", "first"}, {"values", "db", "host"}, {"values", "home"}}},
		},
		{"password", printing("values: {a: '${password(20)}'}", "a"), expanders.Description{ReadsKnown: true}},
		{
			"mismatches", printing("releaseName: ${facade.spec.imag}\nvalues:\n  a: ${facade.spec.imgae}", "a"),
			expanders.Description{Repeatable: true, ReadsKnown: true, Mismatches: []expanders.Error{
				{Line: 2, Message: "releaseName: ${facade.spec.imag}: column 12: spec.imag is not in the schema (did you mean spec.image?)"},
				{Line: 4, Message: "values.a: ${facade.spec.imgae}: column 12: spec.imgae is not in the schema (did you mean spec.image?)"},
			}},
		},
		{
			"misprint", printing("defaultValues: {apps: {spec: {color: red}}}", "{{ .Values.apps.spec.color }}{{ .Values.facade.spec.image }}\n{{ .Values.apps.spec.imgae }}"),
			expanders.Description{Repeatable: true, Mismatches: []expanders.Error{{Message: "app/templates/out.yaml:4: spec.imgae is not in the schema (did you mean spec.image?)"}}},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			program := must(helm.New().Compile(t.Context(), expanders.Config{Template: test.spec, Resource: "apps", Schema: []byte(schema)}))
			if diff := cmp.Diff(test.want, program.(expanders.Describer).Describe()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPasswordsAreReported(t *testing.T) {
	const values = "values: {a: '${password(20)}'}"
	result := must(must(compile(printing(values, "{{ quote .Values.a }}"))).Evaluate(t.Context(), input("")))
	if printed := byName(t, result.Manifests)["out"]["out"]; len(result.Secrets) != 1 || printed != result.Secrets[0] {
		t.Errorf("printed %v, and reported %v", printed, result.Secrets)
	}
	result, err := must(compile(printing(values, "{{ fail .Values.a }}"))).Evaluate(t.Context(), input(""))
	if err == nil || len(result.Secrets) != 1 || !strings.Contains(err.Error(), result.Secrets[0]) {
		t.Errorf("failed with %v, and reported %v", err, result.Secrets)
	}
}

func TestStrict(t *testing.T) {
	for _, printed := range []string{"{{ .Values.facade.spec.size }}", "{{ toJson .Values.facade.spec.size }}"} {
		spec := printing("", "{{ if .Values.absent }}a{{ end }}{{ .Values.absent | default 1 }}"+printed)
		program := must(helm.New().Compile(t.Context(), expanders.Config{Template: spec, Strict: true}))
		if got := evaluate(t, program, input("size: 2"))["out"]["out"]; got != int64(12) {
			t.Errorf("%s: got %v", printed, got)
		}
		_, err := program.Evaluate(t.Context(), input(""))
		if err == nil || !strings.HasPrefix(err.Error(), "app/templates/out.yaml:3: ") || !strings.Contains(err.Error(), "the stage is strict") {
			t.Errorf("%s: got %v", printed, err)
		}
	}
}
