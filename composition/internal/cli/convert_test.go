package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const shopVersions = `
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: shop}
spec:
  schema:
    kind: Shop
    group: example.com
    apiVersion: v2
    spec:
      replicas: integer | default=1
      ingress: {host: string, tls: boolean | default=false}
      disk: {gigabytes: integer}
      tier: string | default=basic
      tags: "[]string"
    previousVersions:
    - name: v1
      spec: {size: integer | default=3, host: string, storage: integer, legacy: string, tags: "[]string"}
      conversions:
      - {from: spec.size, to: spec.replicas}
      - {from: spec.host, to: spec.ingress, up: "{'host': self.split('/')[self.contains('?') ? 9 : 0]}", down: self.host}
      - {from: spec.storage, to: spec.disk.gigabytes}
      - {from: spec.legacy, drop: true}
`

func shop(version, spec string) string {
	return "apiVersion: example.com/" + version + "\nkind: Shop\nmetadata:\n  name: a\nspec:" + spec + "\n"
}

func TestConvert(t *testing.T) {
	other := "# Not a facade.\nkind:    ConfigMap\napiVersion: v1\nmetadata: {name: b}\n"
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, test := range map[string]struct{ before, after, problem string }{
		"comments, blank lines and quotes stay": {
			before: "# Ours.\n\n" + shop("v1", "\n  # Two zones.\n  size: 2 # at least\n\n  # Public.\n  host: a.example.com # see DNS\n  tags:\n  - 'x'\n\n  storage: 5 # grows"),
			after: "# Ours.\n\n" + shop("v2", "\n  # Two zones.\n  replicas: 2 # at least\n\n  # Public.\n  ingress: # see DNS\n    host: a.example.com\n  tags:\n  - 'x'\n"+
				"  disk:\n\n    gigabytes: 5 # grows"),
		},
		"a default that differs is written out": {before: shop("v1", "\n  tags:\n    - x"), after: shop("v2", "\n  tags:\n    - x\n  replicas: 3")},
		"a dropped field leaves its comment": {
			before: shop("v1", "\n  size: 1\n  legacy: x # ask ops"), after: strings.Replace(shop("v2", "\n  replicas: 1"), "spec:", "# ask ops\nspec:", 1),
		},
		"other documents stay as they are": {
			before: "---\n" + other + "---\n" + shop("v1", " {size: 2}") + "---\n" + shop("v2", "   {}"),
			after:  "---\n" + other + "---\n" + shop("v2", " {replicas: 2}") + "---\n" + shop("v2", "   {}"),
		},
		"a text that looks like a bool": {before: shop("v1", "\n  size: 1\n  host: 'no'"), after: shop("v2", "\n  replicas: 1\n  ingress:\n    host: \"no\"")},
		"CRLF":                          {before: "\ufeff" + crlf(shop("v1", "\n  size: 2")), after: crlf(shop("v2", "\n  replicas: 2"))},
		"JSON": {
			before: `{"apiVersion": "example.com/v1", "kind": "Shop", "metadata": {"name": "a"}, "spec": {"size": 2}}`,
			after:  "{\n  \"apiVersion\": \"example.com/v2\",\n  \"kind\": \"Shop\",\n  \"metadata\": {\n    \"name\": \"a\"\n  },\n  \"spec\": {\n    \"replicas\": 2\n  }\n}\n",
		},
		"a rule that fails":  {before: shop("v1", " {host: 'a?'}"), problem: "a.yaml:1: Shop a: spec.host does not convert to v2"},
		"an unknown field":   {before: shop("v1", " {sise: 2}"), problem: "spec.sise is not in the schema of v1"},
		"an unknown version": {before: shop("v7", " {}"), problem: "no schema for version v7"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			path := filepath.Join(t.TempDir(), "a.yaml")
			g.Expect(os.WriteFile(path, []byte(test.before), 0o600)).To(Succeed())
			t.Chdir(filepath.Dir(path))
			printed, _, _ := author(t, shopVersions, "convert -f - -f a.yaml --dry-run")
			g.Expect(os.ReadFile(path)).To(BeEquivalentTo(test.before))
			_, _, err := author(t, shopVersions, "convert -f - -f a.yaml")
			if test.problem != "" {
				g.Expect(err).To(MatchError(ContainSubstring(test.problem)))
				g.Expect(os.ReadFile(path)).To(BeEquivalentTo(test.before))
				return
			}
			g.Expect(printed, err).To(Equal(test.after))
			g.Expect(os.ReadFile(path)).To(BeEquivalentTo(test.after))
		})
	}
}

func TestConvertNeverCutsAFileShort(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	before := shop("v1", " {size: 2}")
	g.Expect(os.WriteFile("a.yaml", []byte(before), 0o640)).To(Succeed())
	g.Expect(os.Symlink("a.yaml", "link.yaml")).To(Succeed())
	// A hard link shows whether the old content was overwritten in place.
	g.Expect(os.Link("a.yaml", "old")).To(Succeed())
	old, err := os.Stat("old")
	g.Expect(err).NotTo(HaveOccurred())

	_, _, err = author(t, shopVersions, "convert -f - -f link.yaml -f a.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.ReadFile("old")).To(BeEquivalentTo(before))
	g.Expect(os.ReadFile("a.yaml")).To(BeEquivalentTo(shop("v2", " {replicas: 2}")))
	g.Expect(os.Stat("a.yaml")).To(HaveField("Mode()", old.Mode()))
	g.Expect(os.Readlink("link.yaml")).To(Equal("a.yaml"))
}
