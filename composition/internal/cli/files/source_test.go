package files_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
)

func TestSourceFindsThePartsOfAnObject(t *testing.T) {
	documents, err := files.Parse("f", []byte(object("a")+`---
apiVersion: v1
kind: A
base: &base {shared: 1}
spec:
  <<: *base
  list: [x, {é: y, z: 1}]
  block: |
    first:
      - é second
  plain: "{{ name }}"
  escaped: "a\nb\tc"
`))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	spec := documents[1].Source.Field("spec")
	inText := func(source files.Source, line, column int) diag.Position {
		place, _ := source.InText(line, column)
		return place
	}
	for name, tc := range map[string]struct {
		got  diag.Position
		want string
	}{
		"a key":                         {spec.Field("list").Place(), "f:10:3"},
		"a key in an item":              {spec.Field("list").Item(1).Field("z").Place(), "f:10:20"},
		"a merged key":                  {spec.Field("shared").Place(), "f:7:14"},
		"the parent of what is absent":  {spec.Field("absent", "deeper").Place(), "f:8:1"},
		"a column of a block":           {inText(spec.Field("block"), 2, 7), "f:13:11"},
		"a line of a block":             {inText(spec.Field("block"), 2, 0), "f:13:7"},
		"a column of a quoted string":   {inText(spec.Field("plain"), 1, 4), "f:14:14"},
		"no place in a line with codes": {inText(spec.Field("escaped"), 2, 1), ":0:0"},
		"no place past the end":         {inText(spec.Field("block"), 9, 1), ":0:0"},
		"YAML within a block":           {spec.Field("block").Inner().Field("first").Item(0).Place(), "f:13:9"},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(tc.got.String()).To(Equal(tc.want)) })
	}
}

func TestReadLeavesOutOtherToolsFilesOnlyInADirectory(t *testing.T) {
	for name, tc := range map[string]struct {
		text    string
		ignored bool
	}{
		"Chart.yaml":      {"apiVersion: v2\nname: shop\n", true},
		"values.yaml":     {"replicas: 2\nkind: small\n", true},
		"tsconfig.json":   {"{\n// a comment\n\"strict\": true,}", true},
		"playbook.yml":    {"- hosts: all\n", true},
		"._shadow.yaml":   {"\x00\x05\x16\x07", true},
		"misspelt.yaml":   {"apiVersion: v1\nkidn: A\nmetadata: {name: b}\n", false},
		"unparsable.yaml": {"apiVersion: v1\nkind: A\nmetadata:\n\tname: b\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			g, dir := NewWithT(t), t.TempDir()
			g.Expect(os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(object("a")), 0o644)).To(Succeed())
			g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(tc.text), 0o644)).To(Succeed())
			if documents, err := files.Read(nil, dir); tc.ignored {
				g.Expect(documents, err).To(HaveLen(1))
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(name)))
			}
			_, err := files.Read(nil, filepath.Join(dir, name))
			g.Expect(err).To(MatchError(ContainSubstring(name)))
		})
	}
}
