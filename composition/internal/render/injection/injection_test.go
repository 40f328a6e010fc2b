package injection_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/render/injection"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/jinja2"
	"github.com/segue-project/segue/internal/parsedtext"
)

// check renders a Jinja template in which s is the value, and returns the output
// and the field that is refused, if any.
func check(t *testing.T, template string, value any) (output []byte, refused string) {
	t.Helper()
	return checkStage(t, jinja2.New(), "{% set s = facade.spec.s %}"+template, value)
}

func checkStage(t *testing.T, expander expanders.Expander, template string, value any) (output []byte, refused string) {
	t.Helper()
	program, err := expander.Compile(t.Context(), expanders.Config{Template: template})
	if err != nil {
		t.Fatal(err)
	}
	input := expanders.Input{Facade: map[string]any{"metadata": map[string]any{"name": "a"}, "spec": map[string]any{"other": "a, b: [c]", "s": value}}}
	result := run(t, program, input)
	if result.failure != nil {
		t.Fatal(result.failure)
	}
	return result.output, result.refused
}

// outcome is a render, and what the check says about it.
type outcome struct {
	output  []byte
	failure error
	refused string
	probes  int
}

func run(t *testing.T, program expanders.Program, input expanders.Input) outcome {
	t.Helper()
	render := func(ctx context.Context, input expanders.Input) (injection.Rendered, error) {
		ctx, parsed := parsedtext.Collect(ctx)
		result, err := program.Evaluate(ctx, input)
		return injection.Rendered{Output: result.Manifests, Parsed: parsed, Failed: err != nil}, err
	}
	original, failure := render(t.Context(), input)
	result := outcome{output: original.Output, failure: failure}
	err := injection.Check(t.Context(), input, nil, original, func(ctx context.Context, input expanders.Input) (injection.Rendered, error) {
		result.probes++
		probe, _ := render(ctx, input)
		return probe, nil
	})
	if refusal, ok := errors.AsType[*injection.Refusal](err); ok {
		result.refused = refusal.Field
	} else if err != nil {
		t.Fatal(err)
	}
	return result
}

type example struct {
	template string
	value    any
}

