package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is numeric, because the kubelet can check runAsNonRoot only against a numeric user.
const user = "65532:65532"

// writeImage writes an image of one layer, in the format of `docker save`.
func (r release) writeImage(path, imageName, binary string) error {
	tag, err := name.NewTag(imageName)
	if err != nil {
		return fmt.Errorf("IMAGE must be a name and a tag, as in registry.example.com/segue:v1: %w", err)
	}
	p, err := readProgram(binary)
	if err != nil {
		return err
	}
	if p.os != "linux" || p.cgo {
		return fmt.Errorf("%s would not run alone in an image: build it with GOOS=linux and CGO_ENABLED=0", binary)
	}
	image, err := r.image(p)
	if err != nil {
		return fmt.Errorf("building the image: %w", err)
	}
	return tarball.WriteToFile(path, tag, image)
}

func (r release) image(p program) (v1.Image, error) {
	const directory = fs.ModeDir | 0o755
	content, err := tarGzip([]file{
		{"LICENSE", 0o644, r.licence},
		{"etc/", directory, nil},
		{"etc/ssl/", directory, nil},
		{"etc/ssl/certs/", directory, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, authorities()},
		{"segue", 0o755, p.content},
	})
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil })
	if err != nil {
		return nil, err
	}
	created := v1.Time{Time: stamp}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: p.os, Architecture: p.arch, Created: created,
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/segue"},
			User:       user,
			WorkingDir: "/",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "segue",
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: created, CreatedBy: "make image"}})
}

// authorities returns Mozilla's roots, at the version that go.mod pins. A PEM file
// cannot say that a root is trusted only in part, so those are left out.
func authorities() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
