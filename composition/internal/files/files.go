// Package files reads the Kubernetes objects in a user's YAML or JSON files.
//
// Values mean what they mean to kubectl, and integers are int64. Every object
// and every error knows its file and line. Nothing in a file is dropped
// silently: a repeated key or text after an object is an error.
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

// Document is one object, and where it starts.
type Document struct {
	Object *unstructured.Unstructured
	File   string
	Line   int
}

// Position returns "file:line", for the start of a message.
func (d Document) Position() string { return fmt.Sprintf("%s:%d", d.File, d.Line) }

// Read returns the objects of each path, in order. A path is a file, "-" for
// stdin, or a directory, which stands for the visible YAML and JSON files
// directly in it. The error covers every file that has a fault. Some files may
// be empty, but not all: that is what a failed export leaves.
func Read(stdin io.Reader, paths ...string) ([]Document, error) {
	var documents []Document
	var errs []error
	for _, path := range paths {
		names, err := expand(path)
		errs = append(errs, err)
		for _, name := range names {
			read, err := readFile(stdin, name)
			documents, errs = append(documents, read...), append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if len(documents) == 0 && len(paths) > 0 {
		return nil, fmt.Errorf("found no object in %s: there are only comments or empty documents", strings.Join(paths, ", "))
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

func readFile(stdin io.Reader, name string) ([]Document, error) {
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
	return Parse(name, content)
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// Parse returns the objects in the content of the file with the given name.
func Parse(name string, content []byte) ([]Document, error) {
	documents, f := parse(content)
	if f != nil {
		return nil, fmt.Errorf("%s:%d: %s", name, f.line, f.message)
	}
	for i := range documents {
		documents[i].File = name
	}
	return documents, nil
}

// fault is what is wrong at a line of the file being parsed.
type fault struct {
	line    int
	message string
}

func parse(content []byte) ([]Document, *fault) {
	text, f := decodeText(content)
	if f != nil {
		return nil, f
	}
	values, f := parseValues(text)
	if f != nil {
		return nil, f
	}
	var documents []Document
	for _, v := range values {
		objects, f := v.objects()
		if f != nil {
			return nil, f
		}
		documents = append(documents, objects...)
	}
	return documents, nil
}
