package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/internal/limits"
)

type fields = map[string]any

func objectsOf(documents []Document) (objects []fields) {
	for _, document := range documents {
		objects = append(objects, document.Objects...)
	}
	return objects
}

func mustParse(t *testing.T, text string) []Document {
	t.Helper()
	documents, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

func TestParse(t *testing.T) {
	two := []fields{{"a": "x"}, {"b": "x"}}
	for name, test := range map[string]struct {
		text string
		want []fields
	}{
		"nothing":                    {"# c\n---\n---\nnull\n---\n{}\n", nil},
		"separators":                 {"---\na: x\n--- # c\n---\nb: x\n---", two},
		"content on the separator":   {"--- {a: x}\n---\t{b: x}", two},
		"Windows line ends":          {"a: x\r\n---\r\nb: x\r\n", two},
		"bare carriage returns":      {"a: x\r---\rb: x\r", two},
		"lists in lists":             {"kind: List\nitems: [{a: x}, {kind: PodList, items: [{b: x}]}]", two},
		"an empty List":              {"kind: List\nitems:\n", nil},
		"a kind that ends in List":   {"kind: AllowList", []fields{{"kind": "AllowList"}}},
		"dashes in a block scalar":   {"a: |\n  ---\n---x: z\n", []fields{{"a": "---\n", "---x": "z"}}},
		"types":                      {`a: [9007199254740993, 1.5, "007", "no", no, "", ~]`, []fields{{"a": []any{int64(9007199254740993), 1.5, "007", "no", false, "", nil}}}},
		"a date":                     {"a: 2001-02-03", []fields{{"a": "2001-02-03"}}},
		"a number as a key":          {"80: x", []fields{{"80": "x"}}},
		"a surrogate pair":           {`"\ud83d\ude00": "a\ud83d\ude00"`, []fields{{"😀": "a😀"}}},
		"a pair that is no escape":   {`a: ["\ud83d\ude00", '\ud83d\ude00', \ud83d\ude00]`, []fields{{"a": []any{"😀", `\ud83d\ude00`, `\ud83d\ude00`}}}},
		"a pair in two spellings":    {`a: ['\ud83d\ude00', '\uD83D\uDE00']`, []fields{{"a": []any{`\ud83d\ude00`, `\uD83D\uDE00`}}}},
		"a pair beside YAML's own":   {`a: ['\ud83d\ude00', '\U0001F600']`, []fields{{"a": []any{`\ud83d\ude00`, `\U0001F600`}}}},
		"a pair in JSON within JSON": {`a: "\\ud83d\\ude00"`, []fields{{"a": `\ud83d\ude00`}}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, objectsOf(mustParse(t, test.text))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestParseRefuses(t *testing.T) {
	list := func(items int) string { return "a: [" + strings.Repeat("1,", items) + "]\n---\n" }
	for name, test := range map[string]struct {
		text, want string
		pastLimit  bool
	}{
		"bad syntax":           {"a: 1\n---\nb: 1\nc: hunter22: d\n", "line 4 of the rendered text: not valid YAML", false},
		"a scalar":             {"a: 1\n---\n# c\nhunter22\n", "line 4 of the rendered text: this document is not an object", false},
		"a scalar in a List":   {"kind: List\nitems: [hunter22]", "not an object", false},
		"an unknown anchor":    {"a: *hunter22", "unknown anchor", false},
		"a wrong tag":          {"a: !!int hunter22", "not valid YAML", false},
		"a cut string":         {"a: \"hunter22\n---\nb: x\"\n", "not valid YAML", false},
		"half a pair":          {`a: "\ud83d"`, "not valid YAML", false},
		"a null key":           {"~: a", "a key is empty or null", false},
		"one key in two forms": {`{1: a, "1": b}`, "both with and without quotes", false},
		"a large integer":      {"a: 9223372036854775808", "does not fit in 64 bits", false},
		"infinity":             {"a: .inf", ".inf or .nan", false},
		"depth":                {"a: " + strings.Repeat("[", 202) + strings.Repeat("]", 202), "limit of 200 on the depth", false},
		"objects":              {strings.Repeat("a: 1\n---\n", limits.Objects+1), "limit of 2000 objects", true},
		"bytes":                {"a: " + strings.Repeat("x", limits.DocumentBytes), "limit of 3 MiB a document", true},
		"punctuation":          {list(limits.DocumentPunctuation), "limit of 250000 commas", true},
		"values":               {strings.Repeat(list(limits.Values/4), 4), "limit of 500000 values", true},
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := Parse([]byte(test.text))
			if message := fmt.Sprint(err); !strings.Contains(message, test.want) || strings.Contains(message, "hunter22") {
				t.Errorf("got %q, want %q and none of the text", message, test.want)
			}
			if documents != nil || PastLimit(err) != test.pastLimit {
				t.Errorf("got %d documents, and PastLimit = %t", len(documents), PastLimit(err))
			}
		})
	}
}

func TestParseTakesWhatIsAtALimit(t *testing.T) {
	if got := objectsOf(mustParse(t, strings.Repeat("a: 1\n---\n", limits.Objects))); len(got) != limits.Objects {
		t.Errorf("got %d objects", len(got))
	}
	if got := objectsOf(mustParse(t, "a: "+strings.Repeat("x", limits.DocumentBytes-3))); len(got) != 1 {
		t.Errorf("got %d objects", len(got))
	}
}
