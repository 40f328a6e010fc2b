package gotext

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"github.com/segue-project/segue/internal/facadeschema"
	"github.com/segue-project/segue/internal/fieldpath"
)

// FilePattern matches the names that text/template's errors give to the files of a library.
// Their own names could hold anything, and so be taken for a part of the message.
const FilePattern = `<file \d+>`

// mostListed is how many of the library's names a message lists.
const mostListed = 8

// defineAction finds the names that a file may define, without parsing it.
var defineAction = regexp.MustCompile(`\{\{-?\s*(?:define|block)\s*("(?:[^"\\\n]|\\.)*"|` + "`[^`]*`)")

// Linked is a template together with what it can reach of a library. It is safe for concurrent use.
type Linked struct {
	// Trees holds the guarded templates to execute, by name.
	Trees map[string]*parse.Tree
	// Calls has a key for each function that they name, as Guard.FuncsFor needs.
	Calls map[string]int

	main        *Source
	definitions map[string][]definition
	// sources holds the files that are parsed, by their names in text/template's errors.
	sources map[string]*Source
	// refused holds the errors of the library's templates that only a render can ask for.
	refused map[string]error
	// names lists, sorted, what the library offers.
	names []string
}

// file is a file of the library, parsed at its first use.
type file struct {
	name, text string
	source     *Source
	guarded    map[string]*parse.Tree
	err        error
}

type linker struct {
	*Linked
	check func(*Source) error
	files map[string]*file
	// definers lists the files whose text seems to define a name.
	definers map[string][]*file
	// followed holds the names that have been looked up.
	followed map[string]bool
	// open says that a reached template computes a name or calls tpl, so it may ask for anything.
	open bool
}

// Link finds the templates that main uses and does not define, among the files of a library and
// their definitions. It parses only the files that have such a name or define one, and passes each to
// check. If a name is computed, every usable template is linked, and the others are left to
// Linked.Refusal. An error is an *expanders.Error.
func Link(main *Source, library map[string]string, check func(*Source) error) (*Linked, error) {
	trees, err := main.Trees()
	if err != nil {
		return nil, err
	}
	linked := &Linked{
		Trees: trees, Calls: maps.Clone(main.Calls), main: main, definitions: definitionsOf(main),
		sources: map[string]*Source{main.name: main}, refused: map[string]error{},
	}
	if len(library) == 0 {
		return linked, nil
	}
	l := &linker{Linked: linked, check: check, files: map[string]*file{}, definers: map[string][]*file{}, followed: map[string]bool{}}
	l.index(library)
	if err := l.follow(main.name); err != nil {
		return nil, err
	}
	if l.open {
		l.addAll()
	}
	return linked, nil
}

// isJinja reports whether a file's name says that it is not a Go template.
func isJinja(name string) bool {
	return slices.Contains([]string{".j2", ".jinja", ".jinja2"}, path.Ext(name))
}

func (l *linker) index(library map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(library)) {
		f := &file{name: name, text: library[name]}
		l.files[name] = f
		if isJinja(name) {
			continue
		}
		l.names = append(l.names, name)
		for _, match := range defineAction.FindAllStringSubmatch(f.text, -1) {
			defined, err := strconv.Unquote(match[1])
			if err == nil && !slices.Contains(l.definers[defined], f) {
				l.definers[defined] = append(l.definers[defined], f)
				l.names = append(l.names, defined)
			}
		}
	}
	slices.Sort(l.names)
	l.names = slices.Compact(l.names)
}

// follow links all that a template, which is linked already, names directly or not.
func (l *linker) follow(name string) error {
	l.followed[name] = true
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		for _, d := range l.definitions[queue[0]] {
			found := referencesOf(d.tree)
			l.open = l.open || found.open
			for _, use := range found.templates {
				if l.followed[use.name] {
					continue
				}
				l.followed[use.name] = true
				if err := l.add(use.name); err != nil {
					return err
				}
				if l.definitions[use.name] == nil {
					return d.source.ErrorAt(use.offset, fmt.Sprintf("template %q not defined%s", use.name, l.Hint(use.name)))
				}
				queue = append(queue, use.name)
			}
		}
	}
	return nil
}