func TestRefused(t *testing.T) {
	for name, test := range map[string]example{
		"a document":                   {"a: {{ s }}\n", "x\n---\nkind: RoleBinding"},
		"a key":                        {"a: {{ s }}\n", "x\nb: y"},
		"a duplicate key":              {"a: 1\nb: {{ s }}\n", "x\na: 2"},
		"a key for another":            {"a: {{ s }}\nb: \"\n", "x\nevil: \""},
		"the author's value rewritten": {"ref: {name: \"{{ s }}\", role: view}\n", `x", role: admin} #`},
		"the same beside a digest":     {"sum: x{{ s | sha256 }}\nref: {name: \"{{ s }}\", role: view}\n", `x", role: admin} #`},
		"the same, trimmed":            {"sum: x{{ s | sha256 }}\nref: {name: {{ s | trim }}, role: view}\n", `x, role: admin} # `},
		"the same, cut":                {"sum: x{{ s | sha256 }}\nref: {name: \"{{ s[:20] }}\", role: view}\n", `x", role: admin} #xxxxxxxx`},
		"the same, in escapes":         {"sum: x{{ s | sha256 }}\nref: {name: \"{{ s | trim }}\", role: view}\n", `x", "r\x6fle": "\x61dmin"} # `},
		"a key for a digest":           {"ref: {name: \"{{ s | trim }}\", {{ s | sha256 }}: a}\n", `x", role: a} # `},
		"decoded escapes":              {"a: {{ s | replace('\\\\n', '\\n') | replace('=', ': ') }}\n", `x\nb=y`},
		"the same by two strings":      {"a: {{ s[0] }}\nrole: view\nz: {{ s[1] }}\n", []any{"x\nrole: admin\nz: \"", `"`}},
		"a run through tpl":            {"a: {{ s | replace('{{n}}', '\\nb:') }}\n", "x{{n}} y"},
		"double quotes":                {"{a: \"{{ s }}\"}\n", `x", b: "y`},
		"single quotes":                {"{a: '{{ s }}'}\n", `x', b: 'y`},
		"a flow item":                  {"a: [{{ s }}]\n", "x,y"},
		"a flow key":                   {"a: {b: {{ s }} }\n", "x,y"},
		"a flow map":                   {"a: {{ s }}\n", "{b: c}"},
		"a map in a list":              {"- {{ s }}\n", "b: c"},
		"a block item":                 {"- {{ s }}\n", "x\n- y"},
		"a carriage return":            {"a: {{ s }}\n", "x\rb: y"},
		"a next-line character":        {"a: {{ s }}\n", "x\u0085b: y"},
		"an alias":                     {"a: &x {b: c}\nd: {{ s }}\n", "*x"},
		"a comment":                    {"a: {{ s }}\n", "#fff"},
		"a block scalar left":          {"a: |\n  {{ s }}\n", "x\nb: y"},
		"a line break at the end":      {"a: |\n  echo {{ s }}b: c\n", "x\n"},
		"indented YAML":                {"a:\n  {{ s | indent(2) }}\n", "b: 1\nc: 2"},
		"upper case":                   {"a: {{ s | upper }}\n", "x\nb: y"},
		"replaced":                     {"a: {{ s | replace('_', '') }}\n", "x_\n_b_: _y"},
		"without its spaces":           {"a: [{{ s | replace(' ', '') }}]\n", "b, c"},
		"truncated":                    {"a: [{{ s[:5] }}]\n", "abc,defgh"},
		"truncated and extended":       {"a: [{{ s[:5] }}x]\n", "abc,defgh"},
		"a part of a split":            {"{% for p in s.split(',') %}- {{ p }}\n{% endfor %}", "a,b: c"},
		"another split":                {"a: {{ s.split('/')[1] }}\n", "x/{b}/y"},
		"behind a test":                {"{% if '\\n' in s %}a: {{ s }}{% endif %}\n", "x\nb: y"},
		"a map's key":                  {"{% for k in s %}{{ k }}: 1\n{% endfor %}", map[string]any{"a: 1\nb": "v"}},
		"Python's quoting":             {"a: {{ s }}\n", []any{`x', 'y"`}},
		"base64":                       {"a: {{ s | b64decode }}\n", base64.StdEncoding.EncodeToString([]byte("x\nb: y"))},
		"cut, beside its digest":       {"a: [{{ s[:9] }}-{{ (s | sha256)[:8] }}]\n", "aaaaaaa,b"},
		"cut, behind a test":           {"{% if ',' in s %}a: [{{ s[:9] }}]{% endif %}\n", "aaaaaaa,b"},
		"cut after a colon":            {"a:\n- {{ s[:9] }}\n", "aaaaaaaa: b"},
		"cut among other tokens":       {"a: [x{{ s[:12] }}, z]\n", `\,q`},
		"behind a test for its start":  {"{% if s.startswith('k: ') %}- {{ s }}{% endif %}\n", "k: b"},
		"a list behind a test":         {"{% if '-' in s %}- {{ s }}{% endif %}\n", "- b"},
		"cut at a colon in a word":     {"a:\n- {{ s[:4] }}\n", "abc:d"},
		"split at a colon, and bare":   {"{% set p = s.split(': ') %}{{ p[0] | toyaml }}: {{ p[1] | toyaml }}\nz:\n- {{ s }}\n", "Host: b"},
		"a syntax error twice over":    {"a: {{ s }}\n", "x\n  b: c\n d: e"},
		"syntax errors in two strings": {"a: {{ s[0] }}\nb: {{ s[1] }}\n", []any{"c: d", "e: f"}},
		"a merge key":                  {"a:\n  {{ s }}: {b: c}\n", "<<"},
		"a leading space":              {"a:\n{{ s }}: b\n", " x"},
		"between braces":               {"- {{ s.split('/')[1] }}\n", "{{/a: b/}}"},
		"the author's value, with the filler replaced": {"ref: {name: \"{{ s | replace('_', '-') }}\", role: view}\n", `x", role: edit} #`},
		"a syntax error": {"a: {{ s }}\n", "b: c"},
	} {
		t.Run(name, func(t *testing.T) {
			if output, refused := check(t, test.template, test.value); !strings.HasPrefix(refused, "facade.spec.s") {
				t.Errorf("refused %q for:\n%s", refused, output)
			}
		})
	}
}

