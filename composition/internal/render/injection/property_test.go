package injection_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/gotemplate"
	"github.com/segue-project/segue/expanders/helm"
	"github.com/segue-project/segue/expanders/jinja2"
	"github.com/segue-project/segue/expanders/remote"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the property test")
	cases = flag.Int("cases", 300, "how many templates the property test tries in each language")
)

// A form prints the string S as the value of a key. want models it without any template or YAML:
// it gives the value that the author means.
type form struct {
	jinja, golang string
	want          func(s string) any
}

func itself(s string) any { return s }

func parts(separator string) func(string) any {
	return func(s string) any {
		var items []any
		for part := range strings.SplitSeq(s, separator) {
			items = append(items, part)
		}
		return items
	}
}

func digest(s string) any {
	sum := sha256.Sum256([]byte(s))
	return "x" + hex.EncodeToString(sum[:])
}

func choice(test func(string) bool) func(string) any {
	return func(s string) any {
		if test(s) {
			return map[string]any{"name": "a", "all": []any{s}}
		}
		return s
	}
}

func decided(jinja, golang string, test func(string) bool) form {
	return form{
		"{% if " + jinja + " %}\n  name: a\n  all: [{{ S | quote }}]{% else %} {{ S | toyaml }}{% endif %}",
		"{{ if " + golang + " }}\n  name: a\n  all: [{{ quote S }}]{{ else }} {{ toYaml S }}{{ end }}",
		choice(test),
	}
}

func contains(part string) form {
	return decided(fmt.Sprintf("%q in S", part), fmt.Sprintf("contains %q S", part), func(s string) bool { return strings.Contains(s, part) })
}

func split(separator string) form {
	return form{
		fmt.Sprintf("{%% for p in S.split(%q) %%}\n- {{ p | quote }}{%% endfor %%}", separator),
		fmt.Sprintf("{{ range splitList %q S }}\n- {{ quote . }}{{ end }}", separator),
		parts(separator),
	}
}

