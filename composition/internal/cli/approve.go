package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/approve"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

type approveCommand struct {
	connection clusterFlags
	yes        bool
	digest     string
}

func newApproveCommand() *cobra.Command {
	var a approveCommand
	cmd := &cobra.Command{
		Use:   "approve KIND/NAME [--yes] [--digest DIGEST]",
		Short: "Show a facade's pending changes, and approve them",
		Long: `Show a facade's pending changes, and create the Approval that lets them
through, once.

On a terminal it asks first. Without one, it approves what it has printed.`,
		Example: `  segue approve webapp/shop

  # In a pipeline: approve what someone has reviewed, and nothing else
  segue approve webapp/shop -n shop --digest 5f1c09d2b7a44e0c8d3b6a71`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			_, name, err := cluster.SplitTarget(args)
			switch {
			case err == nil && name == "":
				return fmt.Errorf("name one facade, as in %s %s/NAME", cmd.CommandPath(), args[0])
			case cmd.Flags().Changed("digest") && a.digest == "": // an unset variable must not approve anything
				return errors.New("--digest is empty: give the Plan's status.pendingApproval.digest")
			}
			return err
		},
		ValidArgsFunction: a.connection.completeFacade,
		RunE:              a.connection.run(a.run),
	}
	a.connection.addTo(cmd)
	a.connection.addNamespaceTo(cmd)
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	cmd.Flags().StringVar(&a.digest, "digest", "", "approve only the changes that have this `DIGEST`")
	return cmd
}

func (a *approveCommand) run(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	kinds, err := c.Kinds(ctx)
	if err != nil {
		return err
	}
	kind, name, err := facadeTarget(ctx, c, kinds, args)
	if err != nil {
		return err
	}
	request, err := approve.Find(ctx, c, kind.Kind, c.Namespace, name)
	if errors.Is(err, approve.ErrNoFacade) {
		return noSuchFacade(cmd, kind, c.Namespace, name)
	} else if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(out, request.Text(terminal.StyleOf(out))); err != nil {
		return fmt.Errorf("showing the changes: %w; nothing is approved", err)
	}
	if a.digest != "" && a.digest != request.Digest() {
		return fmt.Errorf("the changes have the digest %s, not %s: review them again; nothing is approved", request.Digest(), a.digest)
	}
	if !a.yes && terminal.Is(cmd.InOrStdin()) && !confirm(ctx, cmd.InOrStdin(), cmd.ErrOrStderr(), "Approve these changes?") {
		return errors.New("nothing is approved")
	}

	created, err := request.Approve(ctx, c)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Created the Approval %s.\n", created)
	phase, err := request.Outcome(ctx, c, created)
	switch {
	case err != nil:
		return err
	case phase == v1alpha1.ApprovalNoMatch:
		return errors.New("those changes are no longer pending, so the Approval is not used: run the command again to see what is pending now")
	case phase == v1alpha1.ApprovalUsed:
		fmt.Fprintln(out, "The changes are going through.")
	}
	return nil
}

// confirm asks a yes-or-no question. Any answer but yes counts as no, and so does Ctrl-C.
func confirm(ctx context.Context, in io.Reader, out io.Writer, question string) bool {
	fmt.Fprint(out, question+" [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // input that ends without a newline is still an answer
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes"
	case <-ctx.Done():
		fmt.Fprintln(out)
		return false
	}
}
