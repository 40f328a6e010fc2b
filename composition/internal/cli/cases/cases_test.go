package cases

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const composition = `apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema: {kind: App, spec: {size: integer | default=1 minimum=1}}
  expanders:
  - name: s
    template: |
      apiVersion: v1
      kind: Secret
      metadata: {name: s, labels: {size: "{{ facade.spec.size }}"}, annotations: {compositions.google.com/apply: once}}
      stringData: {password: {{ password(16) | quote }}}
`

const facade = "{apiVersion: facade.compositions.google.com/v1, kind: App, metadata: {name: a}}"

// head ends within a case, whose further fields start on line 5.
const head = "files: [composition.yaml]\ncases:\n- name: one\n  facade: " + facade + "\n"

func write(t *testing.T, name, text string) {
	t.Helper()
	NewWithT(t).Expect(os.WriteFile(name, []byte(text), 0o644)).To(Succeed())
}

func enter(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "composition.yaml", composition)
}

func failures(t *testing.T, runner Runner, text string) string {
	t.Helper()
	write(t, "a_test.yaml", text)
	var all []string
	for _, result := range runner.Run(t.Context(), "a_test.yaml") {
		all = append(all, result.Failures...)
	}
	return strings.Join(all, "\n")
}

func TestACaseSaysWhyItFails(t *testing.T) {
	invalid := strings.Replace(head, "{name: a}", "{name: a}, spec: {size: 0}", 1)
	for name, tc := range map[string]struct{ text, want string }{
		"it renders":               {head, `^$`},
		"its assertions hold":      {head + "  assert: [size(objects) == 1, 'stages.s[0] == values.secret.s', facade.spec.size == 1, 'unready == []', 'outputs == {}']\n", `^$`},
		"it has the error":         {invalid + "  error: greater than or equal to 1\n", `^$`},
		"an assertion is false":    {head + "  assert:\n  - objects.filter(o, o.kind == 'Secret').size() == 2\n", `^a_test.yaml:6:5: error: the assertion is false: the left side is 1\n`},
		"an assertion lacks data":  {head + "  assert: values.secret.other.kind == 'a'\n", `^a_test.yaml:5:3: .*values.secret.other is not set`},
		"an assertion is no CEL":   {head + "  assert: [object.size() == 1]\n", `^a_test.yaml:5:12: .*unknown variable "object"`},
		"an assertion is a map":    {head + "  assert:\n  - a ? b : c\n", `^a_test.yaml:6:5: .*put it in quotes`},
		"it has no error":          {head + "  error: wrong\n", `^a_test.yaml:5:3: .*renders without an error`},
		"it has another error":     {invalid + "  error: wrong\n", `(?s)^a_test.yaml:5:3: .*no error has this text.*greater than`},
		"it has an unwanted error": {invalid, `^a_test.yaml:4:98: error: App a: spec.size`},
		"a field is misspelt":      {head + "  asert: ['true']\n", `^a_test.yaml:5:3: .*did you mean assert`},
		"a field is empty":         {head + "  error:\n", `^a_test.yaml:5:3: .*error is empty`},
		"an error and output":      {head + "  error: a\n  assert: ['true']\n", `^a_test.yaml:5:3: .*has no output`},
		"a name is repeated":       {head + "- {name: one, facade: f}\n", `^a_test.yaml:5:3: .*also named "one"`},
		"no facade":                {head + "- name: two\n", `^a_test.yaml:5:3: .*has no facade`},
		"no cases":                 {"files: [composition.yaml]\n", `^a_test.yaml:1:1: .*there are no cases`},
		"a file is missing":        {head + "  observed: [absent.yaml]\n  error: absent\n", `^a_test.yaml:5:14: absent.yaml: .*relative to the case's file`},
		"an object has no kind":    {head + "  observed:\n  - {apiVersion: v1}\n", `^a_test.yaml:6: the object has no kind`},
		"the golden file is new":   {head + "  golden: a.golden.yaml\n", `write it with --update`},
		"the golden file is not":   {head + "  golden: composition.yaml\n", `^a_test.yaml:5:3: .*ends in .golden.yaml`},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t)
			NewWithT(t).Expect(failures(t, Runner{}, tc.text)).To(MatchRegexp(tc.want))
		})
	}
}

func TestAGoldenFile(t *testing.T) {
	g := NewWithT(t)
	enter(t)
	const golden = "  golden: out/a.golden.yaml\n"
	path := filepath.FromSlash("out/a.golden.yaml")
	g.Expect(failures(t, Runner{Update: true}, head+golden)).To(BeEmpty())
	text, err := os.ReadFile(path)
	g.Expect(string(text), err).To(ContainSubstring("password: (generated)"))

	write(t, path, "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	g.Expect(failures(t, Runner{}, head+golden)).To(BeEmpty())

	larger := strings.Replace(facade, "{name: a}", "{name: a}, spec: {size: 2}", 1)
	g.Expect(failures(t, Runner{}, strings.Replace(head, facade, larger, 1)+golden)).To(ContainSubstring("-    size: \"1\"\n+    size: \"2\""))
	g.Expect(failures(t, Runner{Update: true}, head+golden+"- name: two\n  facade: "+larger+"\n"+golden)).To(ContainSubstring("give this one its own"))
}

func TestFindLooksBelowDirectories(t *testing.T) {
	g := NewWithT(t)
	enter(t)
	for _, name := range []string{"a/tests/x_test.yaml", "a/y_test.yml", ".git/z_test.yaml", "b/values.test.yaml"} {
		g.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
		write(t, name, "")
	}
	g.Expect(Find(".", "composition.yaml")).To(Equal([]string{filepath.FromSlash("a/tests/x_test.yaml"), filepath.FromSlash("a/y_test.yml"), "composition.yaml"}))
	_, err := Find("b")
	g.Expect(err).To(MatchError(ContainSubstring("b has no cases")))
}

func TestJUnit(t *testing.T) {
	g := NewWithT(t)
	var report junitReport
	g.Expect(xml.Unmarshal(JUnit([]Result{{File: "a", Name: "one"}, {File: "a", Name: "two", Failures: []string{"1 < 2\nmore"}}, {File: "b", Name: "one"}}), &report)).To(Succeed())
	g.Expect(report.junitCounts).To(Equal(junitCounts{Tests: 3, Failures: 1}))
	g.Expect(report.Suites).To(HaveLen(2))
	g.Expect(report.Suites[0].Cases[1].Failure).To(Equal(&junitFailure{Message: "1 < 2", Text: "1 < 2\nmore"}))
}
