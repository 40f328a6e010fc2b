package redact

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/composition/internal/manifest"
)

func knowing(values ...string) *Secrets {
	var secrets Secrets
	for _, value := range values {
		secrets.Add(value)
	}
	return &secrets
}

func TestText(t *testing.T) {
	secrets := knowing("hunter22", "hunter22-and-more", "5432", "a\"b<c>\nd", "from-a-file\n")
	for text, want := range map[string]string{
		"is hunter22, or aHVudGVyMjI=": "is [redacted], or [redacted]",
		"hunter22-and-more":            "[redacted]",
		"port 5432":                    "port 5432",
		`Go: "a\"b<c>\nd"`:             `Go: "[redacted]"`,
		`JSON: "a\"b\u003cc\u003e\nd"`: `JSON: "[redacted]"`,
		"trimmed: from-a-file.":        "trimmed: [redacted].",
	} {
		if got := secrets.Text(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAValueLearntLaterIsHiddenToo(t *testing.T) {
	secrets := knowing("hunter22")
	secrets.Text("")
	secrets.Add("swordfish")
	if got := secrets.Text("hunter22 swordfish"); got != "[redacted] [redacted]" {
		t.Errorf("got %q", got)
	}
}

func TestValue(t *testing.T) {
	secrets := knowing("hunter22", "5432", "123456")
	input := func() fields { return fields{"hunter22": []any{"x hunter22", int64(123456), int64(5432), "5432"}} }
	value := input()
	for _, pair := range [][2]any{
		{fields{Redacted: []any{"x " + Redacted, Redacted, int64(5432), "5432"}}, secrets.Value(value)},
		{fields{Redacted: []any{"x " + Redacted, Redacted, int64(5432), Redacted}}, secrets.Fetched(value)},
		{input(), value},
	} {
		if diff := cmp.Diff(pair[0], pair[1]); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRender(t *testing.T) {
	const (
		secret = "---\n{apiVersion: v1, kind: Secret, data: {a: aHVudGVyMjI=}, stringData: {b: x}}\n"
		hidden = "---\napiVersion: v1\ndata:\n  a: '[redacted]'\nkind: Secret\nstringData:\n  b: '[redacted]'\n"
		other  = "{apiVersion: example.com/v1, kind: Secret, data: {a: swordfish}}"
	)
	for name, test := range map[string]struct{ text, want string }{
		"as it came":             {"# c\nb:   x\n" + secret, "# c\nb:   x\n" + hidden},
		"a copy":                 {"a: db://u:hunter22@h\n" + secret, "---\na: db://u:[redacted]@h\n" + hidden},
		"a copy with escapes":    {`a: "hun\x74er22"` + "\n" + secret, "---\na: '[redacted]'\n" + hidden},
		"a copy in a comment":    {"a: b # hunter22\n" + secret, "a: b # [redacted]\n" + hidden},
		"in a List":              {"kind: List\nitems:\n- " + secret[4:], hidden},
		"data that is no map":    {"{apiVersion: v1, kind: Secret, data: x}", "---\napiVersion: v1\ndata: '[redacted]'\nkind: Secret\n"},
		"another group's Secret": {other, other},
	} {
		var secrets Secrets
		documents, err := manifest.Parse([]byte(test.text))
		if err != nil {
			t.Fatal(err)
		}
		for _, object := range objectsOf(documents) {
			secrets.Learn(object)
		}
		if got := secrets.Render(documents); got != test.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, test.want)
		}
	}
}

func TestLearnGenerated(t *testing.T) {
	for name, test := range map[string]struct{ rendered, live any }{
		"within a string": {fields{"a": []any{"u:newvalue@h"}}, fields{"a": []any{"u:hunter22@h"}}},
		"another length":  {"u:newvalue", "hunter22"},
		"within base64":   {"dTpuZXd2YWx1ZQ==", "dTpodW50ZXIyMg=="},
	} {
		var secrets Secrets
		secrets.LearnGenerated(test.rendered, test.live, []string{"newvalue"})
		if got := secrets.Text("u:hunter22"); got != "u:"+Redacted {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestMessage(t *testing.T) {
	secrets := knowing("one\n  two", "a  b\nc d e", "postgres://app:hunter22/database", "0123456789abcdefghijklmnopqrstuvwxyz")
	for message, want := range map[string]string{
		"bad: one two":                      "bad: [redacted]",
		"bad: a  b c d e":                   "bad: [redacted]",
		`invalid port ":hunter22" after it`: `invalid port "[redacted]" after it`,
		`no key "0123456789abcdef..."`:      `no key "[redacted]..."`,
		"too long: 3456789abcdefghij":       "too long: [redacted]",
		`spec.database is not "set"`:        `spec.database is not "set"`,
	} {
		if got := secrets.Message(message); got != want {
			t.Errorf("%q: got %q, want %q", message, got, want)
		}
	}
}

func TestAMessageConfirmsNoGuess(t *testing.T) {
	const value, guesses = "postgres://app:Zx81kqPw@db/shop", "/app:X /app:Z\napp:Zw app:Zx"
	secrets, input := knowing(value), map[string]any{"spec": map[string]any{"list": []any{guesses}}, "copy": "dsn=" + value}
	for _, message := range []string{fmt.Sprintf("bad time %q", guesses), "no key '" + oneLine(guesses) + "'"} {
		if got := secrets.Message(message, input); got != message {
			t.Errorf("%q: got %q", message, got)
		}
	}
	if got := secrets.Message(`invalid port "81kqPw"`, input); got != `invalid port "[redacted]"` {
		t.Errorf("a copy of the value has uncovered it: %q", got)
	}
}

func objectsOf(documents []manifest.Document) (objects []map[string]any) {
	for _, document := range documents {
		objects = append(objects, document.Objects...)
	}
	return objects
}

func FuzzRender(f *testing.F) {
	for _, seed := range []string{
		"", "# c\n---\n---\na: 1\n--- # c\nb: 2\n...\n---\n", "a: 1\r\n---\r\nb: 2\r\n", "kind: List\nitems: [{a: 1}, {kind: List}]\n",
		`a: ["\ud83d\ude00", '\ud83d\ude00']`, "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: hunter22}\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, err := manifest.Parse([]byte(text))
		if err != nil {
			return
		}
		var secrets Secrets
		for _, object := range objectsOf(documents) {
			secrets.Learn(object)
		}
		if shown := secrets.Render(documents); shown != text && !strings.Contains(shown, "Secret") {
			t.Errorf("a text without Secrets is shown as %q", shown)
		}
	})
}

type fields = map[string]any
