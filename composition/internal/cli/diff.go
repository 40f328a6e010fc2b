package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/diff"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

// The exit codes of kubectl diff, beside 0 for no difference.
const (
	exitDiffers    = 1
	exitDiffFailed = 2
)

// largeFleet is the number of facades from which diff shows a progress bar.
const largeFleet = 20

var diffFormats = []string{"text", "json", "markdown"}

func newDiffCommand() *cobra.Command {
	var flags clusterFlags
	var paths []string
	var format string
	cmd := &cobra.Command{
		Use:   "diff -f FILE... [-o text|json|markdown]",
		Short: "Show what applying files would do to every facade in a cluster",
		Long: `Show what the controller would do if the files were applied.

The files hold edited or new Compositions, configurations, Contexts and facades.
All else comes from the cluster. Each facade that they concern, in any namespace,
is rendered and dry-run on the server. Facades with the same change are grouped.
Nothing is written, and the values of Secrets are masked.

The exit code is 0 if nothing would change, 1 if something would, and 2 if an
edit would be refused, a facade would fail, or the command itself has failed.`,
		Example: `  # See what an edited Composition does to all its facades
  segue diff -f composition.yaml

  # Write a comment for a pull request
  segue diff -f platform/ -o markdown > comment.md

  # List what would or may be deleted
  segue diff -f composition.yaml -o json | jq '.facades[].changes[]? | select(.action == "delete")'`,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) > 0:
				return fmt.Errorf("unexpected argument %q: put -f before each file", args[0])
			case len(paths) == 0:
				return errors.New("there are no files: name them with -f, as in segue diff -f composition.yaml")
			case !slices.Contains(diffFormats, format):
				return fmt.Errorf("there is no output format %q: use text, json or markdown", format)
			}
			return nil
		},
		RunE: flags.run(func(cmd *cobra.Command, c *cluster.Cluster, _ []string) error { return runDiff(cmd, c, paths, format) }),
	}
	failWith(cmd, exitDiffFailed)
	flags.addTo(cmd)
	cmd.Flags().StringArrayVarP(&paths, "filename", "f", nil, "YAML or JSON `FILE` to read, a directory of them, or - for standard input; may be repeated")
	cmd.Flags().StringVarP(&flags.namespace, "namespace", "n", "", "`NAMESPACE` of an object in the files that names none; by default the context's")
	cmd.Flags().StringVarP(&format, "output", "o", "text", "`FORMAT`: text, json, or markdown for a pull request")
	completeFlag(cmd, "output", cobra.FixedCompletions(diffFormats, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func runDiff(cmd *cobra.Command, c *cluster.Cluster, paths []string, format string) error {
	ctx, stdout, stderr := cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	documents, err := readFiles(cmd, paths)
	if err != nil {
		return err
	}
	differ, problems, err := diff.Prepare(ctx, c.Config, c.Namespace, documents)
	problemsErr := reportProblems(ctx, stderr, problems)
	if differ == nil {
		return cmp.Or(err, problemsErr)
	}
	bar := stderr
	if differ.Len() < largeFleet {
		bar = io.Discard
	}
	progress := terminal.NewProgress(bar, "Rendering facades", differ.Len())
	found, err := differ.Run(ctx, func() { progress.Add(1) })
	progress.Close()
	if err != nil {
		return err
	}

	var text string
	switch format {
	case "json":
		text = indentedJSON(found)
	case "markdown":
		text = found.Markdown()
	default:
		text = found.Text(terminal.StyleOf(stdout))
	}
	switch _, err := io.WriteString(stdout, text); {
	case err != nil:
		return err
	case found.Failed():
		return exitWith(exitDiffFailed, nil)
	case found.Differs():
		return exitWith(exitDiffers, nil)
	}
	return nil
}
