package cli

import (
	"fmt"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/convert"
)

func newConvertCommand() *cobra.Command {
	var flags projectFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "convert -f FILE... [--dry-run]",
		Short: "Rewrite files of facades to the current version of their kind",
		Long: `Rewrite the facades in files to the current version of their kind, in place and
without a cluster. Comments stay, and so do the other objects in a file.

The files must include the Composition, or the kind's CRD as the cluster has it.
Subdirectories are read only if you name them. If any facade does not convert, no file is changed.`,
		Example: `  segue convert -f composition.yaml -f apps/

  # With the conversions that the cluster has
  kubectl get composition webapp -o yaml | segue convert -f - -f apps/`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			documents, err := readFiles(cmd, flags.paths)
			if err != nil {
				return err
			}
			edits, err := convert.Files(documents)
			if err != nil {
				return err
			}
			if len(edits) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "Every facade in the files is in the current version already. Subdirectories are read only if you name them.")
			}
			for i, edit := range edits {
				for _, note := range edit.Notes {
					fmt.Fprintln(cmd.ErrOrStderr(), note)
				}
				if dryRun && i > 0 {
					fmt.Fprintln(cmd.OutOrStdout(), "---")
				}
				if dryRun {
					fmt.Fprint(cmd.OutOrStdout(), edit.Text)
				} else if err := replaceFile(edit.File, edit.Text); err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags.addFilesTo(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the files that would change, and write none")
	return cmd
}

// replaceFile leaves the file as it was if the write fails. It keeps the file's mode, and any link to it.
func replaceFile(name, text string) error {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	return maybe.WriteFile(resolved, []byte(text), 0o600)
}
