package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/gobuffalo/flect"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/compiler/builtin"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/helmrelease"
)

const (
	// facadeName is rare in charts, so it shows which parts of a name come from the release's.
	facadeName = "hello"
	// mostPatches bounds the renders that look for generated values.
	mostPatches = 30
)

// wrapper is what the templates need to know of a chart.
type wrapper struct {
	Chart      *helmrelease.Chart
	Name, Kind string
	Facade     string
	// Origin is the part of the stage's template that names or holds the chart.
	Origin            string
	Explicit, HasCRDs bool
	Patches           []annotation
	Assertions        []string
}

// annotation is a patch that annotates an object.
type annotation struct{ Kind, Name, Annotation, Value string }

// WriteChart is Write for a Composition that wraps a chart. That is a directory, an archive, or the
// address of one in a repository or a registry. The problems are those that the written files still have.
func WriteChart(ctx context.Context, dir, chart, version string) (paths []string, problems diag.List, _ error) {
	w, err := newWrapper(ctx, chart, version)
	if err != nil {
		return nil, nil, err
	}
	rendering, problems := w.render(ctx)
	for len(w.Patches) < mostPatches && w.keepGenerated(problems) {
		rendering, problems = w.render(ctx)
	}
	w.Assertions = []string{"size(objects) > 0"}
	if !problems.Failed() {
		w.describe(rendering.Objects())
	}
	schema, err := schemaOf(ctx, w.fill("composition.yaml"))
	if err != nil {
		return nil, nil, err
	}
	if relative, ok := pathTo(dir, chart); ok {
		w.setOrigin(v1alpha1.HelmConfigurationSpec{Source: &v1alpha1.HelmSource{Path: relative}})
	}
	paths, err = writeAll(dir, []file{
		{"composition.yaml", w.fill("composition.yaml")}, {"facade.yaml", w.fill("facade.yaml")}, {"tests/" + w.Name + "_test.yaml", w.fill("cases.yaml")}, schema,
	})
	return paths, problems.Errors(), err
}

func newWrapper(ctx context.Context, chart, version string) (*wrapper, error) {
	spec, err := originOf(chart, version)
	if err != nil {
		return nil, err
	}
	origin, _ := yaml.Marshal(spec) // it is plain data
	helm, err := builtin.Expander("helm", registration.Latest)
	if err != nil {
		return nil, err
	}
	program, err := helm.Compile(ctx, expanders.Config{Template: string(origin)})
	if err != nil {
		return nil, err
	}
	w := &wrapper{Chart: helmrelease.ChartOf(program), Facade: facadeName, Explicit: true}
	if spec.Source != nil {
		spec.Source.Version = w.Chart.Version
	}
	w.setOrigin(spec)
	w.Name = strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(w.Chart.Name), "-"), "-")
	// The suffix keeps the kind apart from those that the chart itself may install.
	w.Kind = strings.TrimLeft(flect.Pascalize(w.Name), "0123456789") + "Release"
	return w, nil
}

func (w *wrapper) setOrigin(spec v1alpha1.HelmConfigurationSpec) {
	origin, _ := yaml.Marshal(spec) // it is plain data
	w.Origin = regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(strings.TrimSpace(string(origin)), "      $1")
}

// pathTo returns the source.path by which a Composition in dir can name a chart. There is none
// for a chart that is published, or is where the commands may not read it. Such a chart on disk
// is copied into the Composition.
func pathTo(dir, chart string) (string, bool) {
	if !files.Includable(dir, chart) {
		return "", false
	}
	from, fromErr := filepath.Abs(dir)
	to, toErr := filepath.Abs(chart)
	relative, err := filepath.Rel(from, to)
	// A Composition inside its chart would be read as one of the chart's files.
	isAbove := strings.Trim(filepath.ToSlash(relative), "./") == ""
	return filepath.ToSlash(relative), errors.Join(fromErr, toErr, err) == nil && !isAbove
}

