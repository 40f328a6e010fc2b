package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/load"
	"github.com/segue-project/segue/composition/internal/cli/reload"
	"github.com/segue-project/segue/composition/internal/controller"
	"github.com/segue-project/segue/composition/sandbox"
	"github.com/segue-project/segue/internal/crds"
)

func newSandboxCommand() *cobra.Command {
	var paths []string
	var watch bool
	cmd := &cobra.Command{
		Use:   "sandbox [-f FILE]... [--watch]",
		Short: "Run Segue on a throwaway local control plane",
		Long: `Run Segue on a throwaway local control plane until Ctrl-C.

The sandbox is a real etcd, kube-apiserver and kube-controller-manager on
loopback. No container runs: a simulated kubelet reports Pods as ready or
complete. The first run fetches the three programs from conda-forge or builds
them with Go.

Once the files are applied, the command prints "export KUBECONFIG=..." on
standard output. All else goes to standard error.

With --watch, each saved change to the files, and to the templates, libraries and
charts that they name, is checked and applied. An object that has left the files is
deleted, unless it is a Composition, a CRD or a Namespace. The command prints what
becomes of each facade and its children.`,
		Example:               "  segue sandbox -f composition.yaml -f facade.yaml\n  segue sandbox -f website --watch",
		DisableFlagsInUseLine: true,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: put -f before each file", args[0])
			}
			if watch && (len(paths) == 0 || slices.Contains(paths, "-")) {
				return errors.New("--watch needs files on disk: name them with -f, and not as -")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			documents, err := readFiles(cmd, paths)
			if err = errors.Join(err, load.Check(documents)); err != nil {
				return unlessInterrupted(ctx, err)
			}
			return runSandbox(ctx, cmd.ErrOrStderr(), func(ctx context.Context, cluster *sandbox.Sandbox) error {
				if err := applyToSandbox(ctx, cluster, documents, cmd.OutOrStdout(), cmd.ErrOrStderr()); err != nil || !watch {
					return err
				}
				return reload.Run(ctx, cluster.Config(), paths, documents, cmd.ErrOrStderr())
			})
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "filename", "f", nil,
		"YAML or JSON `FILE` to apply, a directory of them, or - for standard input; may be repeated")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "apply each saved change, and print what it does to the facades")
	return cmd
}

// runSandbox returns when ctx ends or something fails. Only a failure leaves
// anything behind: the controller's log.
func runSandbox(ctx context.Context, stderr io.Writer, use func(context.Context, *sandbox.Sandbox) error) error {
	log, err := logToTemporaryFile()
	if err != nil {
		return fmt.Errorf("creating the controller's log: %w", err)
	}
	keepLog := false
	defer func() {
		_ = log.Close()
		if !keepLog {
			_ = os.Remove(log.Name())
		}
	}()

	fmt.Fprintln(stderr, "Starting the sandbox...")
	cluster, err := sandbox.Start(ctx, sandbox.Options{Progress: stderr})
	if err != nil {
		return unlessInterrupted(ctx, err)
	}
	fmt.Fprintf(stderr, "The controller logs to %s\n", log.Name())
	err = unlessInterrupted(ctx, serveSandbox(ctx, cluster, use))
	if err = errors.Join(err, cluster.Stop()); err != nil {
		keepLog = true
		return err
	}
	fmt.Fprintln(stderr, "The sandbox is stopped and its files are removed.")
	return nil
}

// serveSandbox runs the controller until ctx ends, and calls use meanwhile: a facade's kind
// exists only once the controller has made it.
func serveSandbox(ctx context.Context, cluster *sandbox.Sandbox, use func(context.Context, *sandbox.Sandbox) error) error {
	if err := crds.Install(ctx, cluster.Config()); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := controller.Run(ctx, cluster.Config(), controller.Options{WebhookAddress: "127.0.0.1:0"}); err != nil {
			return fmt.Errorf("running the controller: %w", err)
		}
		return nil
	})
	group.Go(func() error { return use(ctx, cluster) })
	return group.Wait()
}

func applyToSandbox(ctx context.Context, cluster *sandbox.Sandbox, documents []files.Document, stdout, stderr io.Writer) error {
	if err := load.Apply(ctx, cluster.Config(), documents, stderr); err != nil {
		return err
	}
	fmt.Fprintln(stderr, "The sandbox is ready. Its kubelet is simulated: Pods look healthy, but no container runs.")
	fmt.Fprintln(stderr, "Press Ctrl-C to stop it. To use it, run this in another terminal:")
	fmt.Fprintf(stdout, "export KUBECONFIG=%s\n", shellWord(cluster.Kubeconfig()))
	return nil
}

// logToTemporaryFile sends the process's global loggers to a new file.
func logToTemporaryFile() (*os.File, error) {
	file, err := os.CreateTemp("", "segue-controller-*.log")
	if err != nil {
		return nil, err
	}
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(file)))
	ctrllog.SetLogger(logger)
	klog.SetLogger(logger)
	return file, nil
}

// unlessInterrupted drops the error of work that the user chose to end.
func unlessInterrupted(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

var plainShellWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(word string) string {
	if plainShellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
