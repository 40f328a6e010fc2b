package offline

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
)

func renderFiles(t *testing.T, text, observed string) (*Rendering, diag.List) {
	t.Helper()
	project, problems := compile(t, text)
	NewWithT(t).Expect(Format(problems...)).To(BeEmpty())
	facades, _ := project.Facades()
	return project.Render(t.Context(), facades[0], Options{Observed: parse(t, "live", observed), ObservedIn: "a file"})
}

func lastValue(rendering *Rendering) any {
	objects := rendering.Objects()
	return objects[len(objects)-1]["data"].(map[string]any)["a"]
}

func TestAValueThatOnlyAClusterHasIsNeverSilent(t *testing.T) {
	const address = "{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {clusterIP: VALUE}}"
	const uid = "{apiVersion: facade.compositions.google.com/v1, kind: App, metadata: {name: shop, uid: VALUE}}"
	const ingress = "{apiVersion: v1, kind: Service, metadata: {name: shop}, status: {loadBalancer: {ingress: [{ip: VALUE}]}}}"
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {a: b}}, data: {a: VALUE}}"
	getter := func(source string) string { return stage("get", "getter", "valuesFrom:\n- {name: got, "+source+"}") }
	for name, tc := range map[string]struct {
		stages, observed string
		// shown says that the remedy spells out the observed state.
		stops, shown bool
	}{
		"Jinja":                   {printing("jinja2", "{{ values.service[facade.metadata.name].spec.clusterIP }}"), address, true, true},
		"Jinja, by a variable":    {printing("jinja2", "{% set s = stages.s[0] %}{{ s.spec.clusterIP | lower }}"), address, true, true},
		"Jinja, in a status":      {printing("jinja2", "{{ stages.s[0].status.loadBalancer.ingress[0].ip }}"), ingress, true, true},
		"Jinja, the facade's uid": {printing("jinja2", "{{ apps.metadata.uid }}"), uid, true, true},
		"Jinja, with a default":   {printing("jinja2", "{{ stages.s[0].spec.clusterIP | default('none') }}"), address, false, true},
		"Jinja, in a macro":       {printing("jinja2", "{% macro ip(s) %}{{ s.spec.clusterIP }}{% endmacro %}{{ ip(stages.s[0]) }}"), address, false, false},
		"Jinja, after a blank":    {printing("jinja2", "{{ facade.spec.note }}{{ stages.s[0].spec.clusterIP }}"), address, false, true},
		"Go":                      {printing("gotemplate", "{{ (index .stages.s 0).spec.clusterIP }}"), address, true, true},
		"Helm":                    {printing("helm", "{{ .Values.fetched.service.shop.spec.clusterIP }}"), address, true, true},
		"CEL":                     {printing("cel", "${stages.s[0].status.loadBalancer.ingress[0].ip}"), ingress, true, true},
		"CEL, optional":           {printing("cel", "${values.service.shop.spec.?clusterIP.orValue('')}"), address, false, true},
		"a condition":             {printing("jinja2", "live") + "    when: stages.s[0].spec.clusterIP != ''\n", address, true, false},
		"an optional condition":   {printing("jinja2", "live") + "    when: has(stages.s[0].spec.clusterIP)\n", address, false, false},
		"a getter": {
			getter("resourceRef: {kind: Service, resource: services}, fieldRef: [{path: .spec.clusterIP, as: a}]") + printing("jinja2", "{{ values.got.a }}"), address, true, true,
		},
		"a getter with a default": {
			getter("resourceRef: {kind: ConfigMap, resource: configmaps, name: settings}, fieldRef: [{path: .data.a, as: a, default: x}]") + printing("jinja2", "{{ values.got.a }}"), settings, false, false,
		},
		"a getter by labels": {
			getter("resourceRef: {kind: ConfigMap, resource: configmaps, selector: {matchLabels: {a: b}}}, fieldRef: [{path: .data.a, as: a}]") +
				printing("jinja2", "{% for o in values.got %}{{ o.a }}{% endfor %}"), settings, false, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, text := NewWithT(t), composition+stage("s", "jinja2", service)+tc.stages+facade
			rendering, problems := renderFiles(t, text, "")
			g.Expect(problems).To(HaveLen(1), Format(problems...))
			g.Expect(problems[0].Remedy).To(ContainSubstring("in a file"))
			g.Expect(strings.Contains(problems[0].Remedy, tc.observed)).To(Equal(tc.shown), Format(problems...))
			g.Expect(problems.Failed()).To(Equal(tc.stops))
			g.Expect(rendering.Complete).To(Equal(!tc.stops))

			rendering, problems = renderFiles(t, text, strings.Replace(tc.observed, "VALUE", "live", 1))
			g.Expect(Format(problems...)).To(BeEmpty())
			g.Expect(lastValue(rendering)).To(Equal("live"))
		})
	}
}

