// Package specdoc reads the spec that configures a stage, whether it is inline
// YAML or part of a configuration object, and locates errors in it by field path.
//
// Inline YAML means what it would mean in an object applied with kubectl. No API
// server has checked it, so unknown fields are errors, and errors have a line.
package specdoc

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

// Document is the text that a spec came from.
type Document struct {
	// root is nil for a configuration object, which has no lines.
	root *yamlv3.Node
}

// Decode fills spec, a pointer to the spec struct of the given kind. Its error
// is or wraps an *expanders.Error.
func Decode(config expanders.Config, kind string, spec any) (*Document, error) {
	if len(config.Object) > 0 {
		return &Document{}, decodeObject(config.Object, kind, spec)
	}
	root, err := parse(config.Template)
	if errors.Is(err, io.EOF) {
		return nil, &expanders.Error{Message: fmt.Sprintf("the stage has no configuration; write the spec of a %s as its template, or name one in configref", kind)}
	}
	if err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSON([]byte(config.Template))
	if err != nil {
		return nil, syntaxError(err)
	}
	document := &Document{root: root}
	return document, document.decode(data, spec)
}

func decodeObject(data []byte, kind string, spec any) error {
	object := struct {
		Kind string `json:"kind"`
		Spec any    `json:"spec"`
	}{Spec: spec}
	if err := json.Unmarshal(data, &object); err != nil {
		return &expanders.Error{Message: fmt.Sprintf("the configuration is not a valid %s: %v", kind, err)}
	}
	if object.Kind != "" && object.Kind != kind {
		return &expanders.Error{Message: fmt.Sprintf("the configuration is a %s, but this stage needs a %s", object.Kind, kind)}
	}
	return nil
}

// parse returns io.EOF if the text has no document.
func parse(text string) (*yamlv3.Node, error) {
	decoder := yamlv3.NewDecoder(strings.NewReader(text))
	var root *yamlv3.Node
	for {
		var document yamlv3.Node
		var value any
		err := decoder.Decode(&document)
		if err == nil {
			// Only decoding into a value finds repeated keys.
			err = document.Decode(&value)
		}
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, io.EOF
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err)
		case root == nil:
			root = document.Content[0]
		case value != nil:
			return nil, &expanders.Error{Line: document.Line, Message: `the template must be one YAML document; remove the "---"`}
		}
	}
}

var yamlPosition = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?line (\d+): (.*)`)

func syntaxError(err error) error {
	line, message := 0, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := yamlPosition.FindStringSubmatch(err.Error()); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = match[2]
	}
	return &expanders.Error{Line: line, Message: "invalid YAML: " + message}
}

// Errorf returns a *cause.Error that names a field of the spec, at its line.
func (d *Document) Errorf(field fieldpath.Path, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if len(field) > 0 {
		message = field.String() + ": " + message
	}
	return &cause.Error{Public: expanders.Error{Line: d.Line(field), Message: message}, Details: cause.Details{Field: field}}
}

// Line returns the line of a field of the spec, or of the nearest one above it
// that is written out. It returns 0 for a configuration object.
func (d *Document) Line(field fieldpath.Path) int {
	if d.root == nil {
		return 0
	}
	node, line := d.root, d.root.Line
	for _, step := range field {
		start, value := child(node, step)
		if value == nil {
			break
		}
		node = value
		line = start.Line
	}
	return line
}

// child returns the node at which an entry or item starts, and its value.
func child(node *yamlv3.Node, step fieldpath.Step) (start, value *yamlv3.Node) {
	if node.Alias != nil {
		node = node.Alias
	}
	switch {
	case step.InList && node.Kind == yamlv3.SequenceNode && step.Index < len(node.Content):
		return node.Content[step.Index], node.Content[step.Index]
	case !step.InList && node.Kind == yamlv3.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == step.Key {
				return node.Content[i], node.Content[i+1]
			}
		}
	}
	return nil, nil
}
