package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/redact"
)

func object(t testing.TB, text string) (content map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return content
}

func TestDescribe(t *testing.T) {
	for _, test := range []struct {
		name, before, after string
		old                 bool
		fields, has, lacks  string
	}{
		{name: "marks are no change", before: `{metadata: {annotations: {compositions.google.com/digest: a}}, status: {a: 1}}`, after: `{metadata: {generation: 2, finalizers: [compositions.google.com/expander-finalizer]}}`},
		{name: "list items go by name", before: `{env: [{name: b, value: x}]}`, after: `{env: [{name: a}, {name: b, value: x}]}`, fields: "env[0].name", has: "+- name: a"},
		{name: "an order is a change", before: `{env: [{name: a}, {name: b}]}`, after: `{env: [{name: b}, {name: a}]}`, fields: "env", has: "name"},
		{name: "a large number stays whole", before: `{n1: 1}`, after: `{n1: 9007199254740993}`, fields: "n1", has: "9007199254740993"},
		{name: "a short Secret value", before: `{apiVersion: v1, kind: Secret, data: {a: MQ==, b: Mg==}}`, after: `{apiVersion: v1, kind: Secret, data: {a: Mw==, b: Mg==}}`, fields: "data.a", has: "a: '[redacted] (changed)'", lacks: "=="},
		{name: "what a secret replaces", before: `{env: [{name: a, value: forgotten}]}`, after: `{env: [{name: a, value: hunter22}]}`, fields: "env[0].value", has: "(changed)", lacks: "forgotten"},
		{name: "kubectl's copy", before: `{metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: pin}}, a: 1}`, after: `{a: 2}`, fields: "a", lacks: "pin"},
		{name: "an old side that nothing vouches for", before: `{a: forgotten}`, after: `{b: plain}`, old: true, fields: "a b", has: "+b: plain", lacks: "forgotten"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var c Change
			secrets := &redact.Secrets{}
			secrets.Add("hunter22")
			c.Describe(object(t, test.before), object(t, test.after), Masking{Secrets: secrets, Old: test.old})
			got := strings.Join(c.Fields, " ")
			if got != test.fields || (c.Diff == "") != (got == "") {
				t.Errorf("the fields are %q, want %q", got, test.fields)
			}
			if !strings.Contains(c.Diff, test.has) || test.lacks != "" && strings.Contains(c.Diff, test.lacks) || strings.Contains(c.Diff, "hunter22") {
				t.Errorf("the diff is:\n%s", c.Diff)
			}
		})
	}
}

// updating returns a facade that changes one value of a ConfigMap of its own name.
func updating(name string, size int64, before, after string) *Facade {
	c := Change{Ref: Ref{Kind: "ConfigMap", Namespace: "ns-" + name, Name: name}, Action: Update}
	c.Describe(map[string]any{"value": before}, map[string]any{"value": after}, Masking{Secrets: &redact.Secrets{}})
	return &Facade{
		Ref: Ref{Kind: "App", Namespace: c.Namespace, Name: name}, Changes: []Change{c},
		Traits: map[string]any{"name": name, "namespace": c.Namespace, "spec": map[string]any{"size": size}},
	}
}

func deleting(f *Facade) *Facade {
	f.Changes = append(f.Changes, Change{Ref: Ref{Kind: "PersistentVolumeClaim", Name: f.Name + "-data"}, Action: Delete})
	return f
}

func TestGroups(t *testing.T) {
	for _, test := range []struct {
		name     string
		a, b     *Facade
		together bool
	}{
		{"names", updating("shop", 1, "", "shop.ns-shop.svc"), updating("blog", 1, "", "blog.ns-blog.svc"), true},
		{"a name that is also a word of the template", updating("web", 1, "", "web-web"), updating("blog", 1, "", "blog-web"), true},
		{"values of the spec", updating("shop", 2, "", "2Gi of 2"), updating("blog", 16, "", "16Gi of 2"), true},
		{"what stays in a changed text", updating("shop", 1, "http://10.0.0.1", "https://10.0.0.1"), updating("blog", 1, "http://10.0.9.7", "https://10.0.9.7"), true},
		{"part of a number", updating("shop", 2, "", "v127"), updating("blog", 3, "", "v137"), false},
		{"an outlier", updating("shop", 1, "1.27", "1.28"), updating("blog", 1, "1.27", ""), false},
		{"a delete", updating("shop", 1, "a", "b"), deleting(updating("blog", 1, "a", "b")), false},
	} {
		t.Run(test.name, func(t *testing.T) {
			groups := New([]*Facade{test.a, test.b}, nil).Groups
			if (len(groups) == 1) != test.together {
				t.Errorf("the groups are %v", groups)
			}
		})
	}
}

func fleet(updates, deletes int) (facades []*Facade) {
	for i := range updates + deletes {
		name := fmt.Sprint("app", i)
		facades = append(facades, updating(name, int64(i), name+":1", name+":2"))
		if i >= updates {
			deleting(facades[i])
		}
	}
	return facades
}

func TestEveryFormatNamesEveryDelete(t *testing.T) {
	facades := append(fleet(30, 3*named), &Facade{Ref: Ref{Kind: "App", Name: "held"}, Held: Pinned})
	r := New(facades, nil)
	want := "61 facades: 30 update one ConfigMap, 30 would delete one PersistentVolumeClaim, 1 is pinned to a revision"
	if r.Summary != want {
		t.Errorf("the summary is %q", r.Summary)
	}
	for _, text := range []string{r.Text(terminal.Style{}), r.Markdown(), encoded(t, r)} {
		got := strings.Count(text, "-data")
		if got < 3*named {
			t.Errorf("%d deletes are named in:\n%s", got, text)
		}
	}
	if slices.Reverse(facades); encoded(t, New(facades, nil)) != encoded(t, r) {
		t.Error("the report depends on the order of the findings")
	}
}

func TestOthersTextStaysText(t *testing.T) {
	f := &Facade{Ref: Ref{Kind: "App", Name: "shop"}, Failure: &Failure{Remark: Remark{Message: "\x1b[2J\n```\n<!--"}}}
	r := New([]*Facade{f}, nil)
	text := r.Text(terminal.Style{}) + r.Markdown()
	if strings.Contains(text, "\x1b") || !strings.Contains(text, "\n````diff\n") {
		t.Errorf("the output is:\n%s", text)
	}
	f.Failure.Already = true
	if r.Failed() {
		t.Error("a facade that fails already fails the report")
	}
}

func BenchmarkGroupAFleet(b *testing.B) {
	facades := fleet(5000, 10)
	for b.Loop() {
		New(facades, nil)
	}
}

func encoded(t *testing.T, r *Report) string {
	t.Helper()
	text, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