func TestAMisspeltStatusFieldIsReportedAsSuch(t *testing.T) {
	for name, stages := range map[string]string{
		"Jinja":       printing("jinja2", "{{ stages.s[0].status.loadBalancer.ingres[0].ip }}"),
		"Go":          printing("gotemplate", "{{ index .values.service.shop.status.loadBalancer.ingres 0 }}"),
		"Helm":        printing("helm", "{{ index .Values.fetched.service.shop.status.loadBalancer.ingres 0 }}"),
		"CEL":         printing("cel", "${stages.s[0].status.loadBalancer.ingres[0].ip}"),
		"a condition": printing("jinja2", "a") + "    when: size(stages.s[0].status.loadBalancer.ingres) > 0\n",
	} {
		t.Run(name, func(t *testing.T) {
			_, problems := renderFiles(t, composition+stage("s", "jinja2", service)+stages+facade, "")
			NewWithT(t).Expect(problems).To(ConsistOf(And(
				HaveField("Message", "status.loadBalancer.ingres is not in the schema of Service (did you mean status.loadBalancer.ingress?)"),
				HaveField("Severity", diag.Error), HaveField("Position.Line", BeNumerically(">", 0)), HaveField("Remedy", ""))))
		})
	}
}

func TestAConditionThatAwaitsAStatusFieldHasARemedy(t *testing.T) {
	stages := stage("s", "jinja2", service) + printing("jinja2", "a") + "    when: size(stages.s[0].status.loadBalancer.ingress) > 0\n"
	_, problems := renderFiles(t, composition+stages+facade, "")
	NewWithT(t).Expect(problems).To(ConsistOf(And(
		HaveField("Code", diag.MissingValue), HaveField("Severity", diag.Error), HaveField("Remedy", ContainSubstring("in a file")))))
}

func TestLaterStagesSee(t *testing.T) {
	const bucket = "{apiVersion: example.com/v1, kind: Bucket, metadata: {name: b}, spec: {}}"
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {compositions.google.com/apply: once}}, stringData: {a: {{ password(16) | quote }}}}"
	const context = "{apiVersion: composition.google.com/v1alpha1, kind: Context, metadata: {name: context}, spec: {project: p}}"
	for name, tc := range map[string]struct{ first, value, more, observed, want string }{
		"the facade's defaults":         {service, "{{ facade.spec.replicas }} {{ facade.metadata.namespace }}", "", "", "2 default"},
		"a blank that the facade makes": {service, "{{ facade.spec.note }}{{ stages.s[0].spec.ports[0].port }}", "", "", "80"},
		"a blank that a cluster has": {
			service, "{{ stages.s[0].spec.externalName }}", "",
			"{apiVersion: v1, kind: Service, metadata: {name: shop, resourceVersion: '1', creationTimestamp: '2024-01-01T00:00:00Z'}}", "",
		},
		"the render over observed state": {
			service, "{{ stages.s[0].spec.ports[0].port }} {{ stages.s[0].spec.ports[0].nodePort }}", "",
			"{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 1, nodePort: 30000}]}}", "80 30000",
		},
		"nothing of another namespace": {
			service, "{{ stages.s[0].metadata | list | join(' ') }}", "", "{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: other, uid: u}}", "name namespace",
		},
		"observed state over what is applied once": {secret, "{{ stages.s[0].data.a }}", "", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: old}}", "b2xk"},
		"a CRD's defaults":                         {bucket, "{{ stages.s[0].spec.class }}", bucketCRD, "", "cold"},
		"an unknown kind in the namespace":         {bucket, "{{ stages.s[0].metadata.namespace }}", "", "", "default"},
		"a Context in the files":                   {service, "{{ context.spec.project }}", "---\n" + context, "", "p"},
		"an observed Context":                      {service, "{{ context.spec.project }}", "", context, "p"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			rendering, problems := renderFiles(t, composition+stage("s", "jinja2", tc.first)+printing("jinja2", tc.value)+facade+tc.more, tc.observed)
			g.Expect(lastValue(rendering)).To(Equal(tc.want))
			g.Expect(Format(problems...)).To(BeEmpty())
		})
	}
}

