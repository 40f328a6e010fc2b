// Package cli is the segue command, with one file for each subcommand.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return execute(ctx, newRootCommand(), args)
}

func execute(ctx context.Context, root *cobra.Command, args []string) (code int) {
	defer func() {
		if fault := recover(); fault != nil {
			cmd, _, _ := root.Find(args) // gives the root if it finds no other
			code = report(ctx, root.ErrOrStderr(), cmd, fmt.Errorf("internal error: %v; please report it, with the command and the output of segue version", fault))
		}
	}()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return report(ctx, root.ErrOrStderr(), cmd, err)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "segue",
		Short:         "Segue expands small Kubernetes APIs into the objects that implement them, stage by stage",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(newInitCommand(), newRenderCommand(), newValidateCommand(), newTestCommand())
	root.AddCommand(newControllerCommand(), newSandboxCommand())
	return root
}
