package fieldpath

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestParseList(t *testing.T) {
	for text, want := range map[string]string{
		" ":                          "[]",
		"spec.replicas":              "[spec.replicas]",
		` .a[0] ,b["x,y"],` + "\nc ": `[a[0] b["x,y"] c]`,
		`a['x, y'].z,b`:              `[a["x, y"].z b]`,
		"a,":                         "column 3: expected a field name",
		"a,,b":                       "column 3: expected a field name",
		"a b":                        `column 2: expected "." or "["`,
		`a["x,b`:                     "column 2: expected an index",
	} {
		paths, err := ParseList(text)
		if err == nil && fmt.Sprint(paths) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("ParseList(%q) = %v, %v; want %s", text, paths, err, want)
		}
	}
}

func TestWithAndWithout(t *testing.T) {
	const original = `{"a":{"b":1},"l":[{"x":1},2]}`
	for _, test := range []struct{ path, with, without string }{
		{"a.b", `{"a":{"b":9},"l":[{"x":1},2]}`, `{"a":{},"l":[{"x":1},2]}`},
		{"a", `{"a":9,"l":[{"x":1},2]}`, `{"l":[{"x":1},2]}`},
		{"a.c.d", `{"a":{"b":1,"c":{"d":9}},"l":[{"x":1},2]}`, original},
		{"l[0].x", `{"a":{"b":1},"l":[{"x":9},2]}`, `{"a":{"b":1},"l":[{},2]}`},
		{"l[0]", `{"a":{"b":1},"l":[9,2]}`, `{"a":{"b":1},"l":[2]}`},
		{"l[2]", original, original},
		{"l.x", original, original},
		{"a.b.c", original, original},
		{"n[0]", original, original},
		{"[0]", original, original},
	} {
		var object map[string]any
		path, err := Parse(test.path)
		if err != nil || json.Unmarshal([]byte(original), &object) != nil {
			t.Fatal(err)
		}
		check := func(what string, got map[string]any, changed bool, want string) {
			if text, _ := json.Marshal(got); string(text) != want || changed != (want != original) {
				t.Errorf("%s %s: got %s, %t; want %s", what, test.path, text, changed, want)
			}
		}
		got, changed := path.With(object, 9)
		check("with", got, changed, test.with)
		got, changed = path.Without(object)
		check("without", got, changed, test.without)
		check("the original after", object, false, original)
	}
}
