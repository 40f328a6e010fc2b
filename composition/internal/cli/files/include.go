package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/internal/limits"
)

// Included says where the parts of an object are that other files hold.
type Included struct {
	// Templates holds each templateFile, by the name of its stage.
	Templates map[string]Source
	// Library holds the libraryFiles, by their names in the library.
	Library map[string]Source
	// Charts holds the files of each source.path, by the name of its stage, or "" in a
	// HelmConfiguration, and then by their names in the chart.
	Charts map[string]map[string]Source
}

// includer reads the files that objects name. It reads none outside the working directory and
// the directories that the user has named. Otherwise a Composition from a pull request could
// put any file of a pipeline's machine into a cluster or a log.
type includer struct {
	// roots and read hold real paths.
	roots []string
	read  map[string]bool
}

func newIncluder(named ...string) *includer {
	in := &includer{read: map[string]bool{}}
	for _, name := range append([]string{"."}, named...) {
		if info, err := os.Stat(name); err != nil || !info.IsDir() {
			name = filepath.Dir(name)
		}
		if root, err := realPath(name); err == nil {
			in.roots = append(in.roots, root)
		}
	}
	return in
}

// realPath returns an absolute path without symbolic links.
func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// Includable says whether an object in a directory may name a file.
func Includable(dir, name string) bool {
	return newIncluder(filepath.Join(dir, "-")).admit(name) == nil
}

func (in *includer) hasRead(name string) bool {
	resolved, _ := realPath(name) // no file has been read under ""
	return in.read[resolved]
}

// admit returns an error unless a file exists and may be read.
func (in *includer) admit(name string) error {
	resolved, err := realPath(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist; a path is relative to the file that names it", name)
	} else if err != nil {
		return unreadable(name, err)
	}
	for _, root := range in.roots {
		if below, err := filepath.Rel(root, resolved); err == nil && filepath.IsLocal(below) {
			in.read[resolved] = true
			return nil
		}
	}
	return fmt.Errorf("%s leads outside the working directory and the directory given to -f: move it inside, or run the command in a directory that holds both", name)
}

func (in *includer) includeAll(documents []Document) error {
	var errs []error
	for i := range documents {
		errs = append(errs, in.include(&documents[i]))
	}
	return errors.Join(errs...)
}

// include replaces the names of files in a Composition or a HelmConfiguration by their content.
// It leaves a field of the wrong type for the schema's check to report.
func (in *includer) include(document *Document) error {
	spec, _ := document.Object.Object["spec"].(map[string]any)
	gvk := document.Object.GroupVersionKind()
	if gvk.Group != v1alpha1.GroupVersion.Group || spec == nil {
		return nil
	}
	document.written = document.Object.DeepCopy().Object
	document.Included = Included{Templates: map[string]Source{}, Library: map[string]Source{}, Charts: map[string]map[string]Source{}}
	n := &inclusion{includer: in, Included: document.Included, dir: filepath.Dir(document.File), self: document.File}
	source := document.Source.Field("spec")
	switch gvk.Kind {
	case "HelmConfiguration":
		n.includeConfiguredChart(spec, source)
	case "Composition":
		n.includeLibrary(spec, source)
		for _, list := range []string{"expanders", "onDelete"} {
			stages, _ := spec[list].([]any)
			for i, stage := range stages {
				fields, _ := stage.(map[string]any)
				n.includeStage(fields, source.Field(list).Item(i))
			}
		}
	}
	n.checkSize(document)
	return errors.Join(n.errs...)
}

// inclusion is the work on one object.
type inclusion struct {
	*includer
	Included

	// self is the object's file, and dir its directory.
	self, dir string
	errs      []error
	// largest is the largest file so far, and where it is named.
	largest struct {
		name  string
		size  int
		field Source
	}
}

func (n *inclusion) fail(field Source, format string, args ...any) {
	place := field.Place()
	n.errs = append(n.errs, fmt.Errorf("%s:%d: %s", place.File, place.Line, fmt.Sprintf(format, args...)))
}

func (n *inclusion) count(field Source, name string, size int) {
	if size > n.largest.size {
		n.largest.name, n.largest.size, n.largest.field = name, size, field
	}
}

func (n *inclusion) checkSize(document *Document) {
	if n.largest.size == 0 {
		return
	}
	encoded, _ := json.Marshal(document.Object.Object) // decoded JSON always encodes
	if len(encoded) > limits.InventoryBytes {
		n.fail(n.largest.field, "with its files, the %s takes %d KiB as JSON, and the API server stores at most %d KiB; the largest is %s, with %d KiB: "+
			"split the Composition, or if that file is a chart's, publish the chart and name it in source.url",
			document.Object.GetKind(), len(encoded)>>10, limits.InventoryBytes>>10, n.largest.name, n.largest.size>>10)
	}
}

// From returns a path that a file in a directory names, as seen from the working directory.
func From(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, filepath.FromSlash(name))
}

