package kro

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
)

// header is the first eight lines of a definition. What follows it continues the schema.
const header = `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: app}
spec:
  schema:
    apiVersion: v1
    kind: App
    spec: {name: string | default=web, note: string, flag: boolean | default=false, ratio: float | default=2, list: "[]string", free: object}
`

// withResources returns a definition whose resources are on one line each, from line 10.
func withResources(resources ...string) string {
	return header + "  resources:\n  - " + strings.Join(resources, "\n  - ") + "\n"
}

// configMap returns a resource whose object has the id as its name. more holds further fields of the resource.
func configMap(id, data, more string) string {
	return "{id: " + id + ", template: {apiVersion: v1, kind: ConfigMap, metadata: {name: " + id + "}, data: {" + data + "}}, " + more + "}"
}

func external(id, kind, metadata, more string) string {
	return "{id: " + id + ", externalRef: {apiVersion: v1, kind: " + kind + ", metadata: {" + metadata + "}}, " + more + "}"
}

func app(spec string) string {
	return "{apiVersion: kro.run/v1, kind: App, metadata: {name: one}, spec: {" + spec + "}}"
}

func documentsOf(t *testing.T, name, text string) []files.Document {
	t.Helper()
	documents, err := files.Parse(name, []byte(text))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return documents
}

func importText(t *testing.T, text string) Result {
	t.Helper()
	return Import(t.Context(), documentsOf(t, "rgd.yaml", text), Options{})
}

func importCleanly(t *testing.T, text string) string {
	t.Helper()
	result := importText(t, text)
	NewWithT(t).Expect(offline.Format(result.Problems...)).To(BeEmpty())
	return result.Compositions[0]
}

func specOf(t *testing.T, text string) v1alpha1.CompositionSpec {
	t.Helper()
	var composition v1alpha1.Composition
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(importCleanly(t, text)), &composition)).To(Succeed())
	return composition.Spec
}

// tryRender imports a definition, validates the result with an instance, and renders that.
func tryRender(t *testing.T, text, instance, observed string) (rendering *offline.Rendering, problems string) {
	t.Helper()
	composition, facade := importCleanly(t, text), documentsOf(t, "instance.yaml", instance)
	project, found := offline.Load(append(documentsOf(t, "composition.yaml", composition), facade...))
	found = append(found, project.Compile(t.Context())...)
	NewWithT(t).Expect(offline.Format(found...)).To(BeEmpty(), composition)
	options := offline.Options{Observed: documentsOf(t, "observed.yaml", observed)}
	_, found = project.Validate(t.Context(), options)
	rendering, _ = project.Render(t.Context(), facade[0], options)
	return rendering, offline.Format(found...)
}

func renderCleanly(t *testing.T, text, instance, observed string) *offline.Rendering {
	t.Helper()
	rendering, problems := tryRender(t, text, instance, observed)
	NewWithT(t).Expect(problems).To(BeEmpty())
	return rendering
}

// dataOf returns the data of each rendered object that has any, by its name, as YAML.
func dataOf(rendering *offline.Rendering) string {
	data := map[string]any{}
	for _, object := range rendering.Objects() {
		if object["data"] != nil {
			data[object["metadata"].(map[string]any)["name"].(string)] = object["data"]
		}
	}
	return asYAML(data)
}

func asYAML(value any) string {
	text, _ := yaml.Marshal(value)
	return string(text)
}

func readTestdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func TestTheCompositionIsReadable(t *testing.T) {
	NewWithT(t).Expect(importCleanly(t, readTestdata(t, "shop.yaml"))).To(Equal(readTestdata(t, "shop.golden.yaml")))
}

func TestAWholeDefinitionRenders(t *testing.T) {
	rendering := renderCleanly(t, readTestdata(t, "shop.yaml"),
		"{apiVersion: kro.run/v1alpha1, kind: Shop, metadata: {name: s}, spec: {regions: [{name: west}, {name: east, weight: 3}], tiers: [web]}}", `
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {phase: done, domain: example.com}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: peer, labels: {peer-of: s}}, data: {host: other}}
- {apiVersion: v1, kind: Secret, metadata: {name: login}, data: {user: YW5u}}
- {apiVersion: v1, kind: Service, metadata: {name: s}, spec: {clusterIP: 192.0.2.1}}`)
	g := NewWithT(t)
	g.Expect(dataOf(rendering)).To(MatchYAML(`
s-east-web: {weight: "3", service: s}
s-west-web: {weight: "1", service: s}
s-summary: {routes: "s-west-web,s-east-web", peers: other, user: ann, price: $2.5, note: "", enabled: "on", script: "echo ${HOME}\necho example.com\n"}`))
	g.Expect(asYAML(rendering.Outputs)).To(MatchYAML(
		`{address: 192.0.2.1, url: "http://192.0.2.1:80", routes: [s-west-web, s-east-web], counts: {routes: 2, peers: 1}, exposure: private}`))
}

