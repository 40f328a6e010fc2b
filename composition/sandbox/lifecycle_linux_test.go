package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/discovery"

	"github.com/segue-project/segue/composition/sandbox/internal/binaries"
)

// parentVariable makes TestProcessesDieWithTheirParent play the parent.
const parentVariable = "SEGUE_TEST_SANDBOX_PARENT"

// processesOf returns the live processes that name a directory in their arguments.
func processesOf(dir string) []int {
	var pids []int
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if arguments, _ := os.ReadFile(path); strings.Contains(string(arguments), dir+"/") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// listenersOf returns the addresses, in the kernel's hexadecimal, on which a
// process accepts TCP connections.
func listenersOf(pid int) []string {
	const listening = "0A"
	var sockets, addresses []string
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		sockets = append(sockets, target)
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, _ := os.ReadFile(table)
		for line := range strings.Lines(string(content)) {
			if f := strings.Fields(line); f[3] == listening && slices.Contains(sockets, "socket:["+f[9]+"]") {
				addresses = append(addresses, f[1])
			}
		}
	}
	return addresses
}

func TestSandboxStaysOnLoopbackAndLeavesNothing(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	var s *Sandbox
	started := make(chan error)
	go func() {
		// Ending while locked ends the thread, which must not end the processes.
		runtime.LockOSThread()
		var err error
		s, err = Start(t.Context(), Options{Progress: os.Stderr})
		started <- err
	}()
	g.Expect(<-started).To(Succeed())
	t.Cleanup(func() { g.Expect(s.Stop()).To(Succeed()) })
	g.Expect(s.AuditLog()).To(BeEmpty())
	g.Expect(discovery.NewDiscoveryClientForConfigOrDie(s.Config()).ServerVersion()).NotTo(BeNil())

	pids := processesOf(s.dir.root)
	g.Expect(pids).To(HaveLen(3))
	var addresses []string
	for _, pid := range pids {
		g.Expect(syscall.Getpgid(pid)).To(Equal(pid), "each process leads a group")
		addresses = append(addresses, listenersOf(pid)...)
	}
	g.Expect(addresses).To(HaveEach(HavePrefix("0100007F:")))

	removeAbandoned(os.TempDir())
	g.Expect(s.Kubeconfig()).To(BeARegularFile(), "a running sandbox is not abandoned")

	g.Expect(s.Stop()).To(Succeed())
	g.Expect(processesOf(s.dir.root)).To(BeEmpty())
	g.Expect(s.dir.root).NotTo(BeAnExistingFile())
}

func TestProcessesDieWithTheirParent(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	if os.Getenv(parentVariable) != "" {
		s, err := Start(t.Context(), Options{})
		g.Expect(err).NotTo(HaveOccurred())
		fmt.Println(s.dir.root)
		_, _ = io.Copy(io.Discard, os.Stdin) // Until the test is gone.
		g.Expect(s.Stop()).To(Succeed())
		return
	}

	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentVariable+"=1")
	_, err := parent.StdinPipe()
	g.Expect(err).NotTo(HaveOccurred())
	stdout, err := parent.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(parent.Start()).To(Succeed())
	dir, err := bufio.NewReader(stdout).ReadString('\n')
	g.Expect(err).NotTo(HaveOccurred())
	dir = strings.TrimSpace(dir)
	g.Expect(processesOf(dir)).To(HaveLen(3), "the parent said %q", dir)

	g.Expect(parent.Process.Kill()).To(Succeed())
	g.Expect(parent.Wait()).To(MatchError("signal: killed"))
	g.Eventually(processesOf).WithArguments(dir).WithTimeout(time.Minute).Should(BeEmpty())
	removeAbandoned(os.TempDir())
	g.Eventually(func() string { return dir }).WithTimeout(time.Minute).ShouldNot(BeAnExistingFile())
}

// withAPIServer makes Start use the real etcd and a script as the API server,
// and returns the directory in which the sandbox's own will be.
func withAPIServer(t *testing.T, script string) string {
	t.Helper()
	g := NewWithT(t)
	programs, err := binaries.Find(t.Context(), os.Stderr)
	g.Expect(err).NotTo(HaveOccurred())
	assets, temp := t.TempDir(), t.TempDir()
	for _, name := range []string{binaries.Etcd, binaries.ControllerManager} {
		g.Expect(os.Symlink(programs[name], filepath.Join(assets, name))).To(Succeed())
	}
	g.Expect(os.WriteFile(filepath.Join(assets, binaries.APIServer), []byte("#!/bin/sh\n"+script), 0o755)).To(Succeed())
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	t.Setenv("SEGUE_SANDBOX_SOURCE", "")
	t.Setenv("TMPDIR", temp)
	return temp
}

func TestDeathAtStartGivesTheLog(t *testing.T) {
	g := NewWithT(t)
	temp := withAPIServer(t, "echo unknown flag >&2; exit 3")
	t.Setenv("ETCD_DATA_DIR", "meant for another etcd")

	_, err := Start(t.Context(), Options{})
	g.Expect(err).To(MatchError(HaveSuffix("kube-apiserver ended unexpectedly (exit status 3); its log ends:\n    unknown flag")))
	g.Expect(processesOf(temp)).To(BeEmpty())
	g.Expect(os.ReadDir(temp)).To(BeEmpty())
}

func TestCancelledStartLeavesNothing(t *testing.T) {
	g := NewWithT(t)
	temp := withAPIServer(t, "sleep 600; exit 1")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := Start(ctx, Options{})
		result <- err
	}()
	g.Eventually(processesOf).WithArguments(temp).WithTimeout(time.Minute).Should(HaveLen(2))

	cancel()
	g.Expect(<-result).To(MatchError(context.Canceled))
	g.Expect(processesOf(temp)).To(BeEmpty())
	g.Expect(os.ReadDir(temp)).To(BeEmpty())
}
