package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/rbac"
)

func newRBACCommand() *cobra.Command {
	var flags projectFlags
	cmd := &cobra.Command{
		Use:   "rbac -f FILE... [--observed FILE]",
		Short: "Print the roles that Compositions need, without a cluster",
		Long: `Print a ClusterRole for each Composition in the files, with the label that adds
its rules to the controller's. It covers the facade kind, the children and what
getters and configurations read, and impersonate, bind and escalate where they
apply. Secrets that are read in one fixed namespace get a Role there. For a
Composition with a serviceAccount, a second ClusterRole holds what that needs.

The facades in the files are rendered, and so are others made from the schema,
through every stage and with made-up live values. Warnings say what could not be
seen; more facades, or --observed, may show it.

If the files have an error, nothing is printed and the exit code is 1.`,
		Example: `  # Read the roles, and then grant them
  segue rbac -f website
  segue rbac -f website | kubectl apply -f -

  # For a Composition that is in the cluster already
  kubectl get composition website -o yaml | segue rbac -f -`,
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, _ []string) error { return runRBAC(cmd, &flags) },
	}
	flags.addTo(cmd)
	return cmd
}

func runRBAC(cmd *cobra.Command, flags *projectFlags) error {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	project, options, problems, err := flags.read(cmd)
	if err != nil {
		return err
	}
	analyses, found := project.AnalyzePermissions(ctx, options)
	problems = append(problems, found...)
	var all []*rbac.Needs
	for _, analysis := range analyses {
		needs := rbac.Of(analysis)
		all, problems = append(all, needs), append(problems, needs.Warnings...)
	}
	if err := reportProblems(ctx, stderr, problems); err != nil {
		return err
	}
	for _, needs := range all {
		if _, err := cmd.OutOrStdout().Write(needs.YAML()); err != nil {
			return err
		}
		next := needs.Next()
		if next != "" {
			fmt.Fprintln(stderr, next)
		}
	}
	return nil
}