func TestResources(t *testing.T) {
	const observed = `
- {apiVersion: v1, kind: ConfigMap, metadata: {name: given, labels: {set: a}}, data: {k: v}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: other}, data: {k: w}}
- {apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {set: a}}}`
	const flagged = `includeWhen: ["${schema.spec.flag}"]`
	looped := `{id: many, forEach: [{values: "${schema.spec.list}"}], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${values}"}}, `
	chain := []string{configMap("c", `k: "${b.data.k}"`, ""), configMap("b", `k: "${a.data.k}"`, ""), configMap("a", "k: v", flagged), configMap("d", "k: w", "")}
	for name, tc := range map[string]struct {
		resources  []string
		spec, want string
	}{
		"a reference to a later resource":       {chain, "flag: true", "{a: {k: v}, b: {k: v}, c: {k: v}, d: {k: w}}"},
		"what depends on an excluded resource":  {chain, "", "{d: {k: w}}"},
		"every condition must hold":             {[]string{configMap("a", "k: v", `includeWhen: ["${true || false}", "${schema.spec.flag}"]`)}, "", "{}"},
		"a condition over an excluded resource": {[]string{configMap("a", "k: v", flagged), configMap("b", "k: v", `includeWhen: ["${a.data.k == 'v'}"]`)}, "", "{}"},
		"a collection keeps its order": {
			[]string{looped + "}", configMap("a", `k: "${many.map(m, m.metadata.name).join()}", first: "${many[0].metadata.name}"`, "")},
			"list: [z, b, m]", "{a: {k: zbm, first: z}}",
		},
		"an absent optional in a map of strings": {[]string{configMap("a", `k: "${schema.spec.?note}", j: "${schema.spec.?name}"`, "")}, "", `{a: {k: "", j: web}}`},
		"an empty collection is not excluded":    {[]string{looped + "}", configMap("a", `k: "${string(size(many))}"`, "")}, "list: []", `{a: {k: "0"}}`},
		"an excluded collection":                 {[]string{looped + flagged + "}", configMap("a", `k: "${string(size(many))}"`, "")}, "list: []", "{}"},
		"three dimensions": {
			[]string{
				`{id: many, forEach: [{p: "${['b'] + ['a']}"}, {q: "${[['1'], ['2']]}"}, {r: "${['x']}"}], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${p}${q[0]}${r}"}}}`,
				configMap("all", `k: "${many.map(m, m.metadata.name).join(' ')}"`, ""),
			},
			"", "{all: {k: b1x b2x a1x a2x}}",
		},
		"an external object in another namespace": {
			[]string{external("e", "ConfigMap", "name: far, namespace: other", ""), configMap("a", `k: "${e.data.k}${e.?binaryData.?z.hasValue() ? '!' : ''}"`, "")}, "", "{a: {k: w}}",
		},
		"an external id that is a rendered kind": {
			[]string{configMap("a", "k: given", ""), external("configmap", "ConfigMap", `name: "${a.data.k}"`, ""), configMap("b", `k: "${configmap.data.k}"`, "")},
			"", "{a: {k: given}, b: {k: v}}",
		},
		"an excluded external object": {[]string{external("e", "ConfigMap", "name: absent", flagged), configMap("a", `k: "${e.data.k}"`, "")}, "", "{}"},
		"a cluster-scoped selection": {
			[]string{external("e", "Namespace", "selector: {matchExpressions: [{key: set, operator: In, values: [\"${'a'}\"]}]}", ""), configMap("a", `k: "${e[0].metadata.name}"`, "")},
			"", "{a: {k: team}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			definition := withResources(tc.resources...)
			NewWithT(t).Expect(dataOf(renderCleanly(t, definition, app(tc.spec), observed))).To(MatchYAML(tc.want))
		})
	}
}

func TestAnExternalObjectHoldsItsReadersBackUntilItIsReady(t *testing.T) {
	definition := withResources(external("e", "ConfigMap", "name: given", `readyWhen: ["${e.data.phase == 'done'}"]`), configMap("a", `k: "${e.data.phase}"`, ""))
	for data, want := range map[string]string{"{phase: done}": "{a: {k: done}}", "{phase: busy}": "{}", "{}": "{}"} {
		rendering, _ := tryRender(t, definition, app(""), "{apiVersion: v1, kind: ConfigMap, metadata: {name: given}, data: "+data+"}")
		NewWithT(t).Expect(dataOf(rendering)).To(MatchYAML(want), data)
	}
}

