package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// image is what a container runtime takes from an archive.
type image struct {
	tag string
	// program is the entry point, unpacked, and args are those that follow it there.
	program string
	args    []string
}

// unpack writes the entry point of an archive's one image to a file, with the mode
// that it has in the image.
func unpack(archive, program string) (image, error) {
	open := func() (io.ReadCloser, error) { return os.Open(archive) }
	manifest, err := tarball.LoadManifest(open)
	if err != nil {
		return image{}, err
	}
	if len(manifest) != 1 || len(manifest[0].RepoTags) != 1 {
		return image{}, errors.New("it must hold one image with one tag, as from make image")
	}
	loaded, err := tarball.Image(open, nil)
	if err != nil {
		return image{}, err
	}
	config, err := loaded.ConfigFile()
	if err != nil {
		return image{}, err
	}
	entry := config.Config.Entrypoint
	if len(entry) == 0 {
		return image{}, errors.New("the image has no entry point")
	}

	root := mutate.Extract(loaded)
	defer func() { _ = root.Close() }() // it is only read
	for files := tar.NewReader(root); ; {
		header, err := files.Next()
		if err != nil {
			return image{}, fmt.Errorf("looking for the entry point %s: %w", entry[0], err)
		}
		if path.Join("/", header.Name) != entry[0] {
			continue
		}
		content, err := io.ReadAll(files)
		if err != nil {
			return image{}, err
		}
		return image{manifest[0].RepoTags[0], program, entry[1:]}, os.WriteFile(program, content, header.FileInfo().Mode())
	}
}
