package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// expectModestMemory holds a process's peak to 512 MiB, where that can be measured.
func expectModestMemory(mebibytes func() int) {
	GinkgoHelper()
	if runtime.GOOS == "linux" && !slices.Contains(buildFlags, "-race") {
		Expect(mebibytes()).To(BeNumerically("<", 512), "the peak memory in MiB")
	}
}

// peakMemoryUntilExit waits for a command to end, and returns the last peak that it saw, in MiB.
func (r cliRun) peakMemoryUntilExit() (mebibytes int) {
	GinkgoHelper()
	peak := regexp.MustCompile(`VmHWM:\s*(\d+)`)
	Eventually(func() int {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.Command.Process.Pid)) // the process may have ended
		if match := peak.FindSubmatch(status); match != nil {
			kibibytes, _ := strconv.Atoi(string(match[1])) // the pattern has matched digits
			mebibytes = kibibytes >> 10
		}
		return r.ExitCode()
	}).ShouldNot(Equal(-1))
	return mebibytes
}

// fileOf writes a Composition and one facade to a file, and returns its path.
func (s *scenario) fileOf(composition, facade string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "all.yaml")
	Expect(os.WriteFile(path, []byte(s.expand(diffComposition(composition)+diffFacade("web", facade))), 0o644)).To(Succeed())
	return path
}

var _ = Describe("A facade whose stages are too large together is refused by the limit's name", func() {
	// largeStages writes stages that each render just under 16 MiB, in lines that have this beginning.
	largeStages := func(count int, beginning string) string {
		var each []string
		for i := range count {
			large := configMap(fmt.Sprintf("{{ facade.metadata.name }}-%d-{{ i }}", i), beginning+"{{ 'x' * 900000 }}")
			each = append(each, stage(fmt.Sprint("s", i), "{% for i in range(18) %}\n---\n"+large+"\n{% endfor %}"))
		}
		return stages(each...)
	}
	const limit = "limit of 32 MiB a facade"

	It("by the controller, also if there are several", func() {
		s := newScenario()
		onSandbox(controller.restart)
		s.compose(largeStages(30, "# ")) // comments spare the API server
		for _, facade := range []object{s.facade("a", "{}"), s.facade("b", "{}"), s.facade("c", "{}"), s.facade("d", "{}")} {
			Eventually(facade.ready).Should(say("EvaluateStatusFailed", `stage "s2"`, limit))
		}
		onSandbox(func() { expectModestMemory(controller.peakMemory) })
	})

	DescribeTable("by a command", func(command string) {
		s := newScenario()
		run := s.cli(command + " -f " + s.fileOf(largeStages(30, "v: "), "{}"))
		peak := run.peakMemoryUntilExit()
		Expect(strings.Contains(string(run.Out.Contents())+string(run.Err.Contents()), limit)).To(BeTrue(), "its output names the limit")
		expectModestMemory(func() int { return peak })
	},
		Entry("render", "render"),
		Entry("validate", "validate"),
		Entry("rbac", "rbac"),
		Entry("diff", "diff -n $NS"),
	)
})

var _ = DescribeTable("segue render names the time limit of a render", func(expander, template string) {
	s := newScenario()
	output := s.cli("render -f " + s.fileOf(stages(typedStage(expander, template)), fmt.Sprintf("{count: %d}", 1<<50))).exits(1)
	Expect(output).To(ContainSubstring("limit of 5s"))
	Expect(output).NotTo(ContainSubstring("context deadline exceeded"))
},
	Entry("in a Go template", "gotemplate", "{{ range .facade.spec.count }}{{ end }}"),
	Entry("in a chart", "helm", chartOf("{{ range .Values.facade.spec.count }}{{ end }}")),
)
