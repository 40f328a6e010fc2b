package offline

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/builtin"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

// pathIn reads the field path that a text starts with, as the API server's libraries write
// one: "spec.ports[0].name". It matches the text against a value, since a key may itself hold
// dots and brackets, and ends where the value does.
func pathIn(value any, text string) (path fieldpath.Path) {
	for {
		var step fieldpath.Step
		var spelling string
		try := func(s fieldpath.Step, spellings ...string) {
			for _, candidate := range spellings {
				rest, found := strings.CutPrefix(text, candidate)
				if found && len(candidate) > len(spelling) && (rest == "" || strings.ContainsAny(rest[:1], ".[: ")) {
					step = s
					spelling = candidate
				}
			}
		}
		switch value := value.(type) {
		case map[string]any:
			for key := range value {
				try(fieldpath.Step{Key: key}, key, "."+key, "["+key+"]", "["+strconv.Quote(key)+"]")
			}
		case []any:
			for i := range value {
				try(fieldpath.Step{Index: i, InList: true}, fmt.Sprintf("[%d]", i))
			}
		}
		if spelling == "" {
			return path
		}
		path = append(path, step)
		text = text[len(spelling):]
		if step.InList {
			value = value.([]any)[step.Index]
		} else {
			value = value.(map[string]any)[step.Key]
		}
	}
}

// specSource returns where the Composition's spec is written.
func (c *Composition) specSource() files.Source { return c.Document.Source.Field("spec") }

// Locate returns what the compiler's checks of names have found, with positions in the files.
func (c *Composition) Locate(found diag.List) (problems diag.List) {
	for _, problem := range found {
		problem.Position = c.specSource().At(problem.Path).Place()
		if inTemplate, ok := errors.AsType[*cause.Error](problem.Cause); ok {
			located := c.stageSource(compiler.StageAt(c.Spec.Content, problem.Path)).expanderError(inTemplate, inTemplate.Details)
			problem.Position = located.Position
			problem.Message = located.Message
		}
		problems = append(problems, problem)
	}
	return problems
}

// stageSource is where a stage and its configuration are written.
type stageSource struct {
	name string
	// expander is the stage's type.
	expander string
	stage    files.Source
	// config is the template, or else the spec of the configuration object.
	config files.Source
	// spec is the content of that spec. It is nil for a template.
	spec any
	// chart holds the files of a source.path, by their names in the chart.
	chart map[string]files.Source
	// library returns where a template of the Composition's library is written.
	library func(name string) files.Source
}

func (c *Composition) librarySource(name string) files.Source {
	if source, isFile := c.Document.Included.Library[name]; isFile {
		return source
	}
	return c.specSource().Field("library", name)
}

func (c *Composition) sourceOfStage(name string) stageSource {
	return c.stageSource(slices.IndexFunc(revision.AllStages(c.Spec.Content), func(stage v1alpha1.Stage) bool { return stage.Name == name }))
}

func (c *Composition) stageSource(index int) stageSource {
	declared := revision.AllStages(c.Spec.Content)[index]
	s := stageSource{name: declared.Name, expander: cmp.Or(declared.Type, "jinja2"), stage: c.specSource().At(compiler.StagePath(c.Spec.Content, index))}
	s.library = c.librarySource
	s.chart = c.Document.Included.Charts[declared.Name]
	s.config = cmp.Or(c.Document.Included.Templates[declared.Name], s.stage.Field("template"))
	if declared.Jinja2 != nil && declared.Jinja2.Template != "" {
		s.config = s.stage.Field("jinja2", "template")
	}
	ref := declared.ConfigRef
	if ref == nil {
		return s
	}
	s.config = s.stage.Field("configref")
	for _, document := range c.project.documents {
		object := document.Object
		inNamespace := object.GetNamespace() == "" || object.GetNamespace() == cmp.Or(ref.Namespace, v1alpha1.SystemNamespace)
		if strings.EqualFold(object.GetKind(), s.expander+"Configuration") && object.GetName() == ref.Name && inNamespace {
			s.config = document.Source.Field("spec", "template")
			s.spec = object.Object["spec"]
			s.chart = document.Included.Charts[""]
		}
	}
	return s
}

// warning returns a warning about the stage as a whole.
func (s stageSource) warning(code diag.Code, format string, args ...any) diag.Diagnostic {
	problem := warningAt(code, s.stage, format, args...)
	problem.Stage = s.name
	return problem
}

// expanderError returns an error of the stage's expander, at the most exact position that
// its details give. If the error's own line is found in the file, the message leaves it out.
func (s stageSource) expanderError(err error, details cause.Details) diag.Diagnostic {
	problem := diag.Diagnostic{Code: diag.ExpanderFailed, Stage: s.name, Position: s.stage.Place(), Message: err.Error(), Cause: err}
	located, ok := errors.AsType[*expanders.Error](err)
	if !ok {
		return problem
	}
	if position, ok := s.findLine(located, details.Chart); ok {
		problem.Position = position
		problem.Message = located.Message
		return problem
	}
	if located.File != "" {
		problem.Position = s.library(located.File).Place()
		return problem
	}
	field := details.Field
	if _, err := builtin.Expander(s.expander, registration.Latest); err != nil {
		// A gRPC expander gives no details, but its message may start with a field's path.
		field = pathIn(s.spec, strings.TrimPrefix(located.Message, "spec."))
	}
	problem.Position = s.config.At(field).Place()
	return problem
}

// findLine returns the position in the user's file of an error's line, which is one of the
// configuration, of the library or, if chart is set, of a chart's template that the configuration holds.
func (s stageSource) findLine(located *expanders.Error, chart *cause.ChartPosition) (diag.Position, bool) {
	if located.File != "" {
		return s.library(located.File).InText(located.Line, located.Column)
	}
	if located.Line > 0 {
		return s.config.InText(located.Line, located.Column)
	}
	if chart == nil {
		return diag.Position{}, false
	}
	_, inChart, _ := strings.Cut(chart.File, "/")
	if source, isFile := s.chart[inChart]; isFile {
		return source.InText(chart.Line, 0)
	}
	for _, list := range []string{"templates", "files"} {
		entries := s.config.Inner().Field(list)
		// Past the last item, Item returns the list itself.
		for i := 0; entries.Item(i) != entries; i++ {
			name := entries.Item(i).Field("name").Text()
			if name != "" && strings.HasSuffix("/"+chart.File, "/"+name) {
				return entries.Item(i).Field("template").InText(chart.Line, 0)
			}
		}
	}
	return diag.Position{}, false
}

// findField guesses where a stage's template writes a field of an object of some kind: it
// follows the field's keys down the lines, from one that names the kind. Failing that, it
// returns the position of the stage.
func (s stageSource) findField(kind string, path fieldpath.Path) diag.Position {
	lines := strings.Split(s.config.Text(), "\n")
	patterns := []string{`\bkind"?: *["']?` + regexp.QuoteMeta(kind) + `\b`}
	for _, step := range path {
		if !step.InList && step.Key != "kind" {
			patterns = append(patterns, `\b`+regexp.QuoteMeta(step.Key)+`["']?:`)
		}
	}
	line, offset := 0, 0
	for _, pattern := range patterns {
		find := regexp.MustCompile(pattern)
		for {
			if line == len(lines) {
				return s.stage.Place()
			}
			match := find.FindStringIndex(lines[line][offset:])
			if match != nil {
				offset += match[0]
				break
			}
			line++
			offset = 0
		}
	}
	if position, ok := s.config.InText(line+1, len([]rune(lines[line][:offset]))+1); ok {
		return position
	}
	return s.stage.Place()
}
