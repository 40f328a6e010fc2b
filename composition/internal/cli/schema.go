package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/jsonschema"
)

func newSchemaCommand() *cobra.Command {
	var flags projectFlags
	cmd := &cobra.Command{
		Use:   "schema -f FILE...",
		Short: "Print a JSON Schema of a Composition and its facades, for editors",
		Long: `Print one JSON Schema that describes Compositions, the facades of the Compositions in
the files, and the other kinds of Segue's that the files use. It tells them apart by
apiVersion and kind, and allows any other object.

An editor with the YAML language server completes and checks a file that starts with
"# yaml-language-server: $schema=schema.json". Print the schema again after a change
to a Composition's schema.`,
		Example:               "  segue schema -f website/composition.yaml > website/schema.json",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			project, _, problems, err := flags.read(cmd)
			if err != nil {
				return err
			}
			crds, more := project.CRDs(cmd.Context())
			if err := reportProblems(cmd.Context(), cmd.ErrOrStderr(), append(problems, more...)); err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), jsonschema.For(crds))
			return err
		},
	}
	flags.addFilesTo(cmd)
	return cmd
}
