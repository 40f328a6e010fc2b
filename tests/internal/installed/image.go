package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// image is what a container runtime takes from an archive.
type image struct {
	tag string
	// root is the directory that holds the image's files.
	root       string
	entryPoint []string
	user       account
}

type account struct{ uid, gid int }

// program is the entry point's path on this machine.
func (i image) program() string { return filepath.Join(i.root, i.entryPoint[0]) }

// unpack writes the files of an archive's one image to the directory root.
func unpack(archive, root string) (image, error) {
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
	unpacked := image{tag: manifest[0].RepoTags[0], root: root, entryPoint: config.Config.Entrypoint}
	if len(unpacked.entryPoint) == 0 {
		return image{}, errors.New("the image has no entry point")
	}
	if _, err := fmt.Sscanf(config.Config.User, "%d:%d", &unpacked.user.uid, &unpacked.user.gid); err != nil {
		return image{}, fmt.Errorf("the image's user must be UID:GID, not %q", config.Config.User)
	}

	content := mutate.Extract(loaded)
	defer func() { _ = content.Close() }() // it is only read
	return unpacked, extract(tar.NewReader(content), root)
}

// extract writes the files with the modes that they have in the image, and adds the mount point /proc.
func extract(files *tar.Reader, root string) error {
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return os.MkdirAll(filepath.Join(root, "proc"), 0o755)
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		content, err := io.ReadAll(files)
		if err != nil {
			return err
		}
		if err := writeFile(root, header.Name, content, header.FileInfo().Mode()); err != nil {
			return err
		}
	}
}

func writeFile(root, name string, content []byte, mode os.FileMode) error {
	path := filepath.Join(root, filepath.Join("/", name))
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, mode))
}
