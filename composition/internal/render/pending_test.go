package render

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/builtin"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
)

// clusterWithCRDs has the CRDs of the kinds Closed and Open, and refuses to show any other.
type clusterWithCRDs struct{ Cluster }

func (clusterWithCRDs) Version(context.Context) (string, error) { return "v1.34.0", nil }

func (clusterWithCRDs) APIs(context.Context) ([]string, error) { return []string{"v1"}, nil }

func (clusterWithCRDs) Kind(_ context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	return kube.Kind{GroupVersionKind: gvk, Namespaced: true}, nil
}

func (clusterWithCRDs) CRDOf(_ context.Context, kind kube.Kind) (*apiextensionsv1.CustomResourceDefinition, error) {
	if kind.Kind != "Closed" && kind.Kind != "Open" {
		return nil, errors.New("forbidden")
	}
	text := fmt.Sprintf(`spec: {versions: [{name: v1, schema: {openAPIV3Schema: {type: object, properties: {status:
  {type: object, x-kubernetes-preserve-unknown-fields: %t, properties: {host: {type: string}}}}}}}]}`, kind.Kind == "Open")
	crd := &apiextensionsv1.CustomResourceDefinition{}
	return crd, yaml.Unmarshal([]byte(text), crd)
}

func objectOf(t *testing.T, apiVersion, kind, name, fields string) *kube.Object {
	content := map[string]any{}
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: shop, name: %s}, %s}", apiVersion, kind, name, fields)
	NewWithT(t).Expect(yaml.Unmarshal([]byte("---\n"+text), &content)).To(Succeed())
	return kube.NewObject(content)
}

// stageOf compiles a snippet. The language is an expander's name or "when", and may be followed
// by "strict". A snippet for CEL is one expression, unless it has resources.
func stageOf(t *testing.T, language, snippet string) *compiler.Stage {
	g := NewWithT(t)
	name, strict := strings.CutSuffix(language, " strict")
	stage := &compiler.Stage{Name: "s"}
	switch {
	case name == "when":
		env, err := expr.StageEnv("apps")
		g.Expect(err).NotTo(HaveOccurred())
		stage.When, err = env.Condition(snippet)
		g.Expect(err).NotTo(HaveOccurred())
		return stage
	case name == "cel" && !strings.HasPrefix(snippet, "resources"):
		snippet = fmt.Sprintf("resources: [{name: r, definition: {a: %q}}]", "${"+snippet+"}")
	case name == "helm":
		values, template, hasValues := strings.Cut(snippet, " => ")
		if !hasValues {
			template = snippet
		}
		snippet = fmt.Sprintf("chart: {apiVersion: v2, name: c, version: 1.0.0}\ntemplates: [{name: a.yaml, template: %q}]\n", template)
		if hasValues {
			snippet += "values: " + values
		}
	}
	expander, err := builtin.Expander(name, "latest")
	g.Expect(err).NotTo(HaveOccurred())
	stage.Program, err = expander.Compile(t.Context(), expanders.Config{Template: snippet, Resource: "apps", Strict: strict})
	g.Expect(err).NotTo(HaveOccurred())
	return stage
}

// evaluateSnippet returns the problem of a stage that comes after a few objects with little or no status.
func evaluateSnippet(t *testing.T, language, snippet string, purpose Purpose) *diag.Diagnostic {
	fetched := objectOf(t, "v1", "Pod", "fetched", "status: {phase: Pending}")
	scope := NewScope([]Contribution{
		{Stage: "lb", Output: &Output{}, Live: []*kube.Object{objectOf(t, "v1", "Service", "late", "spec: {}, status: {loadBalancer: {}}")}},
		{Stage: "others", Output: &Output{}, Live: []*kube.Object{
			objectOf(t, "v1", "Service", "empty", "status: {loadBalancer: {ingress: []}, future: {}}"),
			objectOf(t, "v1", "Secret", "key", "data: {a: czNjcmV0LXZhbHVl}"),
			objectOf(t, "example.com/v1", "Closed", "db", "spec: {}"),
			objectOf(t, "example.com/v1", "Open", "db", "spec: {}"),
			objectOf(t, "example.com/v1", "Hidden", "db", "spec: {}"),
		}},
		{Stage: "get", Output: &Output{Values: map[string]any{"got": map[string]any{"state": fetched.Object["status"]}}, fetched: []*kube.Object{fetched}}},
	})
	r := &Renderer{
		Program: &compiler.Program{Resource: "apps"}, Cluster: clusterWithCRDs{}, Secrets: &redact.Secrets{},
		Facade: objectOf(t, "example.com/v1", "App", "late", "spec: {ips: [], tls: {}}"),
	}
	for _, contribution := range scope.contributions {
		contribution.TeachSecrets(r.Secrets)
	}
	_, problem := r.evaluate(t.Context(), Request{Stage: stageOf(t, language, snippet), Scope: scope, Purpose: purpose}, r.Input(scope))
	return problem
}

