package jinja2

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/jinja2/internal/eval"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// pythonCase is a template with what Python's Jinja2 made of it.
type pythonCase struct {
	Name     string            `json:"name"`
	Template string            `json:"template"`
	Vars     map[string]any    `json:"vars"`
	Library  map[string]string `json:"library"`
	Output   string            `json:"output"`
	Error    bool              `json:"error"`
}

// load decodes JSON as Kubernetes does, with integers as int64.
func load(t testing.TB, path string, into any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, into); err != nil {
		t.Fatal(err)
	}
}

func pythonCases(t testing.TB) []pythonCase {
	t.Helper()
	var cases []pythonCase
	load(t, "testdata/cases.json", &cases)
	var recorded struct {
		Vars    map[string]any          `json:"vars"`
		Library map[string]string       `json:"library"`
		Groups  map[string][]pythonCase `json:"groups"`
	}
	load(t, "testdata/recorded.json", &recorded)
	for group, members := range recorded.Groups {
		for i, c := range members {
			c.Name = group + "/" + strconv.Itoa(i)
			c.Vars = recorded.Vars
			c.Library = recorded.Library
			cases = append(cases, c)
		}
	}
	return cases
}

// renderWith renders a template with any variables, not only the expander's.
func renderWith(ctx context.Context, source string, vars map[string]any) (string, error) {
	return renderWithLibrary(ctx, source, nil, vars)
}

func renderWithLibrary(ctx context.Context, source string, library map[string]string, vars map[string]any) (string, error) {
	template, err := syntax.Parse(source, library)
	if err != nil {
		return "", err
	}
	code, err := eval.Compile(template)
	if err != nil {
		return "", err
	}
	output, err := code.Render(value.NewRuntime(ctx), func(name string) (any, bool) {
		v, ok := vars[name]
		return value.FromInput(v), ok
	})
	return string(output), err
}

// checkError fails the test unless err is a deliberate error with a position.
func checkError(t *testing.T, source string, err error) {
	t.Helper()
	var located *expanders.Error
	if !errors.As(err, &located) || located.Line == 0 || located.Column == 0 ||
		strings.HasPrefix(located.Message, "internal error") {
		t.Fatalf("%s\ngot the error %v, want one with a position and a cause", source, err)
	}
}

func TestAgreesWithPython(t *testing.T) {
	for _, c := range pythonCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			got, err := renderWithLibrary(t.Context(), c.Template, c.Library, c.Vars)
			switch {
			case c.Error:
				checkError(t, c.Template, err)
			case err != nil:
				t.Errorf("%s\nfailed: %v\nwant %q", c.Template, err, c.Output)
			case got != c.Output:
				t.Errorf("%s\n got %q\nwant %q", c.Template, got, c.Output)
			}
		})
	}
}
