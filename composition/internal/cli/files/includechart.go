package files

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	yamlnodes "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// inlineFields are those of a HelmConfiguration's spec that make up an inline chart.
var inlineFields = []string{"chart", "defaultValues", "templates", "crds", "files"}

// readChart returns the fields that stand for the source.path of a HelmConfiguration's spec. It
// returns nil if there is none, or it cannot be read.
func (n *inclusion) readChart(stage string, spec map[string]any, at Source) map[string]any {
	source, _ := spec["source"].(map[string]any)
	name, _ := source["path"].(string)
	if name == "" {
		return nil
	}
	field := at.Field("source", "path")
	if len(source) > 1 || slices.ContainsFunc(inlineFields, func(key string) bool { return spec[key] != nil }) {
		n.fail(field, "source.path is the whole chart: remove the other fields of source, and %s", strings.Join(inlineFields, ", "))
		return nil
	}
	fields, err := n.loadChart(stage, field, From(filepath.Dir(field.Place().File), name))
	if err != nil {
		n.fail(field, "source.path: %v", err)
	}
	return fields
}

func (n *inclusion) loadChart(stage string, field Source, dir string) (map[string]any, error) {
	if err := n.admit(dir); err != nil {
		return nil, err
	}
	// Helm follows symbolic links, so each file is checked as well.
	inline, err := inlineChart(dir, n.admit)
	if err != nil {
		return nil, err
	}
	n.Charts[stage] = map[string]Source{}
	for _, file := range inline.Files {
		name := From(dir, file.Name)
		n.Charts[stage][file.Name] = wholeFile(name, file.Template)
		n.count(field, name, len(file.Template))
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(&inline)
}

func (n *inclusion) includeConfiguredChart(spec map[string]any, at Source) {
	if fields := n.readChart("", spec, at); fields != nil {
		delete(spec, "source")
		maps.Copy(spec, fields)
	}
}

// includeStageChart returns a helm stage's template with the chart in place of its source.path.
// It turns the lines of source into comments, and adds the chart at the end, so that an error
// in any other line has that line's number. Text that does not parse is left for the expander.
func (n *inclusion) includeStageChart(stage, text string, at Source) string {
	var spec map[string]any
	var document yamlnodes.Node
	if errors.Join(yaml.Unmarshal([]byte(text), &spec), yamlnodes.Unmarshal([]byte(text), &document)) != nil {
		return text
	}
	fields := n.readChart(stage, spec, at.Inner())
	if fields == nil {
		return text
	}
	root := document.Content[0]
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	first, end := linesOfKey(root, "source", len(lines))
	if root.Style == yamlnodes.FlowStyle || root.Column > 1 || first == end {
		delete(spec, "source")
		maps.Copy(fields, spec)
		lines, first, end = nil, 0, 0
	}
	for i := first; i < end; i++ {
		lines[i] = "# " + lines[i]
	}
	chart, _ := yaml.Marshal(fields) // decoded JSON always encodes
	return strings.Join(append(lines, string(chart)), "\n")
}

// linesOfKey returns the range of the lines, from 0, that hold one key of a block mapping.
func linesOfKey(mapping *yamlnodes.Node, key string, lineCount int) (first, end int) {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value != key {
			continue
		}
		end = lineCount
		if i+2 < len(mapping.Content) {
			end = mapping.Content[i+2].Line - 1
		}
		return mapping.Content[i].Line - 1, end
	}
	return 0, 0
}
