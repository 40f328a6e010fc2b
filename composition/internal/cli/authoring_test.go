package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/cli/scaffold"
)

// author runs a command line, with words between spaces.
func author(t *testing.T, stdin, line string) (stdout, stderr string, err error) {
	t.Helper()
	var out, problems bytes.Buffer
	root := newRootCommand()
	root.SetArgs(strings.Fields(line))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&problems)
	err = root.ExecuteContext(t.Context())
	return out.String(), problems.String(), err
}

func authorCleanly(t *testing.T, stdin, line string) string {
	t.Helper()
	stdout, stderr, err := author(t, stdin, line)
	NewWithT(t).Expect(stderr, err).To(BeEmpty(), stdout+stderr)
	return stdout
}

// initWebsite enters a new directory that holds "site", and returns two of its files.
func initWebsite(t *testing.T, language string) (composition, facade string) {
	t.Helper()
	t.Chdir(t.TempDir())
	authorCleanly(t, "", "init site --language "+language)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join("site", name))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return string(text)
	}
	// Standard input has no directory, so its paths start at the working one.
	fromHere := strings.NewReplacer("templateFile: ", "templateFile: site/", "[lib/", "[site/lib/", "path: chart", "path: site/chart")
	return fromHere.Replace(read("composition.yaml")), read("facade.yaml")
}

func TestInitWritesWhatPasses(t *testing.T) {
	for _, language := range scaffold.Languages {
		t.Run(language, func(t *testing.T) {
			g := NewWithT(t)
			composition, _ := initWebsite(t, language)
			g.Expect(composition).To(ContainSubstring("type: " + language))
			g.Expect(authorCleanly(t, "", "validate -f site --strict")).To(ContainSubstring("no errors"))
			g.Expect(authorCleanly(t, "", "test site --junit report.xml")).To(HaveSuffix("3 cases passed.\n"))
			g.Expect(os.ReadFile("report.xml")).To(ContainSubstring(`<testsuites tests="3" failures="0">`))
			g.Expect(authorCleanly(t, "", "test --run image")).To(HaveSuffix("1 case passed.\n"))
		})
	}
}

func TestRenderGivesTheSameHoweverFilesAreSaved(t *testing.T) {
	composition, facade := initWebsite(t, "jinja2")
	want, clean := authorCleanly(t, "", "render -f site"), composition+"---\n"+facade
	asJSON := func(text string) string {
		encoded, _ := yaml.YAMLToJSON([]byte(text))
		return string(encoded)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	for name, text := range map[string]string{
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"a byte-order mark": "\ufeff" + clean,
		"UTF-16":            wide,
		"empty documents":   "---\n---\n" + facade + "--- # the API\n# nothing\n---\n" + composition + "---\n",
		"anchors":           composition + "---\n" + strings.NewReplacer("  name: hello", "  labels: {a: &name hello}\n  name: *name").Replace(facade),
		"JSON":              asJSON(composition) + "\n" + asJSON(facade),
		"a List":            `{"apiVersion": "v1", "kind": "List", "items": [` + asJSON(composition) + "," + asJSON(facade) + "]}",
		"saved from a cluster": composition + "status: {generation: 1}\n---\n" +
			strings.Replace(facade, "metadata:", "status: {url: old}\nmetadata:\n  uid: u\n  resourceVersion: '7'\n  creationTimestamp: null", 1),
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(authorCleanly(t, text, "render -f -")).To(Equal(want)) })
	}
}

func TestRenderPrintsOneList(t *testing.T) {
	g := NewWithT(t)
	_, facade := initWebsite(t, "cel")
	var list struct {
		APIVersion, Kind string
		Items            []struct{ Metadata struct{ Namespace string } }
	}
	output := authorCleanly(t, strings.Replace(facade, "  namespace: default\n", "", 1), "render -f site -f - -n team -o json")
	g.Expect(json.Unmarshal([]byte(output), &list)).To(Succeed())
	g.Expect(list.APIVersion + " " + list.Kind).To(Equal("v1 List"))
	g.Expect(list.Items).To(HaveLen(4))
	g.Expect(list.Items[0].Metadata.Namespace + " " + list.Items[3].Metadata.Namespace).To(Equal("default team"))
}

func TestAuthoringCommandsFail(t *testing.T) {
	composition, _ := initWebsite(t, "jinja2")
	template, _ := os.ReadFile("site/server.yaml.j2")
	write(t, "typo.j2", strings.Replace(string(template), "ports:", "prots:", 1))
	misspelt := strings.Replace(composition, "site/server.yaml.j2", "typo.j2", 1)
	waiting := strings.Replace(composition, "  # These appear", "  - name: later\n    template: '# {{ stages.server[0].metadata.uid }}'\n  #", 1)
	for name, tc := range map[string]struct{ stdin, line, stdout, stderr, err string }{
		"no files":               {line: "render", err: "name them with -f"},
		"a file without -f":      {line: "validate site", err: "put -f before each file"},
		"stdin twice":            {line: "render -f - --observed -", err: "only once"},
		"an unknown format":      {line: "render -f site -o xml", err: "use yaml or json"},
		"no Composition":         {line: "validate -f site/facade.yaml", err: "no Composition"},
		"no facade":              {line: "render -f site/composition.yaml", err: "no facade"},
		"a misspelt field":       {stdin: misspelt, line: "validate -f - -f site/facade.yaml", stderr: "typo.j2:22:3: error", err: "found 1 error"},
		"which render only says": {stdin: misspelt, line: "render -f - -f site/facade.yaml", stdout: "prots:", stderr: "typo.j2:22:3: warning"},
		"a missing value":        {stdin: waiting, line: "render -f - -f site/facade.yaml", stdout: "kind: Deployment", stderr: "--observed", err: "found 1 error"},
		"which is valid":         {stdin: waiting, line: "validate -f - -f site/facade.yaml", stdout: "no errors, 1 warning", stderr: "--observed"},
		"unless it is strict":    {stdin: waiting, line: "validate -f - -f site/facade.yaml --strict", stderr: "--observed", err: "found 1 warning"},
		"an unhealthy object": {
			stdin: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: hello}, status: {replicas: 0}}", line: "render -f site --observed -",
			stdout: "kind: Deployment", stderr: "would not go past the observed Deployment default/hello",
		},
		"a failed case":       {line: "test site/facade.yaml", stdout: "FAIL", err: "1 of 1 case failed"},
		"no case of the name": {line: "test --run nothing", err: "no case's name matches"},
		"files in the way":    {line: "init site", err: "exists already"},
		"an unknown language": {line: "init other --language cue", err: "use jinja2, gotemplate, cel, helm"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			stdout, stderr, err := author(t, tc.stdin, tc.line)
			g.Expect(stdout).To(ContainSubstring(tc.stdout))
			g.Expect(stderr).To(ContainSubstring(tc.stderr))
			if tc.err == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(tc.err)))
			}
		})
	}
}
