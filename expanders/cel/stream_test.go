package cel_test

import (
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/expanders"
)

const echo = "resources: [{name: echo, definition: {value: '${facade.value}'}}]"

// checkRoundTrip requires that value comes out as one document, unchanged.
func checkRoundTrip(t *testing.T, program expanders.Program, value any) {
	t.Helper()
	want := object{"value": value}
	result, err := program.Evaluate(t.Context(), expanders.Input{Facade: want})
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(result.Manifests), "\n---") {
		t.Errorf("more than one document:\n%s", result.Manifests)
	}
	data, err := yaml.YAMLToJSONStrict(result.Manifests)
	if err != nil {
		t.Fatalf("%v:\n%s", err, result.Manifests)
	}
	var got object
	if err := json.Unmarshal(data, &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNumbersReadBack(t *testing.T) {
	checkRoundTrip(t, compile(t, echo), []any{
		int64(1000000), int64(1<<53 + 1), int64(math.MinInt64), int64(math.MaxInt64),
		0.1, -2.5, 1e-7, 1e21, 1e20, math.MaxFloat64, true, nil,
	})
}

func FuzzStringsReadBack(f *testing.F) {
	for _, seed := range []string{
		"", "007", "true", "no", "Y", "Off", "NULL", "~", "1e3", "0x1F", "1_000", "1:30", ".inf", "2020-01-01", "<<", "=",
		"a:", "a: b", "a #b", "- a", "*a", "&a", "!!binary x", " a ", "nginx:1.2", "${a}", "é\u0085\u2028\ufeff\x00\x7f\U0001F600\\",
		"x\n---\napiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\n", "x\"\nextra: \"y", "x'\nextra: 'y",
		strings.Repeat("k", 1000), strings.Repeat("k", 2000), strings.Repeat("\n", 600),
	} {
		f.Add(seed)
	}
	program := compile(f, echo)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip()
		}
		checkRoundTrip(t, program, []any{text, object{text: text}, object{text: object{text: []any{text}}, text + "2": nil}})
	})
}
