package offline

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
)

// composition has its first stage on line 12, and that stage's template from line 15.
const composition = `apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema:
    kind: App
    spec:
      image: string | default=nginx
      replicas: integer | default=2 minimum=1
      note: string
  expanders:
`

const facade = `---
apiVersion: facade.compositions.google.com/v1
kind: App
metadata: {name: shop}
`

const service = `{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 80}]}}`

const bucketCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: buckets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Bucket, plural: buckets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {class: {type: string, default: cold}}}}}}}
`

func stage(name, language, template string) string {
	return fmt.Sprintf("  - name: %s\n    type: %s\n    template: |\n      %s\n", name, language, strings.ReplaceAll(template, "\n", "\n      "))
}

// printing is a stage whose ConfigMap has one value.
func printing(language, value string) string {
	object := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: out}\ndata:\n  a: \"" + value + `"`
	nested := strings.ReplaceAll(object, "\n", "\n    ")
	switch language {
	case "cel":
		object = "resources:\n- name: out\n  definition:\n    " + nested
	case "helm":
		object = "chart: {apiVersion: v2, name: c, version: 1.0.0}\ntemplates:\n- name: out.yaml\n  template: |\n    " + nested
	}
	return stage("out", language, object)
}

func parse(t *testing.T, name, text string) []files.Document {
	t.Helper()
	documents, err := files.Parse(name, []byte(text))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return documents
}

func compile(t *testing.T, text string) (*Project, diag.List) {
	t.Helper()
	project, problems := Load(parse(t, "f", text))
	return project, append(problems, project.Compile(t.Context())...)
}

