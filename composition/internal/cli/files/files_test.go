package files_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/segue-project/segue/composition/internal/cli/files"
)

func object(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

func jsonObject(name string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}`
}

func summarize(documents []files.Document) string {
	var parts []string
	for _, d := range documents {
		parts = append(parts, d.Object.GetName()+"@"+d.Position())
	}
	return strings.Join(parts, " ")
}

func TestParseFindsObjectsAndTheirLines(t *testing.T) {
	for name, tc := range map[string]struct{ text, want string }{
		"empty":             {"", ""},
		"only comments":     {"# nothing\n---\n# here\n", ""},
		"empty documents":   {"---\n---\n# note\n\n" + object("a") + "--- # next\n" + object("b") + "---", "a@f:5 b@f:9"},
		"end markers":       {object("a") + "...\n" + object("b") + "...\n", "a@f:1 b@f:5"},
		"directive":         {"%YAML 1.2\n---\n" + object("a"), "a@f:3"},
		"marker in a block": {object("a") + "data:\n  text: |\n    ---\n    more\n", "a@f:1"},
		"joined with marks": {"\ufeff" + object("a") + "\ufeff---\n" + object("b"), "a@f:1 b@f:5"},
		"List":              {object("a") + "---\nkind: List\nitems:\n- " + jsonObject("b") + "\n- " + jsonObject("c"), "a@f:1 b@f:7 c@f:8"},
		"empty List":        {"apiVersion: v1\nkind: List\nitems:\n", ""},
		"kind like a list":  {"apiVersion: a/v1\nkind: AllowList\nmetadata: {name: a}", "a@f:1"},
		"JSON stream":       {"\n" + jsonObject("a") + "\n\n" + jsonObject(`\ud83d\ude00`), "a@f:2 😀@f:4"},
		"JSON array":        {"[\n\t" + jsonObject("a") + ",\n\t" + jsonObject("b") + "\n]", "a@f:2 b@f:3"},
		"JSON then YAML":    {jsonObject("a") + "\n---\n" + object("b"), "a@f:1 b@f:3"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(files.Parse("f", []byte(tc.text))).To(WithTransform(summarize, Equal(tc.want)))
		})
	}
}

func TestParseReadsEveryEncodingAlike(t *testing.T) {
	text := "# é\n" + object("a") + "---\n" + object("b") + "data:\n  text: |\n    naïve\n    😀\n"
	for name, e := range map[string]encoding.Encoding{
		"UTF-8":             unicode.UTF8,
		"UTF-8 marked":      unicode.UTF8BOM,
		"UTF-16LE marked":   unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE marked":   unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16LE unmarked": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-32LE marked":   utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
				content, err := e.NewEncoder().Bytes([]byte(strings.ReplaceAll(text, "\n", lineEnd)))
				g.Expect(err).NotTo(HaveOccurred())
				documents, err := files.Parse("f", content)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(summarize(documents)).To(Equal("a@f:2 b@f:6"))
				g.Expect(documents[1].Object.Object["data"]).To(HaveKeyWithValue("text", "naïve\n😀\n"))
			}
		})
	}
}

func TestParseReadsValuesAsKubectlDoes(t *testing.T) {
	g := NewWithT(t)
	documents, err := files.Parse("f", []byte(object("a")+`base: &base {big: 9007199254740993, half: 1}
spec: {<<: *base, half: 0.5, flag: no, date: 2024-01-02, mode: 0644, 80: http}
`))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(documents[0].Object.Object["spec"]).To(Equal(map[string]any{
		"big": int64(9007199254740993), "half": 0.5, "flag": false, "date": "2024-01-02", "mode": int64(0o644), "80": "http",
	}))

	documents, err = files.Parse("f", []byte(`{"apiVersion": "v1", "kind": "A", "big": 9007199254740993}`))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(documents[0].Object.Object["big"]).To(Equal(int64(9007199254740993)))
}

func TestParseSaysWhereAndWhatToDo(t *testing.T) {
	first := object("a") + "---\n"
	for name, tc := range map[string]struct{ text, want string }{
		"tab":                     {first + "data:\n\ta: b\n", `^f:6: .*indent with spaces`},
		"tab after a value":       {first + "data:\n  a: b\n\tc: d\n", `^f:7: .*indent with spaces`},
		"JSON key repeated later": {"\n{\n\"kind\": \"A\",\n\"kind\": \"B\"}", `^f:4: .*duplicate field "kind"`},
		"colon in a value":        {first + "kind: A\nnote: a: b\n", `^f:6: .*quote a value`},
		"Markdown":                {"```yaml\n" + object("a") + "```\n", `^f:1: .*Markdown fences`},
		"no-break space":          {"apiVersion:\u00a0v1\nkind: A\n", `^f:2: .*no-break spaces`},
		"JSON comment":            {"// note\n" + jsonObject("a"), `^f:2: .*JSON has none`},
		"template":                {first + "name: {{ name }}\n", `^f:5: .*quote a value that starts with "{{"`},
		"missing separator":       {first + object("b") + object("c"), `^f:8: .*"apiVersion" already defined at line 5.*"---"`},
		"trailing text":           {first + jsonObject("b") + "\n" + jsonObject("c"), `^f:5: more text follows`},
		"no kind":                 {first + "apiVersion: v1\n", `^f:5: the object has no kind`},
		"prose":                   {first + "hello\n", `^f:5: expected a Kubernetes object`},
		"bad list item":           {"kind: List\nitems:\n- " + jsonObject("a") + "\n- kind: A\n", `^f:4: the object has no apiVersion`},
		"numeric namespace":       {"apiVersion: v1\nkind: A\nmetadata:\n  name: a\n  namespace: 2024\n", `^f:5: metadata.namespace .*quotes`},
		"scalar metadata":         {"apiVersion: v1\nkind: A\nmetadata: a\n", `^f:3: metadata must be a map`},
		"infinity":                {object("a") + "size: .inf\n", `^f:1: .*quote the value`},
		"Latin-1":                 {first + "# caf\xe9\n", `^f:5: .*save the file as UTF-8`},
		"control character":       {first + "a: \x1b[0m\n", `^f:5: .*U\+001B`},
		"JSON comma":              {jsonObject("a") + "\n{\n\"kind\": \"A\"\n\"apiVersion\": \"v1\"}", `^f:4: invalid JSON`},
		"JSON cut short":          {"{\n\"kind\": \"A\",\n\"a\": [", `^f:3: invalid JSON`},
		"JSON repeated key":       {`{"kind": "A", "kind": "B"}`, `^f:1: .*duplicate field "kind"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := files.Parse("f", []byte(tc.text))
			NewWithT(t).Expect(err).To(MatchError(MatchRegexp(tc.want)))
		})
	}
}

