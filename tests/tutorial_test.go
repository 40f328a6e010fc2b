package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

// tutorialReader does what the tutorial says. A block of sh is a command, one of text
// is lines of that command's output, and one of diff or yaml goes into the file that
// the prose has named last.
type tutorialReader struct {
	dir, file string
	env       []string
	last      *gexec.Session
	// kubeconfig is that of the sandbox, once it runs.
	kubeconfig string
}

var (
	tutorialBlock = regexp.MustCompile("(?s)(.*?)```(\\w+)\n(.*?)```")
	tutorialFile  = regexp.MustCompile("`(website/\\S+\\.yaml)`")
)

func (r *tutorialReader) run(line string) {
	GinkgoHelper()
	line, fails := strings.CutSuffix(strings.TrimSpace(line), "# fails")
	words := strings.Fields(line)
	Expect(words[0]).To(Equal("segue"))
	command := exec.CommandContext(ctx, binary, words[1:]...)
	command.Dir, command.Env = r.dir, r.env
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { Eventually(session.Interrupt()).Should(gexec.Exit()) })
	switch r.last = session; {
	case words[1] == "sandbox":
		Eventually(session).WithTimeout(3 * time.Minute).Should(gbytes.Say(`export KUBECONFIG=.*\n`))
		r.kubeconfig = strings.Trim(strings.TrimPrefix(string(session.Out.Contents()), "export KUBECONFIG="), "'\n")
		r.env = append(r.env, "KUBECONFIG="+r.kubeconfig)
	case fails:
		Eventually(session).Should(gexec.Exit(1))
	default:
		Eventually(session).Should(gexec.Exit(0))
	}
}

func (r *tutorialReader) expectOutput(text string) {
	GinkgoHelper()
	for line := range strings.Lines(text) {
		Eventually(func() string { return string(r.last.Out.Contents()) + string(r.last.Err.Contents()) }).Should(ContainSubstring(line))
	}
}

func (r *tutorialReader) patch(diff string) {
	GinkgoHelper()
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	rewriteFile(filepath.Join(r.dir, r.file), func(text string) string {
		Expect(strings.Count(text, before)).To(Equal(1), "in %s:\n%s", r.file, before)
		return strings.Replace(text, before, after, 1)
	})
}

var _ = Describe("The tutorial", sandboxOnly, func() {
	It("leads from an empty directory to a Ready facade", func() {
		// No command finds a cluster but the one that the tutorial starts.
		r := &tutorialReader{dir: GinkgoT().TempDir(), env: append(os.Environ(), "KUBECONFIG="+os.DevNull)}
		for _, block := range tutorialBlock.FindAllStringSubmatch(readFile("../docs/getting-started/tutorial.md"), -1) {
			for _, named := range tutorialFile.FindAllStringSubmatch(block[1], -1) {
				r.file = named[1]
			}
			By(block[3])
			switch block[2] {
			case "sh":
				r.run(block[3])
			case "text":
				r.expectOutput(block[3])
			case "diff":
				r.patch(block[3])
			case "yaml":
				Expect(os.WriteFile(filepath.Join(r.dir, r.file), []byte(block[3]), 0o644)).To(Succeed())
			default:
				Fail("a block in " + block[2] + " would not be tested")
			}
		}

		config, err := clientcmd.BuildConfigFromFlags("", r.kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		websites := dynamic.NewForConfigOrDie(config).Resource(schema.FromAPIVersionAndKind(facadeAPI, "").GroupVersion().WithResource("websites"))
		Eventually(func() (any, error) {
			facade, err := websites.Namespace("default").Get(ctx, "hello", metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			return facade.Object["status"], nil
		}).Should(HaveKeyWithValue("conditions", ContainElement(And(HaveKeyWithValue("type", "Ready"), HaveKeyWithValue("status", "True")))))
	})
})
