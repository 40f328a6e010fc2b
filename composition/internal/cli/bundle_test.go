package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/cli/scaffold"
)

func write(t *testing.T, name, text string) {
	t.Helper()
	g := NewWithT(t)
	g.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
	g.Expect(os.WriteFile(name, []byte(text), 0o644)).To(Succeed())
}

// edit replaces a text that must be in a file.
func edit(t *testing.T, name, old, next string) {
	t.Helper()
	text, err := os.ReadFile(name)
	NewWithT(t).Expect(string(text), err).To(ContainSubstring(old))
	write(t, name, strings.Replace(string(text), old, next, 1))
}

func TestABundleRendersAsItsFilesDoHoweverTheyAreSaved(t *testing.T) {
	for _, language := range scaffold.Languages {
		t.Run(language, func(t *testing.T) {
			g := NewWithT(t)
			initWebsite(t, language)
			bundle := authorCleanly(t, "", "bundle -f site")
			want := authorCleanly(t, "", "render -f site")

			g.Expect(filepath.WalkDir("site", func(name string, entry os.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					text, _ := os.ReadFile(name)
					write(t, name, "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
				}
				return err
			})).To(Succeed())
			g.Expect(authorCleanly(t, "", "bundle -f site")).To(Equal(bundle))

			g.Expect(os.RemoveAll("site")).To(Succeed())
			g.Expect(authorCleanly(t, bundle, "render -f -")).To(Equal(want))
			g.Expect(authorCleanly(t, bundle, "bundle -f -")).To(Equal(bundle))
		})
	}
}

func TestAnErrorIsShownInItsOwnFile(t *testing.T) {
	const composition = "site/composition.yaml"
	for name, tc := range map[string]struct{ language, file, old, next, want string }{
		"a Jinja template":       {"jinja2", "site/server.yaml.j2", "spec.image", "spec.imgae", `site/server.yaml.j2:15:31: error: .*did you mean spec.image`},
		"an imported macro":      {"jinja2", "site/lib/helpers.j2", "| tojson", "| tojsno", `site/lib/helpers.j2:3:\d+: error: .*tojsno`},
		"a macro as it runs":     {"jinja2", "site/lib/helpers.j2", "~ suffix", "~ 1 // 0", `site/lib/helpers.j2:3:\d+: error: .*zero`},
		"a cycle of imports":     {"jinja2", "site/lib/helpers.j2", "{% macro", `{% import "helpers.j2" as h %}{% macro`, `site/lib/helpers.j2:2:\d+: error: .*helpers.j2`},
		"an unknown import":      {"jinja2", "site/server.yaml.j2", "helpers.j2", "helper.j2", `site/server.yaml.j2:1:\d+: error: .*helpers.j2`},
		"a misspelt variable":    {"jinja2", "site/server.yaml.j2", "variables.labels", "variables.lables", `site/server.yaml.j2:8:\d+: error: .*did you mean.*labels`},
		"an included Go file":    {"gotemplate", "site/lib/helpers.tpl", "toJson", "toJsno", `site/lib/helpers.tpl:3:\d+: error: .*toJsno`},
		"a CEL file":             {"cel", "site/server.yaml", "variables.labels", "variables.lables", `site/server.yaml:11:\d+: error: .*did you mean variables.labels`},
		"a chart's template":     {"helm", "site/chart/templates/service.yaml", "toJson", "toJsno", `site/chart/templates/service.yaml:7:3: error: .*toJsno`},
		"a chart's values":       {"helm", composition, "spec.image}", "spec.imgae}", `site/composition.yaml:30:9: error: .*did you mean spec.image`},
		"a variable":             {"cel", composition, "': facade.metadata.name", "': facade.spec.nmae", `site/composition.yaml:19:5: error: variables.labels: .*spec.nmae is not in the schema`},
		"a variable as it runs":  {"jinja2", composition, "': facade.metadata.name", "': facade.metadata.labels.team", `site/composition.yaml:19:5: error: .*variables.labels: .*facade.metadata.labels is not set`},
		"a cycle of variables":   {"cel", composition, "': facade.metadata.name", "': variables.labels", `site/composition.yaml:19:5: error: .*not defined before it`},
		"a missing template":     {"jinja2", composition, "server.yaml.j2", "sever.yaml.j2", `site/composition.yaml:27: templateFile: site/sever.yaml.j2 does not exist`},
		"a missing chart":        {"helm", composition, "path: chart", "path: charts", `site/composition.yaml:27: source.path: site/charts does not exist`},
		"a pattern with no file": {"jinja2", composition, "lib/*.j2", "lbi/*.j2", `site/composition.yaml:21: libraryFiles: no file matches site/lbi/\*.j2`},
	} {
		t.Run(name, func(t *testing.T) {
			initWebsite(t, tc.language)
			edit(t, tc.file, tc.old, tc.next)
			_, stderr, err := author(t, "", "validate -f site")
			NewWithT(t).Expect(err).To(HaveOccurred())
			NewWithT(t).Expect(stderr + err.Error()).To(MatchRegexp(tc.want))
		})
	}
}

