// Package scaffold writes the files that an author starts from. It overwrites
// nothing, and every language's Composition renders the same objects.
package scaffold

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/jsonschema"
	"github.com/segue-project/segue/composition/internal/cli/offline"
)

// Languages lists the languages that a first Composition can be in.
var Languages = []string{"jinja2", "gotemplate", "cel", "helm"}

//go:embed templates
var templates embed.FS

// Write makes a Composition, a facade and their tests in a directory, and returns
// the files' paths.
func Write(ctx context.Context, dir, language string) ([]string, error) {
	if !slices.Contains(Languages, language) {
		return nil, fmt.Errorf("there is no language %q: use %s", language, strings.Join(Languages, ", "))
	}
	composition := strings.Replace(read("composition.yaml"), "STAGES\n", read(language+"/stages.yaml"), 1)
	all := []file{{"composition.yaml", composition}}
	own, _ := fs.Sub(templates, "templates/"+language) // the path is valid
	err := fs.WalkDir(own, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "stages.yaml" {
			all = append(all, file{name, read(language + "/" + name)})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// The stages have no bearing on the schema, and their files are not written yet.
	schema, err := schemaOf(ctx, strings.Replace(read("composition.yaml"), "STAGES\n", "  expanders: [{name: server}]\n", 1))
	if err != nil {
		return nil, err
	}
	return writeAll(dir, append(all,
		file{"facade.yaml", read("facade.yaml")},
		file{"tests/website_test.yaml", read("cases.yaml")},
		file{"tests/hello.golden.yaml", read("hello.golden.yaml")},
		schema,
	))
}

// schemaOf returns the file that the first lines of the Composition and the facade name for editors.
func schemaOf(ctx context.Context, composition string) (file, error) {
	documents, err := files.Parse("composition.yaml", []byte(composition))
	if err != nil {
		return file{}, err
	}
	project, problems := offline.Load(documents)
	crds, more := project.CRDs(ctx)
	problems = append(problems, more...)
	if problems.Failed() {
		return file{}, errors.New(offline.Format(problems...))
	}
	return file{"schema.json", jsonschema.For(crds)}, nil
}

func read(name string) string {
	text, _ := templates.ReadFile("templates/" + name) // they are built in, and a test reads each
	return string(text)
}

// file has a name that is relative to the directory.
type file struct{ name, text string }

func writeAll(dir string, all []file) ([]string, error) {
	paths := make([]string, len(all))
	for i, file := range all {
		paths[i] = filepath.Join(dir, filepath.FromSlash(file.name))
		if _, err := os.Lstat(paths[i]); err == nil {
			return nil, fmt.Errorf("%s exists already, and nothing was written: choose another directory", paths[i])
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for i, file := range all {
		if err := os.MkdirAll(filepath.Dir(paths[i]), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(paths[i], []byte(file.text), 0o644); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
