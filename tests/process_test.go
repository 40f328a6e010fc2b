package tests

import (
	"os"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

const ownController = "a controller that it can start, stop and read the log of"

// process is a run of the binary that can be stopped and started again.
type process struct {
	args    []string
	log     *gbytes.Buffer
	session *gexec.Session
}

func newController(kubeconfig string, flags ...string) *process {
	args := []string{"controller", "--kubeconfig", kubeconfig, "--metrics-bind-address=0", "--health-probe-bind-address=0", "--webhook-bind-address=127.0.0.1:0"}
	return &process{args: append(args, flags...), log: gbytes.NewBuffer()}
}

// launch starts the process, and does not wait for it to work.
func (p *process) launch() {
	GinkgoHelper()
	needSandbox(ownController)
	var err error
	p.session, err = gexec.Start(exec.CommandContext(ctx, binary, p.args...), p.log, p.log)
	Expect(err).NotTo(HaveOccurred())
}

// start returns when the controller works. It does nothing if it runs already.
func (p *process) start() {
	GinkgoHelper()
	needSandbox(ownController)
	if p.session != nil {
		Expect(p.session.ExitCode()).To(Equal(-1), "the controller has crashed:\n%s", p.session.Err.Contents())
		return
	}
	p.launch()
	Eventually(p.session.Err).Should(gbytes.Say("Segue is running"))
}

func (p *process) stop() {
	GinkgoHelper()
	needSandbox(ownController)
	if p.session == nil {
		return
	}
	session := p.session
	p.session = nil
	Eventually(session.Signal(os.Interrupt)).Should(gexec.Exit(0))
	Expect(strings.Contains(p.output(), "Observed a panic")).To(BeFalse(), "the controller has panicked")
}

func (p *process) kill() {
	GinkgoHelper()
	needSandbox(ownController)
	Eventually(p.session.Kill()).Should(gexec.Exit())
	p.session = nil
}

func (p *process) restart() {
	GinkgoHelper()
	p.stop()
	p.start()
}

func (p *process) output() string {
	GinkgoHelper()
	needSandbox(ownController)
	return string(p.log.Contents())
}