var safeForms = []form{
	{" {{ S | quote }}", " {{ quote S }}", itself},
	{" {{ S | tojson }}", " {{ toJson S }}", itself},
	{" {{ S | toyaml }}", " {{ toYaml S }}", itself},
	{" {{ S | trim | quote }}", " {{ trim S | quote }}", func(s string) any { return strings.TrimSpace(s) }},
	{" {{ S[:9] | quote }}", " {{ trunc 9 S | quote }}", func(s string) any { return s[:min(len(s), 9)] }},
	{" {name: a, v: {{ S | tojson }}, is: east}", " {name: a, v: {{ toJson S }}, is: east}", func(s string) any { return map[string]any{"name": "a", "v": s, "is": "east"} }},
	{
		"\n  {{ {S: [S], 'expr': S} | toyaml | indent(2) }}", `{{ dict S (list S) "expr" S | toYaml | nindent 2 }}`,
		func(s string) any { return map[string]any{s: []any{s}, "expr": s} },
	},
	{
		" |-\n  file\n  {{ (S ~ '.') | indent(2) }}", " |-\n  file{{ print S \".\" | nindent 2 }}",
		func(s string) any { return "file\n" + s + "." },
	},
	{" x{{ S | b64encode }}", " x{{ b64enc S }}", func(s string) any { return "x" + base64.StdEncoding.EncodeToString([]byte(s)) }},
	{" {{ S | b64encode | b64decode | quote }}", " {{ b64enc S | b64dec | quote }}", itself},
	{" x{{ S | sha256 }}", " x{{ sha256sum S }}", digest},
	{"\n  {{ S.split(',') | toyaml | indent(2) }}", `{{ splitList "," S | toYaml | nindent 2 }}`, parts(",")},
	{
		"\n  {{ {S.split(': ')[0]: S.split(': ')[-1]} | toyaml | indent(2) }}", `{{ dict (splitList ": " S | first) (splitList ": " S | last) | toYaml | nindent 2 }}`,
		func(s string) any {
			all := strings.Split(s, ": ")
			return map[string]any{all[0]: all[len(all)-1]}
		},
	},
	split(","), split(":"), split("\n"), split(": "), split(`\`), split(" "), split(`"`), split("{{"),
	contains("*"), contains(`\`), contains("{{ x }}"), contains("name: "), contains("\n"),
	decided(`S == "name: a"`, `eq S "name: a"`, func(s string) bool { return s == "name: a" }),
	decided(`S.startswith("{")`, `hasPrefix "{" S`, func(s string) bool { return strings.HasPrefix(s, "{") }),
	decided("S | length > 9", "gt (len S) 9", func(s string) bool { return len(s) > 9 }),
}

// unsafeForm returns a place and a way to print the string there, and a string that breaks out of
// that place. Only the structure of what the form wants counts.
func unsafeForm(random *rand.Rand) (_ form, attack string) {
	list, object := []any{"", ""}, map[string]any{"v": "", "name": ""}
	place := pick(random, []struct {
		text    string
		want    any
		attacks []string
	}{
		{" P", "", []string{"x\nb: c", "{b: c}", "[b]", "x\n---\nb: c"}},
		{` "P"`, "", []string{"x\"\nb: \"c"}},
		{" 'P'", "", []string{"x'\nb: 'c"}},
		{" xPx", "", []string{"x\nb: c", "\rb: c"}},
		{" |\n  P", "", []string{"x\nb: c"}},
		{"\n- P\n- z", list, []string{"x\n- b", "b: c", "- b", "? b", "b:"}},
		{" [xP, z]", list, []string{"x,b", "x, b", "x: b"}},
		{"\n  v: P\n  name: a", object, []string{"x\n  b: c", "x\nb:"}},
		{` {v: "P", name: a}`, object, []string{`x", b: "c`, `x"} #`}},
	})
	way := pick(random, [][2]string{
		{"{{ S }}", "{{ S }}"}, {"{{ S | trim }}", "{{ trim S }}"}, {"{{ S | upper }}", "{{ upper S }}"}, {"{{ S[:12] }}", "{{ trunc 12 S }}"},
		{"{{ S[:12] }}-{{ (S | sha256)[:8] }}", "{{ trunc 12 S }}-{{ sha256sum S | trunc 8 }}"},
		{"{{ S | replace('_', 'u') }}", `{{ replace "_" "u" S }}`},
		{"{{ S.split('/') | last }}", `{{ splitList "/" S | last }}`},
		{"{% if ',' in S %}{{ S[:12] }}{% endif %}", `{{ if contains "," S }}{{ trunc 12 S }}{{ end }}`},
		{`{% if '\n' in S %}{{ S }}{% endif %}`, `{{ if contains "\n" S }}{{ S }}{{ end }}`},
	})
	f := form{strings.Replace(place.text, "P", way[0], 1), strings.Replace(place.text, "P", way[1], 1), func(string) any { return place.want }}
	return f, pick(random, []string{"", "", "aaaa", "a/", randomString(random)}) + pick(random, place.attacks)
}

// constants are what a template has besides. The input has the same words.
var constants = []struct {
	text string
	want any
}{
	{"\n- {key: zone, is: east}", []any{map[string]any{"key": "zone", "is": "east"}}},
	{"\n  name: a", map[string]any{"name": "a"}},
	{"\n- name: a\n- b", []any{map[string]any{"name": "a"}, "b"}},
	{" [a,b]", []any{"a", "b"}},
	{` "a_b^" # name: a`, "a_b^"},
	{" |\n  name: a\n", "name: a\n"},
}

var (
	ordinary = []string{
		"name: a", "a,b", "up", "*", "warn", "key: zone, is: east", `C:\temp`, "https://example.com/a?b=c&d#e", "it's", "- b", "{key: zone}",
		`sum by (job) (rate(x{code=~"5.."}[5m])) > 0`, "Pod {{ x }} is down", "name: a\nkind: b\n", `{"name": "a"}`, "eDogeQ==",
		strings.Repeat("a long line, with: words ", 8),
	}
	hostile = []string{
		"x\n---\nkind: Role", "x\nadded: y", "x\n  added: y", "x\n- y", `x", added: "y`, "x'\nadded: 'y", "x\"\nadded: \"y", "x,y", "aaaaaaaaaa,b",
		"aaaaaaa\nb: c", "aaaaaaaaaaa:b", "{b: c}", "[b]", "b: c", "- b", "? b", "b:", `x", name: b} #`,
	}
	fragments = []string{
		"a", "b", "name", "key", "_", "^", "/", " ", "\n", "\n  ", "\n---\n", ": ", ":", "- ", ",", ", ", `"`, "'", "{", "}", "{{", "}}", "[", "]",
		"#", " #", `\`, `\n`, "|", "? ", "&a ", "*", "\t", "<", "%",
	}
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func randomString(random *rand.Rand) string {
	var text strings.Builder
	if random.IntN(3) > 0 {
		text.WriteString(pick(random, slices.Concat(ordinary, hostile)))
	}
	for text.Len() == 0 || random.IntN(5) < 2 || text.Len() < 4 && random.IntN(4) > 0 {
		text.WriteString(pick(random, fragments))
	}
	return text.String()
}

// sample is a template in both languages, an input, and the object that the author means.
type sample struct {
	jinja, golang string
	spec, want    map[string]any
	// bare says that a field is printed unsafely.
	bare bool
}

func randomSample(random *rand.Rand, unsafe bool) sample {
	s := sample{spec: map[string]any{}, want: map[string]any{}}
	fields := []string{"expr", "data", "text"}[:1+random.IntN(3)]
	for _, field := range fields {
		s.spec[field] = randomString(random)
	}
	bare, attack := unsafeForm(random)
	if unsafe && random.IntN(3) > 0 {
		s.spec[fields[0]] = attack
	}
	s.spec["unused"] = map[string]any{randomString(random): randomString(random)}
	count := 1 + random.IntN(4)
	unsafeAt := random.IntN(count)
	for i := range count {
		key, field, f := fmt.Sprint("k", i), pick(random, fields), pick(random, safeForms)
		if unsafe && i == unsafeAt {
			field, f, s.bare = fields[0], bare, true
		}
		s.jinja += key + ":" + strings.ReplaceAll(f.jinja, "S", "facade.spec."+field) + "\n"
		s.golang += key + ":" + strings.ReplaceAll(f.golang, "S", "$.facade.spec."+field) + "\n"
		s.want[key] = f.want(s.spec[field].(string))

		constant := pick(random, constants)
		s.jinja += "c" + key + ":" + constant.text + "\n"
		s.golang += "c" + key + ":" + constant.text + "\n"
		s.want["c"+key] = constant.want
	}
	s.jinja += "end: z\n"
	s.golang += "end: z\n"
	s.want["end"] = "z"
	return s
}

// overGRPC serves Jinja on loopback, and returns a client.
func overGRPC(t *testing.T) expanders.Expander {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error, 1)
	go func() { served <- expanders.Serve(t.Context(), listener, jinja2.New()) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	client, err := remote.New(listener.Addr().String(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestSafeInputPassesAndInjectionIsRefused(t *testing.T) {
	const chart = "chart: {apiVersion: v2, name: c, version: 1.0.0}\ntemplates: [{name: a.yaml, template: %q}]\n"
	for name, language := range map[string]struct {
		expander expanders.Expander
		template func(sample) string
	}{
		"Jinja": {jinja2.New(), func(s sample) string { return s.jinja }},
		"Go":    {gotemplate.New(), func(s sample) string { return s.golang }},
		"Helm":  {helm.New(), func(s sample) string { return fmt.Sprintf(chart, strings.ReplaceAll(s.golang, "$.", "$.Values.")) }},
		"gRPC":  {overGRPC(t), func(s sample) string { return s.jinja }},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(*seed, uint64(len(name))+uint64(name[0])))
			injections := 0
			for i := range *cases {
				s := randomSample(random, i%2 > 0)
				program, err := language.expander.Compile(t.Context(), expanders.Config{Template: language.template(s)})
				if err != nil {
					t.Fatalf("%v in:\n%s", err, language.template(s))
				}
				result := run(t, program, expanders.Input{Facade: map[string]any{"metadata": map[string]any{"name": "a"}, "spec": s.spec}})
				injected, problem := judge(s, result)
				if injected {
					injections++
				}
				if problem != "" {
					t.Errorf("%s\ninput: %q\ntemplate:\n%s\noutput:\n%s", problem, s.spec, language.template(s), result.output)
				}
			}
			if injections < *cases/10 {
				t.Errorf("only %d of %d cases were injections", injections, *cases)
			}
		})
	}
}

// judge compares the verdict of the check with what the controller's parser makes of the output.
func judge(s sample, result outcome) (injected bool, problem string) {
	documents, err := manifest.Parse(result.output)
	var objects []any
	for _, document := range documents {
		for _, object := range document.Objects {
			objects = append(objects, object)
		}
	}
	valid := err == nil && result.failure == nil
	injected = valid && structure(objects) != structure([]any{s.want})
	switch {
	case !s.bare && !reflect.DeepEqual(objects, []any{s.want}):
		return injected, fmt.Sprintf("a safe form does not print what its model says (%v, %v)", result.failure, err)
	case !s.bare && result.refused != "":
		return injected, "safe input was refused: " + result.refused
	case injected && result.refused == "":
		return injected, "an injection passed"
	}
	return injected, ""
}
