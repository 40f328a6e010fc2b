package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newValidateCommand() *cobra.Command {
	var flags projectFlags
	var strict bool
	cmd := &cobra.Command{
		Use:   "validate -f FILE... [--observed FILE] [--strict]",
		Short: "Check Compositions and facades, without a cluster",
		Long: `Check Compositions and facades as the API server and the controller would,
without a cluster, and show each problem in its file.

Every facade is rendered, and each object is checked against its built-in type
or a CRD in the files. A Composition that has no facade in the files is tried
with a made-up one. Unknown variables are warnings, and errors in a strict stage.

The exit code is 1 if there is an error.`,
		Example: `  segue validate -f website

  # In CI: fail on warnings too, with the live state that later stages read
  segue validate -f composition.yaml -f facade.yaml --observed live.yaml --strict`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			project, options, problems, err := flags.load(cmd)
			if err != nil {
				return err
			}
			facades, found := project.Validate(cmd.Context(), options)
			problems = append(problems, found...).Sorted()
			if err := reportProblems(cmd.Context(), cmd.ErrOrStderr(), problems); err != nil {
				return err
			} else if strict && len(problems) > 0 {
				return fmt.Errorf("found %s", counted(len(problems), "warning"))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Checked %s and %s: no errors, %s.\n",
				counted(len(project.Compositions), "Composition"), counted(facades, "facade"), counted(len(problems), "warning"))
			return nil
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}