func (l *linker) addAll() {
	for _, name := range l.names {
		if err := l.add(name); err != nil {
			l.refused[name] = err
		}
	}
}

// add links the library's template of a name, if there is one and main has none.
func (l *linker) add(name string) error {
	if l.definitions[name] != nil {
		return nil
	}
	f, tree, err := l.find(name)
	if err != nil || f == nil {
		return err
	}
	d := definition{f.source, f.source.trees[tree]}
	l.definitions[name] = []definition{d}
	l.Trees[name] = f.guarded[tree]
	maps.Copy(l.Calls, referencesOf(d.tree).calls)
	return nil
}

// find returns the file that has a template, and the name of its tree there. The file is nil if
// there is none.
func (l *linker) find(name string) (*file, string, error) {
	var definer *file
	for _, f := range l.definers[name] {
		if err := l.parse(f); err != nil {
			return nil, "", err
		}
		if f.source.trees[name] == nil {
			continue
		}
		if definer != nil {
			return nil, "", f.errorAtDefinition(name, fmt.Sprintf("template %q is also defined in %s: rename one", name, definer.name))
		}
		definer = f
	}
	whole := l.files[name]
	if whole == nil {
		return definer, name, nil
	}
	if err := l.parse(whole); err != nil {
		return nil, "", err
	}
	switch {
	case definer == nil:
		return whole, whole.source.name, nil
	case parse.IsEmptyTree(whole.source.trees[whole.source.name].Root):
		// A file may be named after the template that it defines.
		return definer, name, nil
	default:
		return nil, "", definer.errorAtDefinition(name, fmt.Sprintf("template %q is also a file of the library: rename one", name))
	}
}

func (f *file) errorAtDefinition(name, message string) error {
	body := int(f.source.trees[name].Root.Pos)
	return f.source.ErrorAt(max(strings.LastIndex(f.text[:body], "{{"), 0), message)
}

func (l *linker) parse(f *file) error {
	if f.source != nil || f.err != nil {
		return f.err
	}
	f.source, f.err = parseFile(fmt.Sprintf("<file %d>", len(l.sources)), f.name, f.text)
	if f.err != nil {
		return f.err
	}
	l.sources[f.source.name] = f.source
	f.err = l.check(f.source)
	if f.err == nil {
		f.guarded, f.err = f.source.Trees()
	}
	return f.err
}

// Source returns the file that text/template's errors call by a name, or nil.
func (l *Linked) Source(name string) *Source { return l.sources[name] }

// Refusal returns why a template that the library has is not linked, or nil. The caller must
// not change it.
func (l *Linked) Refusal(name string) error { return l.refused[name] }

// Hint ends the message about a template that is not defined. It is empty without a library.
func (l *Linked) Hint(name string) string {
	if len(l.names) == 0 {
		return ""
	}
	// Measuring the distance from a long name, which a render may have computed, takes long.
	const longest = 256
	if meant, found := facadeschema.Nearest(name[:min(len(name), longest)], l.names); found && meant != name {
		return fmt.Sprintf(" (did you mean %q?)", meant)
	}
	var quoted []string
	for _, other := range l.names[:min(len(l.names), mostListed)] {
		quoted = append(quoted, strconv.Quote(other))
	}
	if len(l.names) > mostListed {
		quoted = append(quoted, "...")
	}
	return "; the library has " + strings.Join(quoted, ", ")
}

// Mutates says that a render may change the maps in its data.
func (l *Linked) Mutates() bool { return callsAny(l.Calls, mutatingNames) }

// Analyze is like the function Analyze, but follows the library's templates only where they are called.
func (l *Linked) Analyze() Usage {
	return usageOf(walk(l.definitions, []*Source{l.main}, nil), callsAny(l.Calls, randomNames))
}

// Operands is like the function Operands, for an action in any of the linked files.
func (l *Linked) Operands(source *Source, offset int) []fieldpath.Path {
	t := &trace{source: source, offset: offset}
	walk(l.definitions, []*Source{l.main}, t)
	return t.paths()
}
