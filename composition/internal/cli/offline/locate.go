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
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
)

// pathIn returns the part of a value that a text starts with, as in
// "spec.ports[0].name: required". It goes by the value, since a key may itself
// hold dots and brackets, and ends where the value does.
func pathIn(value any, text string) (path fieldpath.Path) {
	for {
		step, spelling := fieldpath.Step{}, ""
		try := func(s fieldpath.Step, spellings ...string) {
			for _, candidate := range spellings {
				rest, found := strings.CutPrefix(text, candidate)
				if found && len(candidate) > len(spelling) && (rest == "" || strings.ContainsAny(rest[:1], ".[: ")) {
					step, spelling = s, candidate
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
		if path, text = append(path, step), text[len(spelling):]; step.InList {
			value = value.([]any)[step.Index]
		} else {
			value = value.(map[string]any)[step.Key]
		}
	}
}

// named returns the part of a value that a message starts with.
func named(source files.Source, value any, message string) files.Source {
	return source.At(pathIn(value, message))
}

// stageSource is where a stage and its configuration are written.
type stageSource struct {
	name  string
	stage files.Source
	// config is the template, or else the spec of the configuration object.
	config files.Source
	// spec is nil for a template.
	spec any
}

func (c *Composition) stageSource(index int) stageSource {
	declared := c.Spec.Expanders[index]
	s := stageSource{name: declared.Name, stage: c.Document.Source.Field("spec", "expanders").Item(index)}
	s.config = s.stage.Field("template")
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
		if strings.EqualFold(object.GetKind(), cmp.Or(declared.Type, "jinja2")+"Configuration") && object.GetName() == ref.Name &&
			(object.GetNamespace() == "" || object.GetNamespace() == cmp.Or(ref.Namespace, v1alpha1.SystemNamespace)) {
			s.config, s.spec = document.Source.Field("spec", "template"), object.Object["spec"]
		}
	}
	return s
}

func (c *Composition) stageIndex(name string) int {
	return slices.IndexFunc(c.Spec.Expanders, func(stage v1alpha1.Stage) bool { return stage.Name == name })
}

var (
	// These are how a chart's and a cel stage's messages name their part of a configuration.
	chartPosition = regexp.MustCompile(`([\w./-]+\.\w+):(\d+)(?::(\d+))?`)
	celResource   = regexp.MustCompile(`^resource "([^"]*)"(?:, item [^:]*)?: `)
)

// problem places a stage's error as exactly as it can. A position that is found in
// the file leaves the message.
func (s stageSource) problem(err error) diag.Diagnostic {
	message, source := err.Error(), s.stage
	fault, ok := errors.AsType[*expanders.Error](err)
	switch {
	case ok:
		if place, found := s.inConfig(fault); found {
			return diag.Diagnostic{Position: place, Message: fmt.Sprintf("stage %q: %s", s.name, fault.Message)}
		}
		source = s.part(fault.Message)
	case strings.HasPrefix(message, "when: "):
		source = s.stage.Field("when")
	case strings.Contains(message, "expander of type"):
		source = s.stage.Field("type")
	case strings.Contains(message, "has no version"):
		source = s.stage.Field("version")
	case strings.Contains(message, "configref"):
		source = s.stage.Field("configref")
	}
	return faultAt(source, "stage %q: %s", s.name, message)
}

func (s stageSource) inConfig(fault *expanders.Error) (diag.Position, bool) {
	if fault.Line > 0 {
		return s.config.InText(fault.Line, fault.Column)
	}
	match := chartPosition.FindStringSubmatch(fault.Message)
	if match == nil {
		return diag.Position{}, false
	}
	line, _ := strconv.Atoi(match[2])
	column, _ := strconv.Atoi(match[3]) // it may be absent
	for _, list := range []string{"templates", "files"} {
		entries := s.config.Inner().Field(list)
		for i := 0; entries.Item(i) != entries; i++ {
			if name := entries.Item(i).Field("name").Text(); name != "" && strings.HasSuffix("/"+match[1], "/"+name) {
				return entries.Item(i).Field("template").InText(line, column)
			}
		}
	}
	return diag.Position{}, false
}

// part returns the part of a configuration object that a message is about.
func (s stageSource) part(message string) files.Source {
	spec, _ := s.spec.(map[string]any)
	if match := celResource.FindStringSubmatch(message); match != nil {
		resources, _ := spec["resources"].([]any)
		for i, item := range resources {
			if resource, _ := item.(map[string]any); resource["name"] == match[1] {
				return named(s.config.Field("resources").Item(i), resource, message[len(match[0]):])
			}
		}
	}
	return named(s.config, spec, strings.TrimPrefix(message, "spec."))
}

// writing guesses where a stage writes a field of an object of some kind: it follows
// the field's keys down the lines, from one that names the kind. Failing that, it
// returns the place of the stage.
func (s stageSource) writing(kind string, path fieldpath.Path) diag.Position {
	lines := strings.Split(s.config.Text(), "\n")
	patterns := []string{`\bkind"?: *["']?` + regexp.QuoteMeta(kind) + `\b`}
	for _, step := range path {
		if !step.InList && step.Key != "kind" {
			patterns = append(patterns, `\b`+regexp.QuoteMeta(step.Key)+`["']?:`)
		}
	}
	line, offset := 0, 0
	for _, pattern := range patterns {
		for find := regexp.MustCompile(pattern); ; line, offset = line+1, 0 {
			if line == len(lines) {
				return s.stage.Place()
			}
			if match := find.FindStringIndex(lines[line][offset:]); match != nil {
				offset += match[0]
				break
			}
		}
	}
	if place, found := s.config.InText(line+1, len([]rune(lines[line][:offset]))+1); found {
		return place
	}
	return s.stage.Place()
}
