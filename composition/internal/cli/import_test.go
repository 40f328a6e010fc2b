package cli

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const kroDefinition = `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: note}
spec:
  schema: {apiVersion: v1, kind: Note, spec: {text: string}}
  resources:
  - id: note
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: "${schema.spec.text}"}}
`

const kroInstance = "---\n{apiVersion: kro.run/v1, kind: Note, metadata: {name: one}, spec: {text: hello}}\n"

func TestImportKro(t *testing.T) {
	second := "---\n" + strings.NewReplacer("note", "memo", "Note", "Memo").Replace(kroDefinition)
	for name, tc := range map[string]struct{ stdin, flags, stdout, stderr, err string }{
		"two definitions": {stdin: kroDefinition + second, stdout: `(?s)^apiVersion: .*name: note\n.*\n---\napiVersion: .*name: memo\n`, stderr: "^$"},
		"another object":  {stdin: kroDefinition + kroInstance, stdout: "kind: Composition", stderr: `^<stdin>:10: skipped Note.* one, which is not`},
		"a take-over":     {stdin: kroDefinition, flags: "--take-over", stdout: "spec:\n  takeOverFrom: kro\n", stderr: "^Stop kro before"},
		"no definition":   {stdin: kroInstance, stdout: "^$", stderr: "skipped", err: "the files have no ResourceGraphDefinition"},
		"one of two is faulty": {
			stdin: kroDefinition + strings.Replace(second, "${schema", "${shema", 1), stdout: "^$", stderr: `^<stdin>:17:\d+: error: `, err: "found 1 error",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			stdout, stderr, err := author(t, tc.stdin, "import kro -f - "+tc.flags)
			g.Expect(stdout).To(MatchRegexp(tc.stdout))
			g.Expect(stderr).To(MatchRegexp(tc.stderr))
			if tc.err == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(tc.err)))
			}
		})
	}
}

func TestAnInstanceRendersWithItsImportedDefinition(t *testing.T) {
	composition := authorCleanly(t, kroDefinition, "import kro -f -")
	g := NewWithT(t)
	g.Expect(composition).NotTo(ContainSubstring("takeOverFrom"))
	g.Expect(authorCleanly(t, composition+kroInstance, "validate --strict -f -")).To(ContainSubstring("no errors"))
	g.Expect(authorCleanly(t, composition+kroInstance, "render -f -")).To(ContainSubstring("text: hello"))
}
