package fieldpath_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/internal/fieldpath"
)

func TestGet(t *testing.T) {
	object := map[string]any{
		"metadata": map[string]any{"labels": map[string]any{"a.b/c": "dotted", `q"]`: "odd", "x/y-z": "slash", "": "empty"}},
		"spec":     map[string]any{"ports": []any{map[string]any{"port": int64(80)}}, "none": nil, "0": "zero"},
	}
	tests := []struct {
		path, canonical string
		want            any
		found           bool
	}{
		{".spec.ports[0].port", "spec.ports[0].port", int64(80), true},
		{"spec.ports[0]", "spec.ports[0]", map[string]any{"port": int64(80)}, true},
		{`.metadata.labels["a.b/c"]`, `metadata.labels["a.b/c"]`, "dotted", true},
		{`.metadata.labels['a.b/c']`, `metadata.labels["a.b/c"]`, "dotted", true},
		{`["metadata"].labels["q\"]"]`, `metadata.labels["q\"]"]`, "odd", true},
		{`metadata.labels[""]`, `metadata.labels[""]`, "empty", true},
		{"metadata.labels.x/y-z", "metadata.labels.x/y-z", "slash", true},
		{"spec.0", "spec.0", "zero", true},
		{"spec.none", "spec.none", nil, true},
		{"spec.none.below", "spec.none.below", nil, false},
		{"spec.ports[1]", "spec.ports[1]", nil, false},
		{"spec.ports.port", "spec.ports.port", nil, false},
		{"spec[0]", "spec[0]", nil, false},
		{"status.email", "status.email", nil, false},
	}
	for _, test := range tests {
		t.Run(test.path, func(t *testing.T) {
			path, err := fieldpath.Parse(test.path)
			if err != nil {
				t.Fatal(err)
			}
			if path.String() != test.canonical {
				t.Errorf("String() = %s, want %s", path, test.canonical)
			}
			if got, found := path.Get(object); found != test.found || !cmp.Equal(got, test.want) {
				t.Errorf("Get() = %v, %t; want %v, %t", got, found, test.want, test.found)
			}
		})
	}
}

func TestParseRefuses(t *testing.T) {
	for path, want := range map[string]string{
		"":                        "names no field",
		".":                       "names no field",
		"a..b":                    "column 2: expected a field name",
		".a.":                     "column 3: expected a field name",
		"{.a}":                    "column 1: expected a field name",
		"a.*":                     "expected a field name",
		"a b":                     `column 2: expected "." or "["`,
		"a[0]b":                   `column 5: expected "." or "["`,
		"a[":                      "expected an index",
		"a[-1]":                   "expected an index",
		"a[b]":                    "expected an index",
		`a["b"`:                   "expected an index",
		"a[99999999999999999999]": "expected an index",
	} {
		if _, err := fieldpath.Parse(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) gave %v, want %q", path, err, want)
		}
	}
}

func TestExtendingLeavesSiblingsAlone(t *testing.T) {
	base := append(make(fieldpath.Path, 0, 4), fieldpath.Step{Key: "a"})
	first, second := base.Key("b"), base.Index(1)
	if first.String() != "a.b" || second.String() != "a[1]" {
		t.Errorf("got %s and %s", first, second)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{".status.email", `a[0]["b.c"]`, `['x']`, "a..b", `a["\u00e9\n"]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		paths := []fieldpath.Path{{{Key: text}, {Key: text}}}
		if parsed, err := fieldpath.Parse(text); err == nil {
			paths = append(paths, parsed)
		}
		for _, path := range paths {
			if again, err := fieldpath.Parse(path.String()); err != nil || !slices.Equal(again, path) {
				t.Errorf("%#v reads back as %#v, %v", path, again, err)
			}
		}
	})
}
