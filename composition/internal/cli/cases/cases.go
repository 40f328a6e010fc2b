// Package cases runs the tests that an author keeps beside a Composition.
//
// A case renders one facade without a cluster, and compares the result with a
// golden file, assertions or an expected error.
//
// Its invariants:
//   - Cases share nothing, so each gives the same result alone as among others.
//   - Only an update writes, and only to golden files.
package cases

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/internal/facadeschema"
)

const goldenSuffix = ".golden.yaml"

// Find returns the case files of each path: a file itself, or those anywhere below
// a directory.
func Find(paths ...string) ([]string, error) {
	var names []string
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		} else if !info.IsDir() {
			names = append(names, path)
			continue
		}
		before := len(names)
		err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", path, err)
			case name != "." && strings.HasPrefix(entry.Name(), "."):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir() && (strings.HasSuffix(name, "_test.yaml") || strings.HasSuffix(name, "_test.yml")):
				names = append(names, filepath.Join(path, name))
			}
			return nil
		})
		if err != nil {
			return nil, err
		} else if len(names) == before {
			return nil, fmt.Errorf("%s has no cases: they are in files named *_test.yaml, and segue init writes an example", path)
		}
	}
	return names, nil
}

// testCase is one case, as its file has it.
type testCase struct {
	name   string
	source files.Source
	// inputs and observed hold paths, and objects that are written in place.
	inputs, observed []files.Value
	facade           files.Value
	// golden is a path, and wantError a part of a message. Either may be empty.
	golden, wantError string
	assertions        []files.Value
	// deleting says that the case is about the onDelete stages.
	deleting bool
}

// parser reads one case file, and keeps all that is wrong with it.
type parser struct {
	dir      string
	problems diag.List
}

func (p *parser) fail(source files.Source, format string, args ...any) {
	p.problems = append(p.problems, diag.Diagnostic{Code: diag.InvalidTestCase, Position: source.Place(), Message: fmt.Sprintf(format, args...)})
}

// parse returns the cases of a file, or all that is wrong with it.
func parse(name string) ([]testCase, error) {
	documents, err := files.ReadValues(name)
	if err != nil {
		return nil, err
	} else if len(documents) == 0 {
		return nil, fmt.Errorf("%s is empty: give it files and cases", name)
	}
	p := &parser{dir: filepath.Dir(name)}
	var all []testCase
	for _, document := range documents {
		fields := p.fields(document, "files", "cases")
		entries := each(fields["cases"])
		if len(entries) == 0 && len(p.problems) == 0 {
			p.fail(document.Source.Field("cases"), "there are no cases: list one or more under cases")
		}
		for _, entry := range entries {
			c := p.testCase(entry, each(fields["files"]))
			if c.name != "" && slices.ContainsFunc(all, func(other testCase) bool { return other.name == c.name }) {
				p.fail(c.source, "another case is also named %q: give each its own name", c.name)
			}
			all = append(all, c)
		}
	}
	if len(p.problems) > 0 {
		return nil, errors.New(offline.Format(p.problems.Sorted()...))
	}
	return all, nil
}

func (p *parser) testCase(entry files.Value, shared []files.Value) testCase {
	known := len(p.problems)
	fields := p.fields(entry, "name", "files", "facade", "observed", "deleting", "golden", "assert", "error")
	c := testCase{
		name: p.text(fields["name"]), source: entry.Source, facade: fields["facade"], wantError: p.text(fields["error"]),
		inputs: slices.Concat(shared, each(fields["files"])), observed: each(fields["observed"]), assertions: each(fields["assert"]),
	}
	deleting, isBool := fields["deleting"].Data.(bool)
	if !isBool && fields["deleting"].Data != nil {
		p.fail(fields["deleting"].Source, "expected true or false, without quotes")
	}
	c.deleting = deleting
	for _, assertion := range c.assertions {
		if assertion.Data == nil {
			p.fail(assertion.Source, "the assertion is empty")
		}
		p.text(assertion)
	}
	golden := p.text(fields["golden"])
	if golden != "" {
		// The suffix is required so that --update can overwrite no other file.
		c.golden = files.From(p.dir, golden)
		if !strings.HasSuffix(golden, goldenSuffix) {
			p.fail(fields["golden"].Source, "the name of a golden file ends in %s", goldenSuffix)
		}
	}
	switch {
	case len(p.problems) > known: // the rest may follow from that
	case c.name == "":
		p.fail(entry.Source, "the case has no name: give it one")
	case c.facade.Data == nil:
		p.fail(entry.Source, "the case has no facade: write one in place, or the name of its file")
	case len(c.inputs) == 0:
		p.fail(entry.Source, "the case has no Composition: name its file under files")
	case c.wantError != "" && (c.golden != "" || len(c.assertions) > 0):
		p.fail(fields["error"].Source, "a case that expects an error has no output: remove error, or golden and assert")
	}
	return c
}

// fields returns a map's values. Every key must be known and have a value.
func (p *parser) fields(value files.Value, known ...string) map[string]files.Value {
	data, ok := value.Data.(map[string]any)
	if !ok {
		p.fail(value.Source, "expected a map with the fields %s", strings.Join(known, ", "))
	}
	fields := map[string]files.Value{}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		source := value.Source.Field(key)
		meant, near := facadeschema.Nearest(key, known)
		switch {
		case meant == key && (data[key] == nil || data[key] == ""):
			p.fail(source, "%s is empty: give it a value, or remove it", key)
		case meant == key:
			fields[key] = files.Value{Data: data[key], Source: source}
		case near:
			p.fail(source, "unknown field %s (did you mean %s?)", key, meant)
		default:
			p.fail(source, "unknown field %s; the fields here are %s", key, strings.Join(known, ", "))
		}
	}
	return fields
}

func (p *parser) text(value files.Value) string {
	text, ok := value.Data.(string)
	if !ok && value.Data != nil {
		p.fail(value.Source, "expected a string: put it in quotes")
	}
	return text
}

// each returns the items of a list. Any other value is a list of itself.
func each(value files.Value) []files.Value {
	items, isList := value.Data.([]any)
	if !isList && value.Data != nil {
		return []files.Value{value}
	}
	values := make([]files.Value, len(items))
	for i, item := range items {
		values[i] = files.Value{Data: item, Source: value.Source.Item(i)}
	}
	return values
}

// read returns the objects that the values are, or name.
func read(values ...files.Value) ([]files.Document, error) {
	var all []files.Document
	for _, value := range values {
		var documents []files.Document
		var err error
		if path, ok := value.Data.(string); ok {
			place := value.Source.Place()
			documents, err = files.Read(strings.NewReader(""), files.From(filepath.Dir(place.File), path))
			if errors.Is(err, fs.ErrNotExist) {
				err = fmt.Errorf("%s: %w; a path is relative to the case's file", place, err)
			}
		} else {
			documents, err = value.Objects()
		}
		if err != nil {
			return nil, err
		}
		all = append(all, documents...)
	}
	return all, nil
}
