package cli

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/cli/load"
)

func newBundleCommand() *cobra.Command {
	var flags projectFlags
	cmd := &cobra.Command{
		Use:   "bundle -f FILE...",
		Short: "Print the objects with their templates, libraries and charts read in",
		Long: `Print the objects of the files as a cluster can take them: with the content of each
templateFile, libraryFiles and source.path in place of its name. Other objects are
printed as they are, without their comments.

The same files always give the same output. The command checks only that the files
can be read: run segue validate as well.`,
		Example: `  segue bundle -f website/composition.yaml | kubectl apply -f -

  # For Flux or Argo CD
  segue bundle -f website/composition.yaml > deploy/website.yaml`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			documents, err := readFiles(cmd, flags.paths)
			if err != nil {
				return err
			}
			var texts [][]byte
			for _, document := range load.Applicable(documents) {
				encoded, err := json.Marshal(document.Object.Object)
				if err != nil {
					return fmt.Errorf("%s: %w", document.Position(), err)
				}
				// A client-side apply keeps a copy of the object in an annotation.
				if len(encoded) > validation.TotalAnnotationSizeLimitB {
					fmt.Fprintf(cmd.ErrOrStderr(), "%s: warning: the %s takes %d KiB, so apply it with kubectl apply --server-side\n", document.Position(), document.Object.GetKind(), len(encoded)>>10)
				}
				text, err := yaml.Marshal(document.Object.Object)
				if err != nil {
					return fmt.Errorf("%s: %w", document.Position(), err)
				}
				texts = append(texts, text)
			}
			_, err = cmd.OutOrStdout().Write(bytes.Join(texts, []byte("---\n")))
			return err
		},
	}
	flags.addFilesTo(cmd)
	return cmd
}