func TestObjectsGoWhereTheirTemplatesSay(t *testing.T) {
	rendering := renderCleanly(t, withResources(
		"{id: a, template: {apiVersion: v1, kind: Namespace, metadata: {name: team}}}",
		`{id: b, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: "${a.metadata.name}"}}}`,
		"{id: c, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}",
	), app(""), "")
	var namespaces []any
	for _, object := range rendering.Objects() {
		namespaces = append(namespaces, object["metadata"].(map[string]any)["namespace"])
	}
	NewWithT(t).Expect(namespaces).To(ConsistOf(BeNil(), "team", "default"))
}

func TestReadiness(t *testing.T) {
	ready := func(id, key string) string { return configMap(id, "", `readyWhen: ["${has(`+id+`.data.`+key+`)}"]`) }
	for name, tc := range map[string]struct {
		resources         []string
		rule, annotations string
	}{
		"no condition":            {[]string{configMap("a", "", "")}, "true", "[null]"},
		"one condition of a kind": {[]string{ready("a", "k"), ready("b", "k")}, "has(self.data.k)", "[null, null]"},
		"several conditions":      {[]string{configMap("a", "", `readyWhen: ["${has(a.data) || true}", "${a.kind != ''}"]`)}, "(has(self.data) || true) && self.kind != ''", "[null]"},
		"conditions that differ":  {[]string{ready("a", "k"), configMap("b", "", "")}, "true", "[{compositions.google.com/ready-if: has(self.data.k)}, null]"},
		"computed annotations": {
			[]string{
				`{id: a, readyWhen: ["${a.kind != ''}"], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: "${true ? {'p': 'q'} : {}}"}}}`,
				configMap("b", "", ""),
			},
			"true", `[{p: q, compositions.google.com/ready-if: "self.kind != ''"}, null]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, definition := NewWithT(t), withResources(tc.resources...)
			g.Expect(specOf(t, definition).Readiness).To(Equal([]v1alpha1.ReadinessRule{{Kind: "ConfigMap", ReadyIf: tc.rule}}))
			var annotations []any
			for _, object := range renderCleanly(t, definition, app(""), "").Objects() {
				annotations = append(annotations, object["metadata"].(map[string]any)["annotations"])
			}
			g.Expect(asYAML(annotations)).To(MatchYAML(tc.annotations))
		})
	}
}

func TestTheKindIsKept(t *testing.T) {
	const more = "    group: shop.example.com\n    scope: Cluster\n    categories: [shops]\n"
	declared := specOf(t, header+more).Schema
	declared.Spec = nil
	g := NewWithT(t)
	g.Expect(*declared).To(Equal(v1alpha1.Schema{Group: "shop.example.com", APIVersion: "v1", Kind: "App", Scope: "Cluster", Categories: []string{"shops"}}))
	g.Expect(specOf(t, header).Schema.Group).To(Equal("kro.run"))
}

func TestADefinitionFromAClusterLosesWhatTheClusterAdded(t *testing.T) {
	live := strings.Replace(header, "{name: app}",
		"{name: app, uid: x, finalizers: [kro.run/finalizer], annotations: {owner: me, kro.run/a: b, kubectl.kubernetes.io/last-applied-configuration: c}}", 1)
	NewWithT(t).Expect(importCleanly(t, live+"status: {state: Active, newer: 1}\n")).To(ContainSubstring("metadata:\n  name: app\n  annotations:\n    owner: me\nspec:"))
}

func TestProblems(t *testing.T) {
	nested := `{id: a, readyWhen: ["${a.status.state == 'ACTIVE'}"], template: {apiVersion: kro.run/v1, kind: Inner, metadata: {name: a}}}`
	inner := "---\n" + strings.NewReplacer("app", "inner", "App", "Inner").Replace(header)
	for name, tc := range map[string]struct{ text, want string }{
		"another version":      {strings.Replace(header, "v1alpha1", "v2", 1), `1:1: error: apiVersion: only kro.run/v1alpha1`},
		"no schema":            {"{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: a}}", `1:1: error: spec.schema: expected a kind`},
		"an unknown field":     {withResources(configMap("a", "", "readyIf: []")), `10:\d+: error: spec.resources\[0\].readyIf: .* no such field`},
		"a wrong type":         {withResources(configMap("a", "", "readyWhen: x")), `4:1: error: spec: a value has the wrong type`},
		"a repeated kind":      {header + "---\n" + header, `12:\d+: error: metadata.name: the definition at rgd.yaml:1 has the same`},
		"a repeated id":        {withResources(configMap("a", "", ""), configMap("a", "", "")), `11:6: error: spec.resources\[1\].id: "a" is used twice`},
		"a bad id":             {withResources(configMap("a-b", "", "")), `10:6: error: .* cannot name a resource`},
		"an empty resource":    {withResources("null"), `10:5: error: .* either a template or an externalRef`},
		"too many resources":   {header + "  resources:\n" + strings.Repeat("  - {id: a}\n", 101), `9:3: error: .* at most 100`},
		"a computed kind":      {withResources(`{id: a, template: {apiVersion: v1, kind: "${schema.spec.name}"}}`), `10:\d+: error: .*template.kind: expected a text`},
		"a cycle":              {withResources(configMap("a", `k: "${b.data.k}"`, ""), configMap("b", `k: "${a.data.k}"`, "")), `10:5: error: .* a reads b reads a`},
		"a syntax error":       {withResources(configMap("a", `k: "${1 +}"`, "")), `10:\d+: error: .*data.k: \$\{1 \+\} is not valid CEL`},
		"a name of Segue's":    {withResources(configMap("a", `k: "${facade.spec.name}"`, "")), `10:\d+: error: .*data.k: facade is neither schema nor`},
		"an unknown function":  {withResources(configMap("a", `k: "${nope(1)}"`, "")), `10:\d+: error: spec.resources\[0\].template.data.k: .*nope`},
		"a typo":               {withResources(configMap("a", `j: v, k: "${schema.spec.nmae}"`, "")), `10:\d+: error: spec.resources\[0\].template.data.k: .*did you mean spec.name`},
		"a typo in the status": {header + "    status:\n      k: ${schema.spec.nmae}\n", `10:7: error: spec.schema.status.k: .*did you mean spec.name`},
		"a bad type":           {header + "    types: {T: {k: strng}}\n", `9:\d+: error: spec.schema.types.T.k: .*strng`},
		"a bare condition":     {withResources(configMap("a", "", "includeWhen: [schema.spec.flag]")), `10:\d+: error: .*includeWhen\[0\]: expected one`},
		"a wide readyWhen":     {withResources(configMap("a", "", `readyWhen: ["${schema.spec.flag}"]`)), `10:\d+: error: .*readyWhen cannot read schema`},
		"a bad dimension":      {withResources(configMap("a", "", `forEach: [{a: "${[1]}"}]`)), `10:\d+: error: .*forEach\[0\]: expected one variable`},
		"every namespace":      {withResources(external("e", "Pod", "selector: {}", "")), `10:\d+: error: .*kro lists every namespace`},
		"a computed selector":  {withResources(external("e", "Pod", `namespace: a, selector: "${schema.spec.free}"`, "")), `10:\d+: error: .*selector: a getter computes only`},
		"a ready selection":    {withResources(external("e", "Pod", "namespace: a, selector: {}", `readyWhen: ["${true}"]`)), `10:\d+: error: .*readyWhen: a getter cannot wait`},
		"conditions":           {header + "    status: {conditions: []}\n", `9:14: error: spec.schema.status.conditions: Segue writes`},
		"a field of Segue's":   {header + "    status: {composition: a}\n", `9:14: error: .* is Segue's own`},
		"the CRD's labels":     {header + "    metadata: {labels: {a: b}}\n", `9:5: error: spec.schema.metadata: a Composition cannot label`},
		"an imported state":    {withResources(nested) + inner, `10:\d+: error: .*Inner is imported too`},
		"omitted annotations": {
			withResources(`{id: a, readyWhen: ["${false}"], template: {apiVersion: v1, kind: ConfigMap, metadata: {annotations: "${true ? omit() : {}}"}}}`, configMap("b", "", "")),
			`10:\d+: error: .*annotations: the annotation \S+ready-if has to be added`,
		},

		"the state of an instance": {withResources(nested), `10:\d+: warning: .*only while kro serves it`},
		"a field named state":      {header + "    status: {state: a}\n", `9:14: warning: .*left out`},
		"a column for the state":   {header + "    additionalPrinterColumns: [{name: S, type: string, jsonPath: .status.state}]\n", `9:\d+: warning: .*left out`},
		"an expression in a key":   {withResources(configMap("a", `"${k}": v`, "")), `10:\d+: warning: .*does not evaluate a key`},
		"a default without quotes": {header + "    types: {T: {k: string | default=two words}}\n", `9:17: warning: .*needs quotes`},
	} {
		t.Run(name, func(t *testing.T) {
			g, result := NewWithT(t), importText(t, tc.text)
			g.Expect(result.Problems).To(HaveLen(1))
			g.Expect(offline.Format(result.Problems...)).To(MatchRegexp("^rgd.yaml:" + tc.want))
			definitions := strings.Count(tc.text, "kind: ResourceGraphDefinition")
			g.Expect(result.Compositions).To(HaveLen(definitions - len(result.Problems.Errors())))
		})
	}
}