type snippetCase struct{ language, snippet, want string }

func TestAnAbsentStatusFieldIsAwaited(t *testing.T) {
	const (
		ingress = "Service shop/late to have status.loadBalancer.ingress"
		ip      = ingress + "[0].ip"
		item    = "Service shop/empty to have status.loadBalancer.ingress[0]"
		host    = "Closed shop/db to have status.host"
		podIP   = "Pod shop/fetched to have status.podIP"
	)
	for _, tc := range []snippetCase{
		{"cel", "stages.lb[0].status.loadBalancer.ingress[0].ip", ip},
		{"cel", "fetched.service[facade.metadata.name].status.loadBalancer.ingress[0].ip", ip},
		{"cel", "values.service.empty.status.loadBalancer.ingress[0].ip", item + ".ip"},
		{"cel", "cel.bind(all, values.service.empty.status.loadBalancer.ingress, all[0].ip)", item + ".ip"},
		{"cel", "stages.lb.map(s, s.status.loadBalancer.ingress[0].ip)", ip},
		{"cel", "resources: [{name: r, forEach: {in: stages.lb}, definition: {a: '${item.status.loadBalancer.ingress[0].ip}'}}]", ip},
		{"cel", "values.closed.db.status.host", host},
		{"cel", "values.open.db.status.anything", "Open shop/db to have status.anything"},
		{"cel", "values.hidden.db.status.anything", "Hidden shop/db to have status.anything"},
		{"cel", "values.got.state.podIP", podIP},
		{"cel", "values.service.empty.status.future.a", "Service shop/empty to have status.future.a"},
		{"when", "stages.lb[0].status.loadBalancer.ingress[0].ip != ''", ip},
		{"when", "values.service.empty.status.loadBalancer.ingress[0].ip != ''", item + ".ip"},

		{"jinja2", "{{ values.service[facade.metadata.name].status.loadBalancer.ingress[0].ip }}", ip},
		{"jinja2", "{% set lb = stages.lb[0].status.loadBalancer %}{{ lb.ingress[0].ip }}", ip},
		{"jinja2", "{% for s in stages.lb %}{% with lb = s.status.loadBalancer %}{{ lb.ingress[0].ip }}{% endwith %}{% endfor %}", ip},
		{"jinja2", "{% macro host(o) %}{{ o.status.host }}{% endmacro %}{{ host(values.closed.db) }}", host},
		{"jinja2", "{{ values.service.empty.status.loadBalancer.ingress[0].ip }}", item + ".ip"},
		{"jinja2", "{{ (values.service.empty.status.loadBalancer.ingress | first).ip }}", item},
		{"jinja2", "{{ (stages.lb[0].status.loadBalancer.ingress | first).ip }}", ingress},
		{"jinja2", "{{ stages.lb | map(attribute='status.loadBalancer.ingress.0.ip') | list }}", ingress},
		{"jinja2", "{{ values.got.state.podIP | b64encode }}", podIP},
		{"jinja2", "{{ values.got.state.podIP.split('.') }}", podIP},
		{"jinja2", "{{ 'a'.startswith(values.got.state.podIP) }}", podIP},
		{"jinja2", "{{ 'a' + values.got.state.podIP }}", podIP},
		{"jinja2 strict", "{{ values.got.state.podIP }}", podIP},

		{"gotemplate", "{{ (index .values.service.late.status.loadBalancer.ingress 0).ip }}", ip},
		{"gotemplate", "{{ (index (index .values.service .facade.metadata.name).status.loadBalancer.ingress 0).ip }}", ip},
		{"gotemplate", `{{ index .stages.lb 0 "status" "loadBalancer" "ingress" 0 "ip" }}`, ip},
		{"gotemplate", "{{ (index .values.service.empty.status.loadBalancer.ingress 0).ip }}", item + ".ip"},
		{"gotemplate", "{{ range .stages.lb }}{{ with .status }}{{ (first .loadBalancer.ingress).ip }}{{ end }}{{ end }}", ingress},
		{"gotemplate", "{{ $db := .values.closed.db }}\n{{ if $db.status.host }}a{{ end }}", host},
		{"gotemplate", "{{ (deepCopy .values.closed.db).status.host }}", host},
		{"gotemplate", `{{ define "h" }}{{ .status.host }}{{ end }}{{ include "h" .values.closed.db }}`, host},
		{"gotemplate", "{{ $ip := .values.got.state.podIP }}\n{{ required \"no address\" $ip }}", podIP},
		{"gotemplate strict", "{{ .values.got.state.podIP }}", podIP},
		{"gotemplate strict", "{{ print .values.got.state.hostIP .values.got.state.podIP }}", podIP},

		{"helm", "a: {{ .Values.fetched.closed.db.status.host }}", host},
		{"helm", "a: b\nc: {{ (index (index .Values.stages.lb 0).status.loadBalancer.ingress 0).ip }}", ip},
		{"helm", `a: {{ required "no address" .Values.fetched.got.state.podIP }}`, podIP},
		{"helm", `{{ define "ip" }}{{ required "no address" .podIP }}{{ end }}a: {{ include "ip" .Values.fetched.got.state }}`, podIP},
		{"helm strict", "a: {{ .Values.fetched.got.state.podIP | quote }}", podIP},
		{"helm", "{a: '${values.closed.db.status.host}'} => a: b", host},
		{"helm", "{db: '${values.closed.db}'} => a: {{ .Values.db.status.host }}", host},
	} {
		t.Run(tc.language+" "+tc.snippet, func(t *testing.T) {
			g := NewWithT(t)
			problem := evaluateSnippet(t, tc.language, tc.snippet, ForApply)
			g.Expect(problem).To(HaveField("Message", "waiting for "+tc.want))
			g.Expect(problem).To(And(HaveField("Severity", diag.Waiting), HaveField("Reason", v1alpha1.ReasonEvaluateWait)))
			g.Expect(problem.Requeue.IsZero()).To(BeTrue())
			g.Expect(evaluateSnippet(t, tc.language, tc.snippet, ForLookAhead)).To(HaveField("Severity", diag.Error))
		})
	}
}

