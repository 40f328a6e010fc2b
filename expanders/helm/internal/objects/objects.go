// Package objects splits a chart's output into objects as Helm does, and edits
// their metadata.
//
// A document that needs no edit keeps its text. Errors quote nothing of the text,
// which may hold a Secret.
package objects

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v2"

	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/yamltext"
)

// Document is one YAML document of a chart's output.
type Document struct {
	file, text string
	content    Object
	edited     bool
}

// Object is a decoded Kubernetes object.
type Object map[any]any

// separator is as lax as Helm's: charts count on "---apiVersion: v1" being split.
var separator = regexp.MustCompile(`(?m)^---[ \t]*`)

// Stream returns one file's output as a YAML stream of the documents that Split sees.
func Stream(text string) string {
	return crowdedSeparator.ReplaceAllString(strings.TrimLeftFunc(text, unicode.IsSpace), "---\n$1")
}

var crowdedSeparator = regexp.MustCompile(separator.String() + `(\S)`)

// Split returns the documents of one file's output, without the empty ones.
func Split(file, text string) ([]*Document, error) {
	var documents []*Document
	values := 0
	trimmed := strings.TrimLeftFunc(text, unicode.IsSpace)
	line := 1 + strings.Count(text[:len(text)-len(trimmed)], "\n")
	for _, part := range separator.Split(trimmed, -1) {
		body := strings.TrimLeftFunc(part, unicode.IsSpace)
		first := line + strings.Count(part[:len(part)-len(body)], "\n")
		line += strings.Count(part, "\n")
		if body == "" {
			continue
		}
		document := &Document{file: file, text: body + "\n"}
		if err := yamltext.CheckSize(document.text); err != nil {
			return nil, fmt.Errorf("%s: line %d of its output: %w", file, first, err)
		}
		value, err := decode(document.text)
		if err != nil {
			syntaxErr := yamltext.Explain(err)
			return nil, fmt.Errorf("%s: line %d of its output is %w", file, first+max(syntaxErr.Line-1, 0), syntaxErr)
		}
		values += countValues(value)
		if values > limits.Values {
			return nil, fmt.Errorf("%s: %w", file, limits.ErrValues)
		}
		if value == nil {
			continue
		}
		document.content, _ = value.(map[any]any)
		if document.content == nil {
			return nil, fmt.Errorf("%s: line %d of its output is not an object: it needs apiVersion, kind and metadata", file, first)
		}
		documents = append(documents, document)
		if len(documents) > limits.Objects {
			return nil, fmt.Errorf("%s renders more than the limit of %d objects a facade", file, limits.Objects)
		}
	}
	return documents, nil
}

func decode(text string) (value any, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// An edit would lose whatever follows the first document.
	if err := decoder.Decode(new(any)); err == nil {
		return nil, errors.New("a document starts in the middle of a line")
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return value, nil
}

// countValues counts the scalars, lists and maps of a decoded value.
func countValues(value any) int {
	count := 1
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			count += countValues(item)
		}
	case map[any]any:
		for _, item := range value {
			count += countValues(item)
		}
	}
	return count
}

// Objects returns the document's object, or the items of a List.
func (d *Document) Objects() []Object { return d.content.flatten() }

func (o Object) flatten() []Object {
	items, isList := o["items"].([]any)
	if !isList || !strings.HasSuffix(o.Kind(), "List") {
		return []Object{o}
	}
	var all []Object
	for _, item := range items {
		inner, _ := item.(map[any]any)
		all = append(all, Object(inner).flatten()...)
	}
	return all
}

// Text returns the document with a separator and the name of its file before it.
func (d *Document) Text() (string, error) {
	text := d.text
	if d.edited {
		encoded, err := yaml.Marshal(d.content)
		if err != nil {
			return "", fmt.Errorf("%s: writing an object: %w", d.file, err)
		}
		text = string(encoded)
	}
	name := strconv.Quote(d.file)
	return "---\n# Source: " + name[1:len(name)-1] + "\n" + text, nil
}

// Kind returns the object's kind, or "".
func (o Object) Kind() string {
	kind, _ := o["kind"].(string)
	return kind
}

// Name returns the object's name, or "".
func (o Object) Name() string {
	name, _ := o.metadata()["name"].(string)
	return name
}

// Namespace returns the object's namespace, or "".
func (o Object) Namespace() string {
	namespace, _ := o.metadata()["namespace"].(string)
	return namespace
}

func (o Object) metadata() map[any]any {
	metadata, _ := o["metadata"].(map[any]any)
	return metadata
}
