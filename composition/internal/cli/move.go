package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/move"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

type moveCommand struct {
	connection  clusterFlags
	yes, dryRun bool
	timeout     time.Duration
}

func newMoveCommand() *cobra.Command {
	var m moveCommand
	cmd := &cobra.Command{
		Use:   "move KIND/FROM KIND/TO [--yes] [--dry-run]",
		Short: "Move children from one facade to another, without recreating them",
		Long: `Show which children would move from one facade to another, what would change in
them, and which would stay. Then annotate both facades, and wait until the second
has taken each child that it renders too.

Create the second facade first. Until the move, it leaves those children untouched.
Afterwards the first changes no child, and deleting it deletes only what has stayed.

On a terminal it asks first. Without one, it makes the move that it has printed.`,
		Example: `  # Rename a database
  kubectl apply -f invoices.yaml
  segue move database/orders database/invoices
  kubectl delete database orders`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 || !strings.Contains(args[0], "/") || !strings.Contains(args[1], "/") {
				return fmt.Errorf("name two facades, as in %s KIND/FROM KIND/TO", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
			return m.connection.completeFacade(cmd, nil, word)
		},
		RunE: m.connection.run(m.run),
	}
	m.connection.addTo(cmd)
	m.connection.addNamespaceTo(cmd)
	cmd.Flags().BoolVarP(&m.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&m.dryRun, "dry-run", false, "only show what would move")
	cmd.Flags().DurationVar(&m.timeout, "timeout", 5*time.Minute, "stop waiting after this `DURATION`; the move goes on")
	return cmd
}

func (m *moveCommand) run(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	kinds, err := c.Kinds(ctx)
	if err != nil {
		return err
	}
	var sides [2]move.Side
	for i := range sides {
		kind, name, err := facadeTarget(ctx, c, kinds, args[i:i+1])
		if err != nil {
			return err
		}
		sides[i] = move.Side{Kind: kind.Kind, Ref: kind.Ref(c.Namespace, name)}
	}
	planned, err := move.Prepare(ctx, c, sides[0], sides[1])
	if err != nil {
		return err
	}
	if _, err := fmt.Fprint(out, planned.Text(terminal.StyleOf(out))); err != nil {
		return fmt.Errorf("showing the move: %w; nothing is changed", err)
	}
	if err := planned.Check(); err != nil || m.dryRun {
		return err
	}
	if !m.yes && terminal.Is(cmd.InOrStdin()) && !confirm(ctx, cmd.InOrStdin(), cmd.ErrOrStderr(), "Make this move?") {
		return errors.New("nothing is changed")
	}
	if err := planned.Begin(ctx, c); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, m.timeout, fmt.Errorf("still waiting after --timeout %s", m.timeout))
	defer cancel()
	outcome, err := planned.Wait(ctx, c)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, outcome)
	return nil
}