func TestAStatusFieldThatTheSchemaExcludesFails(t *testing.T) {
	const ingres = "status.loadBalancer.ingres is not in the schema of Service (did you mean status.loadBalancer.ingress?)"
	const hots = "status.hots is not in the schema of Closed (did you mean status.host?)"
	for _, tc := range []snippetCase{
		{"cel", "stages.lb[0].status.loadBalancer.ingres[0].ip", ingres},
		{"cel", "stages.lb[0].status.loadBalancer.ingress[0].ipp", "status.loadBalancer.ingress[*].ipp is not in the schema of Service (did you mean status.loadBalancer.ingress[*].ip?)"},
		{"cel", "values.secret.key.status.a", "status is not in the schema of Secret (Secret has apiVersion, data, immutable, kind, metadata, stringData, type)"},
		{"when", "values.closed.db.status.hots == ''", hots},
		{"jinja2", "{{ stages.lb[0].status.loadBalancer.ingres[0].ip }}", ingres},
		{"gotemplate", "{{ index .values.service.late.status.loadBalancer.ingres 0 }}", ingres},
		{"helm", "a: {{ .Values.fetched.closed.db.status.hots }}", hots},
	} {
		t.Run(tc.language+" "+tc.snippet, func(t *testing.T) {
			NewWithT(t).Expect(evaluateSnippet(t, tc.language, tc.snippet, ForApply)).To(And(
				HaveField("Message", tc.want), HaveField("Severity", diag.Error), HaveField("Reason", v1alpha1.ReasonEvaluateFailed)))
		})
	}
}

