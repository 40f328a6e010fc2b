package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/testutil/charttest"
)

var (
	// A manifest is complete if it has these three at the start of a line.
	identity     = []*regexp.Regexp{regexp.MustCompile(`(?m)^apiVersion:`), regexp.MustCompile(`(?m)^kind:`), regexp.MustCompile(`(?m)^metadata:`)}
	hereDocument = regexp.MustCompile(`(?s)<<'?EOF'?[^\n]*\n(.*?\n)EOF\n`)
	chartSource  = regexp.MustCompile(`oci://registry\.example\.com/(\S+/([\w-]+)),?\s+version: ([\w.]+)`)
	chartPath    = regexp.MustCompile(`source: \{path: \S+\}`)
)

func TestManifests(t *testing.T) {
	forEachPage(t, func(t *testing.T, p page) {
		for _, fault := range p.manifestErrors(t) {
			t.Error(fault)
		}
	})
}

// manifestErrors judges a page's manifests together, as segue validate judges files. One that
// the page shows again takes the place of the earlier one.
func (p page) manifestErrors(t *testing.T) (manifestErrors []string) {
	t.Helper()
	var shown []files.Document
	for _, block := range p.manifests() {
		documents, err := files.Parse(p.path, []byte(strings.Repeat("\n", block.line)+withLocalCharts(t, block.text)))
		if err != nil {
			manifestErrors = append(manifestErrors, err.Error())
		}
		for _, document := range documents {
			if i := slices.IndexFunc(shown, func(d files.Document) bool { return kube.RefOf(d.Object) == kube.RefOf(document.Object) }); i >= 0 {
				manifestErrors = append(manifestErrors, validate(t, shown)...)
				shown = slices.Delete(shown, i, i+1)
			}
			shown = append(shown, document)
		}
	}
	return append(manifestErrors, validate(t, shown)...)
}

// manifests returns the blocks of YAML and the here-documents that hold complete objects.
func (p page) manifests() (found []codeBlock) {
	for _, block := range p.blocks {
		if block.language == "yaml" {
			found = append(found, block)
		}
		for _, at := range hereDocument.FindAllStringSubmatchIndex(block.text, -1) {
			found = append(found, codeBlock{text: block.text[at[2]:at[3]], line: block.line + strings.Count(block.text[:at[2]], "\n")})
		}
	}
	return slices.DeleteFunc(found, func(block codeBlock) bool {
		isTemplate := strings.Contains(block.text, "{{") && !strings.Contains(block.text, v1alpha1.GroupVersion.Group)
		return isTemplate || slices.ContainsFunc(identity, func(key *regexp.Regexp) bool { return !key.MatchString(block.text) })
	})
}

// withLocalCharts points each chart of the example registry, and each on disk, at an empty one on loopback.
func withLocalCharts(t *testing.T, text string) string {
	t.Helper()
	text = chartPath.ReplaceAllString(text, "source: {url: oci://registry.example.com/charts/local, version: 1.0.0}")
	sources := chartSource.FindAllStringSubmatch(text, -1)
	if len(sources) == 0 {
		return text
	}
	registry := charttest.NewPlainServer()
	t.Cleanup(registry.Close)
	for _, source := range sources {
		repository, name, version := source[1], source[2], source[3]
		registry.Push(repository, version, charttest.Pack(map[string]string{
			"Chart.yaml": fmt.Sprintf("{apiVersion: v2, name: %s, version: %s}", name, version),
		}))
	}
	return strings.ReplaceAll(text, "oci://registry.example.com", "oci://"+registry.Host())
}

func validate(t *testing.T, documents []files.Document) (manifestErrors []string) {
	t.Helper()
	documents = slices.Clone(documents)
	for _, document := range documents {
		gvk := document.Object.GroupVersionKind()
		if typed, err := scheme.Scheme.New(gvk); err == nil {
			if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(document.Object.Object, typed, true); err != nil {
				manifestErrors = append(manifestErrors, fmt.Sprintf("%s: %v", document.Position(), err))
			}
		} else if gvk.Group == "facade.compositions.google.com" && !defines(documents, gvk.Kind) {
			sample := sampleFor(t, gvk.Kind)
			if documents = append(documents, sample...); sample == nil {
				manifestErrors = append(manifestErrors, fmt.Sprintf("%s: neither the page nor a sample has a Composition for %s", document.Position(), gvk.Kind))
			}
		}
	}
	project, problems := offline.Load(documents)
	problems = append(problems, project.Compile(t.Context())...)
	_, found := project.Validate(t.Context(), offline.Options{})
	for _, problem := range append(problems, found...).Sorted() {
		// Warnings count too, but for those of what only a cluster or a facade could show.
		if problem.Code != diag.MissingValue && problem.Code != diag.NotChecked {
			manifestErrors = append(manifestErrors, offline.Format(problem))
		}
	}
	return manifestErrors
}

func defines(documents []files.Document, kind string) bool {
	project, _ := offline.Load(documents)
	return slices.ContainsFunc(project.Compositions, func(c *offline.Composition) bool {
		return c.Spec.Schema != nil && c.Spec.Schema.Kind == kind || strings.HasPrefix(c.Spec.InputAPIGroup, strings.ToLower(kind))
	})
}

func sampleFor(t *testing.T, kind string) []files.Document {
	t.Helper()
	paths, _ := filepath.Glob("samples/*/composition.yaml")
	for _, path := range paths {
		documents, err := files.Read(nil, path)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		if defines(documents, kind) {
			return documents
		}
	}
	return nil
}

func TestBadManifestsAreFound(t *testing.T) {
	t.Chdir(repository)
	const (
		own         = "apiVersion: composition.google.com/v1alpha1\nmetadata: {name: a}\n"
		facade      = "apiVersion: facade.compositions.google.com/v1\nmetadata: {name: a}\n"
		composition = own + "kind: Composition\nspec:\n  schema: {kind: Note, spec: {text: string}}\n  expanders:\n  - name: a\n    template: '# {{ facade.spec.%s }}'\n"
	)
	yaml := func(format string, args ...any) string { return "```yaml\n" + fmt.Sprintf(format, args...) + "```\n" }
	for name, tc := range map[string]struct{ text, want string }{
		"a typo in a template":    {yaml(composition, "txet"), "new.md:9:.*spec.txet is not in the schema"},
		"an earlier version":      {yaml(composition, "txet") + yaml(composition, "text"), "spec.txet"},
		"a facade of the page":    {yaml(composition, "text") + yaml(facade+"kind: Note\nspec: {text: 1}\n"), "spec.text"},
		"a facade of a sample":    {yaml(facade + "kind: Tenant\nspec: {cpu: 0}\n"), "spec.cpu"},
		"a facade of nothing":     {yaml(facade + "kind: Nothing\n"), "a Composition for Nothing"},
		"a here-document":         {"```sh\nkubectl apply -f - <<EOF\n" + own + "kind: Approval\nspec: {plan: a}\nEOF\n```\n", "spec.digest"},
		"a built-in kind":         {yaml("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndate: {}\n"), `unknown field "date"`},
		"text that does not read": {yaml(own + "kind: [\n"), "new.md:"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(parsePage("new.md", []byte(tc.text)).manifestErrors(t)).To(ContainElement(MatchRegexp(tc.want)))
		})
	}
}
