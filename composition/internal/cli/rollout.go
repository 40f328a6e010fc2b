package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/rollouts"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

func newRolloutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Follow and steer how a Composition's facades move to a new revision",
		Example: `  segue rollout status webapp --watch
  segue rollout undo webapp`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("there is no command rollout %q: use status, history, pause, resume or undo", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newRolloutStatusCommand(), newRolloutHistoryCommand(), newRolloutPauseCommand(), newRolloutResumeCommand(), newRolloutUndoCommand())
	return cmd
}

// onComposition gives a command its one argument, a Composition, and a cluster's flags.
func onComposition(cmd *cobra.Command, connection *clusterFlags) *cobra.Command {
	cmd.DisableFlagsInUseLine = true
	cmd.ValidArgsFunction = connection.completeComposition
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || compositionName(args) == "" || strings.Contains(compositionName(args), "/") {
			return fmt.Errorf("name one Composition, as in %s webapp", cmd.CommandPath())
		}
		return nil
	}
	connection.addTo(cmd)
	// Like kubectl, accept and ignore -n for a cluster-scoped object.
	cmd.Flags().StringP("namespace", "n", "", "ignored")
	_ = cmd.Flags().MarkHidden("namespace") // the flag exists
	return cmd
}

// compositionName returns the name in the first argument, which may have the form that
// kubectl get -o name prints.
func compositionName(args []string) string {
	kind, name, found := strings.Cut(args[0], "/")
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	if found && (kind == "composition" || kind == "compositions") {
		return name
	}
	return args[0]
}

// onFleet is onComposition for a command that reads the Composition and its revisions
// once, before its work.
func onFleet(cmd *cobra.Command, connection *clusterFlags, work func(*cobra.Command, *rollouts.Fleet) error) *cobra.Command {
	cmd.RunE = connection.run(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
		f, err := rollouts.Read(cmd.Context(), c, compositionName(args))
		if err != nil {
			return err
		}
		return work(cmd, f)
	})
	return onComposition(cmd, connection)
}

func newRolloutStatusCommand() *cobra.Command {
	var connection clusterFlags
	var watch watchFlags
	cmd := &cobra.Command{
		Use:   "status COMPOSITION [--watch]",
		Short: "Show how far the current revision has come, wave by wave",
		Long: `Show how far the current revision has come, wave by wave.

The exit code is 1 if the rollout is halted or rolled back, if an undo has left
facades behind, or if the spec is not valid. Without spec.rollout all facades
are one wave, and a failed one gives 1.`,
		Example: `  segue rollout status webapp

  # In a pipeline
  kubectl apply -f composition.yaml
  segue rollout status webapp --watch --timeout 1h`,
		RunE: connection.run(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
			screen, style := terminal.NewScreen(cmd.OutOrStdout()), terminal.StyleOf(cmd.OutOrStdout())
			return watch.follow(cmd.Context(), c, func(ctx context.Context, c *cluster.Cluster) (bool, error) {
				f, err := rollouts.Read(ctx, c, compositionName(args))
				if err != nil {
					return false, err
				}
				progress, err := f.Progress(ctx)
				if err != nil {
					return false, err
				}
				screen.Draw(progress.Text(style))
				return progress.Phase == v1alpha1.RolloutComplete, stoppedError(cmd, f.Composition.Name, progress.Phase)
			})
		}),
	}
	watch.addTo(cmd, "the rollout is complete or has stopped")
	return onComposition(cmd, &connection)
}

// stoppedError says what to do about a rollout that has stopped. It is nil for any other.
func stoppedError(cmd *cobra.Command, name string, phase v1alpha1.RolloutPhase) error {
	advice := fmt.Sprintf("apply a fix, or run %s undo %s", cmd.Parent().CommandPath(), name)
	switch phase {
	case v1alpha1.RolloutHalted:
		return errors.New("the rollout is halted: " + advice)
	case v1alpha1.RolloutRolledBack:
		return errors.New("the rollout is rolled back, and the spec is still the failed one: " + advice)
	case rollouts.Invalid:
		return errors.New("the spec is not valid, and facades stay where they are: " + advice)
	case rollouts.Failed:
		return errors.New("facades have failed, or are left on another revision: fix the causes above, or the spec")
	default:
		return nil
	}
}

func newRolloutHistoryCommand() *cobra.Command {
	return onFleet(&cobra.Command{
		Use:     "history COMPOSITION",
		Short:   "List the revisions, and count the facades on each",
		Example: "  segue rollout history webapp",
	}, &clusterFlags{}, func(cmd *cobra.Command, f *rollouts.Fleet) error {
		table, err := f.History(cmd.Context(), time.Now())
		fmt.Fprint(cmd.OutOrStdout(), table)
		return err
	})
}

func newRolloutPauseCommand() *cobra.Command {
	return onFleet(&cobra.Command{
		Use:     "pause COMPOSITION",
		Short:   "Let no more facades move to the current revision",
		Long:    "Set spec.rollout.paused. No more facades move, and all keep running on their revisions.",
		Example: "  segue rollout pause webapp",
	}, &clusterFlags{}, func(cmd *cobra.Command, f *rollouts.Fleet) error {
		return f.Pause(cmd.Context(), cmd.OutOrStdout())
	})
}

func newRolloutResumeCommand() *cobra.Command {
	return onFleet(&cobra.Command{
		Use:   "resume COMPOSITION",
		Short: "Resume a rollout that is paused, halted or rolled back",
		Long: `Clear spec.rollout.paused. If the rollout is halted, also forget its failures;
if it is rolled back, also start it again. The output says which was done.`,
		Example: "  segue rollout resume webapp",
	}, &clusterFlags{}, func(cmd *cobra.Command, f *rollouts.Fleet) error {
		return f.Resume(cmd.Context(), cmd.OutOrStdout(), time.Now())
	})
}

func newRolloutUndoCommand() *cobra.Command {
	var connection clusterFlags
	var target string
	cmd := onFleet(&cobra.Command{
		Use:   "undo COMPOSITION [--to-revision NAME|SEQUENCE]",
		Short: "Write an earlier revision back into the Composition",
		Long: `Write an earlier revision back into the Composition: by default the last one
that completed before the last edit. Facades move to it as to any other.

Configurations that have changed since are written back too, unless another
Composition uses them.`,
		Example: `  segue rollout undo webapp
  segue rollout undo webapp --to-revision 3`,
	}, &connection, func(cmd *cobra.Command, f *rollouts.Fleet) error {
		if target == "" && cmd.Flags().Changed("to-revision") {
			return errors.New("--to-revision is empty: give a revision's name or sequence")
		}
		return f.Undo(cmd.Context(), target, cmd.OutOrStdout())
	})
	cmd.Flags().StringVar(&target, "to-revision", "", "the revision's `NAME` or sequence, as rollout history lists them")
	completeFlag(cmd, "to-revision", connection.completeRevision)
	return cmd
}