func TestAllowed(t *testing.T) {
	const nasty = "x\"'\n---\nb: [y, {z}] # \\ *a"
	for name, test := range map[string]example{
		"tojson":                             {"a: {{ s | tojson }}\n", nasty},
		"quote":                              {"a: {{ s | quote }}\n", nasty},
		"toyaml":                             {"a:\n  {{ s | toyaml | indent(2) }}\n", map[string]any{nasty: []any{nasty}, "x,": "y"}},
		"a block scalar":                     {"a: |\n  {{ s | indent(2) }}\nc: d\n", nasty},
		"a digest":                           {"a: x{{ s | sha256 }}\n", nasty},
		"a file and its digest":              {"sum: x{{ s | sha256 }}\nname: a\nfile: |\n  {{ s | indent(2) }}\n", "name: a\npath: \"C:\\{{ x }}\"\n"},
		"words that the template has":        {"app: web\nabout: {{ s | quote }}\n", "app: web"},
		"not printed":                        {"a: b\n", nasty},
		"harmless where it is":               {"a: {{ s }}\n", "it's b, c and [d]"},
		"a URL":                              {"a: {{ s }}\n", "https://example.com/a?b=c&d#e"},
		"a whole list":                       {"a: {{ s }}\n", []any{"b, c", "it's"}},
		"a whole map":                        {"a: {{ s }}\n", map[string]any{"b": "c: d"}},
		"split by commas":                    {"a:\n{% for p in s.split(',') %}- {{ p }}\n{% endfor %}", "b,c,d"},
		"split and trimmed":                  {"a:\n{% for p in s.split(',') %}- {{ p | trim }}\n{% endfor %}", "b, c, d"},
		"split into JSON":                    {"a: {{ s.split(',') | tojson }}\n", "b,c,it's"},
		"split into a flow":                  {"a: [{% for p in s.split(',') %}'{{ p }}', {% endfor %}]\n", "b,c"},
		"split and joined":                   {"a: [{{ s.split(',') | join(', ') }}]\n", "b,c"},
		"split at a colon":                   {"{% set p = s.split(': ') %}{% if p[1] %}name: {{ p[0] }}\nvalue: {{ p[1] }}{% endif %}\n", "Host: b"},
		"split into lines":                   {"a:\n{% for p in s.splitlines() %}- {{ p }}\n{% endfor %}kind: X\n", "node1\nkafka\n"},
		"split into keys":                    {"a:\n{% for p in s.splitlines() %}  {{ p.split('=')[0] }}: {{ p.split('=')[1] }}\n{% endfor %}", "A=1\nB=2"},
		"split and kept whole":               {"all: {{ s | quote }}\n{% for p in s.split(',') %}{{ p }}: 1\n{% endfor %}", "b,c"},
		"split into documents":               {"{% for p in s.split(',') %}---\nname: {{ p }}\n{% endfor %}", "b,c"},
		"compared":                           {"{% if s == '*' %}all: '*'{% else %}one: x{% endif %}\n", "*"},
		"searched, with a backslash":         {"a: {{ s | tojson }}\n{% if '*' in s %}b: c{% endif %}\n", `/api/.*\.js`},
		"searched for braces":                {"a: {{ s | tojson }}\n{% if '{{' in s %}b: c{% endif %}\n", "Pod {{ $labels.pod }} is down"},
		"a digest as its key":                {"data:\n  {{ (s | sha256)[:8] }}.conf: {{ s | quote }}\n", "a: c\n"},
		"a cut file and its digest":          {"sum: x{{ s | sha256 }}\nname: a\nfile: |\n  {{ s | trim | indent(2) }}\n", "name: a\nsum: 'b'\n"},
		"JSON in a string":                   {"name: a\nfile: {{ s | tojson | quote }}\ncopy: {{ s | quote }}\n", "kind: <b>\nname: a\n"},
		"a script and its digest":            {"sum: x{{ s | sha256 }}\nfile: |\n  {{ s | indent(2) }}\n", "while read -r l; do echo $l | tr -d '\\r'; done\n"},
		"a path and its digest":              {"sum: x{{ s | sha256 }}\nname: temp\npath: {{ s | quote }}\n", `C:\temp`},
		"a line and its digest":              {"file: |\n  {{ s | trim }}\nsum: x{{ s | sha256 }}\n", "listen 80;\n"},
		"a file in a URL":                    {"name: a\nfile: {{ s | urlencode }}\nsum: x{{ s | sha256 }}\n", "kind: b\nname: a\n"},
		"a file in base64":                   {"name: a\nfile: {{ s | b64encode }}\n", "name: a\nfile: b?\n"},
		"a key that is base64 by chance":     {"a:\n  {{ s | toyaml | indent(2) }}\nb:\n- {key: zone}\n", map[string]any{"alert": "a", "expr": "up"}},
		"compared with the template's words": {"{% if s == 'name: a' %}name: a{% endif %}\nb: {{ s | quote }}\n", "name: a"},
		"searched for a backslash":           {"a: {{ s | tojson }}\n{% if '\\\\' in s %}b: c{% endif %}\n", `C:\temp`},
		"searched for an action":             {"a: {{ s | tojson }}\n{% if '{{ x }}' in s %}b: c{% endif %}\n", "is {{ x }}"},
		"split into a map":                   {"{% set p = s.split(': ') %}{{ {p[0]: p[1]} | toyaml }}\n", "Host: b"},
		"split at a colon in a word":         {"{% set p = s.split(':') %}{{ p[0] }}: {{ p[1] }}\n", "Host:b"},
		"without its wildcard":               {"a: {{ s.lstrip('*.') }}\n", "*.example.com"},
		"the template's fault":               {"a: b: {{ s | tojson }}\n", nasty},
	} {
		t.Run(name, func(t *testing.T) {
			if output, refused := check(t, test.template, test.value); refused != "" {
				t.Errorf("refused %s for:\n%s", refused, output)
			}
		})
	}
}

