package cli

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller"
)

func newControllerCommand() *cobra.Command {
	var options controller.Options
	var logFormat string
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	command := &cobra.Command{
		Use:   "controller",
		Short: "Run the controller",
		Long:  "Run the controller against a cluster that has Segue's CRDs, until it is interrupted.",
		Example: `  # Against the current cluster, with no port open
  segue controller --metrics-bind-address=0 --health-probe-bind-address=0`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := options.Shard.Check(); err != nil {
				return fmt.Errorf("--shard: %w", err)
			}
			var handler slog.Handler
			switch logFormat {
			case "text":
				handler = slog.NewTextHandler(command.ErrOrStderr(), nil)
			case "json":
				handler = slog.NewJSONHandler(command.ErrOrStderr(), nil)
			default:
				return fmt.Errorf("--log-format is %q: use text or json", logFormat)
			}
			config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
			if clientcmd.IsEmptyConfig(err) {
				return errors.New("there is no cluster to run against: pass --kubeconfig, set KUBECONFIG, or try segue sandbox")
			} else if err != nil {
				return fmt.Errorf("reading the kubeconfig: %w", err)
			}
			logger := logr.FromSlogHandler(handler)
			log.SetLogger(logger)
			klog.SetLogger(logger)
			return controller.Run(command.Context(), config, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "path of the kubeconfig; by default KUBECONFIG, ~/.kube/config, or the Pod's service account")
	flags.BoolVar(&options.LeaderElect, "leader-elect", false, "work only while holding a lease in composition-system, so that several replicas can run")
	flags.StringVar((*string)(&options.Shard), "shard", "", "serve only the facades whose label "+v1alpha1.LabelShard+" has this value, under a lease of their own")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", ":8080", "address of /metrics; 0 turns it off")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flags.BoolVar(&options.MetricsSecure, "metrics-secure", false, "serve /metrics over HTTPS, only to bearer tokens that may get the non-resource URL /metrics")
	flags.StringVar(&options.PprofAddress, "pprof-bind-address", "0", "address of /debug/pprof, which has no authentication, such as 127.0.0.1:8082; 0 turns it off")
	flags.StringVar(&options.WebhookAddress, "webhook-bind-address", "0", "address of the conversion webhook, which schema.previousVersions needs; on loopback, CRDs get it as a URL in place of the Service; 0 turns it off")
	flags.StringVar(&logFormat, "log-format", "text", "text or json")
	return command
}
