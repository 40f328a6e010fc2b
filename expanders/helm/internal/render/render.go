// Package render runs a chart's templates in Helm's engine, within the limits of
// a render. Its errors are one line, and name a file and a line of it.
package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm/internal/bundle"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/gotext"
)

// File is a template of a chart.
type File struct {
	*gotext.Source

	// Name starts with the chart's.
	Name string
	// InSubchart says that its .Values are not the top chart's.
	InSubchart bool
}

// Templates is what is known of a chart's templates. It is safe for concurrent use.
type Templates struct {
	Files []File

	calls  map[string]int
	strict bool
}

// Prepare checks the templates of a chart and its subcharts, and replaces their
// text with one that Render can interrupt.
func Prepare(ctx context.Context, root *chart.Chart, strict bool) (*Templates, error) {
	t := &Templates{calls: map[string]int{}, strict: strict}
	// Only Helm's engine knows which functions exist. Each template is given to it as a
	// partial, which it parses but does not run.
	const partial = "/_"
	probe := &chart.Chart{Metadata: &chart.Metadata{}}
	for _, c := range bundle.All(root) {
		for _, file := range c.Templates {
			if strings.EqualFold(c.Metadata.Type, "library") && !strings.HasPrefix(path.Base(file.Name), "_") {
				continue
			}
			name := path.Join(c.ChartFullPath(), file.Name)
			source, err := gotext.Parse(name, string(file.Data))
			if syntaxErr, ok := errors.AsType[*expanders.Error](err); ok {
				position := &cause.ChartPosition{File: name, Line: syntaxErr.Line}
				return nil, &templateError{position: position, err: fmt.Errorf("%s: %s", position, syntaxErr.Message)}
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			file.Data = []byte(source.Guarded)
			maps.Copy(t.calls, source.Calls)
			t.Files = append(t.Files, File{Source: source, Name: name, InSubchart: c != root})
			probe.Templates = append(probe.Templates, &common.File{Name: name + partial, Data: file.Data})
		}
	}
	if _, err := t.Render(ctx, probe, common.Values{}, nil); err != nil {
		position := DetailsOf(err).Chart
		if position != nil {
			position.File = strings.TrimSuffix(position.File, partial)
		}
		return nil, &templateError{position: position, err: errors.New(strings.Replace(err.Error(), partial+":", ":", 1))}
	}
	return t, nil
}

// Sources returns the source of each of Files, in the same order.
func (t *Templates) Sources() []*gotext.Source {
	sources := make([]*gotext.Source, len(t.Files))
	for i, file := range t.Files {
		sources[i] = file.Source
	}
	return sources
}

// Random says that two renders of the same values may differ.
func (t *Templates) Random() bool {
	return slices.ContainsFunc(t.Files, func(file File) bool { return file.Random() })
}

// Render returns each file's output. The chart is a clone of the prepared one, and
// the templates may change values. Without a Lookup, that function finds nothing.
func (t *Templates) Render(ctx context.Context, c *chart.Chart, values common.Values, lookup *Lookup) (map[string]string, error) {
	guard := gotext.NewGuard(ctx)
	funcs := guard.FuncsFor(t.calls)
	if lookup != nil {
		guard.IsForeign = lookup.IsForeign
		funcs["lookup"] = lookup.function(ctx, guard)
	}
	gotext.MixNumbers(funcs)
	decodeAsHelm(funcs)
	if t.strict {
		gotext.RefuseUndefined(funcs)
	}
	files, err := engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(ctx, c, values)
	if err == nil {
		return files, nil
	}
	message := oneLine(err.Error())
	prefix, position := firstPosition(message)
	if limit := guard.Err(); limit != nil {
		return nil, &templateError{position: position, err: fmt.Errorf("%s%w", prefix, limit)}
	}
	return nil, &templateError{position: position, err: errors.New(message), operands: t.operandsAt(err.Error())}
}

// templateError is an error in a chart's template. position is nil if the engine gave none.
type templateError struct {
	position *cause.ChartPosition
	err      error
	// operands is cause.Details.Operands, with the paths as the chart has them. It may be nil.
	operands func() []fieldpath.Path
}

func (e *templateError) Error() string { return e.err.Error() }
func (e *templateError) Unwrap() error { return e.err }

// DetailsOf returns the position of an error from Prepare or Render, and the operands of the failed action,
// whose paths start at the chart's data, as in Values.image. Any other error has no details.
func DetailsOf(err error) cause.Details {
	if inTemplate, ok := errors.AsType[*templateError](err); ok {
		return cause.Details{Chart: inTemplate.position, Operands: inTemplate.operands}
	}
	return cause.Details{}
}

// firstPosition returns the engine's message up to the end of its first position, and that position.
// The engine gives positions only as text.
func firstPosition(message string) (prefix string, _ *cause.ChartPosition) {
	match := positionPrefix.FindStringSubmatch(message)
	if match == nil {
		return "", nil
	}
	line, _ := strconv.Atoi(match[2]) // The pattern admits only digits.
	return match[0], &cause.ChartPosition{File: match[1], Line: line}
}

var (
	positionPrefix = regexp.MustCompile(`^.*?([^\s(:]*):(\d+)(?::\d+)?: `)
	// The engine writes a position in several forms. Columns are dropped, because they count
	// the inserted calls.
	framedPosition = regexp.MustCompile(`^(?:parse|execution) error at \((.*?:\d+)(?::\d+)?\):`)
	tracedPosition = regexp.MustCompile(`(?:template: )?(\S+:\d+):\d+:?\s+executing "[^"]*"`)
	lineBreaks     = regexp.MustCompile(`\s*\n\s*`)
)

func oneLine(message string) string {
	message = framedPosition.ReplaceAllString(message, "$1:")
	message = tracedPosition.ReplaceAllString(message, "$1:")
	return strings.ReplaceAll(gotext.Clean(lineBreaks.ReplaceAllString(strings.TrimSpace(message), " ")), ":: ", ": ")
}
