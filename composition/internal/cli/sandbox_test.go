package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// sandboxRun is a "segue sandbox" that runs in the background.
type sandboxRun struct {
	stdout, stderr *gbytes.Buffer
	temp           string
	interrupt      func()
	result         chan error
}

func startSandboxCommand(t *testing.T, stdin io.Reader, args ...string) sandboxRun {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	run := sandboxRun{gbytes.NewBuffer(), gbytes.NewBuffer(), t.TempDir(), interrupt, make(chan error, 1)}
	t.Setenv("TMPDIR", run.temp)
	cmd := newSandboxCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	cmd.SetIn(stdin)
	cmd.SetOut(run.stdout)
	cmd.SetErr(run.stderr)
	go func() {
		defer close(run.result)
		run.result <- cmd.ExecuteContext(ctx)
	}()
	t.Cleanup(func() {
		if err := <-run.result; err != nil {
			t.Errorf("the command ended with: %v", err)
		}
	})
	return run
}

func TestSandboxAppliesFilesAndCleansUp(t *testing.T) {
	g := NewWithT(t)
	run := startSandboxCommand(t, strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: composition-system}}"), "-f", "-")
	g.Eventually(func(g Gomega) {
		if len(run.result) > 0 {
			StopTrying("the command ended").Wrap(<-run.result).Now()
		}
		g.Expect(run.stdout).To(gbytes.Say(`^export KUBECONFIG=.+\n$`))
	}).WithTimeout(20 * time.Minute).Should(Succeed())

	kubeconfig := strings.Trim(strings.TrimPrefix(string(run.stdout.Contents()), "export KUBECONFIG="), "'\n")
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(corev1client.NewForConfigOrDie(config).ConfigMaps("composition-system").Get(t.Context(), "a", metav1.GetOptions{})).NotTo(BeNil())
	g.Expect(run.stderr).To(gbytes.Say("kubelet is simulated"))

	run.interrupt()
	g.Expect(<-run.result).To(Succeed())
	g.Expect(os.ReadDir(run.temp)).To(BeEmpty())
}

func TestSandboxAppliesEachSavedChange(t *testing.T) {
	g := NewWithT(t)
	initWebsite(t, "jinja2")
	run := startSandboxCommand(t, nil, "-f", "site", "--watch")
	says := func(patterns ...string) {
		t.Helper()
		for _, pattern := range patterns {
			g.Eventually(run.stderr).WithTimeout(3 * time.Minute).Should(gbytes.Say(pattern))
		}
	}
	says(`Website default/hello: created .*Service hello`)

	edit(t, "site/server.yaml.j2", "port: 80", "port: 81")
	says(`Applied Composition website`, `Website default/hello: updated Service hello`)
	edit(t, "site/lib/helpers.j2", "tojson", "tojsno")
	says(`site/lib/helpers.j2:3:\d+: error`, `Nothing was applied`)
	edit(t, "site/lib/helpers.j2", "~ suffix} | tojsno", "~ 1 // 0} | tojson")
	says(`Website default/hello: Failed: .*zero`, `site/lib/helpers.j2:3:\d+: error`)
	edit(t, "site/lib/helpers.j2", "~ 1 // 0", `~ "-2"`)
	says(`Website default/hello: created .*Service hello-2`)
	edit(t, "site/composition.yaml", "      replicas:", "      tier: string\n      replicas:")
	edit(t, "site/facade.yaml", "  image:", "  tier: gold\n  image:")
	says(`Applied Website hello`)

	edit(t, "site/facade.yaml", "kind: Website", "kind: Websit")
	says(`site/facade.yaml:\d+:\d+: warning`)
	edit(t, "site/facade.yaml", "kind: Websit", "kind: Website")
	says(`Applied Website hello`)
	write(t, "site/composition.yaml", "")
	says(`Composition website has left the files, and stays`)
	g.Expect(string(run.stderr.Contents())).NotTo(ContainSubstring("Deleted Website "))

	write(t, "site/composition.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}")
	g.Expect(os.Remove("site/facade.yaml")).To(Succeed())
	says(`Deleted Website hello`, `Website default/hello: gone`)
	run.interrupt()
}

func TestSandboxRefusesBadInputBeforeItStarts(t *testing.T) {
	for name, tc := range map[string]struct {
		args        []string
		stdin, want string
	}{
		"no -f":        {[]string{"app.yaml"}, "", "put -f before each file"},
		"missing file": {[]string{"-f", filepath.Join(t.TempDir(), "absent.yaml")}, "", "absent.yaml: "},
		"bad YAML":     {[]string{"-f", "-"}, "kind: A\nnote: a: b", "<stdin>:2: invalid YAML"},
		"watch stdin":  {[]string{"-f", "-", "--watch"}, "", "--watch needs files on disk"},
		"no name":      {[]string{"-f", "-"}, "{apiVersion: v1, kind: Secret}", "<stdin>:1: the Secret has no metadata.name"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			run := startSandboxCommand(t, strings.NewReader(tc.stdin), tc.args...)
			g.Expect(<-run.result).To(MatchError(ContainSubstring(tc.want)))
			g.Expect(run.stderr.Contents()).To(BeEmpty())
		})
	}
}

func TestSandboxCanBeInterruptedWhileItReadsStdin(t *testing.T) {
	stdin, typist := io.Pipe()
	defer func() { _ = typist.Close() }()
	run := startSandboxCommand(t, stdin, "-f", "-")
	run.interrupt()
	NewWithT(t).Expect(<-run.result).To(Succeed())
}

func TestShellWordQuotesOnlyWhatNeedsIt(t *testing.T) {
	g := NewWithT(t)
	g.Expect(shellWord("/tmp/a-1/b.c")).To(Equal("/tmp/a-1/b.c"))
	g.Expect(shellWord("/Ann's files")).To(Equal(`'/Ann'\''s files'`))
}