func originOf(chart, version string) (spec v1alpha1.HelmConfigurationSpec, _ error) {
	switch {
	case strings.HasPrefix(chart, "oci://"):
		name, tag, _ := strings.Cut(path.Base(chart), ":")
		spec.Source = &v1alpha1.HelmSource{URL: strings.TrimSuffix(chart, path.Base(chart)) + name, Version: cmp.Or(version, tag, "*")}
	case strings.Contains(chart, "://") && strings.HasSuffix(chart, ".tgz"):
		spec.Source = &v1alpha1.HelmSource{URL: chart, Version: version}
	case strings.Contains(chart, "://"):
		repo, name := path.Split(strings.TrimSuffix(chart, "/"))
		if strings.HasSuffix(repo, "://") {
			return spec, fmt.Errorf("%s names no chart: add its name, as in %s/postgresql", chart, strings.TrimSuffix(chart, "/"))
		}
		spec.Source = &v1alpha1.HelmSource{Repo: strings.TrimSuffix(repo, "/"), Chart: name, Version: version}
	case version != "":
		return spec, errors.New("a chart on disk has only one version: leave --version out")
	default:
		return files.InlineChart(chart)
	}
	return spec, nil
}

func (w *wrapper) fill(name string) string {
	var text strings.Builder
	_ = template.Must(template.New(name).Parse(read("chart/"+name))).Execute(&text, w) // a test fills each
	return text.String()
}

// render renders the facade as the files would be now.
func (w *wrapper) render(ctx context.Context) (*offline.Rendering, diag.List) {
	documents, err := files.Parse("composition.yaml", []byte(w.fill("composition.yaml")+"---\n"+w.fill("facade.yaml")))
	if err != nil {
		return nil, diag.List{*diag.Terminal(diag.InvalidManifest, "", err)}
	}
	project, problems := offline.Load(documents)
	problems = append(problems, project.Compile(ctx)...)
	if problems.Failed() {
		return nil, problems
	}
	return project.Render(ctx, documents[1], offline.Options{})
}

// keepGenerated adds a patch for an object that differs between renders, and says whether there was one.
func (w *wrapper) keepGenerated(problems diag.List) bool {
	for _, problem := range problems {
		differs, ok := errors.AsType[*render.UnrepeatableError](problem.Cause)
		if !ok {
			continue
		}
		patch := annotation{Kind: differs.Ref.Kind, Name: strings.ReplaceAll(differs.Ref.Name, facadeName, "*"), Annotation: v1alpha1.AnnotationApply, Value: string(manifest.Fill)}
		if !differs.AllGenerated {
			var fields []string
			for _, field := range differs.Fields {
				fields = append(fields, field.String())
			}
			patch.Annotation, patch.Value = v1alpha1.AnnotationIgnoreFields, strings.Join(fields, ", ")
		}
		// Charts name objects RELEASE-CHART, or only RELEASE if that contains the chart's name. The pattern must match both.
		patch.Name = strings.Replace(patch.Name, "*-"+w.Chart.Name, "*", 1)
		w.Patches = append(w.Patches, patch)
		return true
	}
	return false
}

// describe learns from the rendered objects what the Composition needs, and what its test can assert.
func (w *wrapper) describe(objects []map[string]any) {
	w.Explicit = false
	var assertions []string
	for _, content := range objects {
		object := kube.NewObject(content)
		w.Explicit = w.Explicit || object.GetNamespace() != "default"
		w.HasCRDs = w.HasCRDs || object.Annotation(v1alpha1.AnnotationApply) == string(manifest.Shared)
		if manifest.RankOf(object.Ref()).RunsPods() && object.Annotation(manifest.HookAnnotation) == "" {
			assertions = append(assertions, fmt.Sprintf("objects.exists(o, o.kind == %q && o.metadata.name == %q)", object.GetKind(), object.GetName()))
		}
	}
	if len(assertions) > 0 {
		w.Assertions = slices.Compact(assertions)
	}
}
