package tests

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/segue-project/segue/composition/sandbox"
)

// The options that name an existing cluster. Nothing else does: neither
// $KUBECONFIG nor a kubeconfig's current context is ever read.
var (
	existingKubeconfig string
	existingContext    = flag.String("cluster-context", "", "the `name` of the context to use, if the file of -cluster-kubeconfig has several")
)

func init() {
	flag.Func("cluster-kubeconfig", "run against the cluster of this `file`, where Segue is installed, and not against a sandbox", func(path string) error {
		if !filepath.IsAbs(path) {
			return errors.New("give an absolute path, since the specs run in their own directory")
		}
		existingKubeconfig = path
		return nil
	})
}

const sandboxLabel = "sandbox"

// sandboxOnly labels the specs that are left out on an existing cluster.
var sandboxOnly = Label(sandboxLabel)

// withinOnSandbox is set while onSandbox runs its steps.
var withinOnSandbox bool

// onSandbox runs steps that add to a spec, and leaves them out on an existing
// cluster. The spec's title must hold without them.
func onSandbox(steps func()) {
	GinkgoHelper()
	if cluster.sandbox == nil {
		return
	}
	defer func(before bool) { withinOnSandbox = before }(withinOnSandbox)
	withinOnSandbox = true
	steps()
}

// needSandbox fails a spec that lacks the label. It does so on the sandbox too,
// where everyone runs the specs, so that a missing label is seen at once.
func needSandbox(what string) {
	GinkgoHelper()
	if withinOnSandbox {
		return
	}
	// There is no spec while the suite starts and ends.
	if spec := CurrentSpecReport(); spec.LeafNodeType == types.NodeTypeIt {
		Expect(spec.Labels()).To(ContainElement(sandboxLabel), "This spec needs %s, which an existing cluster cannot give it. "+
			`Add the decorator sandboxOnly, as in It("...", sandboxOnly, func() {...}), or put these steps in onSandbox.`, what)
	}
}

// testCluster is where the specs run.
type testCluster struct {
	// sandbox is nil for an existing cluster.
	sandbox    *sandbox.Sandbox
	kubeconfig string
	config     *rest.Config
}

func startSandbox() *testCluster {
	GinkgoHelper()
	started, err := sandbox.Start(ctx, sandbox.Options{Progress: os.Stderr, AuditLog: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(started.Stop)
	return &testCluster{sandbox: started, kubeconfig: started.Kubeconfig(), config: started.Config()}
}

// loadContext returns a kubeconfig that has only the named context, and refers to
// no file. The name may be empty if there is no choice.
func loadContext(path, name string) (*clientcmdapi.Config, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, fmt.Errorf("reading -cluster-kubeconfig: %w", err)
	}
	names := slices.Sorted(maps.Keys(file.Contexts))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if !slices.Contains(names, name) {
		return nil, fmt.Errorf("give -cluster-context one of the contexts of %s: %q", path, names)
	}
	file.CurrentContext = name
	file.Contexts[name].Namespace = ""
	if err := clientcmdapi.MinifyConfig(file); err != nil {
		return nil, fmt.Errorf("reading -cluster-kubeconfig: %w", err)
	}
	return file, clientcmdapi.FlattenConfig(file)
}

func connectTo(file *clientcmdapi.Config) *testCluster {
	GinkgoHelper()
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	return &testCluster{kubeconfig: writeKubeconfig(file), config: config}
}

func writeKubeconfig(file *clientcmdapi.Config) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(clientcmd.WriteToFile(*file, path)).To(Succeed())
	return path
}

// Config returns a new client configuration for an administrator.
func (c *testCluster) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Kubeconfig returns the path of an administrator's kubeconfig.
func (c *testCluster) Kubeconfig() string { return c.kubeconfig }

// KubeconfigFor returns the path of a kubeconfig with the permissions of a user in these
// groups. Only the sandbox can issue credentials; elsewhere the administrator impersonates
// the user.
func (c *testCluster) KubeconfigFor(user string, groups ...string) (string, error) {
	if c.sandbox != nil {
		return c.sandbox.KubeconfigFor(user, groups...)
	}
	file, err := clientcmd.LoadFromFile(c.kubeconfig)
	if err != nil {
		return "", err
	}
	for _, identity := range file.AuthInfos {
		identity.Impersonate, identity.ImpersonateGroups = user, groups
	}
	return writeKubeconfig(file), nil
}

// AuditLog returns the path of the API server's audit log.
func (c *testCluster) AuditLog() string {
	GinkgoHelper()
	needSandbox("the audit log")
	return c.sandbox.AuditLog()
}
