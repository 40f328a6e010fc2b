package tests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var (
	// A block of YAML is saved under the name in its first line.
	guideFile = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	guideStep = regexp.MustCompile(`(?m)^\$ (.*)\n((?:[^$\n].*\n|\n)*)`)
	// guideReads matches the commands that only look. They are repeated until the cluster has caught up.
	guideReads = regexp.MustCompile(`^(kubectl (get|auth)|segue status) `)
	// guideVarying matches revisions, digests, UIDs, ages, passwords and the names of Pods.
	guideVarying = regexp.MustCompile(`\b[0-9a-f-]{8,36}\b|\b\d+s\b|:\w{32}@|Pod \S+| +`)
)

// guidePages returns an entry for each page that has commands with their output.
func guidePages() (entries []TableEntry) {
	for _, folder := range []string{"getting-started", "guides"} {
		pages, _ := filepath.Glob("../docs/" + folder + "/*.md")
		for _, page := range pages {
			text, _ := os.ReadFile(page)
			// The specs of segue rollout follow their guide, also on an existing cluster.
			if strings.Contains(string(text), "```console") && filepath.Base(page) != "roll-out.md" {
				entries = append(entries, Entry(filepath.Base(page), page))
			}
		}
	}
	return entries
}

var _ = DescribeTable("A guide prints what it shows", sandboxOnly, func(page string) {
	r := &tutorialReader{dir: GinkgoT().TempDir(), env: append(os.Environ(), "KUBECONFIG="+os.DevNull)}
	Expect(os.CopyFS(filepath.Join(r.dir, "samples"), os.DirFS("../samples"))).To(Succeed())
	kubectl, err := exec.CommandContext(ctx, "go", "tool", "-n", "kubectl").Output()
	Expect(err).NotTo(HaveOccurred())
	programs := GinkgoT().TempDir()
	Expect(errors.Join(os.Symlink(binary, filepath.Join(programs, "segue")), os.Symlink(strings.TrimSpace(string(kubectl)), filepath.Join(programs, "kubectl")))).To(Succeed())
	r.env = append(r.env, "PATH="+programs+string(os.PathListSeparator)+os.Getenv("PATH"), "KUBECACHEDIR="+programs)
	r.run("segue sandbox")

	for _, block := range tutorialBlock.FindAllStringSubmatch(readFile(page), -1) {
		language, text := block[2], block[3]
		if name := guideFile.FindStringSubmatch(text); language == "yaml" && name != nil {
			Expect(os.WriteFile(filepath.Join(r.dir, name[1]), []byte(text), 0o644)).To(Succeed())
		}
		if language != "console" {
			continue
		}
		for _, step := range guideStep.FindAllStringSubmatch(text, -1) {
			line, shown := step[1], step[2]
			By(line)
			if guideReads.MatchString(line) {
				Eventually(r.compare).WithArguments(line, shown).WithPolling(250 * time.Millisecond).Should(Succeed())
			} else {
				Expect(r.compare(line, shown)).To(Succeed())
			}
		}
	}
}, guidePages())

// compare runs a line in a shell. Its output must have the lines that the guide shows, in their order.
func (r *tutorialReader) compare(line, shown string) error {
	limited, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(limited, "sh", "-c", line)
	command.Dir, command.Env, command.WaitDelay = r.dir, r.env, time.Second
	output, err := command.CombinedOutput()
	want := 0
	if strings.HasSuffix(line, "# exits with 1") {
		want = 1
	}
	if command.ProcessState.ExitCode() != want {
		return errors.Join(fmt.Errorf("%s does not exit with %d, and prints:\n%s", line, want, output), err)
	}
	rest := strings.Split(guideVarying.ReplaceAllString(string(output), ""), "\n")
	for shownLine := range strings.Lines(shown) {
		expected := guideVarying.ReplaceAllString(strings.TrimSuffix(shownLine, "\n"), "")
		at := slices.IndexFunc(rest, func(got string) bool { return strings.HasPrefix(got, expected) })
		if at < 0 {
			return fmt.Errorf("%s does not print %q, but:\n%s", line, shownLine, output)
		}
		rest = rest[at:]
	}
	return nil
}
