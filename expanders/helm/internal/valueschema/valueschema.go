// Package valueschema checks values against the values.schema.json of a chart and
// its subcharts.
//
// Helm's own check follows references to files and web servers. Here such a
// reference allows any value, and nothing is ever loaded.
package valueschema

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/segue-project/segue/expanders/helm/internal/bundle"
	"github.com/segue-project/segue/internal/fieldpath"
)

const maxProblems = 5

var location = &url.URL{Scheme: "file", Path: "/values.schema.json"}

// Schemas holds compiled schemas by their text, which aliases and copies of a chart share.
type Schemas map[string]*jsonschema.Schema

// Compile compiles the schemas of a chart and its subcharts.
func Compile(root *chart.Chart) (Schemas, error) {
	schemas := Schemas{}
	for _, c := range bundle.All(root) {
		if len(c.Schema) == 0 {
			continue
		}
		schema, err := compile(c.Schema)
		if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
			err = summarize(invalid.Err, nil)
		}
		if err != nil {
			return nil, fmt.Errorf("%s/values.schema.json is not a valid schema: %w", c.ChartFullPath(), err)
		}
		schemas[string(c.Schema)] = schema
	}
	return schemas, nil
}

func compile(text []byte) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	dropOutsideReferences(document)
	compiler := jsonschema.NewCompiler()
	// The default loader reads files. This one has no URL schemes, so it loads nothing.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location.String(), document); err != nil {
		return nil, err
	}
	return compiler.Compile(location.String())
}

func dropOutsideReferences(document any) {
	inside := map[string]bool{}
	visit(document, location, func(_ map[string]any, base *url.URL) { inside[base.String()] = true })
	visit(document, location, func(schema map[string]any, base *url.URL) {
		if reference, ok := schema["$ref"].(string); ok && !inside[resolve(base, reference).String()] {
			delete(schema, "$ref")
		}
		// The library has the standard dialects built in.
		if dialect, ok := schema["$schema"].(string); ok && resolve(base, dialect).Host != "json-schema.org" {
			delete(schema, "$schema")
		}
	})
}

// visit calls do for each object, with the address that its references start from.
func visit(value any, base *url.URL, do func(map[string]any, *url.URL)) {
	switch value := value.(type) {
	case map[string]any:
		if id, ok := value["$id"].(string); ok {
			base = resolve(base, id)
		}
		do(value, base)
		for _, item := range value {
			visit(item, base, do)
		}
	case []any:
		for _, item := range value {
			visit(item, base, do)
		}
	}
}

// resolve returns the document that a reference points into.
func resolve(base *url.URL, reference string) *url.URL {
	address, _, _ := strings.Cut(reference, "#")
	if resolved, err := base.Parse(address); err == nil && address != "" {
		return resolved
	}
	return base
}

// Validate checks the merged values of a chart whose disabled subcharts are gone.
func (s Schemas) Validate(root *chart.Chart, values map[string]any) error {
	return s.validate(root, values, nil)
}

func (s Schemas) validate(c *chart.Chart, values map[string]any, at fieldpath.Path) error {
	if schema := s[string(c.Schema)]; schema != nil {
		if err := schema.Validate(values); err != nil {
			return fmt.Errorf("the values do not fit %s/values.schema.json: %w", c.ChartFullPath(), summarize(err, at))
		}
	}
	for _, sub := range c.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			if err := s.validate(sub, own, at.Key(sub.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// summarize puts the validation errors on one line, sorted, because the library lists them in
// map order.
func summarize(err error, at fieldpath.Path) error {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	lines := problems(invalid, at, message.NewPrinter(language.English))
	slices.Sort(lines)
	lines = slices.Compact(lines)
	if len(lines) > maxProblems {
		lines = append(lines[:maxProblems], fmt.Sprintf("and %d more", len(lines)-maxProblems))
	}
	return errors.New(strings.Join(lines, "; "))
}

func problems(err *jsonschema.ValidationError, at fieldpath.Path, printer *message.Printer) []string {
	var lines []string
	for _, cause := range err.Causes {
		lines = append(lines, problems(cause, at, printer)...)
	}
	if len(lines) > 0 {
		return lines
	}
	if extra, ok := err.ErrorKind.(*kind.AdditionalProperties); ok {
		slices.Sort(extra.Properties)
	}
	for _, key := range err.InstanceLocation {
		at = at.Key(key)
	}
	line := err.ErrorKind.LocalizedString(printer)
	if len(at) > 0 {
		line = at.String() + ": " + line
	}
	return []string{line}
}
