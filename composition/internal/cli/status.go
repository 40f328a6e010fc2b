package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/status"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/kube"
)

type statusCommand struct {
	connection clusterFlags
	watch      watchFlags
	format     string
	selector   string
}

func newStatusCommand() *cobra.Command {
	var s statusCommand
	cmd := &cobra.Command{
		Use:   "status [KIND[/NAME]] [-l SELECTOR] [--watch] [-o json|mermaid]",
		Short: "Show a facade's stages and objects, and what blocks it",
		Long: `Show a facade's stages, objects and nested facades as a tree, with their health,
and everything that blocks it. Below a workload that is not ready, show the cause
that its Pods have. Without a name, list facades in a table.

KIND is a kind, a plural, a short name or plural.group. Secret values never show.`,
		Example: `  segue status webapp/shop

  # Wait until it is Ready, or gone
  segue status webapp/shop --watch --timeout 5m

  # List the facades of every kind and namespace
  segue status -A

  # List those with a label
  segue status -l team=payments

  # Print only what blocks
  segue status webapp/shop -o json | jq -r '.blockers[]?.message'`,
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, args []string) error {
			if !slices.Contains([]string{"", "json", "mermaid"}, s.format) {
				return fmt.Errorf("there is no output format %q: use json or mermaid", s.format)
			}
			var name string
			if len(args) > 0 {
				var err error
				_, name, err = cluster.SplitTarget(args)
				if err != nil {
					return err
				}
			}
			switch {
			case name != "" && s.connection.allNamespaces:
				return errors.New("a name cannot be looked up in every namespace: give one with -n, or leave the name out")
			case name != "" && s.selector != "":
				return errors.New("--selector chooses the facades of a table: leave out the name, or the selector")
			case name == "" && s.format == "mermaid":
				return errors.New("-o mermaid draws one facade: name it as KIND/NAME")
			}
			_, err := s.parseSelector()
			return err
		},
		ValidArgsFunction: s.connection.completeFacade,
		RunE:              s.connection.run(s.run),
	}
	s.connection.addTo(cmd)
	s.connection.addNamespaceTo(cmd)
	s.connection.addAllNamespacesTo(cmd)
	s.watch.addTo(cmd, "the facade is Ready or gone; in a table, until all are")
	cmd.Flags().StringVarP(&s.format, "output", "o", "", "`FORMAT`: json, or mermaid for a flowchart")
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "list only the facades whose labels match this `SELECTOR`, such as team=payments")
	completeFlag(cmd, "selector", cobra.NoFileCompletions)
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"json", "mermaid"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (s *statusCommand) parseSelector() (labels.Selector, error) {
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector %q is not a label selector (%w): write one such as team=payments,tier!=test", s.selector, err)
	}
	return selector, nil
}

func (s *statusCommand) run(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
	kinds, err := c.Kinds(cmd.Context())
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return s.list(cmd, c, kinds.Facades())
	}
	kind, name, err := facadeTarget(cmd.Context(), c, kinds, args)
	if err != nil {
		return err
	} else if name == "" {
		return s.list(cmd, c, cluster.Kinds{kind})
	}

	reader := status.NewReader(kinds)
	screen, style := s.screen(cmd), terminal.StyleOf(cmd.OutOrStdout())
	seen := false
	return s.watch.follow(cmd.Context(), c, func(ctx context.Context, c *cluster.Cluster) (bool, error) {
		facade, err := reader.Read(ctx, c, kind, c.Namespace, name)
		if err != nil {
			return false, err
		} else if facade.State == status.Gone && !seen {
			return false, noSuchFacade(cmd, kind, c.Namespace, name)
		}
		seen = true
		switch s.format {
		case "json":
			screen.Draw(indentedJSON(facade))
		case "mermaid":
			screen.Draw(facade.Mermaid())
		default:
			screen.Draw(facade.Text(style) + approvalHints(cmd, facade.Blockers))
		}
		return facade.State == status.Ready || facade.State == status.Gone, nil
	})
}

func (s *statusCommand) list(cmd *cobra.Command, c *cluster.Cluster, kinds cluster.Kinds) error {
	selector, err := s.parseSelector()
	if err != nil {
		return err
	}
	none := "There are no facades"
	if !selector.Empty() {
		none += " that match " + selector.String()
	}
	screen, style := s.screen(cmd), terminal.StyleOf(cmd.OutOrStdout())
	return s.watch.follow(cmd.Context(), c, func(ctx context.Context, c *cluster.Cluster) (bool, error) {
		facades, err := status.List(ctx, c, kinds, c.Namespace, selector)
		switch {
		case err != nil:
			return false, err
		case s.format == "json":
			screen.Draw(indentedJSON(map[string]any{"items": facades}))
		case len(facades) > 0:
			screen.Draw(status.Table(facades, c.Namespace == "", time.Now(), style, terminal.Width(cmd.OutOrStdout())))
		case c.Namespace == "":
			screen.Draw("")
			fmt.Fprintln(cmd.ErrOrStderr(), none+".")
		default:
			screen.Draw("")
			fmt.Fprintf(cmd.ErrOrStderr(), "%s in the namespace %s. Use -A to look in all.\n", none, c.Namespace)
		}
		return !slices.ContainsFunc(facades, func(f *status.Facade) bool { return f.State != status.Ready }), nil
	})
}

// screen returns the screen to draw on. For JSON and Mermaid it hides that the output is a
// terminal, so that nothing is redrawn.
func (s *statusCommand) screen(cmd *cobra.Command) *terminal.Screen {
	if s.format != "" {
		return terminal.NewScreen(struct{ io.Writer }{cmd.OutOrStdout()})
	}
	return terminal.NewScreen(cmd.OutOrStdout())
}

// facadeTarget reads KIND or KIND/NAME from the arguments.
func facadeTarget(ctx context.Context, c *cluster.Cluster, kinds cluster.Kinds, args []string) (cluster.Kind, string, error) {
	word, name, err := cluster.SplitTarget(args)
	if err != nil {
		return cluster.Kind{}, "", err
	}
	kind, err := kinds.Resolve(word)
	if err != nil || kind.Facade {
		return kind, name, err
	}
	// Without permission to list Compositions there is no way to tell, so assume that the kind
	// is a facade.
	if _, err := c.Compositions(ctx); err != nil {
		return kind, name, nil //nolint:nilerr // see above
	}
	if kind.Kind == kube.Compositions {
		return kind, "", errors.New("a Composition is not a facade: use rollout status for one")
	}
	return kind, "", fmt.Errorf("no Composition serves %s, so they are not facades: run status with no argument to list those", kind.FullName())
}

func noSuchFacade(cmd *cobra.Command, kind cluster.Kind, namespace, name string) error {
	return fmt.Errorf("there is no %s: %s status %s -A lists those there are", kind.Ref(namespace, name), cmd.Root().DisplayName(), kind.Resource)
}

// approvalHints has a line for each facade that waits for an approval.
func approvalHints(cmd *cobra.Command, blockers []status.Blocker) string {
	var hints []string
	for _, blocker := range blockers {
		if blocker.Reason != v1alpha1.ReasonWaitingForApproval {
			continue
		}
		hint := fmt.Sprintf("To review and approve: %s approve %s/%s", cmd.Root().DisplayName(), strings.ToLower(blocker.Facade.Kind), blocker.Facade.Name)
		if blocker.Facade.Namespace != "" {
			hint += " -n " + blocker.Facade.Namespace
		}
		hints = append(hints, hint+"\n")
	}
	return strings.Join(slices.Compact(hints), "")
}

func indentedJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // our own types and decoded JSON always encode
	return text.String()
}
