package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/install"
	"github.com/segue-project/segue/composition/internal/cli/rbac"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

type uninstallCommand struct {
	connection  clusterFlags
	yes, dryRun bool
	timeout     time.Duration
}

func newUninstallCommand() *cobra.Command {
	var u uninstallCommand
	cmd := &cobra.Command{
		Use:   "uninstall [--yes] [--dry-run]",
		Short: "Remove Segue from a cluster that has no facades",
		Long: `Delete Segue's Deployments, RBAC and CRDs. Every Composition, Context and
configuration goes with the CRDs. The namespace and the CRDs of facade kinds stay.

It refuses while a facade or a Plan exists. It asks first, so without a terminal it
needs --yes.`,
		Example:               "  segue uninstall --dry-run\n  segue uninstall",
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if u.timeout <= 0 {
				return errors.New("--timeout must be more than 0: each step waits for the one before")
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: u.connection.run(u.run),
	}
	u.connection.addTo(cmd)
	cmd.Flags().BoolVarP(&u.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&u.dryRun, "dry-run", false, "list what would be deleted, and delete nothing")
	cmd.Flags().DurationVar(&u.timeout, "timeout", defaultInstallTimeout, "how long to wait for the Pods to stop, and for each object to go")
	return cmd
}

func (u *uninstallCommand) run(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	installer, err := install.New(c, out, u.timeout)
	if err != nil {
		return err
	}
	removal, err := installer.PrepareRemoval(ctx)
	if err != nil {
		return err
	}
	if removal.Empty() {
		fmt.Fprintf(out, "Segue is not installed in the cluster at %s.\n", c.Config.Host)
		return nil
	}
	if !u.yes || u.dryRun {
		fmt.Fprintf(out, "An uninstall deletes from the cluster at %s:\n%s", c.Config.Host, removal)
		if u.dryRun {
			return nil
		}
		if !terminal.Is(cmd.InOrStdin()) {
			return errors.New("nothing is deleted, since there is no terminal to ask on: pass --yes")
		}
		if !confirm(ctx, cmd.InOrStdin(), cmd.ErrOrStderr(), "Delete these?") {
			return errors.New("nothing is deleted")
		}
	}
	if err := installer.Uninstall(ctx, removal); err != nil {
		return err
	}
	fmt.Fprintln(out, "\nSegue is uninstalled. What may be yours is left. To delete that too:")
	fmt.Fprintln(out, "  kubectl delete namespace", v1alpha1.SystemNamespace)
	fmt.Fprintf(out, "  kubectl delete clusterroles -l %s=true\n", rbac.AggregateLabel)
	fmt.Fprintln(out, "  kubectl delete clusterroles,roles,rolebindings -A -l", rbac.Label)
	if len(removal.FacadeCRDs) > 0 {
		fmt.Fprintln(out, "  kubectl delete crd", strings.Join(removal.FacadeCRDs, " "))
	}
	return nil
}
