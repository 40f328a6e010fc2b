package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/scaffold"
)

func newInitCommand() *cobra.Command {
	var language string
	cmd := &cobra.Command{
		Use:   "init DIR [--language " + strings.Join(scaffold.Languages, "|") + "]",
		Short: "Write a first Composition, a facade and their tests",
		Long: `Write a first Composition, a facade and their tests into a directory, which is
made if need be. They work as they are. No file is overwritten.`,
		Example: `  segue init website
  segue init website --language helm`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one directory, as in " + cmd.CommandPath() + " website")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := scaffold.Write(args[0], language)
			if err != nil {
				return err
			}
			for _, path := range paths {
				fmt.Fprintln(cmd.OutOrStdout(), "Wrote", path)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "\nNext:\n  %[1]s render -f %[2]s\n  %[1]s test %[2]s\n  %[1]s sandbox -f %[2]s\n", cmd.Root().CommandPath(), shellWord(args[0]))
			return nil
		},
	}
	cmd.Flags().StringVar(&language, "language", scaffold.Languages[0], "`LANGUAGE` of the templates: "+strings.Join(scaffold.Languages, ", "))
	_ = cmd.RegisterFlagCompletionFunc("language", cobra.FixedCompletions(scaffold.Languages, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}