func TestReadTakesFilesDirectoriesAndStdin(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"dir/b.YML": object("b"), "dir/a.json": jsonObject("a"), "dir/README.md": "prose", "dir/.hidden.yaml": "prose",
		"dir/sub/c.yaml": object("c"), "plain": object("d"), "other/notes.txt": "prose",
	} {
		g.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(name, []byte(content), 0o644)).To(Succeed())
	}

	g.Expect(files.Read(strings.NewReader(object("e")), "dir", "-", "plain")).To(WithTransform(summarize,
		Equal(filepath.FromSlash("a@dir/a.json:1 b@dir/b.YML:1 e@<stdin>:1 d@plain:1"))))

	g.Expect(files.Read(nil, "dir", "./dir/a.json")).To(HaveLen(2), "a file that is named twice")

	_, err := files.Read(nil, "absent.yaml", "other", "plain")
	g.Expect(err).To(MatchError(os.ErrNotExist))
	g.Expect(err).To(MatchError(MatchRegexp(`^absent.yaml: .*\nother: the directory has no .yaml`)))

	_, err = files.Read(strings.NewReader("# nothing"), "-")
	g.Expect(err).To(MatchError(ContainSubstring("found no object")))
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(object("a") + "---\nkind: List\nitems: [" + jsonObject("b") + "]"))
	f.Add([]byte("[" + jsonObject("a") + "]\n" + jsonObject("b")))
	f.Fuzz(func(t *testing.T, content []byte) {
		g := NewWithT(t)
		documents, err := files.Parse("f", content)
		if err != nil {
			g.Expect(err).To(MatchError(MatchRegexp(`^f:[1-9]\d*: `)))
		}
		for _, d := range documents {
			g.Expect(d.Object.DeepCopy().GetKind()).NotTo(BeEmpty())
		}
	})
}
