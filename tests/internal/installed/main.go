// Command installed tests an installation where no container can run. It starts a
// sandbox, installs Segue with the binary of an image archive, runs the image as the
// Deployment's Pods would, and runs the specs as it would against any existing cluster.
//
// Run it in the repository's root: installed IMAGE.tar [FLAGS OF THE SPECS].
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/sandbox"
)

// logDirectory holds the controllers' logs, also after the run.
const logDirectory = "bin/e2e-logs"

// enterCommand is the first argument by which contain runs this program again.
const enterCommand = "enter-container"

func main() {
	if len(os.Args) > 3 && os.Args[1] == enterCommand {
		fmt.Fprintln(os.Stderr, enter(os.Args[2], os.Args[3:]))
		os.Exit(1)
	}
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: installed IMAGE.tar [FLAGS OF THE SPECS]")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1], os.Args[2:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "installed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, archive string, specFlags []string) (err error) {
	dir, err := os.MkdirTemp("", "segue-installed-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	step("Unpacking " + archive)
	image, err := unpack(archive, filepath.Join(dir, "root"))
	if err != nil {
		return fmt.Errorf("unpacking %s: %w", archive, err)
	}

	step("Installing " + image.tag + " in a sandbox")
	cluster, err := sandbox.Start(ctx, sandbox.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	if err := execute(ctx, image.program(), "install", "--kubeconfig", cluster.Kubeconfig(), "--image", image.tag); err != nil {
		return fmt.Errorf("segue install: %w", err)
	}
	client, err := kubernetes.NewForConfig(cluster.Config())
	if err != nil {
		return err
	}
	deployment, err := client.AppsV1().Deployments(v1alpha1.SystemNamespace).Get(ctx, "segue", metav1.GetOptions{})
	if err != nil {
		return err
	}

	n := node{client: client, server: cluster.Config(), image: image, dir: dir, contains: canContain(ctx, image)}
	for i := range *deployment.Spec.Replicas {
		name := fmt.Sprint("segue-", i)
		step("Starting " + name + ", and checking its probes and metrics")
		p, startErr := n.start(ctx, name, deployment.Spec.Template.Spec)
		if startErr != nil {
			return fmt.Errorf("starting %s: %w", name, startErr)
		}
		defer func() { err = errors.Join(err, p.stop()) }()
		if err := p.checkProbes(ctx); err != nil {
			return err
		}
		if err := n.checkMetrics(ctx, p); err != nil {
			return err
		}
	}

	step("Running the specs")
	return leavingNothing(ctx, cluster.Config(), func() error {
		args := []string{"test", "./tests", "-v", "-count=1", "-cluster-kubeconfig=" + cluster.Kubeconfig()}
		if err := execute(ctx, "go", append(args, specFlags...)...); err != nil {
			return fmt.Errorf("the specs have failed (the controllers' logs are in %s): %w", logDirectory, err)
		}
		return nil
	})
}

// canContain reports whether this machine lets the image run in a root of its own.
func canContain(ctx context.Context, image image) bool {
	command := exec.CommandContext(ctx, image.entryPoint[0], "version")
	contain(command, image.root, image.user)
	if output, err := command.CombinedOutput(); err != nil {
		step(fmt.Sprintf("The image cannot have a root of its own here, so it runs as a plain process with a kubeconfig: %v %s", err, output))
		return false
	}
	step(fmt.Sprintf("The image runs as the user %d in its own read-only root, with a mounted token", image.user.uid))
	return true
}

func step(text string) { fmt.Println("==>", text) }

func execute(ctx context.Context, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	return command.Run()
}
