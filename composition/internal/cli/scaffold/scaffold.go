// Package scaffold writes the files that an author starts from. It overwrites
// nothing, and every language's Composition renders the same objects.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Languages lists the languages that a first Composition can be in.
var Languages = []string{"jinja2", "gotemplate", "cel", "helm"}

//go:embed templates
var templates embed.FS

// Write makes a Composition, a facade and their tests in a directory, and returns
// the files' paths.
func Write(dir, language string) ([]string, error) {
	if !slices.Contains(Languages, language) {
		return nil, fmt.Errorf("there is no language %q: use %s", language, strings.Join(Languages, ", "))
	}
	return writeAll(dir, []file{
		{"composition.yaml", strings.Replace(read("composition.yaml"), "STAGES\n", read(language+".yaml"), 1)},
		{"facade.yaml", read("facade.yaml")},
		{"tests/website_test.yaml", read("cases.yaml")},
		{"tests/hello.golden.yaml", read("hello.golden.yaml")},
	})
}

func read(name string) string {
	text, _ := templates.ReadFile("templates/" + name) // they are built in, and a test reads each
	return string(text)
}

// file has a name that is relative to the directory.
type file struct{ name, text string }

func writeAll(dir string, files []file) ([]string, error) {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = filepath.Join(dir, filepath.FromSlash(file.name))
		if _, err := os.Lstat(paths[i]); err == nil {
			return nil, fmt.Errorf("%s exists already, and nothing was written: choose another directory", paths[i])
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for i, file := range files {
		if err := os.MkdirAll(filepath.Dir(paths[i]), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(paths[i], []byte(file.text), 0o644); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
