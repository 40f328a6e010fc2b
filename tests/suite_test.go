// Package tests drives the real binary through the API of a sandbox. The specs of
// one process share a cluster and a controller, and run one at a time; each has its
// own namespace and its own facade kind.
package tests

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/sandbox"
	"github.com/segue-project/segue/internal/crds"
)

// controllerUser is who the controller is in the audit log.
const controllerUser = "segue-controller"

var (
	ctx        = context.Background()
	binary     string
	cluster    *sandbox.Sandbox
	kube       client.Client
	controller *process
)

func TestSegue(t *testing.T) {
	RegisterFailHandler(Fail)
	// Long enough for the garbage collector, which looks for new kinds every 30 s.
	SetDefaultEventuallyTimeout(75 * time.Second)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Segue")
}

var _ = SynchronizedBeforeSuite(func() []byte {
	path := filepath.Join(GinkgoT().TempDir(), "segue")
	output, err := exec.CommandContext(ctx, "go", append(buildFlags, "-o", path, "../composition/cmd/segue")...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
	return []byte(path)
}, func(path []byte) {
	log.SetLogger(GinkgoLogr)
	binary = string(path)

	var err error
	cluster, err = sandbox.Start(ctx, sandbox.Options{Progress: os.Stderr, AuditLog: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	Expect(crds.Install(ctx, cluster.Config())).To(Succeed())

	scheme := runtime.NewScheme()
	Expect(clientgoscheme.AddToScheme(scheme)).To(Succeed())
	Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
	config := cluster.Config()
	config.WarningHandler = rest.NoWarnings{}
	kube, err = client.New(config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())

	kubeconfig, err := cluster.KubeconfigFor(controllerUser, "system:masters")
	Expect(err).NotTo(HaveOccurred())
	controller = newController(kubeconfig)
	controller.start()
	DeferCleanup(controller.stop)
})

var _ = BeforeEach(func() {
	from := len(controller.output())
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Printf("The controller's log:\n%s", controller.output()[from:])
		}
		// A spec may have left it stopped.
		controller.start()
	})
})
