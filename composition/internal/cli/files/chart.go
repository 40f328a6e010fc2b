package files

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
)

// helmsOwn matches the files of a chart that Helm itself reads.
var helmsOwn = regexp.MustCompile(`(^|/)((templates|crds)/|(Chart\.yaml|Chart\.lock|values\.yaml|values\.schema\.json)$)`)

// InlineChart reads a chart's directory or archive as Helm does, and returns it as an inline chart.
// It leaves out the READMEs, which are often most of a chart.
func InlineChart(name string) (v1alpha1.HelmConfigurationSpec, error) {
	return inlineChart(name, func(string) error { return nil })
}

// inlineChart is InlineChart with a check of each file that Helm has read from a directory.
func inlineChart(name string, admit func(name string) error) (spec v1alpha1.HelmConfigurationSpec, _ error) {
	chart, err := loader.Load(name)
	if err != nil {
		return spec, fmt.Errorf("reading the chart %s: %w", name, err)
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		for _, file := range chart.Raw {
			if err := admit(From(name, file.Name)); err != nil {
				return spec, err
			}
		}
	}
	var add func(name string, data []byte) error
	add = func(name string, data []byte) error {
		switch {
		case name == "Chart.yaml":
			text, err := yaml.YAMLToJSON(data)
			spec.Chart = &runtime.RawExtension{Raw: text}
			return err
		case strings.EqualFold(path.Base(name), "README.md"), strings.HasSuffix(name, ".prov"):
			return nil
		case path.Base(path.Dir(name)) == "charts" && path.Ext(name) == ".tgz":
			inner, err := archive.LoadArchiveFiles(bytes.NewReader(data))
			for i := 0; err == nil && i < len(inner); i++ {
				err = add(path.Join(strings.TrimSuffix(name, ".tgz"), inner[i].Name), inner[i].Data)
			}
			return err
		case !utf8.Valid(data):
			return fmt.Errorf("%s is not UTF-8 text, which an inline chart needs: list it in .helmignore, or publish the chart", name)
		}
		// Other files may be read with .Files, and must keep their bytes.
		if helmsOwn.MatchString(name) {
			data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		}
		spec.Files = append(spec.Files, v1alpha1.HelmFile{Name: name, Template: string(data)})
		return nil
	}
	for _, file := range chart.Raw {
		if err := add(file.Name, file.Data); err != nil {
			return spec, fmt.Errorf("reading the chart %s: %w", name, err)
		}
	}
	return spec, nil
}
