package manifest

import (
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v2"

	"github.com/segue-project/segue/internal/limits"
)

// wholeStream decodes a text with no splitting, so the library says where documents end.
func wholeStream(text string) ([]map[string]any, error) {
	var document Document
	budget := limits.Values
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var raw any
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return document.Objects, nil
		} else if err != nil {
			return nil, err
		}
		value, err := document.toJSON(raw, 0, &budget)
		if err == nil {
			err = document.add(value)
		}
		if err != nil {
			return nil, err
		}
	}
}

// reachesAcross finds what the library may carry over a separator, and kubectl does
// not: a directive, an alias or a byte order mark.
var reachesAcross = regexp.MustCompile("[%*\uFEFF]")

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"", "---", "a: 1\n---\nb: 2\n", "# c\n---\n---\na: 1\n--- # c\nb: 2\n...\n---\n", "--- {a: 1}\n---\t{b: 2}",
		"a: 1\r\n---\r\nb: 2\r\n", "a: 1\r---\rb: 2\r", "a: 1\u0085---\u0085b: 2", "a: 1\n---\u2028b: 2", "\uFEFFa: 1\n---\nb: 2\n",
		"a: |+\n  x\n  ---\n\n---\nb: >\n  y\n", "a: \"x\n---\ny\"\n", "a: [1,\n---\n2]\n", "a: 1\n----: 2\n---x: 3\n",
		"%YAML 1.1\n---\na: 1\n", "a: &x {b: 1}\nc: {<<: *x}\n---\nd: *x\n", "kind: List\nitems: [{a: 1}, {kind: List}]\n",
		`a: ["\ud83d\ude00", '\ud83d\ude00']`, "a: !!binary /w==\n1: 2001-01-01\ny: 1e3\n",
		"apiVersion: v1\nkind: Secret\nmetadata: {name: a, annotations: {compositions.google.com/ignore-fields: stringData.a}}\nstringData: {a: hunter22}\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var joined strings.Builder
		for _, document := range split(text) {
			if want := 1 + strings.Count(joined.String(), "\n"); document.Line != want {
				t.Errorf("the document %q is at line %d, want %d", document.Text, document.Line, want)
			}
			joined.WriteString(document.Text)
		}
		if joined.String() != text {
			t.Fatalf("the documents join to %q", joined.String())
		}

		documents, err := Parse([]byte(text))
		want, libraryErr := wholeStream(text)
		if err != nil {
			explained, located := errors.AsType[*ParseError](err)
			if !located && !PastLimit(err) {
				t.Errorf("the error %q has no line", err)
			}
			if located && strings.HasPrefix(explained.Message, "not valid YAML") && libraryErr == nil && utf8.ValidString(text) && !reachesAcross.MatchString(text) {
				t.Errorf("the library reads what is refused with %q", err)
			}
			return
		}
		got := objectsOf(documents)
		if libraryErr == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, and the library reads %v", got, want)
		}
		for _, decoded := range got {
			if _, err := json.Marshal(decoded); err != nil {
				t.Errorf("%v is not JSON: %v", decoded, err)
			}
			if object, err := NewObject(decoded); err == nil && (object.Name == "" || object.Ref.Kind == "") {
				t.Errorf("%v is accepted without a kind or a name", decoded)
			}
		}
	})
}
