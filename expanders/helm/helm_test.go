package helm_test

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) (value object) {
	if err := utilyaml.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

func input(spec string) expanders.Input {
	return expanders.Input{Facade: parse("metadata: {name: books, namespace: team}\nspec: {" + spec + "}")}
}

// withFiles writes the spec of an inline chart named app. Names and texts alternate.
func withFiles(more string, files ...string) string {
	text := "chart: {apiVersion: v2, name: app, version: 1.0.0}\n" + more + "\nfiles:\n"
	for i := 0; i < len(files); i += 2 {
		text += fmt.Sprintf("- {name: %q, template: %q}\n", files[i], files[i+1])
	}
	return text
}

// printing writes the spec of a chart whose one object has this text as out.
func printing(more, text string) string {
	return withFiles(more, "templates/out.yaml", "metadata: {name: out}\nkind: Out\nout: "+text)
}

func compile(template string) (expanders.Program, error) {
	return helm.New().Compile(context.Background(), expanders.Config{Template: template, Resource: "apps"})
}

// byName decodes a stream of objects.
func byName(t testing.TB, text []byte) map[string]object {
	t.Helper()
	objects := map[string]object{}
	for decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(string(text))); ; {
		var raw stdjson.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		var o object
		if err := json.Unmarshal(raw, &o); err != nil {
			t.Fatal(err)
		}
		name, _, _ := unstructured.NestedString(o, "metadata", "name")
		if objects[name] != nil {
			t.Fatalf("%s is rendered twice", name)
		}
		objects[name] = o
	}
}

func evaluate(t testing.TB, program expanders.Program, in expanders.Input) map[string]object {
	t.Helper()
	result, err := program.Evaluate(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return byName(t, result.Manifests)
}

type cluster struct {
	version            string
	apis               []string
	versionErr, apiErr error
	asked              int
}

func (c *cluster) Version(context.Context) (string, error) { return c.version, c.versionErr }

func (c *cluster) APIs(context.Context) ([]string, error) {
	c.asked++
	return c.apis, c.apiErr
}

// shop compiles testdata/shop, with the facade's spec as its values.
func shop() expanders.Program {
	spec := object{"values": object{}}
	var files []object
	directory := os.DirFS("testdata/shop")
	err := fs.WalkDir(directory, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if text := string(must(fs.ReadFile(directory, name))); name == "Chart.yaml" {
			spec["chart"] = parse(text)
		} else {
			files = append(files, object{"name": name, "template": text})
		}
		return nil
	})
	for _, key := range []string{"global", "tags", "replicas", "labels", "sessions", "pages", "greeting"} {
		spec["values"].(object)[key] = "${facade.spec[?'" + key + "']}"
	}
	spec["files"] = files
	return must(compile(string(must(json.Marshal(must(spec, err))))))
}

func shopInput(name string) expanders.Input {
	in := input("")
	in.Facade["spec"] = parse(string(must(os.ReadFile("testdata/" + name + ".values.yaml"))))
	in.Cluster = &cluster{version: "v1.34.3", apis: []string{"apps/v1"}}
	return in
}

