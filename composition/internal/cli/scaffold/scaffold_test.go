package scaffold

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestACheckoutOnWindowsLeavesTheTemplatesAsTheyAre(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	attributes, err := os.ReadFile("../../../../.gitattributes")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(filepath.Join(dir, ".gitattributes"), attributes, 0o600)).To(Succeed())
	g.Expect(os.CopyFS(dir, templates)).To(Succeed())
	for _, line := range []string{"init", "add --force .", "-c core.autocrlf=true checkout-index --all --prefix=out/"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(line)...)
		git.Dir, git.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		output, err := git.CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), string(output))
	}
	g.Expect(os.ReadFile(filepath.Join(dir, "out", "templates", "composition.yaml"))).To(ContainSubstring("STAGES\n"))
}
