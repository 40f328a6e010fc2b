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
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm/internal/bundle"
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
	// Only the engine knows its functions. It parses partials, and does not run them.
	const partial = "/_"
	probe := &chart.Chart{Metadata: &chart.Metadata{}}
	for _, c := range bundle.All(root) {
		for _, file := range c.Templates {
			if strings.EqualFold(c.Metadata.Type, "library") && !strings.HasPrefix(path.Base(file.Name), "_") {
				continue
			}
			name := path.Join(c.ChartFullPath(), file.Name)
			source, err := gotext.Parse(name, string(file.Data))
			if fault, ok := errors.AsType[*expanders.Error](err); ok {
				return nil, fmt.Errorf("%s:%d: %s", name, fault.Line, fault.Message)
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			file.Data = []byte(source.Guarded)
			maps.Copy(t.calls, source.Calls)
			t.Files = append(t.Files, File{Source: source, Name: name, InSubchart: c != root})
			probe.Templates = append(probe.Templates, &common.File{Name: name + partial, Data: file.Data})
		}
	}
	if _, err := t.Render(ctx, probe, common.Values{}); err != nil {
		return nil, errors.New(strings.Replace(err.Error(), partial+":", ":", 1))
	}
	return t, nil
}

// Random says that two renders of the same values may differ.
func (t *Templates) Random() bool {
	return slices.ContainsFunc(t.Files, func(file File) bool { return file.Random() })
}

// Render returns each file's output. The chart is a clone of the prepared one, and
// the templates may change values.
func (t *Templates) Render(ctx context.Context, c *chart.Chart, values common.Values) (map[string]string, error) {
	guard := gotext.NewGuard(ctx)
	funcs := guard.FuncsFor(t.calls)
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
	if limit := guard.Err(); limit != nil {
		return nil, fmt.Errorf("%s%w", firstPlace.FindString(message), limit)
	}
	return nil, errors.New(message)
}

var (
	firstPlace = regexp.MustCompile(`^.*?:\d+: `)
	// The engine has several ways to write a place. Its columns count the inserted calls.
	framedPlace = regexp.MustCompile(`^(?:parse|execution) error at \((.*?:\d+)(?::\d+)?\):`)
	tracedPlace = regexp.MustCompile(`(?:template: )?(\S+:\d+):\d+:?\s+executing "[^"]*"`)
	lineBreaks  = regexp.MustCompile(`\s*\n\s*`)
)

func oneLine(message string) string {
	message = framedPlace.ReplaceAllString(message, "$1:")
	message = tracedPlace.ReplaceAllString(message, "$1:")
	return strings.ReplaceAll(gotext.Clean(lineBreaks.ReplaceAllString(strings.TrimSpace(message), " ")), ":: ", ": ")
}