func TestTheSchemaForEditorsJudgesAsTheServerWould(t *testing.T) {
	g := NewWithT(t)
	composition, facade := initWebsite(t, "jinja2")
	printed := authorCleanly(t, "", "schema -f site")
	g.Expect(os.ReadFile("site/schema.json")).To(BeEquivalentTo(printed))
	schema, err := jsonschema.NewCompiler().Compile("site/schema.json")
	g.Expect(err).NotTo(HaveOccurred())

	for name, tc := range map[string]struct{ text, want string }{
		"the Composition":          {composition, ""},
		"the facade":               {facade, ""},
		"another kind":             {"{apiVersion: v1, kind: ConfigMap, data: {}}", ""},
		"a null for a default":     {facade + "  replicas:\n", ""},
		"a misspelt stage's field": {strings.Replace(composition, "strict:", "strcit:", 1), "'strcit' not allowed"},
		"a misspelt field":         {facade + "  replcias: 1\n", "'replcias' not allowed"},
		"a value that is too low":  {facade + "  replicas: 0\n", "minimum"},
		"a wrong type":             {facade + "  replicas: two\n", "got string"},
		"a missing field":          {strings.Replace(facade, "image:", "replicas: 1 #", 1), "missing property 'image'"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var value any
			g.Expect(yaml.Unmarshal([]byte(tc.text), &value)).To(Succeed())
			if tc.want == "" {
				g.Expect(schema.Validate(value)).To(Succeed())
			} else {
				g.Expect(schema.Validate(value)).To(MatchError(ContainSubstring(tc.want)))
			}
		})
	}
}

func TestInitKeepsOnlyTheGeneratedKeysOfASecret(t *testing.T) {
	const password = "password: {{ randAlphaNum 16 | quote }}"
	for keys, want := range map[string]string{
		password:                `apply: "fill"`,
		password + ", user: me": `ignore-fields: "data.password"`,
		"user: me, tls.key: {{ randAlphaNum 16 | quote }}": `ignore-fields: "data[\"tls.key\"]"`,
	} {
		t.Run(want, func(t *testing.T) {
			g := NewWithT(t)
			initWebsite(t, "helm")
			write(t, "site/chart/templates/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: { "+keys+" }}")
			authorCleanly(t, "", "init wrapped --chart site/chart")
			g.Expect(os.ReadFile("wrapped/composition.yaml")).To(ContainSubstring(want))
			g.Expect(authorCleanly(t, "", "test wrapped")).To(HaveSuffix("1 case passed.\n"))
		})
	}
}

func TestInitNamesAChartThatTheCommandsMayRead(t *testing.T) {
	g := NewWithT(t)
	initWebsite(t, "helm")
	authorCleanly(t, "", "init near --chart site/chart")
	g.Expect(os.ReadFile("near/composition.yaml")).To(ContainSubstring("path: ../site/chart\n"))
	g.Expect(authorCleanly(t, "", "test near")).To(HaveSuffix("1 case passed.\n"))

	t.Chdir("near")
	authorCleanly(t, "", "init far --chart ../site/chart")
	g.Expect(os.ReadFile("far/composition.yaml")).To(ContainSubstring("name: templates/service.yaml"))
	g.Expect(authorCleanly(t, "", "test far")).To(HaveSuffix("1 case passed.\n"))
}
