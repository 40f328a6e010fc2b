// Package files reads the Kubernetes objects in a user's YAML or JSON files.
//
// Values mean what they mean to kubectl, and integers are int64. Every object
// and every error knows its file and line. Nothing in a file is dropped
// silently that could be an object: a repeated key or text after an object is an
// error.
package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const stdinName = "<stdin>"

var extensions = []string{".yaml", ".yml", ".json"}

// ErrNoObject says that files were read, and none has an object.
var ErrNoObject = errors.New("found no object")

// Document is one object, and where it starts.
type Document struct {
	Object *unstructured.Unstructured
	File   string
	Line   int
	// Source finds the object's fields in the file.
	Source Source
	// Included holds the other files that the object names. Object has their content in place
	// of their names.
	Included Included

	// written is the object before any file was read into it. It is nil if it can name none.
	written map[string]any
}

// AsWritten returns the object as its own file has it.
func (d Document) AsWritten() map[string]any {
	if d.written != nil {
		return d.written
	}
	return d.Object.Object
}

// Position returns "file:line", for the start of a message.
func (d Document) Position() string { return fmt.Sprintf("%s:%d", d.File, d.Line) }

// Read returns the objects of each path, in order. A path is a file, "-" for stdin, or a
// directory. Of a directory it reads the YAML and JSON files directly in it, except hidden
// files and those of other tools. The error covers every file that is not valid. Some
// files may be empty, but not all, since that is what a failed export leaves.
//
// The templates, libraries and charts that an object names are read into it. Such a file is
// not also read as objects, as it would be in a directory. A file that is named twice is read once.
func Read(stdin io.Reader, paths ...string) ([]Document, error) {
	type result struct {
		name      string
		documents []Document
		err       error
	}
	var results []result
	in := newIncluder(paths...)
	seen := map[string]bool{}
	for _, path := range paths {
		names, err := expand(path)
		if err != nil {
			results = append(results, result{err: err})
		}
		for _, name := range names {
			resolved, err := realPath(name)
			if err == nil && seen[resolved] {
				continue
			}
			seen[resolved] = true
			read, err := readFile(stdin, name, name != path)
			results = append(results, result{name, read, errors.Join(err, in.includeAll(read))})
		}
	}
	var documents []Document
	var errs []error
	for _, r := range results {
		if !in.hasRead(r.name) {
			documents = append(documents, r.documents...)
			errs = append(errs, r.err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if len(documents) == 0 && len(paths) > 0 {
		return nil, fmt.Errorf("%w in %s: there are only comments or empty documents", ErrNoObject, strings.Join(paths, ", "))
	}
	return documents, nil
}

// expand returns the files that a path stands for.
func expand(path string) ([]string, error) {
	if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
		return filesIn(path)
	}
	return []string{path}, nil
}

func filesIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, unreadable(dir, err)
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() && !strings.HasPrefix(name, ".") && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) {
			names = append(names, filepath.Join(dir, name))
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s: the directory has no .yaml, .yml or .json file; subdirectories are read only if you name them", dir)
	}
	return names, nil
}

func readFile(stdin io.Reader, name string, fromDirectory bool) ([]Document, error) {
	var content []byte
	var err error
	if name == "-" {
		name = stdinName
		content, err = io.ReadAll(stdin)
	} else {
		content, err = os.ReadFile(name)
	}
	if err != nil {
		return nil, unreadable(name, err)
	}
	return parse(name, content, fromDirectory)
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// Parse returns the objects in the content of the file with the given name. It reads no file
// that they name.
func Parse(name string, content []byte) ([]Document, error) {
	return parse(name, content, false)
}

// parse returns the objects in a file. If the file was found in a directory, and not named
// by the user, it skips content that is plainly not a Kubernetes object.
func parse(name string, content []byte, fromDirectory bool) ([]Document, error) {
	text, f := decodeText(content)
	var values []value
	if f == nil {
		values, f = parseValues(text)
	}
	if f != nil && fromDirectory && !mayHoldObjects(content) {
		return nil, nil
	} else if f != nil {
		return nil, f.in(name)
	}
	var documents []Document
	source := &file{name, strings.Split(text, "\n")}
	for _, v := range values {
		if fromDirectory && foreign(v.data) {
			continue
		}
		objects, f := v.objects(source)
		if f != nil {
			return nil, f.in(name)
		}
		documents = append(documents, objects...)
	}
	return documents, nil
}

// Value is one document of a file, which need not be a Kubernetes object.
type Value struct {
	Data   any
	Source Source
}

// ReadText returns a file as UTF-8 with "\n" between lines, however it was saved.
func ReadText(name string) (string, error) {
	content, err := os.ReadFile(name)
	if err != nil {
		return "", unreadable(name, err)
	}
	text, f := decodeText(content)
	if f != nil {
		return "", f.in(name)
	}
	return text, nil
}

// ReadValues returns the documents of one file.
func ReadValues(name string) ([]Value, error) {
	text, err := ReadText(name)
	if err != nil {
		return nil, err
	}
	parsed, f := parseValues(text)
	if f != nil {
		return nil, f.in(name)
	}
	source := &file{name, strings.Split(text, "\n")}
	values := make([]Value, len(parsed))
	for i, v := range parsed {
		values[i] = Value{v.data, v.source(source)}
	}
	return values, nil
}

// Objects returns the object that a value is, or those that it lists.
func (v Value) Objects() ([]Document, error) {
	parsed := value{data: v.Data, line: v.Source.start, node: resolved(v.Source.node)}
	if parsed.node != nil {
		parsed.line = parsed.node.Line + v.Source.lineShift
	}
	documents, f := parsed.objects(v.Source.file)
	if f != nil {
		return nil, f.in(v.Source.file.name)
	}
	return documents, newIncluder(v.Source.file.name).includeAll(documents)
}

// lineError is an error at a line of the file being parsed.
type lineError struct {
	line    int
	message string
}

func (f *lineError) in(name string) error { return fmt.Errorf("%s:%d: %s", name, f.line, f.message) }
