// Package config holds the manifests that are built into the segue binary.
package config

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed chart/Chart.yaml chart/values.yaml chart/templates
//go:embed crd default monitoring rbac unrestricted
var files embed.FS

// CRDs returns the YAML of each of Segue's CustomResourceDefinitions.
func CRDs() ([][]byte, error) {
	names, err := fs.Glob(files, "crd/bases/*.yaml")
	if err != nil {
		return nil, err
	}
	texts := make([][]byte, len(names))
	for i, name := range names {
		texts[i], err = files.ReadFile(name)
		if err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// Chart returns the files of the Helm chart, by their paths in it. Those under files/
// are copies, so they are read from their originals, which are built in only once.
func Chart() (map[string][]byte, error) {
	chart := map[string][]byte{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "kustomization.yaml" {
			return err
		}
		place, inChart := strings.CutPrefix(name, "chart/")
		if !inChart {
			place = path.Join("files", name)
		}
		chart[place], err = files.ReadFile(name)
		return err
	})
	return chart, err
}
