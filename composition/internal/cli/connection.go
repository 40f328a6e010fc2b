package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // registers the values of auth-provider that kubectl has
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/composition/internal/cli/cluster"
)

// clusterFlags are kubectl's flags for choosing a cluster and a namespace. A
// command adds those that it needs, and wraps its work in run.
type clusterFlags struct {
	kubeconfig, context, namespace string
	allNamespaces                  bool
}

// addTo adds --kubeconfig and --context.
func (f *clusterFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "`FILE` of the kubeconfig; by default KUBECONFIG or ~/.kube/config")
	cmd.Flags().StringVar(&f.context, "context", "", "`NAME` of the kubeconfig's context; by default the current one")
	completeFlag(cmd, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := f.loader().RawConfig() // without one there is nothing to offer
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}

// addNamespaceTo adds -n.
func (f *clusterFlags) addNamespaceTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "`NAMESPACE` to look in; by default the context's")
	completeFlag(cmd, "namespace", f.completeNamespace)
}

// addAllNamespacesTo adds -A, which wins over -n as it does in kubectl.
func (f *clusterFlags) addAllNamespacesTo(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
}

func (f *clusterFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.Context.Namespace = f.namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// connect reads the kubeconfig. It makes no request.
func (f *clusterFlags) connect() (*cluster.Cluster, error) {
	// The libraries log what they also return, some of it with a stack trace.
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	loader := f.loader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no cluster to talk to: pass --kubeconfig, set KUBECONFIG, or try segue sandbox")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if f.allNamespaces {
		namespace = ""
	}
	return cluster.New(config, namespace)
}

// run makes a RunE that connects first, and explains a cluster that cannot be used.
func (f *clusterFlags) run(work func(*cobra.Command, *cluster.Cluster, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := f.connect()
		if err != nil {
			return err
		}
		return c.Explain(work(cmd, c, args))
	}
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only if there is no such flag
}
