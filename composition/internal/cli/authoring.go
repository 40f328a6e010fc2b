package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/diag"
)

// projectFlags are the flags that render, validate and rbac share.
type projectFlags struct {
	paths, observed []string
	namespace       string
}

func (f *projectFlags) addTo(cmd *cobra.Command) {
	f.addFilesTo(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.observed, "observed", nil, "`FILE` or directory of objects as a cluster has them, for getters and later stages; may be repeated")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "`NAMESPACE` of a facade that names none (default \"default\")")
}

// addFilesTo adds only -f.
func (f *projectFlags) addFilesTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "YAML or JSON `FILE` to read, a directory of them, or - for standard input; may be repeated")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		stdin := slices.DeleteFunc(slices.Concat(f.paths, f.observed), func(path string) bool { return path != "-" })
		switch {
		case len(args) > 0:
			return fmt.Errorf("unexpected argument %q: put -f before each file", args[0])
		case len(f.paths) == 0:
			return fmt.Errorf("there are no files: name them with -f, as in %s -f composition.yaml -f facade.yaml", cmd.CommandPath())
		case len(stdin) > 1:
			return errors.New("standard input can be read only once: name - for one flag")
		}
		return nil
	}
}

// load reads and compiles the files.
func (f *projectFlags) load(cmd *cobra.Command) (*offline.Project, offline.Options, diag.List, error) {
	project, options, problems, err := f.read(cmd)
	if err == nil {
		problems = append(problems, project.Compile(cmd.Context())...)
	}
	return project, options, problems, err
}

func (f *projectFlags) read(cmd *cobra.Command) (*offline.Project, offline.Options, diag.List, error) {
	documents, err := readFiles(cmd, f.paths)
	observed, observedErr := readFiles(cmd, f.observed)
	// The observed files may be empty, as a new cluster is. An interruption fails both reads,
	// and is reported once.
	if !errors.Is(observedErr, files.ErrNoObject) && !errors.Is(err, observedErr) {
		err = errors.Join(err, observedErr)
	}
	if err != nil {
		return nil, offline.Options{}, nil, err
	}
	project, problems := offline.Load(documents)
	if len(project.Compositions) == 0 && !problems.Failed() {
		return nil, offline.Options{}, nil, errors.New("the files have no Composition: add its file with -f")
	}
	return project, offline.Options{Namespace: f.namespace, Observed: observed, ObservedIn: "a file for --observed"}, problems, nil
}

// readFiles gives up when the command is interrupted, since a read of stdin may never end.
func readFiles(cmd *cobra.Command, paths []string) ([]files.Document, error) {
	var documents []files.Document
	done := make(chan error, 1)
	go func() {
		var err error
		documents, err = files.Read(cmd.InOrStdin(), paths...)
		done <- err
	}()
	select {
	case err := <-done:
		return documents, err
	case <-cmd.Context().Done():
		return nil, context.Cause(cmd.Context())
	}
}

// reportProblems prints the problems, and returns an error unless all are warnings.
func reportProblems(ctx context.Context, w io.Writer, problems diag.List) error {
	if ctx.Err() != nil {
		return context.Cause(ctx) // that may be the cause of them all
	}
	problems = problems.Sorted()
	for _, problem := range problems {
		fmt.Fprintln(w, offline.FormatStyled(terminal.StyleOf(w), problem))
	}
	count := len(problems.Errors())
	if count > 0 {
		return fmt.Errorf("found %s", counted(count, "error"))
	}
	return nil
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