// readText reads the file that a field names.
func (n *inclusion) readText(field Source, name string) (Source, error) {
	if sameFile(name, n.self) {
		return Source{}, fmt.Errorf("%s is the Composition's own file: name only templates", name)
	}
	if err := n.admit(name); err != nil {
		return Source{}, err
	}
	if info, err := os.Stat(name); err == nil && info.Size() > limits.InventoryBytes {
		return Source{}, fmt.Errorf("%s takes %d KiB, and the API server stores at most %d KiB of one object: leave it out, or split the Composition", name, info.Size()>>10, limits.InventoryBytes>>10)
	}
	text, err := ReadText(name)
	n.count(field, name, len(text))
	return wholeFile(name, text), err
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, _ := os.Stat(b) // SameFile is false for nil
	return err == nil && os.SameFile(first, second)
}

func (n *inclusion) includeStage(stage map[string]any, source Source) {
	name, _ := stage["name"].(string)
	template := source.Field("template")
	if _, isSet := stage["templateFile"]; isSet {
		field := source.Field("templateFile")
		var err error
		template, err = n.readTemplate(stage, field)
		if err != nil {
			n.fail(field, "templateFile: %v", err)
			return
		}
		n.Templates[name] = template
		stage["template"] = template.Text()
		delete(stage, "templateFile")
	}
	if text, isText := stage["template"].(string); isText && stage["type"] == "helm" {
		stage["template"] = n.includeStageChart(name, text, template)
	}
}

func (n *inclusion) readTemplate(stage map[string]any, field Source) (Source, error) {
	name, _ := stage["templateFile"].(string)
	if name == "" {
		return Source{}, errors.New("expected the path of one file")
	}
	for _, other := range []string{"template", "jinja2", "configref"} {
		if stage[other] != nil {
			return Source{}, fmt.Errorf("the stage also has %s: remove one of the two", other)
		}
	}
	name = From(n.dir, name)
	template, err := n.readText(field, name)
	if err == nil && strings.TrimSpace(template.Text()) == "" {
		// An empty file is what a failed save or download leaves.
		err = fmt.Errorf("%s is empty, which would prune all of the stage: write its template, or remove the stage", name)
	}
	return template, err
}

func (n *inclusion) includeLibrary(spec map[string]any, source Source) {
	field := source.Field("libraryFiles")
	patterns, isList := spec["libraryFiles"].([]any)
	if !isList && spec["libraryFiles"] != nil {
		n.fail(field, "libraryFiles: expected a list of paths, such as [lib/*.j2]")
	}
	library, isMap := spec["library"].(map[string]any)
	if !isMap {
		library = map[string]any{}
	}
	for i, pattern := range patterns {
		if err := n.addToLibrary(library, fmt.Sprint(pattern), field.Item(i)); err != nil {
			n.fail(field.Item(i), "libraryFiles: %v", err)
		}
	}
	delete(spec, "libraryFiles")
	if spec["library"] == nil && len(library) > 0 {
		spec["library"] = library
	}
}

func (n *inclusion) addToLibrary(library map[string]any, pattern string, field Source) error {
	names, err := glob(n.dir, pattern)
	if err != nil {
		return err
	}
	for _, name := range names {
		base := filepath.Base(name)
		first, isFile := n.Library[base]
		switch {
		case isFile && sameFile(first.file.name, name):
			continue
		case isFile:
			return fmt.Errorf("%s and %s would both be %s in the library: rename one", first.file.name, name, base)
		case library[base] != nil:
			return fmt.Errorf("library has %s already: remove it there, or rename %s", base, name)
		}
		n.Library[base], err = n.readText(field, name)
		if err != nil {
			delete(n.Library, base)
			return err
		}
		library[base] = n.Library[base].Text()
	}
	return nil
}

// glob returns the files that a pattern matches. Like a shell, it leaves out hidden files. It
// also leaves out the copies that editors keep.
func glob(dir, pattern string) ([]string, error) {
	pattern = path.Clean(pattern)
	wildcard := strings.IndexAny(pattern, "*?[")
	if wildcard < 0 {
		return []string{From(dir, pattern)}, nil
	}
	// Only the user's part of the path is a pattern. The directory's name may hold any character.
	fixed, _ := path.Split(pattern[:wildcard])
	root := From(dir, fixed)
	matches, err := fs.Glob(os.DirFS(root), pattern[len(fixed):])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	for i, match := range matches {
		matches[i] = From(root, match)
	}
	matches = slices.DeleteFunc(matches, func(name string) bool {
		info, err := os.Stat(name)
		base := filepath.Base(name)
		return err == nil && info.IsDir() || strings.HasPrefix(base, ".") || strings.HasPrefix(base, "#") || strings.HasSuffix(base, "~")
	})
	if len(matches) == 0 {
		return nil, fmt.Errorf("no file matches %s; a path is relative to the file that names it, and * stands for one level only", From(dir, pattern))
	}
	return matches, nil
}
