package usage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
)

func walk(t *testing.T, source string) (*syntax.Template, []Use) {
	t.Helper()
	template, err := syntax.Parse(source, nil)
	if err != nil {
		t.Fatal(err)
	}
	return template, Walk(template, "f").Uses
}

// The wanted text lists each printed path, with how many of its steps are guarded.
func TestPrintedPaths(t *testing.T) {
	for source, want := range map[string]string{
		"{{ f.a.b }}{{ f['c.d'][0] }}{{ other.a }}":                       `f.a.b:0 f["c.d"][*]:0`,
		"{{ f.a ~ f.b | upper }}{{ f.c.lower() }}":                        "f.a:0 f.b:0 f.c:0",
		"{{ f.a == 1 }}{{ f.b is defined }}{% do f.c %}{{ x[f.d] }}":      "",
		"{{ f.a | default(1) }}{{ f.b | trim | d }}{{ f.c or f.d }}":      "f.a:0 f.b:0 f.c:0 f.d:1",
		"{% if f.a is defined %}{{ f.a }}{{ f.a.b }}{% endif %}{{ f.a }}": "f.a:2 f.a.b:2 f.a:0",
		"{{ f.a if 'a' in f }}{{ f.b if f.get('b') else f.c }}":           "f.a:2 f.b:2 f.c:1",
		"{% set s = f.spec %}{% with t = s.t %}{{ t.u }}{% endwith %}":    "f.spec.t.u:0",
		"{% if x %}{% set s = f.spec %}{% endif %}{{ s.a }}":              "f.spec.a:0",
		"{% for p in f.ports | sort if p.tls %}{{ p.tls }}{% endfor %}":   "f.ports:0 f.ports[].tls:4",
		"{% for k, v in f.env.items() %}{{ k }}{{ v.a }}{% endfor %}":     "f.env:0 f.env[*].a:0",
		"{% for f in x %}{{ f.a }}{% endfor %}{{ f.b }}":                  "f.b:0",
		"{% set s = f.a %}{% set s = f.b %}{{ s.c }}":                     "f.a:0 f.b:0",
		"{% for p in f.tree recursive %}{{ p.a }}{% endfor %}":            "f.tree:0",
	} {
		_, uses := walk(t, source)
		var printed []string
		for _, use := range uses {
			if use.Printed {
				printed = append(printed, fmt.Sprintf("%s:%d", use.Path, use.Guarded))
			}
		}
		if got := strings.Join(printed, " "); got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestUseIsAtItsLastStep(t *testing.T) {
	template, uses := walk(t, "{% set s = f.spec %}\nimage: {{ s.imgae }}")
	if len(uses) != 1 {
		t.Fatalf("got the uses %v, want one", uses)
	}
	if line, column := template.Locate(uses[0].Pos); line != 2 || column != 13 {
		t.Errorf("got line %d, column %d, want line 2, column 13", line, column)
	}
}

func TestLongPathIsCut(t *testing.T) {
	_, uses := walk(t, "{{ f"+strings.Repeat(".a", 2*longestPath)+" }}")
	if got := len(uses[0].Path.Keys()); got != longestPath {
		t.Errorf("the path has %d keys, want %d", got, longestPath)
	}
}
