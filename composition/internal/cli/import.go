package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/kro"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/kube"
)

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import",
		Short:   "Turn another tool's definitions into Compositions",
		Example: `  segue import kro -f rgd.yaml > composition.yaml`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newImportKroCommand())
	return cmd
}

func newImportKroCommand() *cobra.Command {
	var flags projectFlags
	var options kro.Options
	cmd := &cobra.Command{
		Use:   "kro -f FILE... [--take-over]",
		Short: "Print a Composition for each of kro's ResourceGraphDefinitions",
		Long: `Print a Composition for each ResourceGraphDefinition in the files, without a
cluster. It keeps the group, version and kind, so instances apply unchanged.
Other objects in the files are skipped.

What Segue cannot express is an error at its line. If there is any, nothing is
printed, and the exit code is 1.`,
		Example: `  segue import kro -f rgd.yaml > composition.yaml

  # For a cluster where kro has made the CRDs and the objects
  kubectl get resourcegraphdefinitions -o yaml | segue import kro -f - --take-over`,
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, _ []string) error { return runImportKro(cmd, flags.paths, options) },
	}
	flags.addFilesTo(cmd)
	cmd.Flags().BoolVar(&options.TakeOver, "take-over", false, "have the Compositions take over the CRDs, instances and objects that kro has made")
	return cmd
}

func runImportKro(cmd *cobra.Command, paths []string, options kro.Options) error {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	documents, err := readFiles(cmd, paths)
	if err != nil {
		return err
	}
	result := kro.Import(ctx, documents, options)
	for _, skipped := range result.Skipped {
		note := fmt.Sprintf("%s: skipped %s, which is not a ResourceGraphDefinition", skipped.Position(), kube.RefOf(skipped.Object))
		fmt.Fprintln(stderr, terminal.Harmless(note))
	}
	if err := reportProblems(ctx, stderr, result.Problems); err != nil {
		return err
	}
	if len(result.Compositions) == 0 {
		return errors.New("the files have no ResourceGraphDefinition: add one's file with -f. Subdirectories are read only if you name them")
	}
	if _, err := fmt.Fprint(cmd.OutOrStdout(), strings.Join(result.Compositions, "---\n")); err != nil {
		return err
	}
	if options.TakeOver {
		fmt.Fprintln(stderr, "Stop kro before you apply this, or both will write the same objects. Do not delete a ResourceGraphDefinition until its CRD has lost kro's labels.")
	}
	return nil
}
