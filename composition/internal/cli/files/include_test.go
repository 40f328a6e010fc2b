package files_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/cli/files"
)

const compositionHead = "apiVersion: composition.google.com/v1alpha1\nkind: Composition\nmetadata: {name: a}\nspec:\n"

// enterProject enters a directory that holds app/composition.yaml and others. A text that starts
// with "-> " makes a symbolic link.
func enterProject(t *testing.T, spec string, others map[string]string) {
	t.Helper()
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	all := map[string]string{"secret": "x", "work/app/composition.yaml": compositionHead + spec}
	for name, text := range others {
		all[filepath.Join("work/app", name)] = text
	}
	for name, text := range all {
		g.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			g.Expect(os.Symlink(target, name)).To(Succeed())
		} else {
			g.Expect(os.WriteFile(name, []byte(text), 0o644)).To(Succeed())
		}
	}
	t.Chdir("work")
}

const chartYAML = "{apiVersion: v2, name: c, version: 1.0.0}"

func TestNamedFilesAreReadIn(t *testing.T) {
	type set = map[string]string
	for name, tc := range map[string]struct {
		spec   string
		others set
		want   string
	}{
		"a template that looks like an object, in the same directory": {
			"  expanders: [{name: a, templateFile: a.yaml}]\n  onDelete: [{name: b, templateFile: b.yaml}]",
			set{"a.yaml": "apiVersion: v1\nkind: Secret\n", "b.yaml": "apiVersion: v1\nkind: {{ x }} y\n"},
			`{expanders: [{name: a, template: "apiVersion: v1\nkind: Secret\n"}], onDelete: [{name: b, template: "apiVersion: v1\nkind: {{ x }} y\n"}]}`,
		},
		"a library beside the directory, without editors' copies": {
			"  library: {own: o}\n  libraryFiles: [../lib/*, ../lib/a.j2]",
			set{"../lib/a.j2": "a", "../lib/.a.j2.swp": "\x00", "../lib/a.j2~": "old", "../lib/below/b.j2": "b"},
			"{library: {own: o, a.j2: a}}",
		},
		"a chart, with every other line in its place": {
			"  expanders:\n  - name: a\n    type: helm\n    template: |\n      source:\n        path: c\n      values: {}\n",
			set{"c/Chart.yaml": chartYAML, "c/templates/a.yaml": "a"},
			`{expanders: [{name: a, type: helm, template: "# source:\n#   path: c\nvalues: {}\nchart:\n  apiVersion: v2\n  name: c\n  version: 1.0.0\nfiles:\n- name: templates/a.yaml\n  template: a\n"}]}`,
		},
		"a subchart that was saved on Windows": {
			"  expanders: [{name: a, type: helm, template: 'source: {path: c}'}]",
			set{"c/Chart.yaml": chartYAML, "c/charts/s/Chart.yaml": "name: s\r\nversion: 1.0.0\r\n"},
			`{expanders: [{name: a, type: helm, template: "# source: {path: c}\nchart:\n  apiVersion: v2\n  name: c\n  version: 1.0.0\nfiles:\n- name: charts/s/Chart.yaml\n  template: |\n    name: s\n    version: 1.0.0\n"}]}`,
		},
		"a chart in flow style": {
			"  expanders: [{name: a, type: helm, template: '{source: {path: c}, lookup: true}'}]",
			set{"c/Chart.yaml": chartYAML},
			`{expanders: [{name: a, type: helm, template: "chart:\n  apiVersion: v2\n  name: c\n  version: 1.0.0\nlookup: true\n"}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			enterProject(t, tc.spec, tc.others)
			documents, err := files.Read(nil, "app")
			g.Expect(documents, err).To(HaveLen(1))
			g.Expect(yaml.Marshal(documents[0].Object.Object["spec"])).To(MatchYAML(tc.want))
			g.Expect(yaml.Marshal(documents[0].AsWritten())).To(MatchYAML(compositionHead + tc.spec))
		})
	}
}

func TestAHelmConfigurationsChartIsReadIn(t *testing.T) {
	g := NewWithT(t)
	configuration := strings.Replace(compositionHead, "Composition", "HelmConfiguration", 1) + "  source: {path: c}"
	enterProject(t, "", map[string]string{"helm.yaml": configuration, "c/Chart.yaml": chartYAML})
	documents, err := files.Read(nil, "app/helm.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Marshal(documents[0].Object.Object["spec"])).To(MatchYAML("chart: " + chartYAML))
}

func TestBadNamesOfFilesAreRefusedWhereTheyStand(t *testing.T) {
	type set = map[string]string
	const (
		stage   = "  expanders:\n  - name: a\n    "
		chart   = stage + "type: helm\n    template: |\n      source: {path: c"
		outside = "leads outside the working directory"
	)
	for name, tc := range map[string]struct {
		spec   string
		others set
		want   string
	}{
		"a path that leaves":        {stage + "templateFile: ../../secret", nil, ":7: templateFile: ../secret " + outside},
		"a link that leaves":        {stage + "templateFile: a", set{"a": "-> ../../secret"}, ":7: templateFile: app/a " + outside},
		"a pattern that leaves":     {"  libraryFiles: [../../s*]", nil, ":5: libraryFiles: ../secret " + outside},
		"a chart's link that does":  {chart + "}", set{"c/Chart.yaml": chartYAML, "c/key": "-> ../../../secret"}, ":9: source.path: app/c/key " + outside},
		"an empty template":         {stage + "templateFile: a", set{"a": "\n"}, ":7: templateFile: app/a is empty"},
		"two templates":             {stage + "templateFile: a\n    template: b", set{"a": "a"}, ":7: templateFile: the stage also has template"},
		"its own file":              {"  libraryFiles: ['*']", nil, ":5: libraryFiles: app/composition.yaml is the Composition's own file"},
		"one name twice":            {"  libraryFiles: ['*/x']", set{"a/x": "", "b/x": ""}, ":5: libraryFiles: app/a/x and app/b/x would both be x"},
		"a name that library has":   {"  libraryFiles: [x]\n  library: {x: a}", set{"x": ""}, ":5: libraryFiles: library has x already"},
		"no list":                   {"  libraryFiles: x", nil, ":5: libraryFiles: expected a list"},
		"a directory":               {"  libraryFiles: [lib]", set{"lib/x": ""}, ":5: libraryFiles: app/lib: is a directory"},
		"a file that is not text":   {stage + "templateFile: a", set{"a": "a\n\xe9"}, ":7: templateFile: app/a:2: the text is not UTF-8"},
		"a path and a version":      {chart + ", version: 1.0.0}", nil, ":9: source.path is the whole chart"},
		"too much for the server":   {"  libraryFiles:\n  - a\n  - b", set{"a": strings.Repeat("a", 512<<10), "b": strings.Repeat("b", 1<<20)}, ":7: with its files, the Composition takes 1536 KiB"},
		"one file that is too much": {"  libraryFiles: [a]", set{"a": strings.Repeat("\x00", 2<<20)}, ":5: libraryFiles: app/a takes 2048 KiB"},
		"a directory with no chart": {chart + "}", set{"c/x": ""}, ":9: source.path: reading the chart app/c"},
	} {
		t.Run(name, func(t *testing.T) {
			enterProject(t, tc.spec, tc.others)
			_, err := files.Read(nil, "app")
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring("app/composition.yaml" + tc.want)))
		})
	}
}
