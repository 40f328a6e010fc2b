// Package bundle turns the files of a chart, packaged or inline, into Helm's form
// of it.
//
// Nothing touches a disk. One budget covers a chart and the archives inside it, and
// no path leaves the chart.
package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

// maxDepth is the most elements in a path. It bounds the nesting of subcharts.
const maxDepth = 32

// Files holds the content of a chart's files, by their path in it.
type Files map[string][]byte

// Add puts a file in a directory of the chart, which is empty for its top.
func (f Files) Add(directory, name string, data []byte) error {
	if err := checkPath(name); err != nil {
		return err
	}
	name = path.Join(directory, name)
	if _, taken := f[name]; taken {
		return fmt.Errorf("the chart has two files named %q", name)
	}
	if strings.Count(name, "/") >= maxDepth {
		return fmt.Errorf("the chart has a path deeper than the limit of %d directories", maxDepth)
	}
	f[name] = data
	return nil
}

func checkPath(name string) error {
	elements := strings.Split(strings.ReplaceAll(name, `\`, "/"), "/")
	switch {
	case path.Clean(name) == ".":
		return errors.New("a file has no name")
	case elements[0] == "", slices.Contains(elements, ".."), strings.HasSuffix(elements[0], ":"):
		return fmt.Errorf("the path %.200q escapes the chart", name)
	}
	return nil
}

// Load returns the chart, with its subcharts in a fixed order.
func (f Files) Load() (*chart.Chart, error) {
	files := make([]*archive.BufferedFile, 0, len(f))
	for _, name := range slices.Sorted(maps.Keys(f)) {
		// Unpack has already expanded subchart archives. Helm's loader would open any other
		// one without a size limit.
		if isSubchartArchive(name) {
			return nil, fmt.Errorf("%s: give an inline subchart as files, not as an archive", name)
		}
		files = append(files, &archive.BufferedFile{Name: name, Data: f[name]})
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, fmt.Errorf("the chart is not valid: %w", err)
	}
	if strings.EqualFold(loaded.Metadata.Type, "library") {
		return nil, fmt.Errorf("%s is a library chart, which renders nothing: use a chart that depends on it", loaded.Name())
	}
	return loaded, sortAndCheck(loaded)
}

// sortAndCheck sorts the subcharts, which the loader returns in map order, and rejects a chart
// that would render only in part.
func sortAndCheck(c *chart.Chart) error {
	if version := c.Metadata.APIVersion; version != chart.APIVersionV1 && version != chart.APIVersionV2 {
		return fmt.Errorf("the chart %s has the apiVersion %q: use v2", c.Name(), version)
	}
	subcharts := c.Dependencies()
	slices.SortFunc(subcharts, func(a, b *chart.Chart) int {
		return cmp.Or(strings.Compare(a.Name(), b.Name()), strings.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	for _, wanted := range c.Metadata.Dependencies {
		found := slices.ContainsFunc(subcharts, func(sub *chart.Chart) bool {
			// Helm cannot give an alias to a chart of another version, and leaves it out.
			return sub.Name() == wanted.Name && (wanted.Alias == "" || chartutil.IsCompatibleRange(wanted.Version, sub.Metadata.Version))
		})
		if !found {
			return fmt.Errorf("the chart %s depends on %s, which is not in its charts directory: package the chart with its dependencies",
				c.Name(), strings.TrimSpace(wanted.Name+" "+wanted.Version))
		}
	}
	for _, sub := range subcharts {
		if err := sortAndCheck(sub); err != nil {
			return err
		}
	}
	return nil
}

// Clone copies the parts of a chart that a render changes. The files and default
// values are shared: Helm copies values before it merges them.
func Clone(c *chart.Chart) *chart.Chart {
	metadata := *c.Metadata
	metadata.Annotations = maps.Clone(metadata.Annotations)
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, dependency := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*dependency)
	}
	clone := &chart.Chart{Metadata: &metadata, Templates: c.Templates, Files: c.Files, Values: c.Values, Schema: c.Schema}
	for _, sub := range c.Dependencies() {
		clone.AddDependency(Clone(sub))
	}
	return clone
}

// All lists a chart and the subcharts below it, each before its own subcharts.
func All(c *chart.Chart) []*chart.Chart {
	all := []*chart.Chart{c}
	for _, sub := range c.Dependencies() {
		all = append(all, All(sub)...)
	}
	return all
}