func TestOtherFailuresKeepTheirMessage(t *testing.T) {
	for _, tc := range []snippetCase{
		{"cel", "facade.status.host", "facade.status is not set"},
		{"cel", "apps.spec.ips[0]", "apps.spec.ips[0] is not set"},
		{"cel", "values.service.late.spec.ingress", "spec.ingress is not set"},
		{"cel", "values.service.ltae.status.loadBalancer", "values.service.ltae is not set"},
		{"cel", "values.service.late.staus.loadBalancer", "staus is not set"},
		{"cel", "stages.lb[1].status", "stages.lb[1] is not set"},
		{"cel", "has(stages.lb[0].status.loadBalancer.ingress) ? 'a' : facade.spec.tls.ingress", "facade.spec.tls.ingress is not set"},
		{"when", "facade.spec.on", "when: "},
		{"jinja2", "{{ values.got.state.podIP }}{{ facade.spec.a.b }}", "facade.spec.a is undefined"},
		{"jinja2", "{% if values.got.state.podIP is not defined %}{{ facade.spec.a.b }}{% endif %}", "facade.spec.a is undefined"},
		{"jinja2", "{% set ips = facade.spec.ips %}{{ ips[0].ip }}", "ips[0] is undefined"},
		{"jinja2", "{{ values.service.ltae.status.loadBalancer }}", "values.service.ltae is undefined"},
		{"jinja2", "{{ values.got.state.phase.a.b }}", "phase.a is undefined"},
		{"gotemplate", "{{ .values.service.ltae.status.loadBalancer.ingress }}", "of a missing value"},
		{"gotemplate", `{{ required "no address" (index .values.service .facade.kind).status.loadBalancer.ingress }}`, "no address"},
		{"gotemplate", "{{ .facade.status.host }}", "of a missing value"},
		{"gotemplate", "{{ .values.service.late.spec.a.b }}", "of a missing value"},
		{"gotemplate", `{{ print (first (default (list 1) .values.got.state.podIPs)) (required "no size" .facade.spec.size) }}`, "no size"},
		{"gotemplate", `{{ if not .values.got.state.podIP }}{{ fail "no address" }}{{ end }}`, "no address"},
		{"helm", `a: {{ .Values.fetched.got.state.podIP }}{{ required "no size" .Values.facade.spec.size }}`, "no size"},
		{"helm", "{app: '${facade}'} => a: {{ .Values.app.status.host }}", "nil pointer"},
	} {
		t.Run(tc.language+" "+tc.snippet, func(t *testing.T) {
			g := NewWithT(t)
			problem := evaluateSnippet(t, tc.language, tc.snippet, ForApply)
			g.Expect(problem).To(And(HaveField("Message", ContainSubstring(tc.want)), HaveField("Severity", diag.Error)))
			g.Expect(problem.Message).To(Equal(evaluateSnippet(t, tc.language, tc.snippet, ForLookAhead).Message))
		})
	}
}

func TestAReadThatDoesNotFailDoesNotWait(t *testing.T) {
	for language, snippet := range map[string]string{
		"cel":        "values.got.state.?podIP.orValue('none')",
		"when":       "has(values.got.state.podIP)",
		"jinja2":     "{{ values.got.state.podIP }}{{ values.got.state.misspelt }}",
		"gotemplate": "{{ .values.got.state.podIP }}",
	} {
		NewWithT(t).Expect(evaluateSnippet(t, language, snippet, ForApply)).To(Succeed(), language)
	}
}

func TestTheFieldsNameShowsNoSecret(t *testing.T) {
	for _, status := range []string{"values.got.state", "values.open.db.status", "values.service.empty.status.future"} {
		problem := evaluateSnippet(t, "jinja2", "{{ "+status+"[values.secret.key.data.a | b64decode].a }}", ForApply)
		NewWithT(t).Expect(problem.Message).To(And(ContainSubstring("status"), Not(ContainSubstring("s3cret"))))
	}
}
