package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

const licenceFile = "../../LICENSE"

// built returns the path of an empty program for a platform. As in a release,
// its bytes do not depend on the directory that it was built in.
func built(t *testing.T, goos string) string {
	t.Helper()
	directory := t.TempDir()
	NewWithT(t).Expect(os.WriteFile(filepath.Join(directory, "main.go"), []byte("package main\n\nfunc main() {}\n"), 0o600)).To(Succeed())
	command := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-o", "program", "main.go")
	command.Dir, command.Env = directory, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH=amd64")
	output, err := command.CombinedOutput()
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), "%s", output)
	return filepath.Join(directory, "program")
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return content
}

func untar(t *testing.T, reader io.Reader) map[string]file {
	t.Helper()
	files := map[string]file{}
	for archive := tar.NewReader(reader); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		content, err := io.ReadAll(archive)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		files[header.Name] = file{header.Name, header.FileInfo().Mode(), content}
	}
}

func TestImage(t *testing.T) {
	const imageName = "registry.example.com/segue:v1"
	g, binary, directory := NewWithT(t), built(t, "linux"), t.TempDir()
	write := func(output, tag, binary string) error {
		return run([]string{"image", "-licence", licenceFile, "-version", "v1", "-tag", tag, "-o", filepath.Join(directory, output), binary})
	}
	g.Expect(write("first", imageName, binary)).To(Succeed())
	g.Expect(write("second", imageName, built(t, "linux"))).To(Succeed())
	g.Expect(sha256.Sum256(read(t, directory, "first"))).To(Equal(sha256.Sum256(read(t, directory, "second"))))

	tag, err := name.NewTag(imageName)
	g.Expect(err).NotTo(HaveOccurred())
	image, err := tarball.ImageFromPath(filepath.Join(directory, "first"), &tag)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(validate.Image(image)).To(Succeed())
	config, err := image.ConfigFile()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(config.Platform().String()).To(Equal("linux/amd64"))
	g.Expect(config.Config).To(And(HaveField("Entrypoint", ConsistOf("/segue")), HaveField("User", MatchRegexp(`^[1-9]\d*:\d+$`))))

	files := untar(t, mutate.Extract(image))
	g.Expect(files["segue"].mode).To(Equal(fs.FileMode(0o755)))
	g.Expect(bytes.Equal(files["segue"].content, read(t, binary))).To(BeTrue())
	authorities := files["etc/ssl/certs/ca-certificates.crt"].content
	g.Expect(x509.NewCertPool().AppendCertsFromPEM(authorities)).To(BeTrue())
	g.Expect(bytes.Count(authorities, []byte("BEGIN CERTIFICATE"))).To(BeNumerically(">", 50))

	g.Expect(write("bad", "Not A Name", binary)).To(MatchError(ContainSubstring("IMAGE must be")))
	g.Expect(write("bad", imageName, built(t, "windows"))).To(MatchError(ContainSubstring("GOOS=linux")))
	g.Expect(write("bad", imageName, licenceFile)).To(MatchError(ContainSubstring("reading " + licenceFile)))
}

func TestDist(t *testing.T) {
	g, directory := NewWithT(t), t.TempDir()
	linux, windows := built(t, "linux"), built(t, "windows")
	g.Expect(run([]string{"dist", "-licence", licenceFile, "-version", "v1", "-o", directory, linux, windows})).To(Succeed())

	forLinux, forWindows := read(t, directory, "segue_v1_linux_amd64.tar.gz"), read(t, directory, "segue_v1_windows_amd64.zip")
	g.Expect(string(read(t, directory, "checksums.txt"))).To(Equal(
		fmt.Sprintf("%x  segue_v1_linux_amd64.tar.gz\n%x  segue_v1_windows_amd64.zip\n", sha256.Sum256(forLinux), sha256.Sum256(forWindows))))

	decompressed, err := gzip.NewReader(bytes.NewReader(forLinux))
	g.Expect(err).NotTo(HaveOccurred())
	files := untar(t, decompressed)
	g.Expect(files["LICENSE"].content).To(Equal(read(t, licenceFile)))
	g.Expect(files["segue"].mode).To(Equal(fs.FileMode(0o755)))
	g.Expect(bytes.Equal(files["segue"].content, read(t, linux))).To(BeTrue())

	archive, err := zip.NewReader(bytes.NewReader(forWindows), int64(len(forWindows)))
	g.Expect(err).NotTo(HaveOccurred())
	program, err := fs.ReadFile(archive, "segue.exe")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(bytes.Equal(program, read(t, windows))).To(BeTrue())
}

func TestChart(t *testing.T) {
	const imageName, source = "registry.example.com/segue:v1.2.3", "../../config/chart"
	g, directory := NewWithT(t), t.TempDir()
	write := func(version string) error {
		return run([]string{"chart", "-licence", licenceFile, "-version", version, "-tag", imageName, "-o", directory, source})
	}
	g.Expect(write("v1.2.3")).To(Succeed())

	packed, err := loader.Load(filepath.Join(directory, "segue-1.2.3.tgz"))
	g.Expect(err).NotTo(HaveOccurred())
	original, err := loader.Load(source)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(packed.Metadata).To(And(HaveField("Version", "1.2.3"), HaveField("AppVersion", "v1.2.3")))
	original.Values["image"] = imageName
	g.Expect(packed.Values).To(Equal(original.Values))
	g.Expect(packed.Raw).To(HaveLen(len(original.Raw)))

	g.Expect(write("6ccff35")).To(MatchError(ContainSubstring("such as v1.2.3")))
}