func TestAKindsScope(t *testing.T) {
	clusterWide := strings.Replace(composition, "    kind: App\n", "    kind: App\n    scope: Cluster\n", 1)
	explicit := strings.Replace(composition, "  schema:\n", "  namespaceMode: explicit\n  schema:\n", 1)
	const bucket = "{apiVersion: example.com/v1, kind: Bucket, metadata: {name: b}}"
	for name, tc := range map[string]struct {
		composition, template string
		want                  any
	}{
		"unknown, under a cluster-scoped facade": {clusterWide, bucket, nil},
		"unknown, with a namespace":              {clusterWide, strings.Replace(bucket, "name: b", "name: b, namespace: team", 1), "team"},
		"unknown, under a namespaced facade":     {explicit, bucket, "default"},
		"that of a CRD in the same stage":        {explicit, bucket + "\n" + strings.Replace(bucketCRD, "Namespaced", "Cluster", 1), nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			rendering, problems := renderFiles(t, tc.composition+stage("s", "jinja2", tc.template)+facade, "")
			g.Expect(Format(problems...)).To(BeEmpty())
			objects := rendering.Objects()
			g.Expect([]any{objects[len(objects)-1]["metadata"].(map[string]any)["namespace"]}).To(Equal([]any{tc.want}))
		})
	}
}

func TestAChartSeesTheKindsOfTheFiles(t *testing.T) {
	value := "{{ .Capabilities.APIVersions.Has `example.com/v1/Bucket` }} {{ .Capabilities.APIVersions.Has `policy/v1` }} {{ .Capabilities.APIVersions.Has `policy/v1beta1` }}"
	rendering, _ := renderFiles(t, composition+printing("helm", value)+facade+bucketCRD, "")
	NewWithT(t).Expect(lastValue(rendering)).To(Equal("true true false"))
}

// BenchmarkWebapp is a render of the sample, less the start of the process.
func BenchmarkWebapp(b *testing.B) {
	for b.Loop() {
		documents, err := files.Read(nil, "../../../../samples/webapp")
		observed, observedErr := files.Read(nil, "../../../../samples/webapp/tests/observed.yaml")
		if err != nil || observedErr != nil {
			b.Fatal(err, observedErr)
		}
		project, _ := Load(documents)
		project.Compile(b.Context())
		facades, _ := project.Facades()
		if _, problems := project.Render(b.Context(), facades[0], Options{Observed: observed}); len(problems) > 0 {
			b.Fatal(problems)
		}
	}
}

func TestEveryStageWithAProblemIsReported(t *testing.T) {
	g := NewWithT(t)
	project, problems := compile(t, composition+stage("a", "jinja2", "{{ 1 / 0 }}")+stage("b", "jinja2", service)+stage("c", "jinja2", "a: b: c")+facade)
	g.Expect(problems).To(BeEmpty())
	for _, stage := range project.Compositions[0].program.Stages {
		stage.Ancestors = nil
	}
	facades, _ := project.Facades()
	rendering, problems := project.Render(t.Context(), facades[0], Options{})
	g.Expect(problems).To(HaveExactElements(
		And(HaveField("Stage", "a"), HaveField("Code", diag.ExpanderFailed)),
		And(HaveField("Stage", "c"), HaveField("Code", diag.InvalidManifest)),
	))
	g.Expect(rendering.Stages).To(HaveExactElements(HaveField("Name", "b")))
	g.Expect(rendering.Complete).To(BeFalse())
}

func TestTheRemedyGoesByThePathThatIsMissing(t *testing.T) {
	for value, want := range map[string]string{
		"${context.spec.project}":               "Add the Context",
		"${values.absent.a}":                    "If a cluster would have it",
		"${facade.spec.note + values.absent.a}": "",
	} {
		g := NewWithT(t)
		_, problems := renderFiles(t, composition+printing("cel", value)+facade, "")
		g.Expect(problems).To(HaveLen(1), value)
		g.Expect(problems[0].Remedy).To(HavePrefix(want), value)
		hasRemedy := problems[0].Remedy != ""
		g.Expect(hasRemedy).To(Equal(want != ""), value)
	}
}
