package helm

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders/helm/internal/objects"
	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/parsedtext"
)

// sharedObject is a document of a crds directory, ready for the output.
type sharedObject struct {
	// identity is equal for copies of one object, as when two subcharts include the same CRD.
	identity string
	text     string
}

// prepareCRDs does the work on crds directories once: they are large, and not templates.
func prepareCRDs(root *chart.Chart, rules []objects.Rule) (map[*common.File][]sharedObject, error) {
	rules = slices.Concat([]objects.Rule{objects.NewRule("", "", map[string]string{v1alpha1.AnnotationApply: "shared"})}, rules)
	prepared := map[*common.File][]sharedObject{}
	for _, crd := range root.CRDObjects() {
		documents, err := objects.Split(filepath.ToSlash(crd.Filename), string(crd.File.Data))
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			document.Annotate(rules)
			var shared sharedObject
			shared.text, err = document.Text()
			if err != nil {
				return nil, err
			}
			for _, object := range document.Objects() {
				shared.identity += fmt.Sprintf("%q %q %q\n", object.Kind(), object.Namespace(), object.Name())
			}
			prepared[crd.File] = append(prepared[crd.File], shared)
		}
	}
	return prepared, nil
}

// manifests joins the CRDs of the enabled charts and the rendered files, by name.
func (p *program) manifests(ctx context.Context, enabled *chart.Chart, files map[string]string, r release) ([]byte, error) {
	var out []byte
	seen := map[string]bool{}
	for _, crd := range enabled.CRDObjects() {
		for _, shared := range p.crds[crd.File] {
			if !seen[shared.identity] {
				seen[shared.identity] = true
				out = append(out, shared.text...)
			}
		}
	}
	// NOTES.txt is left out of the output. It is still rendered, because charts validate
	// their values there.
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	// The injection check needs the original text of every file, because the code below drops some
	// documents, rewrites others and stops at an error. The separator tells a file that is just one
	// value from a value that the chart has given to fromYaml.
	for _, name := range names {
		parsedtext.Record(ctx, "---\n"+objects.Stream(files[name]))
	}
	for _, name := range names {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		documents, err := objects.Split(name, files[name])
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			if !document.Wanted(p.hookEvents) {
				continue
			}
			document.Annotate(p.rules)
			if r.namespaceSet {
				document.DefaultNamespace(r.Namespace)
			}
			text, err := document.Text()
			if err != nil {
				return nil, err
			}
			out = append(out, text...)
			if len(out) > limits.RenderBytes {
				return nil, limits.ErrOutput
			}
		}
	}
	return out, nil
}
