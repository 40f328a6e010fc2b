package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/diag"
)

func newRenderCommand() *cobra.Command {
	var flags projectFlags
	var format string
	var deleting bool
	cmd := &cobra.Command{
		Use:   "render -f FILE... [--observed FILE] [--deleting] [-o yaml|json]",
		Short: "Print the objects that facades expand to, without a cluster",
		Long: `Print the objects that the facades in the files expand to, without a cluster.

The files hold Compositions and facades, and any configurations, CRDs and
Contexts that they need. Other objects are ignored. Facades get their defaults
and are checked as the API server would check them.

A rendered object is treated as the applied one, and counts as healthy. A stage
that needs more, such as a status, says so; --observed supplies it. The stages
before that one are printed all the same, and the exit code is 1.

The values of Secrets are printed.`,
		Example: `  # Render every facade in a directory
  segue render -f website

  # Supply what a getter or a later stage reads from the cluster
  kubectl get service shop -o yaml > live.yaml
  segue render -f composition.yaml -f facade.yaml --observed live.yaml

  # List the names
  segue render -f website -o json | jq -r '.items[].metadata.name'`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if format != "yaml" && format != "json" {
				return fmt.Errorf("there is no output format %q: use yaml or json", format)
			}
			return runRender(cmd, &flags, format, deleting)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&deleting, "deleting", false, "print the objects of the onDelete stages, in place of the others")
	cmd.Flags().StringVarP(&format, "output", "o", "yaml", "`FORMAT`: yaml for a document each, or json for one List")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"yaml", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func runRender(cmd *cobra.Command, flags *projectFlags, format string, deleting bool) error {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	project, options, problems, err := flags.load(cmd)
	if err != nil {
		return err
	} else if problems.Failed() {
		return reportProblems(ctx, stderr, problems)
	}
	facades, ignored := project.Facades()
	problems = append(problems, ignored...)
	if len(facades) == 0 {
		return cmp.Or(reportProblems(ctx, stderr, problems), errors.New("the files have no facade of a Composition's kind: add one's file with -f"))
	}

	problems = append(problems, project.Namesakes(options)...)
	options.Lenient = true
	options.Deleting = deleting
	var renderings []*offline.Rendering
	for _, facade := range facades {
		rendering, found := project.Render(ctx, facade, options)
		problems = append(problems, found...)
		if rendering == nil {
			continue
		}
		renderings = append(renderings, rendering)
		for _, message := range rendering.Unready {
			problems = append(problems, diag.Diagnostic{Severity: diag.Warning, Message: "the controller would not go past the observed " + message})
		}
	}
	if len(renderings) > 0 && ctx.Err() == nil {
		if err := printRenderings(cmd.OutOrStdout(), renderings, format); err != nil {
			return err
		}
	}
	return reportProblems(ctx, stderr, problems)
}

func printRenderings(w io.Writer, renderings []*offline.Rendering, format string) error {
	items := []map[string]any{}
	for _, rendering := range renderings {
		if format == "json" {
			items = append(items, rendering.Objects()...)
		} else if _, err := w.Write(rendering.YAML()); err != nil {
			return err
		}
	}
	if format != "json" {
		return nil
	}
	_, err := io.WriteString(w, indentedJSON(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}))
	return err
}