func TestValidateSaysWhereAndWhatToDo(t *testing.T) {
	plain := stage("s", "jinja2", service)
	edited := func(from, to string) string { return strings.Replace(composition, from, to, 1) + plain }
	other := "apiVersion: composition.google.com/v1alpha1\nkind: Composition\nmetadata: {name: other}\nspec:\n  inputAPIGroup: buckets.example.com\n  expanders:\n"
	configured := func(language, spec string) string {
		return composition + "  - {name: s, type: " + strings.ToLower(language) + ", configref: {name: c}}\n---\napiVersion: composition.google.com/v1alpha1\nkind: " +
			language + "Configuration\nmetadata: {name: c}\nspec:\n" + spec
	}
	child := func(apiVersion, kind, rest string) string {
		return composition + stage("s", "jinja2", "apiVersion: "+apiVersion+"\nkind: "+kind+"\nmetadata: "+rest) + facade
	}
	rule := func(match string) string {
		return composition + plain + "  readiness:\n  - {" + match + ", readyIf: 'true'}\n"
	}
	constrained := func(text string) string {
		return composition + plain + strings.Replace(facade, "shop", "shop, annotations: {compositions.google.com/version: '"+text+"'}", 1)
	}
	for name, tc := range map[string]struct{ text, want string }{
		"nothing wrong":             {composition + plain + facade + "---\n" + service, ``},
		"the same file twice":       {composition + plain + "---\n" + composition + plain, ``},
		"another tool's kind":       {composition + plain + "---\n{apiVersion: example.com/v1, kind: Composition, metadata: {name: x}}", ``},
		"a field of Segue's":        {composition + plain + "    stirct: true\n", `f:16:5: error: .*did you mean spec.expanders\[\*\].strict`},
		"a kind of Segue's":         {edited("kind: Composition", "kind: Compozition"), `f:2:1: error: .*did you mean Composition`},
		"Segue's group":             {edited("composition.google", "compositions.google"), `f:1:1: error: a Composition's apiVersion is`},
		"a name used twice":         {composition + plain + "---\n" + edited("nginx", "httpd"), `f:17:1: error: Composition app is also at f:1`},
		"a kind served twice":       {composition + plain + "---\n" + edited("name: app", "name: b"), `f:17:1: error: the Composition app serves`},
		"a type in the schema":      {edited("integer", "intger"), `f:9:7: error: .*unknown type: intger`},
		"a default in the schema":   {edited("minimum=1", "minimum=3"), `f:9:7: error: the API server refuses the schema: spec.replicas.default`},
		"a rule":                    {edited("  expanders:", "    validation:\n    - self.replicas > 0\n    - self.replcas > 0\n  expanders:"), `(?s)f:13:7: error: .*undefined field 'replcas'.*`},
		"a stage's type":            {composition + stage("s", "jinja", service), `f:13:5: error: .*no expander of type "jinja"`},
		"a condition":               {composition + plain + "    when: facade.spec.replicas\n", `f:16:5: error: stage "s": when:`},
		"a readiness rule":          {composition + plain + "  readiness:\n  - {group: '', kind: A, readyIf: '1 +'}\n", `f:17:26: error: readiness\[0\].readyIf`},
		"an output":                 {composition + plain + "  outputs:\n    a.b: ${facade.spec.imgae}\n", `f:17:5: error: outputs.a.b: .*did you mean spec.image`},
		"an output's type":          {edited("  expanders:", "    status: {url: integer}\n  expanders:") + "  outputs: {url: text}\n" + facade, `f:17:13: error: .*does not fit the schema`},
		"Jinja's syntax":            {composition + printing("jinja2", "{{ 1 + }}"), `f:19:20: error: stage "out"`},
		"a field in Jinja":          {composition + printing("jinja2", "{{ facade.spec.imgae }}"), `f:19:28: error: stage "out": spec.imgae is not in the schema`},
		"a function in a chart":     {composition + printing("helm", "{{ nope }}"), `f:23:13: error: .*function "nope" not defined`},
		"a configuration's text":    {configured("Jinja2", "  template: |\n    a: {{ facade.spec.imgae }}\n"), `f:19:23: error: .*spec.imgae`},
		"a configuration's object":  {configured("CEL", "  resources:\n  - name: r\n    definition:\n      kind: ${facade.spec.imgae}\n"), `f:21:7: error: .*spec.imgae`},
		"a variable in Jinja":       {composition + printing("jinja2", "{% set a = 1 %}{{ a }}{{ range(1) | list }}{{ valeus }}"), `f:19:59: warning: .*"valeus" \(did you mean values`},
		"a variable in Go":          {composition + printing("gotemplate", "{{ .image }}"), `f:19:16: warning: .*unknown variable "image"`},
		"a variable in CEL":         {composition + printing("cel", "${true ? 'a' : image}"), `f:22:13: warning: .*unknown variable "image"`},
		"a variable in a when":      {composition + plain + "    when: true || large\n", `f:16:5: warning: .*unknown variable "large"`},
		"a stage that comes later":  {composition + printing("jinja2", "{{ stages.s | default('') }}") + plain, `f:12:5: warning: stage "out" reads stages.s`},
		"a facade's field":          {composition + plain + facade + "spec:\n  imgae: a\n", `f:21:3: error: App shop: .*did you mean spec.image`},
		"a facade's value":          {composition + plain + facade + "spec: {replicas: 0}\n", `f:20:8: error: .*greater than or equal to 1`},
		"a facade's rule":           {edited("  expanders:", "    validation: [self.replicas < 3]\n  expanders:") + facade + "spec: {replicas: 3}\n", `f:21:1: error: .*failed rule`},
		"a facade's version":        {composition + plain + strings.Replace(facade, "/v1", "/v2", 1), `f:17:1: error: .*use version v1`},
		"a facade's kind":           {composition + plain + strings.Replace(facade, "App", "APP", 1), `f:18:1: error: .*"APP".*they serve App`},
		"another facade's kind":     {composition + plain + strings.Replace(facade, "App", "Database", 1), `f:18:1: warning: .*"Database"`},
		"an object of two facades":  {composition + plain + facade + strings.Replace(facade, "shop", "mall", 1), `f:21:1: warning: .*also rendered by App default/shop`},
		"a built-in field":          {composition + strings.Replace(plain, "ports", "prots", 1) + facade, `f:15:70: error: .*spec.prots \(did you mean spec.ports`},
		"the same with no facade":   {composition + strings.Replace(plain, "ports", "prots", 1), `f:15:70: error: App default/example: .*spec.prots`},
		"a built-in type":           {composition + strings.Replace(plain, "80", "'80'", 1) + facade, `f:15:79: error: .*spec.ports\[0\].port: expected a whole number`},
		"a quantity":                {composition + stage("s", "jinja2", "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: 1GB}}}") + facade, `f:15:80: error: .*spec.hard.cpu: quantities`},
		"a built-in kind":           {composition + strings.Replace(plain, "Service", "Servcie", 1) + facade, `f:15:24: error: .*did you mean Service in v1`},
		"a removed version":         {composition + stage("s", "jinja2", "{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}") + facade, `f:15:35: error: .*use version v1`},
		"a cluster-scoped object":   {composition + stage("s", "jinja2", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}") + facade, `f:12:5: error: .*set the Composition's namespaceMode`},
		"a custom resource":         {composition + stage("s", "jinja2", "{apiVersion: example.com/v1, kind: Bucket, metadata: {name: a}, spec: {calss: a}}") + facade + bucketCRD, `f:15:78: error: .*did you mean spec.class`},
		"a misspelt policy":         {composition + strings.Replace(plain, "shop", "shop, annotations: {composition.google.com/on-delete: keep}", 1) + facade, `f:15:\d+: error: .*did you mean compositions.google.com/on-delete`},
		"two facades of one name":   {composition + plain + facade + strings.Replace(facade, "shop", "shop, namespace: default", 1) + "spec: {note: a}", `f:21:1: warning: App default/shop is also at f:17`},
		"one facade twice":          {composition + plain + facade + strings.Replace(facade, "shop", "shop, namespace: default", 1), ``},
		"a name in two namespaces":  {composition + plain + facade + strings.Replace(facade, "shop", "shop, namespace: b", 1), ``},
		"a constraint":              {constrained(">=1.2 <2"), ``},
		"what is no constraint":     {constrained("not a range"), `f:19:38: error: .*"not a range" is not a constraint`},
		"a rule's kind":             {rule("group: app, kind: Deploymnet"), `f:17:5: warning: readiness\[0\]: .*did you mean Deployment in apps/v1`},
		"a rule with no group":      {rule("group: '', kind: Job"), `f:17:5: warning: .*in the core group \(did you mean Job in batch/v1`},
		"a rule's group":            {rule("group: networking.k8.io, kind: Ingress"), `f:17:5: warning: .*did you mean Ingress in networking.k8s.io/v1`},
		"a rule for another's kind": {rule("group: networking.x-k8s.io, kind: Gateway"), ``},
		"a built-in group":          {child("rbac.authorisation.k8s.io/v1", "Role", "{name: a}"), `f:16:7: warning: .*did you mean Role in rbac.authorization.k8s.io/v1`},
		"a built-in kind's name":    {child("v1", "ConfigMap", "{name: My_Config}"), `f:17:18: error: .*metadata.name: the name is not valid`},
		"a Service's name":          {child("v1", "Service", "{name: a.b}"), `f:17:18: error: .*must not contain dots`},
		"a Role's name":             {child("rbac.authorization.k8s.io/v1", "Role", "{name: 'My:Role'}"), ``},
		"another's Service":         {child("serving.knative.dev/v1", "Service", "{name: a.b, annotations: {Example.com/A: b c}}"), ``},
		"a label's key":             {child("v1", "ConfigMap", "{name: a, labels: {bad key: a}}"), `f:17:\d+: error: .*bad key.*the key is not valid`},
		"a label's value":           {child("example.com/v1", "Thing", "{name: a, labels: {a: b c}}"), `f:17:\d+: error: .*labels.a: the value is not valid`},
		"an annotation's key":       {child("v1", "ConfigMap", "{name: a, annotations: {a/b/c: d}}"), `f:17:\d+: error: .*the key is not valid`},
		"a Pod template's label":    {child("batch/v1", "Job", "{name: a}\nspec: {template: {metadata: {labels: {a: 'b:c'}}}}"), `f:18:\d+: error: .*spec.template.metadata.labels.a: the value`},
		"rendered text":             {composition + stage("s", "jinja2", "a: b\nc: d: e") + facade, `f:16:7: error: .*line 2 of the rendered text`},
		"input that adds a key":     {composition + printing("jinja2", "{{ facade.spec.note }}") + facade + `spec: {note: "x\"\n  b: \"y"}`, `f:12:5: error: .*spec.note`},
		"a random value":            {composition + printing("jinja2", "{{ password(16) }}") + facade, `f:12:5: error: .*differs between two renders`},
		"nesting without end":       {composition + stage("s", "jinja2", "{% for s in 'ab' %}\n---\n{apiVersion: facade.compositions.google.com/v1, kind: App, metadata: {name: {{ facade.metadata.name ~ s }}}}\n{% endfor %}") + facade, `f:12:5: error: .*limit of 10 nested facades`},
		"a typo under another CRD":  {other + printing("jinja2", "{{ facade.spec.calss }}") + bucketCRD, `f:14:28: warning: .*did you mean spec.class`},
		"a CRD that is not there":   {other + plain + "---\n{apiVersion: example.com/v1, kind: Bucket, metadata: {name: a}}", `f:5:3: warning: the CRD buckets.example.com is not in the files`},
		"a CRD that is refused":     {composition + plain + strings.Replace(bucketCRD, "default: cold", "default: 1", 1), `f:17:1: error: the API server refuses the schema: spec.class.default`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			project, problems := compile(t, tc.text)
			_, found := project.Validate(t.Context(), Options{})
			problems = append(problems, found...).Sorted()
			if tc.want == "" {
				g.Expect(Format(problems...)).To(BeEmpty())
				return
			}
			g.Expect(Format(problems...)).To(MatchRegexp("^" + tc.want))
			g.Expect(problems).To(HaveLen(1), Format(problems...))
		})
	}
}

func TestProblemHasACaret(t *testing.T) {
	problem := diag.Diagnostic{Position: diag.Position{File: "f", Line: 7, Column: 5, Text: "\té: x"}, Message: "wrong", Remedy: "Fix it."}
	NewWithT(t).Expect(Format(problem)).To(Equal("f:7:5: error: wrong\n    7 | \té: x\n      | \t   ^\n  Fix it."))
}

func TestEachOfSeguesCRDsIsRead(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ownDefinitions()).To(HaveKey("Composition"))
	for kind, load := range ownDefinitions() {
		g.Expect(load().CRD.Spec.Names.Kind).To(Equal(kind))
	}
}
