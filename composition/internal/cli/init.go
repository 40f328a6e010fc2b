package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/cli/scaffold"
	"github.com/segue-project/segue/composition/internal/diag"
)

func newInitCommand() *cobra.Command {
	var language, chart, version string
	cmd := &cobra.Command{
		Use:   "init DIR [--language " + strings.Join(scaffold.Languages, "|") + "] [--chart PATH-OR-URL]",
		Short: "Write a first Composition, a facade and their tests",
		Long: `Write a first Composition, a facade and their tests into a directory, which is
made if need be. They work as they are. No file is overwritten. The templates are
in files of their own, and schema.json lets an editor check the YAML.

With --chart, the Composition wraps that Helm chart. Name its directory or archive,
its oci:// address, or its repository's address followed by its name.`,
		Example: `  segue init website
  segue init website --language helm
  segue init cache --chart https://charts.example.com/redis --version 20.1.0`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one directory, as in " + cmd.CommandPath() + " website")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			var paths []string
			var problems diag.List
			var err error
			switch {
			case chart == "" && version != "":
				err = errors.New("--version is that of a chart: name the chart with --chart")
			case chart == "":
				paths, err = scaffold.Write(cmd.Context(), args[0], language)
			case language != "helm" && cmd.Flags().Changed("language"):
				err = errors.New("--chart goes with --language helm")
			default:
				paths, problems, err = scaffold.WriteChart(cmd.Context(), args[0], chart, version)
			}
			if err != nil {
				return err
			}
			for _, path := range paths {
				fmt.Fprintln(cmd.OutOrStdout(), "Wrote", path)
			}
			if len(problems) > 0 {
				return errors.New("the chart does not render with its default values, so set those that it needs in " + paths[0] + ":\n" + offline.Format(problems...))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "\nNext:\n  %[1]s render -f %[2]s\n  %[1]s test %[2]s\n  %[1]s sandbox -f %[2]s --watch\n", cmd.Root().CommandPath(), shellWord(args[0]))
			return nil
		},
	}
	cmd.Flags().StringVar(&language, "language", scaffold.Languages[0], "`LANGUAGE` of the templates: "+strings.Join(scaffold.Languages, ", "))
	cmd.Flags().StringVar(&chart, "chart", "", "`PATH-OR-URL` of a Helm chart to wrap")
	cmd.Flags().StringVar(&version, "version", "", "`VERSION` of that chart, or a range; the newest by default")
	completeFlag(cmd, "language", cobra.FixedCompletions(scaffold.Languages, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
