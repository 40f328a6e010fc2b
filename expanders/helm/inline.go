package helm

import (
	"bytes"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders/helm/internal/bundle"
)

func (c *configuration) inlineChart() (*chart.Chart, error) {
	// A missing list is an error, because treating it as empty would prune the whole stage.
	if c.spec.Templates == nil && len(c.spec.CRDs)+len(c.spec.Files) == 0 {
		return nil, c.document.Errorf(field("templates"), "required: list the chart's templates, or write [] for none")
	}
	// The JSON needs no conversion, because it is valid YAML.
	files := bundle.Files{"Chart.yaml": c.spec.Chart.Raw}
	if c.spec.DefaultValues != nil {
		files["values.yaml"] = c.spec.DefaultValues.Raw
	}
	for _, list := range []struct {
		field, directory string
		files            []v1alpha1.HelmFile
	}{
		{"templates", "templates", c.spec.Templates},
		{"crds", "crds", c.spec.CRDs},
		{"files", "", c.spec.Files},
	} {
		for i, file := range list.files {
			text, err := fileText(file)
			if err == nil {
				err = files.Add(list.directory, file.Name, text)
			}
			if err != nil {
				return nil, c.document.Errorf(field(list.field).Index(i), "%v", err)
			}
		}
	}
	loaded, err := files.Load()
	if err != nil {
		return nil, c.document.Errorf(field("chart"), "%v", err)
	}
	return loaded, nil
}

func fileText(file v1alpha1.HelmFile) ([]byte, error) {
	switch {
	case file.Content != nil && file.Template != "":
		return nil, errors.New("a file has either content or template, not both")
	case file.Content == nil:
		return []byte(file.Template), nil
	case strings.HasSuffix(file.Name, ".json"):
		return file.Content.Raw, nil
	default:
		return toYAML(file.Content)
	}
}

// toYAML indents as kubectl does, which a template's indent calls rely on. It does not fold
// long lines, because that could split a {{ }} action.
func toYAML(content *runtime.RawExtension) ([]byte, error) {
	var value any
	if err := json.Unmarshal(content.Raw, &value); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return text.Bytes(), err
}