// Each golden file is the output of Helm 4.2.0, in testdata, for:
//
//	helm template books shop -n team --skip-tests --kube-version 1.34.3 -f NAME.values.yaml
func TestEqualsHelmTemplate(t *testing.T) {
	program := shop()
	for _, name := range []string{"defaults", "overrides"} {
		t.Run(name, func(t *testing.T) {
			want := byName(t, must(os.ReadFile("testdata/"+name+".golden.yaml")))
			if diff := cmp.Diff(want, evaluate(t, program, shopInput(name))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// The chart calls set on its values, and has subcharts that are turned on and off.
func TestEvaluationsShareNothing(t *testing.T) {
	program := shop()
	var group sync.WaitGroup
	for _, name := range []string{"defaults", "overrides"} {
		facade := shopInput(name).Facade
		want := must(shop().Evaluate(t.Context(), shopInput(name)))
		for range 8 {
			group.Go(func() {
				in := shopInput(name)
				in.Facade = facade
				got, err := program.Evaluate(t.Context(), in)
				if diff := cmp.Diff(string(want.Manifests), string(got.Manifests)); err != nil || diff != "" {
					t.Error(err, diff)
				}
				if diff := cmp.Diff(shopInput(name).Facade, facade); diff != "" {
					t.Error("the input changed:", diff)
				}
			})
		}
	}
	group.Wait()
}

func TestVariables(t *testing.T) {
	in := input("size: 3")
	in.Context = parse("spec: {project: p}")
	in.Values = parse("db: {host: h}")
	in.Stages = parse("first: [{kind: K}]")
	takenOver, clusterScoped := input(""), expanders.Input{Facade: parse("metadata: {name: books}")}
	takenOver.TakenOver = true
	const release = "{{ .Release.Name }} {{ .Release.Namespace }}"
	for _, test := range []struct {
		name, spec, text string
		in               expanders.Input
		want             any
	}{
		{"facade", "", "{{ .Values.apps.spec.size }} {{ .Values.facade.spec.size }}", in, "3 3"},
		{"others", "", "{{ .Values.context.project }} {{ .Values.fetched.db.host }} {{ (first .Values.stages.first).kind }}", in, "p h K"},
		{"absent", "", "a{{ .Values.context.project }}{{ .Values.fetched.db }}", input(""), "a"},
		{"defaults fill the facade", "defaultValues: {apps: {spec: {size: 1, color: red}}}", "{{ .Values.apps.spec.size }} {{ .Values.apps.spec.color }}", in, "3 red"},
		{"the chart's own stages", "defaultValues: {stages: [dev]}", "{{ first .Values.stages }}", in, "dev"},
		{"mapped", `values: {size: "${facade.spec.size}", host: "${values.db.host}"}`, "{{ toJson .Values }}", in, object{"size": int64(3), "host": "h"}},
		{"mapped to nothing", "values: {}", "{{ toJson .Values }}", in, object{}},
		{"set changes a copy", "", `{{ $_ := set .Values.facade.spec "size" 4 }}{{ .Values.facade.spec.size }}`, in, int64(4)},
		{"release", "", release, in, "books team"},
		{"release, taken over", "", release, takenOver, "unknown team"},
		{"release, named", "releaseName: ${facade.metadata.name}-db", release, takenOver, "books-db team"},
		{"release, cluster-scoped", "", release, clusterScoped, "books default"},
		{"release, placed", "releaseNamespace: of-${facade.metadata.name}", release, clusterScoped, "books of-books"},
		{"comparisons", "", `{{ $n := .Values.facade.spec.size }}{{ list (eq $n 2.0 3.0) (ne $n 3.0) (lt $n 3.5) (le $n 2) (ge 3.0 $n) (gt "b" "a") (eq "a" "b") | join " " }}`, in, "true false true false true true false"},
		{"no network", "", `a{{ getHostByName "localhost" }}`, in, "a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := evaluate(t, must(compile(printing(test.spec, test.text))), test.in)["out"]["out"]
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
	if diff := cmp.Diff(input("size: 3").Facade, in.Facade); diff != "" {
		t.Error("the input changed:", diff)
	}
}

func TestValuesKeepTheirType(t *testing.T) {
	in := input(`all: [1000000, 9007199254740993, "007", "true", "no", ""], big: 9007199254740993`)
	spec := in.Facade["spec"].(object)
	want := []any{spec, spec, spec, spec["big"]}
	const text = "\n- {{ toJson .Values.x }}\n- {{ toYaml .Values.x | nindent 2 }}\n- {{ toYaml .Values.x | fromYaml | toJson }}\n- {{ .Values.x.big }}"
	for name, more := range map[string]string{"as rendered": "", "annotated": "\nannotate: [{kind: Out, annotations: {a: b}}]"} {
		t.Run(name, func(t *testing.T) {
			program := must(compile(printing(`values: {x: "${facade.spec}"}`+more, text)))
			if diff := cmp.Diff(want, evaluate(t, program, in)["out"]["out"]); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestContent(t *testing.T) {
	long := strings.Repeat("word ", 15)
	program := must(helm.New().Compile(t.Context(), expanders.Config{Resource: "apps", Object: must(json.Marshal(parse(`
kind: HelmConfiguration
spec:
  chart: {apiVersion: v2, name: app, version: 1.0.0}
  templates:
  - name: a.yaml
    content:
      metadata: {name: "of-{{ .Values.apps.metadata.name }}"}
      long: ` + long + `{{ "a b c d e f g h i j k l m n o p" | upper }}
      kept: [9007199254740993, "no", "007"]
      items:
      - text: |
          {{- range list 1 2 }}
          line {{ . }}
          {{- end }}
`)))}))
	want := object{
		"metadata": object{"name": "of-books"},
		"long":     long + "A B C D E F G H I J K L M N O P",
		"kept":     []any{int64(9007199254740993), "no", "007"},
		"items":    []any{object{"text": "line 1\nline 2\n"}},
	}
	if diff := cmp.Diff(want, evaluate(t, program, input(""))["of-books"]); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkEvaluate(b *testing.B) {
	program, in := shop(), shopInput("overrides")
	for b.Loop() {
		must(program.Evaluate(b.Context(), in))
	}
}
