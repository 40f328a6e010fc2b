package jinja2

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/expanders"
)

func TestExtraFilters(t *testing.T) {
	for expression, want := range map[string]string{
		`'a"b\\c\n é🚀' | quote`:              `"a\"b\\c\n é🚀"`,
		`[8080, true] | map('quote') | join`: `"8080""True"`,
		`'héllo' | b64encode`:                "aMOpbGxv",
		`5432 | b64encode`:                   "NTQzMg==",
		`'aMOp\nbGxv' | b64decode`:           "héllo",
		`'abc' | sha256`:                     "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
		`none | toyaml`:                      "null",
		`1e20 | toyaml`:                      "1.0e+20",
		`{'z': [], 'a': {}, 1: ''} | toyaml`: "z: []\na: {}\n\"1\": \"\"",
		`[[1, (2,)], {'a': {'b': 'no'}, 'c': ['x/y']}] | toyaml`: "- - 1\n  - - 2\n- a:\n    b: \"no\"\n  c:\n  - x/y",

		`'My App_1' | lower | regex_replace('[^a-z0-9]+', '-')`:        "my-app-1",
		`'a:b' | regex_replace('(\\w):(?P<t>\\w)', '\\g<t>\\1\\g<0>')`: "baa:b",
		`'aaa' | regex_replace('a', '$1', count=2)`:                    "$1$1a",
		`'aaa' | regex_replace('^a')`:                                  "aa",
		`'a\na' | regex_replace('(?m)^a', 'b')`:                        "b\nb",
		`'aa a' | regex_replace('\\ba', '-')`:                          "-a -",
		`'éxd' | regex_replace('x*', '-')`:                             "-é--d-",
		`'ab' | regex_replace('(x)?b', '[\\1]\\n\\\\')`:                "a[]\n\\",
	} {
		if got := render(t, "{{ "+expression+" }}", expanders.Input{}); got != want {
			t.Errorf("%s\n got %q\nwant %q", expression, got, want)
		}
	}
}

var awkwardStrings = []string{
	"", " ", "no", "No", "y", "ON", "true", "null", "~", "007", "0x1f", "0o7", "1e3", "1_000", "1:30", ".5", ".inf",
	"-", "---", "- a", "a: b", "a #b", "#a", "<<", "=", "*a", "&a", "!a", "%a", "@a", "[a", "{a", "a,b", "|", "'", `"`,
	`\`, "2001-01-01", "a\nb\n", "\r\n", "\t", " a ", "\x00\x1b\x7f", "\u0085", "\u00a0", "\u2028\u2029", "\ufeff",
	"\ufffd\uffff", "é世", "NaN", "inf", "/a", strings.Repeat("long ", 100),
}

// readBack renders a value into a manifest, and decodes it as Kubernetes would.
func readBack(t *testing.T, filters string, v any) (any, error) {
	t.Helper()
	text := render(t, "v:\n  {{ values.v | "+filters+" }}\n", expanders.Input{Values: object{"v": v}})
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return nil, err
	}
	var decoded object
	err = json.Unmarshal(data, &decoded)
	return decoded["v"], err
}

func TestOutputReadsBackAsYAML(t *testing.T) {
	check := func(v any, filters ...string) {
		t.Helper()
		for _, filter := range filters {
			got, err := readBack(t, filter, v)
			if diff := cmp.Diff(v, got); err != nil || diff != "" {
				t.Errorf("%#v | %s: error %v, difference:\n%s", v, filter, err, diff)
			}
		}
	}
	const toYAML = "toyaml | indent(2)"
	for _, s := range awkwardStrings {
		check(s, "quote", "tojson", toYAML)
		check(object{s: []any{s, object{s: s}}}, "tojson", "tojson(2) | indent(2)", toYAML)
	}
	for _, v := range []any{
		nil, true, false, int64(1000000), int64(1)<<53 + 1, int64(math.MinInt64), 0.5, -1e-7, 1e300,
		[]any{}, object{}, []any{[]any{[]any{}}, object{"a": object{"b": []any{nil}}}},
	} {
		check(v, "tojson", toYAML)
	}
	check("🚀\U000e0001", "quote", toYAML)
	check(object{strings.Repeat("k", 2000): object{"a": true}}, toYAML)
}

// Python writes such a character as a surrogate pair, which YAML does not have.
func TestToJSONOfAnAstralCharacterIsRefusedByYAML(t *testing.T) {
	if got, err := readBack(t, "tojson", "🚀"); err == nil {
		t.Errorf("it read back as %q: update the manual", got)
	}
}
