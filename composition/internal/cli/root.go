// Package cli is the segue command line: flags, help and output, with one file for each
// subcommand. The work of each is in a package below this one.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/heap"
)

// Main runs the command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	go heap.PaceCollector(ctx)
	root := newRootCommand()
	return execute(ctx, root, calledAs(root, os.Args[0], args))
}

func execute(ctx context.Context, root *cobra.Command, args []string) (code int) {
	defer func() {
		recovered := recover()
		if recovered != nil {
			cmd, _, _ := root.Find(args) // gives the root if it finds no other
			code = report(ctx, root.ErrOrStderr(), cmd, fmt.Errorf("internal error: %v; please report it, with the command and the output of segue version", recovered))
		}
	}()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return report(ctx, root.ErrOrStderr(), cmd, err)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "segue",
		Short: "Segue expands small Kubernetes APIs into the objects that implement them, stage by stage",
		Example: `  # Write a first Composition, and run it on a throwaway control plane
  segue init website
  segue sandbox -f website

  # See how the facades of a cluster fare
  segue status -A`,
		Version:       versionText(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(newInitCommand(), newRenderCommand(), newValidateCommand(), newTestCommand(), newConvertCommand(), newImportCommand())
	root.AddCommand(newBundleCommand(), newSchemaCommand(), newDiffCommand())
	root.AddCommand(newInstallCommand(), newUninstallCommand(), newRBACCommand())
	root.AddCommand(newControllerCommand(), newSandboxCommand())
	root.AddCommand(newStatusCommand(), newRolloutCommand(), newApproveCommand(), newMoveCommand(), newVersionCommand())
	root.SetVersionTemplate("segue {{.Version}}\n")
	addCompletionCommand(root)
	return root
}

// Commands returns the tree of commands, for the generator of the CLI reference.
func Commands() *cobra.Command { return newRootCommand() }
