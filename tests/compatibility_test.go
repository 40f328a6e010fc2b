package tests

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/tests/internal/released"
)

// releaseSource returns the directory with a release's files.
func releaseSource(release released.Release) string {
	GinkgoHelper()
	source, err := release.Source(ctx, "..")
	Expect(err).NotTo(HaveOccurred())
	return source
}

// buildRelease builds the segue of a release's source, and returns its path.
func buildRelease(source string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "segue")
	// Without -buildvcs=false, Go would consult any repository above the cache directory.
	args := slices.Concat(buildFlags, []string{"-buildvcs=false", "-o", path, "./composition/cmd/segue"})
	build := exec.CommandContext(ctx, "go", args...)
	build.Dir = source
	output, err := build.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
	return path
}

// These specs use no cluster. The label leaves them out on an existing one, where
// they would add nothing.
var _ = Describe("Compatibility", sandboxOnly, func() {
	for _, release := range released.All {
		Context("with the release "+release.Name, func() {
			It("keeps every command and flag", func() {
				before, err := released.ReadCommands(ctx, buildRelease(releaseSource(release)))
				Expect(err).NotTo(HaveOccurred())
				Expect(before["segue status"]).To(HaveKeyWithValue("namespace", released.Flag{Shorthand: "n", TakesValue: true}), "the help was not understood")
				after, err := released.ReadCommands(ctx, binary)
				Expect(err).NotTo(HaveOccurred())
				Expect(released.BrokenCommands(before, after)).To(BeEmpty())

				for _, line := range release.HiddenFlags {
					launchCLI(cliCommand(binary, strings.Fields(line+" --help")...)).exits(0)
				}
			})

			It("keeps every field of the CRDs", func() {
				before, err := released.ReadCRDs(releaseSource(release))
				Expect(err).NotTo(HaveOccurred())
				Expect(before).To(HaveKey("plans.composition.google.com"))
				after, err := released.ReadCRDs("..")
				Expect(err).NotTo(HaveOccurred())
				Expect(released.BrokenCRDs(before, after)).To(BeEmpty())
			})

			It("keeps every exported Go name", func() {
				flags := buildFlags[1:]
				before, err := released.ReadGoAPI(ctx, releaseSource(release), flags...)
				Expect(err).NotTo(HaveOccurred())
				after, err := released.ReadGoAPI(ctx, "..", flags...)
				Expect(err).NotTo(HaveOccurred())
				Expect(released.BrokenGoAPI(before, after)).To(BeEmpty())
			})
		})
	}
})
