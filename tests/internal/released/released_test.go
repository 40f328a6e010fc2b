package released

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	"golang.org/x/exp/apidiff"
	"sigs.k8s.io/yaml"
)

// edit replaces text in something released, and says what that breaks.
type edit struct{ from, to, broken string }

// checkEdits runs compare on the text before and after each edit.
func checkEdits(t *testing.T, text string, edits map[string]edit, compare func(t *testing.T, before, after string) []string) {
	t.Helper()
	for name, edit := range edits {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(text).To(ContainSubstring(edit.from))
			broken := compare(t, text, strings.Replace(text, edit.from, edit.to, 1))
			g.Expect(strings.Join(broken, "\n")).To(Equal(edit.broken))
		})
	}
}

func TestBrokenCommands(t *testing.T) {
	const help = `Examples:
  segue --example

Available Commands:
  status      Show a facade
  undo        Go back

Flags:
  -f, --file FILE   what to read
      --watch       keep going

Global Flags:
      --context NAME   which cluster
`
	parse := func(help string) Commands {
		subcommands, flags := parseHelp(help)
		commands := Commands{"segue": flags}
		for _, name := range subcommands {
			commands["segue "+name] = nil
		}
		return commands
	}
	checkEdits(t, help, map[string]edit{
		"new shorthand":     {"    --watch", "-w, --watch", ""},
		"new placeholder":   {"FILE", "PATH", ""},
		"new example":       {"--example", "--other", ""},
		"renamed command":   {"undo ", "back ", "segue undo: the command is gone"},
		"renamed flag":      {"--watch", "--follow", "segue: --watch is gone"},
		"renamed global":    {"--context", "--cluster", "segue: --context is gone"},
		"removed shorthand": {"-f, ", "    ", "segue: --file has lost its shorthand -f"},
		"new value":         {"--watch  ", "--watch N", "segue: --watch has changed whether it takes a value"},
	}, func(_ *testing.T, before, after string) []string { return BrokenCommands(parse(before), parse(after)) })
}

func TestBrokenCRDs(t *testing.T) {
	const crds = `
apps:
  scope: Namespaced
  names: {kind: App, shortNames: [ap]}
  versions:
  - name: v1
    served: true
    schema:
      openAPIV3Schema:
        required: [mode]
        properties:
          mode: {type: string, enum: [Halt, Rollback]}
          size: {type: integer}
          values: {type: object, x-kubernetes-preserve-unknown-fields: true}
          stages: {type: array, items: {properties: {title: {type: string}}}}
          labels: {type: object, additionalProperties: {type: boolean}}
`
	checkEdits(t, crds, map[string]edit{
		"new value":          {"Halt,", "Halt, Pause,", ""},
		"removed enum":       {", enum: [Halt, Rollback]", "", ""},
		"less required":      {"[mode]", "[]", ""},
		"new optional block": {"{title:", "{extra: {required: [a]}, title:", ""},
		"removed CRD":        {"apps:", "sites:", "apps: the CRD is gone"},
		"new scope":          {"Namespaced", "Cluster", "apps: the kind or the scope has changed"},
		"removed short name": {"[ap]", "[]", "apps: the short name ap is gone"},
		"unserved version":   {"served: true", "served: false", "apps/v1: the version is not served"},
		"renamed field":      {"size:", "count:", "apps/v1 .size: the field is gone"},
		"renamed in a list":  {"title:", "label:", "apps/v1 .stages[].title: the field is gone"},
		"new type in a map":  {"boolean", "string", `apps/v1 .labels.*: the type has changed from "boolean" to "string"`},
		"removed value":      {"Halt, ", "", `apps/v1 .mode: the value "Halt" is gone`},
		"new enum":           {"integer", "integer, enum: [1]", "apps/v1 .size: the field has become an enum"},
		"more required":      {"[mode]", "[mode, size]", "apps/v1 .size: the field has become required"},
		"pruned fields":      {"fields: true", "fields: false", "apps/v1 .values: unknown fields are dropped"},
	}, func(t *testing.T, before, after string) []string {
		g := NewWithT(t)
		var released, current CRDs
		g.Expect(yaml.UnmarshalStrict([]byte(before), &released)).To(Succeed())
		g.Expect(yaml.UnmarshalStrict([]byte(after), &current)).To(Succeed())
		return BrokenCRDs(released, current)
	})
}

func TestBrokenGoAPI(t *testing.T) {
	// Each line is a file's path and its content.
	const module = `go.mod module example.com/m
api/a.go package api; const Label = "a"; func Start() {}
extra/a.go package extra
api/internal/a.go package internal; func Private() {}
cmd/a.go package main; func main() {}; func Run() {}`
	load := func(t *testing.T, text string) *apidiff.Module {
		g := NewWithT(t)
		files := fstest.MapFS{}
		for line := range strings.Lines(text) {
			path, content, _ := strings.Cut(line, " ")
			files[path] = &fstest.MapFile{Data: []byte(content)}
		}
		dir := t.TempDir()
		g.Expect(os.CopyFS(dir, files)).To(Succeed())
		api, err := ReadGoAPI(t.Context(), dir)
		g.Expect(err).NotTo(HaveOccurred())
		return api
	}
	checkEdits(t, module, map[string]edit{
		"new function":    {"func Start", "func Stop() {}; func Start", ""},
		"internal name":   {"Private", "Other", ""},
		"name in main":    {"Run", "Other", ""},
		"removed name":    {"Start", "start", "./api.Start: removed"},
		"new constant":    {`"a"`, `"b"`, `./api.Label: value changed from "a" to "b"`},
		"removed package": {"extra/", "internal/extra/", "package example.com/m/extra: removed"},
	}, func(t *testing.T, before, after string) []string { return BrokenGoAPI(load(t, before), load(t, after)) })
}

func TestSourceSaysWhatToDoWithoutTheCommit(t *testing.T) {
	g := NewWithT(t)
	repository := t.TempDir()
	g.Expect(run(t.Context(), repository, "git", "init")).Error().NotTo(HaveOccurred())
	absent := Release{Name: "v0", Commit: strings.Repeat("1", 40)}
	g.Expect(absent.Source(t.Context(), repository)).Error().To(MatchError(ContainSubstring("git fetch --unshallow")))
}
