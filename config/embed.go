// Package config holds the manifests that are built into the segue binary.
package config

import (
	"embed"
	"io/fs"
)

//go:embed crd/bases/*.yaml
var files embed.FS

// CRDs returns the YAML of each of Segue's CustomResourceDefinitions.
func CRDs() ([][]byte, error) {
	names, err := fs.Glob(files, "crd/bases/*.yaml")
	if err != nil {
		return nil, err
	}
	texts := make([][]byte, len(names))
	for i, name := range names {
		if texts[i], err = files.ReadFile(name); err != nil {
			return nil, err
		}
	}
	return texts, nil
}
