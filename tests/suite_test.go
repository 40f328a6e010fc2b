// Package tests drives the real binary through the API of a sandbox, or of the
// cluster that -cluster-kubeconfig names. The specs of one process share a cluster
// and a controller, and run one at a time; each has its own namespace and its own
// facade kind.
package tests

import (
	"context"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/internal/crds"
)

// controllerUser is who the controller is in the audit log.
const controllerUser = "segue-controller"

var (
	ctx     = context.Background()
	binary  string
	cluster *testCluster
	kube    client.Client
	// controller is nil on an existing cluster, which runs its own.
	controller *process
	// existing is the kubeconfig of that cluster.
	existing *clientcmdapi.Config
)

func TestSegue(t *testing.T) {
	RegisterFailHandler(Fail)
	// Long enough for the garbage collector, which looks for new kinds every 30 s.
	SetDefaultEventuallyTimeout(75 * time.Second)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)

	suite, reporter := GinkgoConfiguration()
	switch {
	case existingKubeconfig == "" && *existingContext != "":
		t.Fatal("-cluster-context needs -cluster-kubeconfig")
	case existingKubeconfig != "" && suite.ParallelTotal > 1:
		t.Fatal("-cluster-kubeconfig needs one process, since specs share the samples' names: leave out --procs")
	case existingKubeconfig != "":
		var err error
		if existing, err = loadContext(existingKubeconfig, *existingContext); err != nil {
			t.Fatal(err)
		}
		if suite.LabelFilter != "" {
			suite.LabelFilter = "(" + suite.LabelFilter + ") && "
		}
		suite.LabelFilter += "!" + sandboxLabel
	}
	RunSpecs(t, "Segue", suite, reporter)
}

var _ = SynchronizedBeforeSuite(func() []byte {
	path := filepath.Join(GinkgoT().TempDir(), "segue")
	output, err := exec.CommandContext(ctx, "go", append(buildFlags, "-o", path, "../composition/cmd/segue")...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
	return []byte(path)
}, func(path []byte) {
	log.SetLogger(GinkgoLogr)
	binary = string(path)

	if existing != nil {
		cluster = connectTo(existing)
		kube = newClient()
		startVisit()
		return
	}
	cluster = startSandbox()
	Expect(crds.Install(ctx, cluster.Config())).To(Succeed())
	kube = newClient()

	kubeconfig, err := cluster.KubeconfigFor(controllerUser, "system:masters")
	Expect(err).NotTo(HaveOccurred())
	controller = newController(kubeconfig)
	controller.start()
	DeferCleanup(controller.stop)
})

func newClient() client.Client {
	GinkgoHelper()
	scheme := runtime.NewScheme()
	Expect(clientgoscheme.AddToScheme(scheme)).To(Succeed())
	Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
	config := cluster.Config()
	config.WarningHandler = rest.NoWarnings{}
	c, err := client.New(config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return c
}

var _ = BeforeEach(func() {
	if visiting != nil {
		DeferCleanup(visiting.endSpec)
		return
	}
	// A container may put another controller in the suite's place.
	from := map[*process]int{}
	onSandbox(func() { from[controller] = len(controller.output()) })
	DeferCleanup(onSandbox, func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Printf("The controller's log:\n%s", controller.output()[from[controller]:])
		}
		// A spec may have left it stopped.
		controller.start()
	})
})
