package tests

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

// cliRun is a command that talks to the suite's cluster.
type cliRun struct{ *gexec.Session }

func cliCommand(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+cluster.Kubeconfig(), "TERM=xterm", "NO_COLOR=")
	return command
}

func launchCLI(command *exec.Cmd) cliRun {
	GinkgoHelper()
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill() })
	return cliRun{session}
}

// cli starts segue with a line of arguments, in which $NS, $KIND and $PLURAL are replaced
// by the scenario's values.
func (s *scenario) cli(line string) cliRun {
	GinkgoHelper()
	return launchCLI(cliCommand(binary, strings.Fields(s.expand(line))...))
}

// exits waits for an exit code, and returns standard output and then standard error.
func (r cliRun) exits(code int) string {
	GinkgoHelper()
	Eventually(r.Session).Should(gexec.Exit())
	output := string(r.Out.Contents()) + string(r.Err.Contents())
	Expect(r.ExitCode()).To(Equal(code), output)
	Expect(output).NotTo(Or(ContainSubstring("\x1b"), ContainSubstring("goroutine")))
	return output
}

// shows waits for more standard output.
func (r cliRun) shows(text string) {
	GinkgoHelper()
	Eventually(r.Out).Should(gbytes.Say("%s", regexp.QuoteMeta(text)))
}

// cliOnTerminal is cli on a terminal. It returns the screen, the keyboard, and a
// function that waits for the command.
func (s *scenario) cliOnTerminal(line string, env ...string) (*gbytes.Buffer, io.Writer, func() error) {
	GinkgoHelper()
	command := cliCommand(binary, strings.Fields(s.expand(line))...)
	command.Env = append(command.Env, env...)
	terminal, err := pty.Start(command)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(terminal.Close)
	return gbytes.BufferReader(terminal), terminal, command.Wait
}

// userWith returns the kubeconfig of a user who has these rules in the scenario's namespace.
func (s *scenario) userWith(name, rules string) string {
	GinkgoHelper()
	s.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: ` + name + `}, rules: [` + rules + `]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: ` + name + `},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ` + name + `}, subjects: [{kind: User, name: ` + name + `}]}`)
	kubeconfig, err := cluster.KubeconfigFor(name)
	Expect(err).NotTo(HaveOccurred())
	return kubeconfig
}

var _ = Describe("The command line", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("says what to do about bad input", func() {
		s.publish("1.0.0", "")
		stopped := filepath.Join(GinkgoT().TempDir(), "stopped")
		address := regexp.MustCompile(`server: .*`)
		Expect(os.WriteFile(stopped, []byte(address.ReplaceAllString(readFile(cluster.Kubeconfig()), "server: https://"+freeAddress())), 0o600)).To(Succeed())
		for line, want := range map[string]string{
			"status nothing/web":                             "its kinds of facade are",
			"status $KIND/absent -n $NS":                     "there is no $KIND $NS/absent",
			"status $KIND/absent -n $NS --watch":             "there is no $KIND $NS/absent",
			"status deploy/web":                              "no Composition serves deployments.apps",
			"status --context absent":                        `"absent" does not exist`,
			"status --kubeconfig " + stopped + "-not":        "reading the kubeconfig",
			"status --kubeconfig " + stopped:                 "cannot reach the cluster",
			"rollout status $PLURAL --kubeconfig " + stopped: "cannot reach the cluster",
			"rollout status absent":                          `there is no Composition "absent"; there are`,
			"rollout undo $PLURAL":                           "no earlier revision that completed",
			"rollout undo $PLURAL --to-revision 7":           "(sequence 1, version 1.0.0)",
			"approve $KIND/absent -n $NS":                    "there is no $KIND $NS/absent",
		} {
			Expect(s.cli(line).exits(1)).To(ContainSubstring(s.expand(want)), line)
		}
	})

	It("completes from the cluster, also as a plugin of kubectl", func() {
		revision := s.publish("1.0.0", "")
		s.readyFacade("web", "{}")
		for line, want := range map[string]string{
			"status " + strings.ToLower(s.kind):     strings.ToLower(s.kind) + "/",
			"approve -n $NS $PLURAL/":               "$PLURAL/web",
			"status -n $NS $KIND w":                 "web",
			"status -n team":                        "$NS",
			"rollout pause case":                    "$PLURAL",
			"rollout undo $PLURAL --to-revision ca": revision,
		} {
			Expect(strings.Fields(s.cli("__complete "+line).exits(0))).To(ContainElement(s.expand(want)), line)
		}

		dir := GinkgoT().TempDir()
		plugin, completer := filepath.Join(dir, "kubectl-segue"), filepath.Join(dir, "kubectl_complete-segue")
		Expect(os.Symlink(binary, plugin)).To(Succeed())
		Expect(os.Symlink(binary, completer)).To(Succeed())
		Expect(launchCLI(cliCommand(plugin, "rollout", "undo", "--help")).exits(0)).To(ContainSubstring("Examples:\n  kubectl segue rollout undo"))
		Expect(launchCLI(cliCommand(completer, "rollout", "status", "")).exits(0)).To(ContainSubstring(s.plural))
	})

	It("colours a terminal, unless NO_COLOR is set", func() {
		s.publish("1.0.0", "")
		s.readyFacade("web", "{}")
		for env, want := range map[string]string{"NO_COLOR=": "web  \x1b\\[32mReady", "NO_COLOR=1": "^[^\x1b]*ConfigMap web  Healthy"} {
			screen, _, wait := s.cliOnTerminal("status $KIND/web -n $NS", env)
			Eventually(screen).Should(gbytes.Say(want))
			Expect(wait()).To(Succeed())
		}
	})
})
