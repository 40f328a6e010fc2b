// Package manifest turns rendered text into objects that are ready to apply:
// parsed, checked, given a namespace and put in order. It makes no request.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v2"

	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/yamltext"
)

// Document is one YAML document of a render.
type Document struct {
	// Text is the document as it came, with the separator before it.
	Text string
	// Line is where Text begins in the render, from 1.
	Line int
	// Objects is empty for a document of comments, and the items for a List.
	Objects []map[string]any
	// Source is Text in a form that the YAML libraries read.
	Source string

	// escapes undoes the change from Text to Source within a decoded string.
	escapes *strings.Replacer
}

// ParseError is a syntax error in rendered text. Its message quotes nothing of the text,
// which may hold a Secret.
type ParseError struct {
	Line    int
	Message string
}

func (e *ParseError) Error() string {
	return fmt.Sprintf("line %d of the rendered text: %s", e.Line, e.Message)
}

// Parse reads a stream of YAML objects as kubectl would, with integers as int64.
func Parse(text []byte) ([]Document, error) {
	documents, err := Split(text)
	if err != nil {
		return nil, err
	}
	count, values := 0, limits.Values
	for i := range documents {
		if err := documents[i].decode(&values); err != nil {
			return nil, err
		}
		count += len(documents[i].Objects)
		if count > limits.Objects {
			return nil, ErrTooManyObjects
		}
	}
	return documents, nil
}

// Split returns the documents of a stream, not decoded. Each is small enough to decode.
func Split(text []byte) ([]Document, error) {
	documents := split(string(text))
	for i := range documents {
		if err := documents[i].checkSize(); err != nil {
			return nil, err
		}
		documents[i].prepare()
	}
	return documents, nil
}

// split cuts before each separator. At the start of a line, YAML lets three
// dashes mean nothing else, not even inside a string. Documents without content
// stay with the next, so that a stream of separators costs nothing.
func split(text string) []Document {
	var documents []Document
	start, startLine, offset, number, content := 0, 1, 0, 0, false
	for line := range strings.Lines(text) {
		number++
		rest, dashes := strings.CutPrefix(line, "---")
		if !dashes || rest != "" && !strings.ContainsAny(rest[:1], " \t\r\n") {
			rest = line
		} else if content {
			documents = append(documents, Document{Text: text[start:offset], Line: startLine})
			start, startLine, content = offset, number, false
		}
		rest = strings.TrimSpace(rest)
		if rest != "" && rest[0] != '#' {
			content = true
		}
		offset += len(line)
	}
	if start < len(text) {
		documents = append(documents, Document{Text: text[start:], Line: startLine})
	}
	return documents
}

// decode fills in d.Objects. It subtracts the number of decoded values from budget, and
// fails if that runs out.
func (d *Document) decode(budget *int) error {
	if d.repeatsKind() {
		return &ParseError{Line: d.ContentLine(), Message: "kind is given twice, so all but the last object would be lost: put a line of --- between objects"}
	}
	decoder := yaml.NewDecoder(strings.NewReader(d.Source))
	for {
		var raw any
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return d.syntaxError(err)
		}
		value, err := d.toJSON(raw, 0, budget)
		if PastLimit(err) {
			return err
		} else if err == nil {
			err = d.add(value)
		}
		if err != nil {
			return &ParseError{Line: d.ContentLine(), Message: err.Error()}
		}
	}
}

// repeatsKind says whether the document has the top-level key "kind" twice, which means
// that a separator is missing. Other duplicate keys are allowed, because charts rely on
// the last one winning.
func (d *Document) repeatsKind() bool {
	// Parse only if two lines with the same indentation start with "kind".
	indents, repeated := map[int]bool{}, false
	for line := range strings.Lines(d.Source) {
		rest := strings.TrimLeft(line, ` "'`)
		if strings.HasPrefix(rest, "kind") {
			indent := len(line) - len(strings.TrimLeft(line, " "))
			repeated = repeated || indents[indent]
			indents[indent] = true
		}
	}
	var top yaml.MapSlice
	if !repeated || yaml.Unmarshal([]byte(d.Source), &top) != nil { // decode reports the syntax error
		return false
	}
	return len(slices.DeleteFunc(top, func(item yaml.MapItem) bool { return item.Key != "kind" })) > 1
}

func (d *Document) add(value any) error {
	if value == nil {
		return nil
	}
	object, ok := value.(map[string]any)
	if !ok {
		return errors.New("this document is not an object: it needs apiVersion, kind and metadata")
	}
	kind, _ := object["kind"].(string)
	items, hasItems := object["items"].([]any)
	if kind != "List" && (!hasItems || !strings.HasSuffix(kind, "List")) {
		if len(object) > 0 {
			d.Objects = append(d.Objects, object)
		}
		return nil
	}
	if !hasItems && object["items"] != nil {
		return errors.New("the items of this List are not a list: begin each with a dash")
	}
	for _, item := range items {
		if err := d.add(item); err != nil {
			return err
		}
	}
	return nil
}

// ContentLine returns the line of the render on which the content begins.
func (d *Document) ContentLine() int {
	number := d.Line
	for line := range strings.Lines(d.Text) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "---"))
		if line != "" && line[0] != '#' {
			break
		}
		number++
	}
	return number
}

func (d *Document) syntaxError(err error) error {
	explained := yamltext.Explain(err)
	if explained.Line == 0 {
		return &ParseError{Line: d.ContentLine(), Message: explained.Error()}
	}
	return &ParseError{Line: d.Line + explained.Line - 1, Message: explained.Error()}
}

func (d *Document) toJSON(value any, depth int, budget *int) (any, error) {
	*budget--
	if *budget < 0 {
		return nil, errTooManyValues
	}
	if depth > limits.RecursionDepth {
		return nil, fmt.Errorf("the limit of %d on the depth of nesting is exceeded", limits.RecursionDepth)
	}
	var err error
	switch value := value.(type) {
	case map[any]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			name, ok := key.(string)
			if key == nil {
				return nil, errors.New("a key is empty or null: quote it")
			} else if !ok {
				name = fmt.Sprint(key)
			}
			if d.escapes != nil {
				name = d.escapes.Replace(name)
			}
			_, taken := object[name]
			if taken {
				return nil, errors.New("a key is given both with and without quotes: remove one")
			}
			object[name], err = d.toJSON(item, depth+1, budget)
			if err != nil {
				return nil, err
			}
		}
		return object, nil
	case []any:
		for i := range value {
			value[i], err = d.toJSON(value[i], depth+1, budget)
			if err != nil {
				return nil, err
			}
		}
		return value, nil
	case string:
		if d.escapes != nil {
			value = d.escapes.Replace(value)
		}
		return strings.ToValidUTF8(value, "\uFFFD"), nil
	case int:
		return int64(value), nil
	case uint64:
		return nil, errors.New("an integer does not fit in 64 bits: quote it")
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, errors.New("an object cannot hold .inf or .nan: quote it")
		}
		return value, nil
	case time.Time:
		return value.Format(time.RFC3339Nano), nil
	default:
		return value, nil
	}
}
