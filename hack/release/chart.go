package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// writeChart packs the chart in source, with the release's version and with its image as the default.
func (r release) writeChart(directory, imageName, source string) error {
	version, err := semver.StrictNewVersion(strings.TrimPrefix(r.version, "v"))
	if err != nil {
		return fmt.Errorf("a chart needs a VERSION such as v1.2.3, not %q: %w", r.version, err)
	}
	// The lines are replaced in the text, because `helm show values` prints the comments.
	settings := map[string]struct{ key, lines string }{
		"Chart.yaml":  {"version", fmt.Sprintf("version: %s\nappVersion: %q", version, r.version)},
		"values.yaml": {"image", fmt.Sprintf("image: %q", imageName)},
	}
	var files []file
	chart := os.DirFS(source)
	err = fs.WalkDir(chart, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(chart, path)
		if setting, ok := settings[path]; ok {
			content = regexp.MustCompile(`(?m)^`+setting.key+`: .*$`).ReplaceAllLiteral(content, []byte(setting.lines))
		}
		files = append(files, file{"segue/" + path, 0o644, content})
		return err
	})
	if err != nil {
		return fmt.Errorf("reading the chart in %s: %w", source, err)
	}
	archive, err := tarGzip(files)
	if err != nil {
		return fmt.Errorf("packing %s: %w", source, err)
	}
	return os.WriteFile(filepath.Join(directory, fmt.Sprintf("segue-%s.tgz", version)), archive, 0o644)
}