// structure writes decoded YAML without its scalars.
func structure(value any) string {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]string{}
		for key, item := range value {
			fields[key] = structure(item)
		}
		return fmt.Sprint(fields)
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = structure(item)
		}
		return fmt.Sprint(items)
	}
	return "."
}

func TestWhatPassesHasTheAuthorsStructure(t *testing.T) {
	pieces := []string{"a", "key", " ", "\n", "\n  ", "\n---\n", ": ", ":", "- ", "-", ",", "\"", "'", "{", "}", "[", "]", "#", "\\", "|", "? ", "&a ", "*a", "\r", "\t"}
	templates := []string{
		"a: {{ s }}\nz: 1\n", "a:\n  b: \"{{ s }}\"\n  z: \"1\"\n", "a: {b: '{{ s }}', z: '1'}\n", "a: [{{ s }}, z]\n", "a:\n- {{ s }}\n- z\n",
		"a: |\n  {{ s }}\nz: 1\n", "a:\n  b: x{{ s | upper }}x\n", "a:\n  {{ s | indent(2) }}\n", "a: [x{{ s | trim }}x]\n", "a:\n- x{{ s[:9] }}x\n",
	}
	parse := func(output []byte) (string, error) {
		documents, err := manifest.Parse(output)
		var objects []any
		for _, document := range documents {
			for _, object := range document.Objects {
				objects = append(objects, object)
			}
		}
		return structure(objects), err
	}
	random := rand.New(rand.NewPCG(1, 2))
	refusals := 0
	for _, template := range templates {
		harmless, _ := check(t, template, "harmless")
		want, _ := parse(harmless)
		for range 400 {
			var value strings.Builder
			for range 1 + random.IntN(7) {
				value.WriteString(pieces[random.IntN(len(pieces))])
			}
			output, refused := check(t, template, value.String())
			if got, err := parse(output); refused != "" {
				refusals++
			} else if err == nil && got != want {
				t.Errorf("%q in %q passed with the structure %s", value.String(), template, got)
			}
		}
	}
	if refusals == 0 {
		t.Error("nothing was refused")
	}
}

func TestOrdinaryInputTakesFewProbes(t *testing.T) {
	rule := map[string]any{"alert": "Down", "expr": `up{job="a"} == 0`, "summary": "{{ $labels.job }}: down"}
	for name, test := range map[string]struct {
		example

		probes int
	}{
		"letters":          {example{"a: {{ s | toyaml | indent(2) }}", map[string]any{"expr": "up"}}, 0},
		"a URL and a time": {example{"a: {{ s[0] }}\nb: {{ s[1] }}", []any{"https://example.com:8443/a", "2024-01-02T03:04:05Z"}}, 0},
		"alert rules":      {example{"sum: x{{ s | sha256 }}\na:\n{{ s | toyaml }}", []any{rule, rule}}, 1},
		"a Secret":         {example{"a: {{ s | tojson | b64encode }}", rule}, 1},
		"split values":     {example{"{% for v in s %}{% for p in v.split(',') %}- {{ p }}\n{% endfor %}{% endfor %}", []any{"a,b", "c,d", "e,f"}}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			program, err := jinja2.New().Compile(t.Context(), expanders.Config{Template: "{% set s = facade.spec.s %}" + test.template})
			if err != nil {
				t.Fatal(err)
			}
			result := run(t, program, expanders.Input{Facade: map[string]any{"spec": map[string]any{"s": test.value}}})
			if result.failure != nil || result.refused != "" || result.probes != test.probes {
				t.Errorf("got %d probes, want %d; error %v, refused %q", result.probes, test.probes, result.failure, result.refused)
			}
		})
	}
}
